"""Stratified samples and splits."""

import numpy as np

from driftgate.records import Integers
from driftgate.studies.runs import Runs


def stratified_order(labels: Integers, rng: np.random.Generator) -> Integers:
    """A random order that opens with a row of each class, and has the classes' shares in every prefix.

    labels: [rows] -> [rows]
    """
    order = rng.permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    grouped = labels[order]
    rank = np.arange(len(order)) - np.searchsorted(grouped, grouped)
    return order[np.argsort(rank / np.bincount(grouped)[grouped], kind="stable")]


def split(
    labels: Integers, digests: Integers, most_rows: int, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """Training and test rows, two to one. Equal rows stay on one side, or a test would reward memory.

    labels, digests: [rows] -> at most `most_rows` indices, and at most half as many
    """
    _, first, group = np.unique(digests, return_index=True, return_inverse=True)
    is_test = np.isin(group, stratified_order(labels[first], rng)[len(first) * 2 // 3 :])
    training, test = (
        side[stratified_order(labels[side], rng)]
        for side in (np.flatnonzero(~is_test), np.flatnonzero(is_test))
    )
    return training[:most_rows], test[: most_rows // 2]


def label_count(labels: Integers, ratio: float) -> int:
    """Every class keeps a label, however low the ratio."""
    return max(round(ratio * len(labels)), len(np.unique(labels)))


def keep_labels(labels: Integers, ratio: float, runs: int, seed: int) -> Runs:
    """Each run draws its own labels. With one seed, a higher ratio only adds to them. labels: [rows]"""
    rng = np.random.default_rng(seed)
    rows = np.stack([stratified_order(labels, rng) for _ in range(runs)])
    return Runs(rows, np.tile(np.arange(len(labels)) < label_count(labels, ratio), (runs, 1)))
