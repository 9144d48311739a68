"""Tells a bad batch of labels from a real change in what labels mean. Only later periods can."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from driftgate.gate.intervals import share_bounds
from driftgate.records import Integers, Mask

SURE = 0.9
FEWEST_CONTRADICTED = 6
RENAMED_ABOVE = 0.6


@dataclass(frozen=True)
class NewLabels:
    """Labels that the live version has not learned from. Every field is [labels]."""

    periods: Integers
    truth: Integers
    predicted: Integers
    is_sure: Mask
    """The live version knows the label's class, is confident, and finds the row familiar. Hard cases are not."""
    is_fresh: Mask
    """No earlier cycle has seen the label."""


Action = Literal["hold", "set aside", "accept"]


@dataclass(frozen=True)
class Contradiction:
    action: Action
    periods: list[int]
    contradicted: int
    sure: int
    renamed: list[int]
    """Classes that mean something else now if the new labels are right, which makes their old labels void."""


def find_contradiction(labels: NewLabels) -> Contradiction | None:
    wrong = labels.is_sure & (labels.truth != labels.predicted)
    suspects = [period for period in np.unique(labels.periods[wrong]).tolist() if _is_suspect(labels, period)]
    if not suspects:
        return None
    sure = labels.is_sure & np.isin(labels.periods, suspects)
    renamed = [
        index
        for index in np.unique(labels.predicted[sure]).tolist()
        if _is_above(wrong[sure & (labels.predicted == index)], RENAMED_ABOVE)
    ]
    return Contradiction(
        _action(labels, wrong, suspects), suspects, int(wrong[sure].sum()), int(sure.sum()), renamed
    )


def _action(labels: NewLabels, wrong: Mask, suspects: list[int]) -> Action:
    """Every suspect period holds a version once, unless it repeats one that did."""
    held = [period for period in suspects if not labels.is_fresh[wrong & (labels.periods == period)].all()]
    later = labels.periods > max(suspects)
    if not later.any():
        return "accept" if held and min(held) < max(suspects) else "hold"
    if held != suspects:
        return "hold"
    sure = later & labels.is_sure
    if _is_above(~wrong[sure], 0.5, fewest=0):
        return "set aside"
    # A live version that is sure of next to nothing, or goes on being wrong, is no judge of labels.
    return "accept" if sure.sum() < later.sum() / 10 or wrong[sure].mean() >= 0.5 else "hold"


def _is_suspect(labels: NewLabels, period: int) -> bool:
    """Whether most sure verdicts are contradicted: all of them, or those for one class."""
    sure = labels.is_sure & (labels.periods == period)
    predicted, wrong = labels.predicted[sure], (labels.truth != labels.predicted)[sure]
    groups = [wrong, *(wrong[predicted == index] for index in np.unique(predicted[wrong]))]
    return any(_is_above(group, 0.5) for group in groups)


def _is_above(hits: Mask, share: float, fewest: int = FEWEST_CONTRADICTED) -> bool:
    return bool(hits.sum() >= fewest and share_bounds(int(hits.sum()), len(hits))[0] > share)
