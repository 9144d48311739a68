"""The part of a report that needs no labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from driftgate.drift.attribution import Model
from driftgate.drift.behaviour import Answers, describe_predictions
from driftgate.drift.novelty import Surroundings, describe_groups, find_clusters
from driftgate.drift.report import Columns, Group, Predictions, Repeat, Shift, Traffic
from driftgate.drift.sampling import one_copy_each, row_limit, some_of
from driftgate.drift.shift import describe_shift
from driftgate.drift.space import Pair
from driftgate.drift.strings import ROWS_COUNTED, notable_strings, risen_strings, steepest
from driftgate.errors import VerificationError
from driftgate.estimate import FEWEST_ROWS
from driftgate.gate.evidence import Evidence
from driftgate.records import ABSENT, SERVED, Integers, Matrix
from driftgate.store import features
from driftgate.workflows.home import Snapshot
from driftgate.workflows.reporting.rows import (
    Rows,
    feature_names,
    learned_by,
    read_features,
    sample_ids,
    traffic_blocks,
)
from driftgate.workflows.reporting.text import risen_in_metadata
from driftgate.workflows.snapshot.evidence import period_evidence
from driftgate.workflows.snapshot.models import load_model, vocabulary_of

LEARNED_PERIODS = 3


def watching(tx: Snapshot, period: int, previous: Sequence[int], version: int | None) -> Snapshot:
    """The snapshot that a report reads: with the version's strings, and the notable ones that it does not use."""
    if not (columns := tx.profile.string_columns):
        return tx
    now, names = Rows.of(tx, traffic_blocks(tx, period)), vocabulary_of(tx, version)
    learned = _learned_periods(tx, version, period) if version else []
    for periods in dict.fromkeys(map(tuple, (previous, learned or previous))):
        earlier = Rows.of(tx, traffic_blocks(tx, *periods))
        old, new = one_copy_each(earlier.digests, now.digests, ROWS_COUNTED)
        strings = features.read_strings(tx, np.append(earlier.keys[old], now.keys[new]))
        names += notable_strings(strings, len(old), columns, tx.settings.ignored_features)
    return tx.seeing(tx.profile.with_vocabulary(names))


def describe_traffic(
    tx: Snapshot, period: int, previous: Sequence[int], evidence: Evidence | None, limit: int
) -> Traffic:
    """previous: the last earlier period with rows, if any. limit: the most rows to compare on each side."""
    now, last = (Rows.of(tx, traffic_blocks(tx, *periods)) for periods in ([period], previous))
    version = int(evidence.versions.max()) if evidence else None
    learned = _learned_periods(tx, version, period) if version else []
    sides = {tuple(previous): last}
    if learned and tuple(learned) not in sides:
        sides[tuple(learned)] = Rows.of(tx, traffic_blocks(tx, *learned))

    key_sets = [now.keys[one_copy_each(now.digests[:0], now.digests, limit)[1]]]
    for earlier in sides.values():
        old, new = one_copy_each(earlier.digests, now.digests, limit)
        key_sets += [earlier.keys[old], now.keys[new]]
    sample, *matrices = read_features(tx, *key_sets)

    model, used = _model(tx, version) if version else None, set(vocabulary_of(tx, version))
    shifts: dict[tuple[int, ...], Shift] = {}
    groups: tuple[Group, ...] = ()
    for periods, before, after, keys in zip(
        sides, matrices[::2], matrices[1::2], key_sets[2::2], strict=True
    ):
        if min(len(before), len(after)) >= FEWEST_ROWS:
            pair, names = Pair.of(before, after), [tx.calendar.name(each) for each in periods]
            shift = describe_shift(pair, tx.profile.features, names, model)
            risen = risen_strings(pair, tx.profile.vocabulary, set(shift.drifted), used)
            if periods == tuple(previous):
                risen += risen_in_metadata(tx, key_sets[1], keys)
            shifts[periods] = replace(shift, risen=steepest(risen))
            if periods == tuple(learned or previous):
                groups = _groups(tx, pair, keys, matrices[0], evidence)
    return Traffic(
        rows=len(now),
        distinct=len(np.unique(now.digests)),
        rows_before=len(last) or None,
        version=version,
        columns=_columns(tx, sample, matrices[0], previous),
        most_repeated=_most_repeated(tx, now, evidence),
        predictions=_predictions(tx, now, last, previous, evidence) if evidence else None,
        since_previous=shifts.get(tuple(previous)),
        since_learned=shifts.get(tuple(learned)),
        groups=groups,
    )


