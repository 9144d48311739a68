"""Why a model said what it said of one row, and which known rows are most like it."""

import numpy as np

from driftgate.drift.reliance import Model
from driftgate.drift.space import Space
from driftgate.records import Floats, Integers, Mask, Matrix

MOST_STEPS = 600
MOST_CELLS = 2_000_000
SURE = 1e-6


def contributions(model: Model, row: Matrix, called: int, contrasts: Matrix) -> Floats:
    """Sampled Shapley values, in log-odds of the class `called`. They sum to its lead over the contrasts.

    Each contrast is turned into the row a feature at a time, in a random order and then in the reverse one.
    row: [features], contrasts: [rows, features] -> [features]
    """
    random = np.random.default_rng(0)
    total = np.zeros(len(row))
    for contrast in contrasts:
        differing = random.permutation(np.flatnonzero(differs(row, contrast)))
        if len(differing):
            steps = np.array_split(differing, min(len(differing), MOST_STEPS, 1 + MOST_CELLS // len(row)))
            total += _walk(model, contrast, row, called, steps) + _walk(
                model, contrast, row, called, steps[::-1]
            )
    return total / max(1, 2 * len(contrasts))


def _walk(model: Model, start: Matrix, end: Matrix, called: int, steps: list[Integers]) -> Floats:
    path = np.tile(start, (len(steps) + 1, 1))
    for done, columns in enumerate(steps, 1):
        path[done:, columns] = end[columns]
    probability = np.clip(model(path)[:, called].astype(np.float64), SURE, 1 - SURE)
    credit = np.zeros(len(start))
    for columns, gain in zip(steps, np.diff(np.log(probability / (1 - probability))), strict=True):
        credit[columns] = gain / len(columns)
    return credit


def similarities(row: Matrix, known: Matrix) -> Floats:
    """From -1 to 1. row: [features], known: [rows, features] -> [rows]"""
    space = Space.fit(known)
    point = space.place(row[None])[0]
    return np.concatenate(
        [space.place(part) @ point for part in np.array_split(known, 1 + known.size // MOST_CELLS)]
    )


def differs(row: Matrix, other: Matrix) -> Mask:
    return np.asarray((row != other) & ~(np.isnan(row) & np.isnan(other)))
