"""How the stored predictions fared against the labels that came for them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from driftgate.drift.report import Cell, Contrast, Ids, Part, Performance, Samples
from driftgate.drift.shares import share_at_least
from driftgate.metrics import Quality, confusion, quality, speak_for_all
from driftgate.records import SERVED, Classes, Comparison, Floats, Integers, Mask

EXAMPLES = 10
RISK = 0.002


@dataclass(frozen=True)
class Judged:
    """A period's labeled rows that were scored before their labels were used. Each array is [rows]."""

    period_rows: int
    ids: Ids
    digests: Integers
    truth: Integers
    weights: Floats
    predictions: Mapping[str, Integers]
    """Negative where a model gave no verdict."""
    confidence: Floats
    repeats: Mask
    """Whether a row with the same features is among those that the live model learned from."""

    @property
    def distinct(self) -> Integers:
        return np.sort(np.unique(self.digests, return_index=True)[1])

    @property
    def is_estimate(self) -> bool:
        return speak_for_all(self.weights, self.period_rows)

    def quality(self, rows: Integers, called: Integers, classes: Classes) -> Quality:
        """Of a model that gave these rows these classes."""
        rows, called = rows[called >= 0], called[called >= 0]
        weights = self.weights[rows] if self.is_estimate else None
        return quality(confusion(self.truth[rows], called, len(classes.names), weights), classes)

    @property
    def errors(self) -> Mask:
        return np.asarray(self.predictions[SERVED] != self.truth)


def describe_performance(
    judged: Judged,
    classes: Classes,
    comparisons: Sequence[Comparison],
    peers: Mapping[str, Quality],
    detectors: tuple[str, ...],
) -> Performance:
    """peers: the quality of models that have no stored predictions."""

    def of(model: str, among: Mask) -> Quality:
        return judged.quality(np.flatnonzero(among), judged.predictions[model][among], classes)

    everything = np.ones(len(judged.truth), bool)
    cells = Counter(zip(judged.truth.tolist(), judged.predictions[SERVED].tolist(), strict=True))
    return Performance(
        labels=len(judged.truth),
        is_estimate=judged.is_estimate,
        quality={model: of(model, everything) for model in judged.predictions} | dict(peers),
        contrasts=tuple(_contrast(judged, classes, comparison) for comparison in comparisons),
        confusion=tuple(Cell(classes.names[a], classes.names[b], n) for (a, b), n in sorted(cells.items())),
        new_rows=Part(int((~judged.repeats).sum()), of(SERVED, ~judged.repeats)),
        repeats=Part(int(judged.repeats.sum()), of(SERVED, judged.repeats)),
        errors=int(judged.errors.sum()),
        expected_errors=float((1 - judged.confidence).sum()),
        excess_errors=_excess_errors(judged),
        detectors=detectors,
        overconfidence=float((judged.errors + judged.confidence - 1)[judged.distinct].mean()),
    )


def _excess_errors(judged: Judged) -> float:
    """The queue picks doubtful rows, so many errors are no news. Errors that the model did not expect are."""
    rows = judged.distinct
    least = share_at_least(int(judged.errors[rows].sum()), len(rows), RISK)
    return max(0.0, least - float((1 - judged.confidence[rows]).mean()))


def _contrast(judged: Judged, classes: Classes, comparison: Comparison) -> Contrast:
    ours, theirs = judged.predictions[comparison.model], judged.predictions[comparison.against]
    if classes.malicious:
        malware, we_flag, they_flag = (
            np.isin(values, classes.malicious_indices) for values in (judged.truth, ours, theirs)
        )
        missed = malware & they_flag & ~we_flag
        flagged = (judged.truth == classes.clean_index) & we_flag & ~they_flag & (theirs >= 0)
    else:
        missed = (theirs == judged.truth) & (ours != judged.truth)
        flagged = np.zeros_like(missed)
    return Contrast(comparison, some_samples(judged.ids, missed), some_samples(judged.ids, flagged))


def some_samples(ids: Ids, chosen: Mask) -> Samples:
    rows = np.flatnonzero(chosen)
    return Samples(len(rows), ids(rows[:EXAMPLES]))


def conflicting(digests: Integers, truth: Integers) -> Mask:
    """Rows whose features equal those of a row with another label. [rows] -> [rows]"""
    labels_a_row = np.unique(np.stack([digests, truth]), axis=1)[0]
    seen, counts = np.unique(labels_a_row, return_counts=True)
    return np.isin(digests, seen[counts > 1])
