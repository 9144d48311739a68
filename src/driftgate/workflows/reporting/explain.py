"""Gathers why one sample got its verdict."""

import numpy as np

from driftgate.drift.attribution import contributions, differs, similarities
from driftgate.drift.space import mean
from driftgate.errors import NotFoundError
from driftgate.records import SERVED, STABLE, Matrix, id_key
from driftgate.reports.explanation import Explanation, LabelEvent, Neighbour, Reason, Verdict
from driftgate.store import families, features, history, imports, labels, overrides, predictions, samples
from driftgate.store.imports import BLOCK_SPAN
from driftgate.string_sets import LONGEST_NAME
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.reporting.rows import (
    learned_by,
    sample_ids,
)
from driftgate.workflows.snapshot.models import for_versions, load_model

NEIGHBOURS = 5
CONTRASTS = 6
REASONS = 10
UNUSED_STRINGS = 30


def explain(stream: Stream, sample_id: str) -> Explanation:
    with stream.read() as tx:
        sample = samples.by_id(tx, [sample_id]).get(sample_id)
        if sample is None:
            raise NotFoundError(
                f"There is no sample {sample_id!r} in the stream {stream.name}. Ingest it first."
            )
        sample_id, live = sample.id, history.head(tx, STABLE)
        then = _verdict_then(tx, sample.key)
        tx = for_versions(tx, live, then.version if then else None)
        row = features.read(tx, np.array([sample.key]))[0]
        strings = features.read_strings(tx, np.array([sample.key]))
        unused = strings.names.filter(~strings.are_among(tx.profile.vocabulary)).sort()
        now = _verdict_now(tx, live, row) if live else None
        verdict = then or now
        neighbours: list[Neighbour] = []
        reasons: list[Reason] = []
        if verdict:
            neighbours, contrasts = _nearest(tx, live or verdict.version, sample.key, row, verdict.prediction)
            reasons = _reasons(tx, verdict, row, contrasts)
        given = labels.history(tx, [sample_id]).get(sample_id, [])
        standing = max(given, key=lambda label: labels.rank(label, stream.settings.trust), default=None)
        actors = imports.actors(tx, [each.import_id for each in given])
        in_force = (
            override
            for override in overrides.all_overrides(tx)
            if id_key(override.sample_id) == id_key(sample_id)
            and not (override.expires_at and override.expires_at <= stream.now())
        )
        return Explanation(
            id=sample_id,
            period=stream.calendar.name(sample.period),
            seen_at=sample.seen_at,
            metadata={name: value for name, value in features.metadata(tx, sample.key).items() if value},
            verdict=verdict,
            live_verdict=now if verdict and verdict.version != live else None,
            override=next(in_force, None),
            reasons=tuple(reasons),
            labels=tuple(
                LabelEvent(each.name, each.source, each.known_at, each == standing, actors[each.import_id])
                for each in given
            ),
            neighbours=tuple(neighbours),
            strings=len(strings.codes),
            unused_strings=len(unused),
            unused_examples=tuple(name[:LONGEST_NAME] for name in unused[:UNUSED_STRINGS].to_pylist()),
            family=families.of_keys(tx, [sample.key], stream.settings.trust).get(sample.key),
        )


def _verdict_then(tx: Snapshot, key: int) -> Verdict | None:
    block_id, place = divmod(key, BLOCK_SPAN)
    stored = predictions.of_block(tx, block_id)
    if stored is None:
        return None
    names = tx.profile.classes
    probabilities = dict(zip(names, stored.probabilities[place].tolist(), strict=False))
    called, unfamiliar = names[stored.classes[SERVED][place]], bool(stored.unfamiliarity[place] > 1)
    return Verdict(stored.version, called, probabilities, unfamiliar, served=True)


def _verdict_now(tx: Snapshot, version: int, row: Matrix) -> Verdict:
    scores, names = (
        load_model(tx, version).predict(row[None]),
        tx.profile.classes,
    )
    probabilities = dict(zip(names, scores.probabilities[0].tolist(), strict=True))
    return Verdict(
        version, names[scores.predictions[0]], probabilities, bool(scores.unfamiliarity[0] > 1), served=False
    )


def _nearest(
    tx: Snapshot, version: int, key: int, row: Matrix, called: str
) -> tuple[list[Neighbour], Matrix]:
    """The nearest samples that the version learned from, and the features of the nearest of other classes."""
    memory = learned_by(tx, version).readable(tx)
    memory = memory[memory.keys != key]
    known = features.read(tx, memory.keys, remembered=True)
    similarity = similarities(row, known) if len(known) else np.zeros(0)
    order = np.argsort(-similarity, kind="stable")
    neighbours = [
        Neighbour(
            id=sample_id,
            label=tx.profile.classes[memory.classes[at]],
            period=tx.calendar.name(int(memory.periods[at])),
            similarity=float(similarity[at]),
            differing_features=int(differs(row, known[at]).sum()),
        )
        for at, sample_id in zip(order, sample_ids(tx, memory.keys[order[:NEIGHBOURS]]), strict=False)
    ]
    is_other = memory.classes[order] != tx.profile.classes.index(called)
    return neighbours, known[order[is_other][:CONTRASTS]]


def _reasons(tx: Snapshot, verdict: Verdict, row: Matrix, contrasts: Matrix) -> list[Reason]:
    model = load_model(tx, verdict.version)
    called = tx.profile.classes.index(verdict.prediction)
    pushes = contributions(lambda rows: model.predict(rows).probabilities, row, called, contrasts)
    return [
        Reason(
            tx.profile.features[column],
            mean(row[[column]]),
            mean(contrasts[:, column]),
            float(pushes[column]),
        )
        for column in np.argsort(-np.abs(pushes), kind="stable")[:REASONS]
        if abs(pushes[column]) >= 0.005
    ]
