"""Standardizes features, so that distances between rows do not depend on the features' units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftgate.drift.sampling import some_of
from driftgate.records import Floats, Matrix

FARTHEST = 4
ROWS_TO_FIT = 500
MOSTLY_BLANK = 0.5


@dataclass(frozen=True)
class Space:
    centre: Matrix
    """[features]"""
    stretch: Matrix
    """[features]"""

    @classmethod
    def fit(cls, *sides: Matrix) -> Self:
        drawn = [side[some_of(len(side), ROWS_TO_FIT)] for side in sides if len(side)]
        rows = np.vstack(drawn)
        blank = np.isnan(rows)
        filled = np.maximum(len(rows) - blank.sum(axis=0), 1)
        rows[blank] = 0
        centre = (rows.sum(axis=0, dtype=np.float64) / filled).astype(np.float32)
        deviations = np.abs(rows - centre)
        deviations[blank] = 0
        # The mean deviation, since one outlier would own the standard one. It is tiny for a rare feature,
        # which would then own every distance, so whole numbers get a scale of at least 0.2.
        scale = deviations.sum(axis=0, dtype=np.float64) / filled
        scale = np.where(
            (rows == np.rint(rows)).all(axis=0), np.maximum(scale, 0.2), np.maximum(scale, 1e-30)
        )
        # A column that only one side fills would set all of that side's rows apart.
        scale[np.any([np.isnan(side).mean(axis=0) > MOSTLY_BLANK for side in drawn], axis=0)] = np.inf
        return cls(centre, (1 / scale).astype(np.float32))

    def place(self, rows: Matrix) -> Matrix:
        """[rows, features] -> [rows, features], of length 1, so that a dot product is a similarity."""
        with np.errstate(over="ignore"):
            points = rows - self.centre
            points *= self.stretch
        np.clip(points, -FARTHEST, FARTHEST, out=points)
        points[np.isnan(points)] = 0
        points /= np.sqrt(np.einsum("ij,ij->i", points, points))[:, None] + 1e-12
        return points


@dataclass(frozen=True)
class Pair:
    """Earlier and present rows, without repeats, both raw and as points. Each is [rows, features]."""

    before: Matrix
    after: Matrix
    space: Space
    old_points: Matrix
    new_points: Matrix

    @classmethod
    def of(cls, before: Matrix, after: Matrix) -> Self:
        space = Space.fit(before, after)
        return cls(before, after, space, space.place(before), space.place(after))


def mean(values: Floats) -> float | None:
    """Of the values that are not blank."""
    filled = values[~np.isnan(values)]
    return float(filled.mean(dtype=np.float64)) if len(filled) else None
