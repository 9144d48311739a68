"""What a model relies on, found by changing its input. This needs nothing but its predictions."""

from collections.abc import Callable

import numpy as np

from driftgate.drift.sampling import some_of
from driftgate.records import Floats, Integers, Matrix

Model = Callable[[Matrix], Matrix]
"""[rows, features] -> probabilities, [rows, classes]"""

PROBES = 24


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
