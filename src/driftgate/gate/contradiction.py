"""Tells a bad batch of labels from a real change in what labels mean. Only later periods can."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from driftgate.gate.intervals import share_bounds
from driftgate.records import Integers, Mask

SURE = 0.9
FEWEST_CONTRADICTED = 6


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


@dataclass(frozen=True)
class Contradiction:
    action: Literal["hold", "set aside", "accept"]
    periods: list[int]
    contradicted: int
    sure: int


def find_contradiction(labels: NewLabels) -> Contradiction | None:
    wrong = labels.is_sure & (labels.truth != labels.predicted)
    suspects = [period for period in np.unique(labels.periods[wrong]).tolist() if _is_suspect(labels, period)]
    if not suspects:
        return None
    in_suspects = np.isin(labels.periods, suspects)
    counts = int((wrong & in_suspects).sum()), int((labels.is_sure & in_suspects).sum())
    held_before = [
        period for period in suspects if not labels.is_fresh[wrong & (labels.periods == period)].all()
    ]
    if not held_before or (labels.periods.max() <= max(held_before) and len(held_before) == len(suspects)):
        return Contradiction("hold", suspects, *counts)
    if max(suspects) > min(held_before) and max(suspects) == labels.periods.max():
        return Contradiction("accept", suspects, *counts)
    if len(held_before) < len(suspects):
        return Contradiction("hold", suspects, *counts)
    later = labels.is_sure & (labels.periods > max(suspects))
    later_agree = share_bounds(int((wrong & later).sum()), int(later.sum()))[1] < 0.5
    if later_agree:
        return Contradiction("set aside", suspects, *counts)
    # If the live version is sure of next to nothing any more, it is no judge of the labels.
    is_lost = later.sum() < (labels.periods > max(suspects)).sum() / 10 or wrong[later].mean() >= 0.5
    return Contradiction("accept" if is_lost else "hold", suspects, *counts)


def _is_suspect(labels: NewLabels, period: int) -> bool:
    """Whether most sure verdicts are contradicted: all of them, or those for one class."""
    sure = labels.is_sure & (labels.periods == period)
    predicted, wrong = labels.predicted[sure], (labels.truth != labels.predicted)[sure]
    groups = [wrong, *(wrong[predicted == index] for index in np.unique(predicted[wrong]))]
    return any(
        group.sum() >= FEWEST_CONTRADICTED and share_bounds(int(group.sum()), len(group))[0] > 0.5
        for group in groups
    )
