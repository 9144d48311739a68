"""What the labels say against a version on canary."""

from dataclasses import replace

import numpy as np

from driftgate.errors import VerificationError
from driftgate.gate.comparison import compare
from driftgate.gate.decision import in_words
from driftgate.gate.evidence import Evidence
from driftgate.records import ABSENT, BASELINE, CANARY, SERVED
from driftgate.store import blocks, features
from driftgate.store.versions import Version
from driftgate.workflows.home import Snapshot
from driftgate.workflows.snapshot.evidence import recent_evidence
from driftgate.workflows.snapshot.models import StreamModel, for_versions, load_model
from driftgate.workflows.snapshot.pending import saw_withdrawn


def veto(tx: Snapshot, version: Version) -> str | None:
    tx = for_versions(tx, version.number)
    try:
        model = load_model(tx, version.number)
    except VerificationError as error:
        return str(error)
    if saw_withdrawn(tx, version.number):
        return "It may have learned from an import that has been withdrawn."
    classes, last = tx.classes, max(blocks.rows_by_period(tx), default=0)
    periods = [each for each in recent_evidence(tx, last) if len(each.truth)]
    against_baseline = compare(periods, version.arm, BASELINE, classes, tx.settings.false_alarm_limit)
    if against_baseline.outcome == "worse":
        return f"The record of {version.arm} is {in_words(against_baseline)}."
    unseen = blocks.unseen_by(tx, version.number)
    periods = [_with_canary(tx, each, model, unseen) for each in periods]
    against_live = compare(periods, CANARY, SERVED, classes, tx.settings.false_alarm_limit)
    if against_live.outcome == "worse":
        return f"On rows that came after it, its record is {in_words(against_live)}."
    return None


def _with_canary(
    tx: Snapshot,
    evidence: Evidence,
    model: StreamModel,
    unseen: list[blocks.Block],
) -> Evidence:
    """Adds its verdicts on the rows that it never saw. Those stored for its arm may be a later cycle's."""
    verdicts = np.full(len(evidence.keys), ABSENT)
    for block in unseen:
        if block.period == evidence.period and block.first_key in evidence.keys:
            start = np.searchsorted(evidence.keys, block.first_key)
            scores = model.predict(features.read_block(tx, block))
            verdicts[start : start + block.rows] = scores.predictions
    return replace(evidence, predictions=evidence.predictions | {CANARY: verdicts})
