"""Marks a replay's stored predictions against all of the table's labels, the unrevealed ones too."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftgate.metrics import Quality, confusion, quality
from driftgate.records import ABSENT, BASELINE, FROZEN, SERVED, Classes, Floats, Integers

FIGURES = ("f1", "missed", "false_alarms", "accuracy", "macro_f1")


@dataclass(frozen=True)
class ScoredPeriod:
    period: str
    ids: list[str]
    truth: Integers
    """[rows], indices into the table's classes, or ABSENT"""
    predictions: dict[str, Integers]
    """By model, likewise"""
    scores: "Floats | None" = None
    """[rows], the live version's probability of malice"""

    def counts(self, model: str, classes: Classes) -> Floats:
        predicted = self.predictions.get(model, np.full(len(self.truth), ABSENT))
        both = (predicted != ABSENT) & (self.truth != ABSENT)
        return confusion(self.truth[both], predicted[both], len(classes.names))

    def quality(self, model: str, classes: Classes) -> Quality:
        return quality(self.counts(model, classes), classes)


def model_names(periods: Sequence[ScoredPeriod]) -> list[str]:
    return list(
        dict.fromkeys([SERVED, BASELINE, FROZEN, *(name for each in periods for name in each.predictions)])
    )


def summarise(periods: Sequence[ScoredPeriod], model: str, classes: Classes) -> dict[str, Any]:
    """Each figure's mean over the periods that define it, how many do not, and its value over all rows."""
    counts = [period.counts(model, classes) for period in periods]
    by_period, pooled = [quality(each, classes) for each in counts], quality(np.sum(counts, axis=0), classes)
    defined = {
        name: [value for each in by_period if (value := getattr(each, name)) is not None] for name in FIGURES
    }
    return {
        **{name: float(np.mean(values)) if values else None for name, values in defined.items()},
        "skipped": {name: len(periods) - len(values) for name, values in defined.items()},
        "pooled": {name: getattr(pooled, name) for name in FIGURES},
    }
