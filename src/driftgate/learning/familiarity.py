"""A cheap measure of how far a row lies from those that the model learned from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from driftgate.records import Matrix

UNFAMILIAR_SHARE = 0.004
LEAST_VARIANCE = 0.01
UNFAMILIAR_BLANKS = 0.25
ROWS_FOR_BLANKS = 2000


@dataclass(frozen=True)
class Familiarity:
    """Unfamiliarity is the sum of weights * (scaled row - mean)². Both are [width]."""

    mean: Matrix
    weights: Matrix

    @classmethod
    def fit(cls, scaled: "Matrix | sparse.csr_array") -> Self:
        """scaled: [rows, width]. Half of the rows give the moments; the other half say how far is usual."""
        known, fresh = scaled[::2], scaled[1::2]
        mean = known.mean(axis=0, dtype=np.float64)
        weights = 1 / ((known * known).mean(axis=0, dtype=np.float64) - mean**2 + LEAST_VARIANCE)
        distances = (fresh * fresh) @ weights - 2 * (fresh @ (weights * mean)) + weights @ mean**2
        # A few rows do not reach into the tail, so the limit is widened for them.
        limit = np.quantile(np.append(distances, len(mean) * LEAST_VARIANCE), 1 - UNFAMILIAR_SHARE)
        limit *= 1 + 40 / (len(distances) + 1)
        return cls(mean.astype(np.float32), (weights / limit).astype(np.float32))

    def grown(self, width: int) -> Self:
        more = (0, width - len(self.mean))
        return replace(self, mean=np.pad(self.mean, more), weights=np.pad(self.weights, more))


def blank_weights(raw: Matrix) -> Matrix:
    """What a blank in each feature adds to a row's unfamiliarity: [rows, features] -> [features].

    A blank is scaled to the centre, where it would look as familiar as can be.
    """
    is_always_filled = np.isnan(raw[:: max(1, len(raw) // ROWS_FOR_BLANKS)]).mean(axis=0) <= UNFAMILIAR_SHARE
    return np.asarray(is_always_filled / (UNFAMILIAR_BLANKS * is_always_filled.sum() + 0.5), np.float32)
