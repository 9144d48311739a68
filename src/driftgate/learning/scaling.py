"""Preprocessing. It is frozen with the trunk: refitting it under warm weights ruins them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from driftgate.recipe import Recipe
from driftgate.records import Matrix

CELLS_TO_FIT = 4_000_000
CELLS_AT_ONCE = 4_000_000
SPARSE_BELOW = 0.1
ROBUST_LIMIT = 300.0
MIN_MAX_LIMIT = 1e4


@dataclass(frozen=True)
class Scaler:
    """(raw - centre) * gain, clipped, then tamed by asinh or projected. A missing value is the centre."""

    centre: Matrix
    """[features]"""
    gain: Matrix
    """[features]; 0 until the feature has varied"""
    robust: bool
    projection: "Matrix | None" = None
    """[features, components]"""
    offset: "Matrix | None" = None
    """[components], added after the projection"""

    @classmethod
    def fit(cls, recipe: Recipe, *parts: Matrix) -> "Scaler":
        """parts: each [rows, features]"""
        nothing = np.zeros(0, np.float32)
        scaler = cls(nothing, nothing, recipe.scaling == "robust").extended(*parts)
        if recipe.components is None:
            return scaler
        scaled = scaler.dense(np.concatenate(parts))
        mean = scaled.mean(axis=0)
        scaled -= mean
        _, directions = np.linalg.eigh((scaled.T @ scaled).astype(np.float64))
        projection = np.ascontiguousarray(directions[:, ::-1][:, : recipe.components], np.float32)
        return replace(scaler, projection=projection, offset=-mean @ projection)

    @property
    def limit(self) -> float:
        return ROBUST_LIMIT if self.robust else MIN_MAX_LIMIT

    @property
    def width(self) -> int:
        return len(self.gain) if self.projection is None else int(self.projection.shape[1])

    def padded(self, features: int) -> Self:
        """With room for appended features, which count for nothing yet."""
        more = (0, features - len(self.gain))
        projection = None if self.projection is None else np.pad(self.projection, (more, (0, 0)))
        return replace(
            self, centre=np.pad(self.centre, more), gain=np.pad(self.gain, more), projection=projection
        )

    def extended(self, *parts: Matrix) -> Self:
        """With a scale for each feature that varies for the first time. parts: each [rows, features]"""
        grown = self.padded(parts[0].shape[1])
        waiting = np.flatnonzero(grown.gain == 0)
        step = max(1, CELLS_TO_FIT // sum(len(part) for part in parts))
        for columns in np.split(waiting, range(step, len(waiting), step)):
            values = np.concatenate([part[:, columns] for part in parts]).T
            grown.centre[columns], grown.gain[columns] = _centre_and_gain(values, self.robust)
        return grown

    def dense(self, raw: Matrix) -> Matrix:
        """[rows, features] -> [rows, width]"""
        scaled = self._scaled(raw, self.centre, self.gain)
        if self.projection is None or self.offset is None:
            return scaled
        return scaled @ self.projection + self.offset

    def transform(self, raw: Matrix) -> "Matrix | sparse.csr_array":
        """As `dense`, but sparse where most values lie at their centre, which makes training far cheaper."""
        probe = raw[:: max(1, len(raw) // 200)]
        if self.projection is not None or not len(raw) or (probe != self.centre).mean() >= SPARSE_BELOW:
            return self.dense(raw)
        scaled = off_centre(raw, self.centre)
        scaled.data = self._scaled(scaled.data, self.centre[scaled.indices], self.gain[scaled.indices])
        return scaled

    def _scaled(self, raw: Matrix, centre: Matrix, gain: Matrix) -> Matrix:
        with np.errstate(over="ignore", invalid="ignore"):
            scaled: Matrix = (raw - centre) * gain
        scaled[np.isnan(scaled)] = 0
        np.clip(scaled, -self.limit, self.limit, out=scaled)
        return np.arcsinh(scaled, out=scaled) if self.robust else scaled


def off_centre(raw: Matrix, centre: "Matrix | float") -> sparse.csr_array:
    """The raw values that differ from the centre, NaN included. Many times faster than scipy's conversion."""
    rows, features = raw.shape
    step = max(1, CELLS_AT_ONCE // features)
    cells = np.concatenate(
        [
            np.flatnonzero(raw[start : start + step] != centre) + start * features
            for start in range(0, rows, step)
        ]
    )
    row, column = np.divmod(cells, features)
    starts = np.searchsorted(row, np.arange(rows + 1))
    return sparse.csr_array((raw[row, column], column.astype(np.int32), starts.astype(np.int32)), raw.shape)


def _centre_and_gain(values: Matrix, robust: bool) -> tuple[Matrix, Matrix]:
    """values: [features, rows] -> two of [features]"""
    ordered = np.sort(np.ascontiguousarray(values), axis=1)
    last = np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0)
    places = (last[:, None] * np.array([0, 0.25, 0.5, 0.75, 1])).astype(np.int64)
    low, lower, median, upper, high = np.nan_to_num(np.take_along_axis(ordered, places, 1).T.astype(float))
    centre, spread = (median, upper - lower) if robust else (low, high - low)
    # Flags and rare counts have no interquartile range. Their unit is the typical step off the centre.
    for feature in np.flatnonzero((spread == 0) & (high > low)):
        present = ordered[feature, : last[feature] + 1]
        spread[feature] = np.median(np.abs(present[present != np.float32(centre[feature])] - centre[feature]))
    gain = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-30)
    return centre.astype(np.float32), gain.astype(np.float32)
