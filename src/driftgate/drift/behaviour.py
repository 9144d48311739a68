"""How the live model's answers changed, which can be seen before any label comes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from driftgate.drift.detectors import REPLAYED, detect_change
from driftgate.drift.report import Behaviour, Predictions
from driftgate.drift.sampling import some_of
from driftgate.drift.shares import share_effect, share_test
from driftgate.estimate import FEWEST_ROWS
from driftgate.records import Classes, Floats, Integers

RISK = 0.001


@dataclass(frozen=True)
class Answers:
    """The live model's, each [rows]."""

    classes: Integers
    confidence: Floats
    unfamiliarity: Floats

    def __len__(self) -> int:
        return len(self.classes)

    def take(self, rows: Integers) -> Self:
        return type(self)(self.classes[rows], self.confidence[rows], self.unfamiliarity[rows])


def describe_predictions(
    before: Answers,
    now: Answers,
    distinct: tuple[Integers, Integers],
    disagreement: dict[str, float],
    classes: Classes,
) -> Predictions:
    """Shares are of all rows, and tests of the `distinct` ones."""
    old, new = before.take(distinct[0]), now.take(distinct[1])
    testable = min(len(old), len(new)) >= FEWEST_ROWS
    # Rows often arrive sorted, by source say, which a detector would take for a change.
    confidences = (side.confidence[some_of(len(side), REPLAYED)] for side in (old, new))
    return Predictions(
        now=_behaviour(now, classes),
        before=_behaviour(before, classes) if len(before) else None,
        mix_shift=_mix_shift(old.classes, new.classes, len(classes.names)) if testable else 0.0,
        confidence_drop=_drop(old.confidence, new.confidence) if testable else 0.0,
        detectors=detect_change(*confidences) if testable else (),
        disagreement=disagreement,
    )


def _behaviour(answers: Answers, classes: Classes) -> Behaviour:
    shares = np.bincount(answers.classes, minlength=len(classes.names)) / len(answers)
    return Behaviour(
        mix={name: float(share) for name, share in zip(classes.names, shares, strict=True) if share},
        flagged=float(shares[classes.malicious_indices].sum()) if classes.malicious else None,
        confidence=float(answers.confidence.mean()),
        unfamiliar=float((answers.unfamiliarity > 1).mean()),
    )


def _mix_shift(old: Integers, new: Integers, classes: int) -> float:
    before, after = np.bincount(old, minlength=classes), np.bincount(new, minlength=classes)
    significant = share_test(before, len(old), after, len(new)) < RISK / classes
    return float(share_effect(before / len(old), after / len(new)).max(where=significant, initial=0))


def _drop(old: Floats, new: Floats) -> float:
    drop = float(old.mean() - new.mean())
    error = np.concatenate([old, new]).std() * np.sqrt(1 / len(old) + 1 / len(new))
    return drop if drop > ndtri(1 - RISK / 2) * error else 0.0
