"""The features that a file would have with another appended, worked out from the features of both."""

from collections.abc import Sequence

import numpy as np

from driftgate.binaries.columns import BYTES, OVERLAY
from driftgate.binaries.content import entropy
from driftgate.records import Matrix

SUMS = (
    *("size", "dense_windows", "strings", "string_bytes"),
    *("bytes_implausible_windows", "strings_implausible_windows"),
)
MAXIMA = ("window_entropy_max", "bytes_worst_implausibility", "strings_worst_implausibility")
MEANS_OVER = {"size": (*BYTES, "bytes_implausibility"), "string_bytes": ("strings_implausibility",)}


def appended(rows: Matrix, tails: Matrix, features: Sequence[str]) -> Matrix:
    """A tail is taken without its own overlay, and its windows as they fall in it alone.

    rows, tails: [rows, features] -> [rows, features]
    """
    places = {name: place for place, name in enumerate(features)}
    return np.where(
        rows[:, [places["sections"]]] > 0, _as_overlay(rows, tails, places), _as_one(rows, tails, places)
    )


def _as_overlay(programs: Matrix, tails: Matrix, places: dict[str, int]) -> Matrix:
    joined = programs.copy()
    for name in OVERLAY:
        column, join = places[f"overlay_{name}"], np.add if name in SUMS else np.fmax
        joined[:, column] = join(programs[:, column], tails[:, places[name]])
    return joined


def _as_one(rows: Matrix, tails: Matrix, places: dict[str, int]) -> Matrix:
    """No header says where a script or a document ends, so the tail becomes part of it."""

    def at(*names: str) -> list[int]:
        return [places[name] for name in names]

    joined = rows.copy()
    joined[:, at(*SUMS)] += tails[:, at(*SUMS)]
    joined[:, at(*MAXIMA)] = np.fmax(rows[:, at(*MAXIMA)], tails[:, at(*MAXIMA)])
    for weight, names in MEANS_OVER.items():
        sums = sum(np.nan_to_num(part[:, at(*names)]) * part[:, at(weight)] for part in (rows, tails))
        joined[:, at(*names)] = sums / joined[:, at(weight)].clip(1)
    joined[:, places["entropy"]] = entropy(joined[:, at(*BYTES)])
    return joined
