"""How good a set of predictions is. A figure that the labels leave undefined is None."""

from dataclasses import dataclass

import numpy as np

from driftgate.records import Classes, Floats, Integers

ENOUGH_LABELS = 200
GREY = -2
"""The true verdict on a row of a grey class, on which no verdict is wrong."""


@dataclass(frozen=True)
class Quality:
    accuracy: float | None
    macro_f1: float | None
    f1: float | None
    missed: float | None
    false_alarms: float | None
    recall: dict[str, float | None]


def confusion(truth: Integers, predictions: Integers, classes: int, weights: Floats | None = None) -> Floats:
    """truth, predictions, weights: [rows] -> [true class, predicted class]"""
    counts = np.bincount(truth * classes + predictions, weights, classes * classes)
    return counts.reshape(classes, classes).astype(np.float64)


def quality(counts: Floats, classes: Classes) -> Quality:
    """counts: [true class, predicted class]. Rows of a grey class are neither misses nor catches."""
    right, actual, predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    present = actual > 0
    f1 = missed = false_alarms = None
    if classes.malicious:
        malicious, clean = classes.malicious_indices, classes.clean_index
        malware = actual[malicious].sum()
        caught = counts[np.ix_(malicious, malicious)].sum()
        wrongly_flagged = counts[clean, malicious].sum()
        f1 = _share(2 * caught, malware + caught + wrongly_flagged) if malware else None
        missed = _share(malware - caught, malware)
        false_alarms = _share(wrongly_flagged, float(actual[clean]))
    return Quality(
        accuracy=_share(right.sum(), actual.sum()),
        macro_f1=_share((2 * right[present] / (actual + predicted)[present]).sum(), present.sum()),
        f1=f1,
        missed=missed,
        false_alarms=false_alarms,
        recall={name: _share(right[index], actual[index]) for index, name in enumerate(classes.names)},
    )


def verdicts(predicted: Integers, classes: Classes) -> Integers:
    """[rows] -> [rows]: 1 for a malicious class and 0 for any other. With no clean class, the class itself."""
    return np.isin(predicted, classes.malicious_indices).astype(np.int64) if classes.malicious else predicted


def malice(probabilities: Floats, classes: Classes) -> Floats:
    """A row's score, which is the summed probability of the malicious classes: [rows, classes] -> [rows]"""
    return np.asarray(probabilities[:, classes.malicious_indices].sum(axis=1))


def true_verdicts(truth: Integers, classes: Classes) -> Integers:
    """As `verdicts`, but GREY for a grey class."""
    if not classes.malicious:
        return truth
    return np.where(truth == classes.clean_index, 0, np.where(verdicts(truth, classes), 1, GREY))


def sureness(confidence: Floats) -> Integers:
    """The band of each confidence, from 0 for the least sure. Random picks are stratified by it."""
    return np.searchsorted([0.5, 0.75, 0.9, 0.98], confidence)


def places_in_groups(groups: Integers) -> Integers:
    """For each row, how many earlier rows are of its group: [rows] -> [rows]"""
    order = np.argsort(groups, kind="stable")
    places = np.empty(len(groups), np.int64)
    places[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return places


def effective_count(weights: Floats) -> float:
    """Kish's: how many equally weighted rows would tell as much."""
    return float(weights.sum() ** 2 / (weights**2).sum()) if len(weights) else 0


def speak_for_all(weights: Floats, rows: int) -> bool:
    """Whether labels with these weights, [labels], can speak for all the rows.

    A dozen random picks among the queue's hard cases each stand for hundreds of rows. Weighted so,
    they put F1 on APIGraph anywhere from 40 to 100 while the truth stayed near 90.
    """
    worth = effective_count(weights)
    return bool(weights.sum() >= rows / 2 and worth >= min(ENOUGH_LABELS, 0.6 * len(weights)))


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
