"""ADASYN: makes up rows of the smaller classes, most of them where a class is hard to tell from others."""

import numpy as np

from driftgate.errors import InputError
from driftgate.phrases import install_extra
from driftgate.records import Integers, Matrix

NEIGHBOURS = 5


def oversampled(raw: Matrix, labels: Integers, seed: int) -> tuple[Matrix, Integers]:
    """raw: [rows, features], with no NaN; labels: [rows] -> both, with the synthetic rows at the end"""
    try:
        from imblearn.over_sampling import ADASYN
    except ImportError:
        raise InputError(f"This study needs imbalanced-learn. {install_extra('studies')}") from None

    counts, parts = np.bincount(labels), [(raw, labels)]
    for label in np.flatnonzero((counts > NEIGHBOURS) & (counts < counts.max())):
        sampler = ADASYN(sampling_strategy={label: counts.max()}, n_neighbors=NEIGHBOURS, random_state=seed)
        try:
            more, more_labels = sampler.fit_resample(raw, labels)
        except (RuntimeError, ValueError):
            continue  # no row of the class lies near another class, or it lacks next to nothing
        parts.append((more[len(raw) :], more_labels[len(raw) :]))
    features, classes = map(np.concatenate, zip(*parts, strict=True))
    return features, classes
