"""Finds the samples that a person is looking for: by part of an id, or because their labels are in doubt."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from driftgate.metrics import GREY, true_verdicts, verdicts
from driftgate.records import SERVED
from driftgate.store import imports, labels, samples
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.snapshot.evidence import period_evidence

MOST_SAMPLES = 200


@dataclass(frozen=True)
class Found:
    id: str
    period: str
    label: str | None
    source: str | None
    by: str | None
    known_at: datetime | None
    called: str | None = None
    """By the version that was live when it came."""
    confidence: float | None = None


def search(stream: Stream, text: str) -> list[Found]:
    """Those with the text anywhere in their id, or at the start of another digest, in either case."""
    with stream.read() as tx:
        return _described(tx, samples.keys_like(tx, text, MOST_SAMPLES) if text else [], {})


def set_aside(stream: Stream) -> list[Found]:
    with stream.read() as tx:
        return _described(tx, labels.keys_set_aside(tx, MOST_SAMPLES), {})


def contradicted(stream: Stream, period: str) -> list[Found]:
    """The period's samples whose label goes against their stored verdict, the surest verdict first."""
    with stream.read() as tx:
        evidence, classes = period_evidence(tx, stream.calendar.parse(period)), tx.classes
        if not evidence:
            return []
        called = evidence.predictions[SERVED]
        truth = true_verdicts(evidence.truth, classes)
        rows = evidence.labeled[(truth != GREY) & (truth != verdicts(called[evidence.labeled], classes))]
        sure = evidence.probabilities[rows, called[rows]]
        said = {
            int(evidence.keys[rows[at]]): (classes.names[called[rows[at]]], float(sure[at]))
            for at in np.argsort(-sure, kind="stable")[:MOST_SAMPLES]
        }
        return _described(tx, list(said), said)


def _described(tx: Snapshot, keys: list[int], said: dict[int, tuple[str, float]]) -> list[Found]:
    rows = samples.by_key(tx, keys)
    given = labels.history(tx, [each.id for each in rows.values()])
    standing = {
        name: max(each, key=lambda old: labels.rank(old, tx.settings.trust)) for name, each in given.items()
    }
    actors, found = imports.actors(tx, [each.import_id for each in standing.values()]), []
    for sample in (rows[key] for key in keys):
        label = standing.get(sample.id)
        about = (label.name, label.source, actors[label.import_id], label.known_at) if label else (None,) * 4
        found.append(
            Found(sample.id, tx.calendar.name(sample.period), *about, *said.get(sample.key, (None, None)))
        )
    return found
