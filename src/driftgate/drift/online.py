"""A river learner that takes each label as it comes: what a team could have without any retraining."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray
from river.linear_model import PAClassifier
from river.multiclass import OneVsRestClassifier

from driftgate.records import Integers, Matrix

MOST_ROWS = 4_000
MOST_STEPS = 1_000_000
"""river works in Python, a value and a class at a time. This many is about a tenth of a second."""


def realigned(state: Mapping[str, NDArray[Any]], features: Sequence[str]) -> dict[str, NDArray[Any]]:
    """For a stream with strings, whose columns differ from period to period. `names` goes on with the state."""
    names = np.array([xxhash.xxh3_64_intdigest(name.encode()) for name in features], np.uint64)
    if not (known := len(state.get("scale", ()))):
        return {"names": names}
    places = {name: place for place, name in enumerate(state.get("names", names)[:known].tolist())}
    sources = np.array([places.get(name, known) for name in names.tolist()])
    return {
        "names": names,
        "classes": state["classes"],
        "weights": np.insert(state["weights"], known, 0, axis=1)[:, np.append(sources, known + 1)],
        "centre": np.append(state["centre"], 0)[sources],
        "scale": np.append(state["scale"], 1)[sources],
    }


class OnlineLearner:
    """Passive-aggressive linear classifiers, one a class. Features and classes go by position."""

    def __init__(self, state: Mapping[str, NDArray[Any]]) -> None:
        self._model = OneVsRestClassifier(PAClassifier(C=0.03))
        self._classifiers: dict[Any, Any] = self._model.classifiers
        self._centre = state.get("centre", np.zeros(0, np.float32))
        self._scale = state.get("scale", np.zeros(0, np.float32))
        for label, row in zip(state.get("classes", ()), state.get("weights", ()), strict=True):
            classifier: Any = self._classifiers.setdefault(int(label), self._model.classifier.clone())
            used = np.flatnonzero(row[:-1])
            classifier.weights.update(zip(used.tolist(), row[used].tolist(), strict=True))
            classifier.intercept = float(row[-1])

    def state(self) -> dict[str, NDArray[Any]]:
        weights = np.zeros((len(self._classifiers), len(self._scale) + 1), np.float32)
        for row, classifier in zip(weights, self._classifiers.values(), strict=True):
            row[list(classifier.weights)] = list(classifier.weights.values())
            row[-1] = classifier.intercept
        classes = np.array(list(self._classifiers), np.int64)
        return {"classes": classes, "weights": weights, "centre": self._centre, "scale": self._scale}

    def predict(self, rows: Matrix) -> Integers:
        """The classes of as many of the first rows as it can afford; of none until it knows two classes."""
        known = len(self._classifiers)
        return np.array(
            [self._model.predict_one(row) for row in self._sparse(rows, known) if known > 1], np.int64
        )

    def learn(self, rows: Matrix, labels: Integers) -> None:
        """From as many of the first rows as it can afford. rows: [rows, features], labels: [rows]"""
        classes = len(self._classifiers.keys() | labels.tolist())
        for row, label in zip(self._sparse(rows, classes), labels.tolist(), strict=False):
            self._model.learn_one(row, label)

    def _sparse(self, rows: Matrix, classes: int) -> Iterator[dict[Any, float]]:
        if not (len(rows) and classes):
            return
        steps = np.cumsum(np.count_nonzero(rows[:MOST_ROWS], axis=1)) * classes
        values = np.nan_to_num(rows[: max(1, int(np.searchsorted(steps, MOST_STEPS)))])
        values = np.sign(values) * np.log1p(np.abs(values))
        self._adopt(values[:, len(self._scale) :])
        for row in np.clip((values - self._centre) / self._scale, -5, 5):
            used = np.flatnonzero(row)
            yield dict(zip(used.tolist(), row[used].tolist(), strict=True))

    def _adopt(self, values: Matrix) -> None:
        """Fixes the scale of features not met before. One that is often 0 stays as it is, and so sparse."""
        dense = (values != 0).mean(axis=0) > 0.9
        spread = values.std(axis=0)
        self._centre = np.append(self._centre, np.where(dense, values.mean(axis=0), 0))
        self._scale = np.append(self._scale, np.where(dense & (spread > 1e-6), spread, 1))
