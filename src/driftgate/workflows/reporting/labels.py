"""The part of a report that needs labels."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import numpy as np

from driftgate.drift.detectors import REPLAYED, detect_change
from driftgate.drift.online import OnlineLearner
from driftgate.drift.performance import Judged, conflicting, describe_performance, some_samples
from driftgate.drift.report import ONLINE, Labels, Performance
from driftgate.drift.sampling import some_of
from driftgate.gate.comparison import compare
from driftgate.gate.evidence import Evidence
from driftgate.gate.label_leaks import leaking_features
from driftgate.records import ABSENT, BASELINE, FROZEN, INCUMBENT, SERVED, Floats, Integers, Matrix
from driftgate.store import labels, samples
from driftgate.workflows.home import Snapshot
from driftgate.workflows.reporting.rows import (
    feature_names,
    learned_by,
    read_features,
    sample_ids,
    traffic_blocks,
)

TIMED = 500


@dataclass(frozen=True)
class Labeled:
    """A period's labeled samples by ascending key, each array [labels], and the features of some of them."""

    keys: Integers
    digests: Integers
    truth: Integers
    known_at: Floats
    """Seconds since 1970"""
    chosen: Integers
    """[some], shuffled positions"""
    features: Matrix
    """[some, features]"""

    @classmethod
    def read(cls, tx: Snapshot, period: int, limit: int) -> Self:
        places = {name: place for place, name in enumerate(tx.profile.classes)}
        found = (
            (truth.key, truth.digest, places[truth.name], int(truth.known_at.timestamp()))
            for block in traffic_blocks(tx, period)
            for truth in labels.of_blocks(tx, [block.id], tx.settings.trust)
        )
        keys, digests, truth, known_at = np.fromiter(found, np.dtype((np.int64, 4))).T
        chosen = some_of(len(keys), limit)
        return cls(keys, digests, truth, known_at, chosen, read_features(tx, keys[chosen])[0])


def describe_labels(tx: Snapshot, labeled: Labeled, version: int | None) -> Labels:
    if not len(labeled.keys):
        return Labels()
    timed = labeled.chosen[:TIMED]
    found = samples.by_key(tx, labeled.keys[timed].tolist())
    delays = labeled.known_at[timed] - [
        found[key].seen_at.timestamp() for key in labeled.keys[timed].tolist()
    ]
    digests, truth = labeled.digests, labeled.truth
    if version:
        learned = learned_by(tx, version)
        twins = learned[np.isin(learned.digests, digests) & ~np.isin(learned.keys, labeled.keys)]
        digests, truth = np.append(digests, twins.digests), np.append(truth, twins.classes)
    disputed = conflicting(digests, truth)
    return Labels(
        count=len(labeled.keys),
        median_delay_days=max(0.0, timedelta(seconds=float(np.median(delays))) / timedelta(days=1)),
        conflicting=some_samples(
            lambda rows: sample_ids(tx, labeled.keys[rows]), disputed[: len(labeled.keys)]
        ),
        giveaway=feature_names(
            tx, leaking_features(labeled.features, labeled.truth[labeled.chosen], tx.classes)
        ),
    )


def judge(
    tx: Snapshot, labeled: Labeled, evidence: Evidence, learner: OnlineLearner, earlier_errors: Floats
) -> tuple[Performance, Floats]:
    """Also gives the errors that the next period's detectors replay."""
    classes, rows = tx.classes, evidence.labeled
    keys = evidence.keys[rows]
    digests = labeled.digests[np.searchsorted(labeled.keys, keys)]
    models = [model for model, called in evidence.predictions.items() if (called[rows] != ABSENT).any()]
    models.sort(key=lambda model: (model != SERVED, model != BASELINE, model in (FROZEN, INCUMBENT)))
    judged = Judged(
        period_rows=len(evidence.keys),
        ids=lambda chosen: sample_ids(tx, keys[chosen]),
        digests=digests,
        truth=evidence.truth,
        weights=evidence.weights,
        predictions={model: evidence.predictions[model][rows] for model in models},
        confidence=evidence.probabilities[rows, evidence.predictions[SERVED][rows]],
        repeats=np.isin(digests, learned_by(tx, int(evidence.versions.min())).digests),
    )
    comparisons = [
        compare([evidence], *pair, classes, tx.settings.false_alarm_limit)
        for pair in _pairs(evidence, models)
    ]

    errors = judged.errors[judged.distinct].astype(np.float32)
    errors = errors[some_of(len(errors), REPLAYED)]
    peers = {}
    is_judged = np.isin(labeled.keys[labeled.chosen], keys)
    if len(guesses := learner.predict(labeled.features[is_judged])):
        asked = np.searchsorted(keys, labeled.keys[labeled.chosen][is_judged][: len(guesses)])
        peers[ONLINE] = judged.quality(asked, guesses, classes)
    performance = describe_performance(
        judged, classes, comparisons, peers, detect_change(earlier_errors, errors)
    )
    return performance, np.append(earlier_errors, errors)[-REPLAYED:]


def _pairs(evidence: Evidence, models: list[str]) -> list[tuple[str, str]]:
    arms = [model for model in models if model not in (SERVED, FROZEN, INCUMBENT)]
    pairs = [(SERVED, model) for model in (BASELINE, FROZEN, INCUMBENT)]
    pairs += [(arm, BASELINE) for arm in arms if arm != BASELINE]
    if not any(np.array_equal(evidence.predictions[arm], evidence.predictions[SERVED]) for arm in arms):
        # The last cycle's model did not go live, so it is worth seeing what it would have done.
        pairs += [(arm, SERVED) for arm in arms if arm != BASELINE]
    return [pair for pair in pairs if set(pair) <= set(models)]
