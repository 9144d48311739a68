"""The median features of each class, with which a client compares a file to explain its verdict."""

from collections.abc import Sequence

import numpy as np

from driftgate.binaries.columns import KINDS, kind_column
from driftgate.records import Integers, Matrix


def class_medians(
    rows: Matrix, features: Sequence[str], truth: Integers, classes: Sequence[str], kept: Sequence[str]
) -> dict[str, dict[str, tuple[float, ...]]]:
    """The median of the features `kept`, by kind of file and then by class, for those that occur.

    rows: [rows, features]; truth: [rows], indices into the classes
    """
    places = {name: place for place, name in enumerate(features)}
    columns = [places[name] for name in kept]
    medians: dict[str, dict[str, tuple[float, ...]]] = {}
    for kind in KINDS:
        is_kind = rows[:, places[kind_column(kind)]] == 1
        for index in np.unique(truth[is_kind]).tolist():
            median = np.median(np.nan_to_num(rows[is_kind & (truth == index)][:, columns]), axis=0)
            medians.setdefault(kind, {})[classes[index]] = tuple(float(f"{value:.5g}") for value in median)
    return medians
