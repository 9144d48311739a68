"""What the studies of the semi-supervised paper share: their sizes, and their rows in time order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftgate.errors import InputError
from driftgate.learning.scaling import Scaler
from driftgate.recipe import ARMS, PRESETS, Recipe
from driftgate.records import BASELINE, Integers
from driftgate.studies.dataset import FEWEST_ROWS, Dataset
from driftgate.studies.trial import LabeledRows, Runs, with_epochs


@dataclass(frozen=True)
class Design:
    preset: str
    methods: tuple[str, ...]
    runs: int
    epochs: int | None
    rows: int
    """Most rows to train on. A test has half as many at most."""
    periods: int
    """How many periods, of those that have labels, supply the training rows."""
    start: str | None
    seed: int

    def __post_init__(self) -> None:
        if not set(self.methods) <= set(ARMS) or len(self.with_baseline) < 2:
            raise InputError(f"--method takes {', '.join(arm for arm in ARMS if arm != BASELINE)}.")
        if self.epochs and not self.recipe.epochs:
            raise InputError(f"The preset {self.preset!r} does not train by epochs. Leave out --epochs.")

    @property
    def recipe(self) -> Recipe:
        return with_epochs(PRESETS[self.preset], self.epochs)

    @property
    def with_baseline(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((BASELINE, *self.methods)))


class TemporalSplit:
    """Training and test rows from the first periods, and the periods that come later."""

    def __init__(self, data: Dataset, design: Design, later_needed: int = 0) -> None:
        self.data, self.design = data, design
        periods = np.unique(data.periods)
        if design.start:
            periods = periods[periods >= data.stream.calendar.parse(design.start)]
        self.first, self.later = periods[: design.periods], periods[design.periods :]
        if len(self.later) < later_needed or not len(periods):
            raise InputError(
                f"This study trains on {design.periods} periods and needs {later_needed} more after them, but "
                f"{data.name} has labels in {len(periods)}{f' from {design.start} on' if design.start else ''}. "
                "Lower --periods, or check --start, --period and --time-column."
            )
        rows = np.flatnonzero(np.isin(data.periods, self.first))
        sides = split(data.labels[rows], data.digests[rows], design.rows, np.random.default_rng(design.seed))
        self._training, self._test = (rows[side] for side in sides)
        classes = len(np.unique(data.labels[self._training]))
        if len(self._training) < FEWEST_ROWS // 2 or classes < 2:
            raise InputError(
                f"{self.span} of {data.name} leave {len(self._training)} labeled rows to train on, in {classes} "
                f"of the classes. A study needs {FEWEST_ROWS // 2} in two. Raise --periods, or move --start."
            )
        self._scaler = (
            Scaler.fit(design.recipe, data.features(self._training)) if design.recipe.epochs else None
        )

    @property
    def span(self) -> str:
        return span_of([self.data.period_name(period) for period in self.first])

    @cached_property
    def training(self) -> LabeledRows:
        return self._sample(self._training)

    @cached_property
    def test(self) -> LabeledRows:
        return self._sample(self._test)

    def drawn_from(self, periods: Integers, most_rows: int) -> LabeledRows:
        rows = np.flatnonzero(np.isin(self.data.periods, periods))
        rng = np.random.default_rng([self.design.seed, *periods])
        return self._sample(rng.permutation(rows)[:most_rows])

    def describe(self) -> str:
        design, epochs = self.design, self.design.recipe.epochs
        return (
            f"{self.data.name}: {len(self._training):,} training rows from {self.span}; preset {design.preset}"
            f"{f', {epochs} epochs' if epochs else ''}; {design.runs} runs, each with its own draw of labels; "
            f"seed {design.seed}."
        )

    def _sample(self, rows: Integers) -> LabeledRows:
        raw = self.data.features(rows)
        features = self._scaler.dense(raw) if self._scaler else raw
        return LabeledRows(features, self.data.labels[rows], self.data.digests[rows])


def span_of(periods: list[str]) -> str:
    return " to ".join(dict.fromkeys((periods[0], periods[-1])))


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
