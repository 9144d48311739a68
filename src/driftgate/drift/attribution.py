"""What a model relies on, why it said what it said of one row, and which known rows are most like that."""

from collections.abc import Callable

import numpy as np

from driftgate.drift.sampling import some_of
from driftgate.drift.space import Space
from driftgate.records import Floats, Integers, Mask, Matrix

Model = Callable[[Matrix], Matrix]
"""[rows, features] -> probabilities, [rows, classes]"""

PROBES = 24
MOST_STEPS = 600
MOST_CELLS = 2_000_000
SURE = 1e-6


def reliance(model: Model, rows: Matrix, columns: Integers, other_rows: Matrix) -> Floats:
    """The probability that moves between classes when a feature goes to its other extreme. -> [columns]

    Shuffling a column would leave a rare feature as it is in nearly every row, and so miss it.
    rows, other_rows: [rows, features]; the extremes come from both.
    """
    probes = rows[some_of(len(rows), PROBES)]
    low, high = _extremes(np.vstack([rows[:, columns], other_rows[:, columns]]))
    changed = np.tile(probes, (len(columns), 1, 1))
    for index, column in enumerate(columns):
        is_high = probes[:, column] > low[index] / 2 + high[index] / 2
        changed[index, :, column] = np.where(is_high, low[index], high[index])
    moved = model(changed.reshape(-1, rows.shape[1])).reshape(len(columns), len(probes), -1) - model(probes)
    return np.asarray(np.abs(moved).sum(axis=2).mean(axis=1) / 2)


def _extremes(values: Matrix) -> tuple[Matrix, Matrix]:
    """The 5th and 95th percentiles, or the least and greatest values where those are equal."""
    ordered = np.sort(values, axis=0)
    last = np.maximum(np.count_nonzero(~np.isnan(values), axis=0) - 1, 0)
    least, low, high, greatest = (
        ordered[(last * level).astype(int), np.arange(values.shape[1])] for level in (0, 0.05, 0.95, 1)
    )
    return np.where(low < high, low, least), np.where(low < high, high, greatest)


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