def _learned_periods(tx: Snapshot, version: int, period: int) -> list[int]:
    """The last periods whose labels the version learned from.

    All their rows are the reference. The labeled ones alone would not do: the queue picks the odd ones.
    """
    periods = np.unique(learned_by(tx, version).periods).tolist()
    return [each for each in periods if each < period][-LEARNED_PERIODS:]


def _model(tx: Snapshot, version: int) -> Model | None:
    try:
        model = load_model(tx, version)
    except VerificationError:
        return None  # a damaged version costs the report only its ranking by reliance
    return lambda rows: model.predict(rows).probabilities


def _groups(
    tx: Snapshot, pair: Pair, keys: Integers, previous: Matrix, evidence: Evidence | None
) -> tuple[Group, ...]:
    if not (clusters := find_clusters(pair.old_points, pair.new_points)):
        return ()
    called: list[str | None] = [None] * len(keys)
    if evidence:
        scored = np.flatnonzero(np.isin(keys, evidence.keys))
        served = evidence.predictions[SERVED][np.searchsorted(evidence.keys, keys[scored])]
        for row, index in zip(scored.tolist(), served.tolist(), strict=True):
            called[row] = tx.profile.classes[index]
    known, labels = _known(tx, int(evidence.versions.max())) if evidence else (previous[:0], [])
    around = Surroundings(previous, known, labels)
    return describe_groups(
        clusters, pair, tx.profile.features, lambda rows: sample_ids(tx, keys[rows]), called, around
    )


def _known(tx: Snapshot, version: int) -> tuple[Matrix, list[str]]:
    """Some of the labeled samples that the version learned from, the newest for certain, with their classes."""
    learned = learned_by(tx, version).readable(tx)
    limit = row_limit(len(tx.profile.features)) // 2
    learned = learned[np.union1d(np.argsort(learned.keys)[-limit // 4 :], some_of(len(learned), limit))]
    (rows,) = read_features(tx, learned.keys, remembered=True)
    return rows, [tx.profile.classes[index] for index in learned.classes]


def _columns(tx: Snapshot, sample: Matrix, before: Matrix, previous: Sequence[int]) -> Columns:
    sample, before = (rows[:, : len(tx.profile.numbers)] for rows in (sample, before))
    low, high = np.fmin.reduce(sample), np.fmax.reduce(sample)
    empty, new = np.isnan(low), np.zeros(len(low), bool)
    if len(before):
        # Where absent means 0, only a block's width tells which columns it lacked.
        width = features.exact_values(tx, traffic_blocks(tx, *previous)[-1].id, np.zeros(0, np.int64)).shape[
            1
        ]
        new = ~empty & np.isnan(np.fmin.reduce(before))
        new[width:] |= (low[width:] < 0) | (high[width:] > 0)
    constant = (low == high) & (len(sample) >= FEWEST_ROWS)
    return Columns(*(feature_names(tx, np.flatnonzero(which)) for which in (new, empty, constant)))


def _most_repeated(tx: Snapshot, now: Rows, evidence: Evidence | None) -> Repeat | None:
    _, first, copies = np.unique(now.digests, return_index=True, return_counts=True)
    if copies.max() == 1:
        return None
    key = now.keys[first[[copies.argmax()]]]
    unfamiliar = bool(evidence and (evidence.unfamiliarity[evidence.keys == key] > 1).any())
    return Repeat(sample_ids(tx, key)[0], int(copies.max()), unfamiliar)


def _predictions(
    tx: Snapshot, now: Rows, last: Rows, previous: Sequence[int], evidence: Evidence
) -> Predictions:
    earlier = period_evidence(tx, previous[0]) if previous else None
    answers = _answers(evidence)
    before = _answers(earlier) if earlier else answers.take(np.zeros(0, np.int64))
    digests = last.digests_of(earlier.keys) if earlier else last.digests[:0], now.digests_of(evidence.keys)
    served = evidence.predictions[SERVED]
    disagreement = {
        model: float((theirs != served)[theirs != ABSENT].mean())
        for model, theirs in evidence.predictions.items()
        if model != SERVED and (theirs != ABSENT).any()
    }
    distinct = one_copy_each(*digests, limit=len(now) + len(last))
    return describe_predictions(before, answers, distinct, disagreement, tx.classes)


def _answers(evidence: Evidence) -> Answers:
    return Answers(evidence.predictions[SERVED], evidence.probabilities.max(axis=1), evidence.unfamiliarity)
