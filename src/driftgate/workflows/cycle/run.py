"""Runs a cycle: score, load, settle a held version, propose, commit once, publish, report."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from driftgate.card import Check
from driftgate.errors import InputError, VerificationError
from driftgate.recipe import ARMS
from driftgate.records import STABLE, Decision, Matrix
from driftgate.store import blocks, features, history, imports, jobs, quarantines, versions
from driftgate.store.jobs import CYCLE
from driftgate.store.streams import Profile
from driftgate.workflows.cycle.stall import ring_for_lack_of_labels, ring_if_stalled
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.intake import quarantine
from driftgate.workflows.leases import Lease, lease
from driftgate.workflows.release.publish import publish
from driftgate.workflows.release.rollout import advance
from driftgate.workflows.reporting.observe import score_new_rows, update_reports
from driftgate.workflows.snapshot.models import load_version
from driftgate.workflows.snapshot.pending import (
    Pending,
    find_pending,
    outdated_by,
    version_in_doubt,
    what_is_missing,
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CycleResult:
    version: int | None
    decision: Decision | None
    arm: str | None
    period: str | None
    reasons: list[str]
    checks: list[Check] = field(default_factory=list)


def run_cycle(
    stream: Stream,
    *,
    arm: str | None = None,
    from_scratch: bool = False,
    ended_only: bool = False,
    wait_seconds: float = 0,
) -> CycleResult:
    """`ended_only` leaves the open period for later, as a scheduled cycle does."""
    if arm and arm not in ARMS:
        raise InputError(f"There is no arm {arm!r}. Give --arm one of: {', '.join(ARMS)}.")
    with lease(stream, CYCLE, wait_seconds) as held, _reporting_on_failure(stream):
        can_score = _score(stream, from_scratch=from_scratch)
        with stream.read() as tx:
            pending = find_pending(tx, ended_only=ended_only)
            if can_score and history.head(tx, STABLE):
                # Rows that arrived a moment ago wait, since none may be learned before it is scored.
                unscored = set(blocks.unscored(tx))
                pending = replace(
                    pending, blocks=[block for block in pending.blocks if block not in unscored]
                )
            why_not = _why_no_cycle(tx, pending, arm, from_scratch=from_scratch)
        result = _no_version(why_not) if why_not else _run(held, pending, arm, from_scratch=from_scratch)
        with held.write() as tx:
            ring_if_stalled(tx)
            outcome = f"It made version {result.version}." if result.version else result.reasons[0]
            jobs.change(tx, CYCLE, outcome=outcome)
    with _reporting_on_failure(stream):
        advance(stream, has_new_evidence=result.version is not None)
        publish(stream.home)
    _report(stream)  # It comes last, so that the new version can judge the periods that it learned from.
    return result


def _run(held: Lease, pending: Pending, arm: str | None, *, from_scratch: bool) -> CycleResult:
    # These load torch, which takes seconds.
    from driftgate.workflows.cycle.commit import commit, commit_answer, standing
    from driftgate.workflows.cycle.inputs import load
    from driftgate.workflows.cycle.live_comparison import LiveComparison
    from driftgate.workflows.cycle.proposal import propose

    stream, doubted, refuted, notes = held.stream, None, None, []
    with stream.read() as tx:
        before, inputs = standing(tx), load(tx, pending, from_scratch=from_scratch)
        if inputs and (found := version_in_doubt(tx)) and not (from_scratch or outdated_by(tx, found)):
            doubted = load_version(tx.seeing(inputs.profile), found.number)

    if inputs and inputs.live and doubted:
        comparison = LiveComparison(inputs, inputs.live, inputs.labels.memory, inputs.labeled_features)
        answer = comparison.settle(doubted, partial(_protected_rows, stream, inputs.profile))
        with held.write() as tx:
            notes = commit_answer(tx, doubted.version, answer, before)
        if answer.outcome == "refuted":
            refuted = doubted
        elif answer.outcome == "confirmed":
            with stream.read() as tx:
                before, inputs = standing(tx), load(tx, pending, from_scratch=False)

    proposal = inputs and propose(inputs, partial(_protected_rows, stream, inputs.profile), arm, refuted)
    with held.write() as tx:
        if not (inputs and proposal):
            return _no_version(ring_for_lack_of_labels(tx))
        ruling = commit(tx, inputs, pending, proposal, before)
    period, reasons = stream.calendar.name(inputs.period), [*ruling.reasons, *notes]
    return CycleResult(inputs.number, ruling.decision, ruling.arm, period, reasons, ruling.checks)


@contextmanager
def _reporting_on_failure(stream: Stream) -> Iterator[None]:
    try:
        yield
    except Exception:
        _report(stream)
        raise


def _report(stream: Stream) -> None:
    try:
        update_reports(stream)
    except Exception:
        log.exception("A report of %s could not be written. It is tried again later.", stream.name)


def _score(stream: Stream, *, from_scratch: bool) -> bool:
    """False if the live version is damaged, which only a start from scratch gets past."""
    try:
        score_new_rows(stream)
    except VerificationError:
        if not from_scratch:
            raise
        return False
    return True


def _why_no_cycle(tx: Snapshot, pending: Pending, arm: str | None, *, from_scratch: bool) -> str | None:
    if missing := what_is_missing(tx):
        return missing
    newest = versions.newest_number(tx)
    if not pending.is_empty or from_scratch or (arm and newest and arm != versions.get(tx, newest).arm):
        return None
    unseen = {block.period for block in blocks.unseen_by(tx, None)}
    newer = [each for each in quarantines.in_force(tx).values() if each.period in unseen]
    if newer and not (newest and newer[-1].period < versions.get(tx, newest).period):
        return f"No version was made. {' '.join(quarantine.in_words(tx.stream, newer[-1]))}"
    return "Nothing is new since the last cycle."


def _no_version(reason: str) -> CycleResult:
    return CycleResult(None, None, None, None, [reason])


def _protected_rows(stream: Stream, view: Profile) -> Iterator[Matrix]:
    with stream.read() as tx:
        found = blocks.protected(tx)
    for block in found:
        with stream.read() as tx:
            is_withdrawn = any(each.id == block.import_id for each in imports.withdrawn(tx))
            rows = None if is_withdrawn else features.read_block(tx.seeing(view), block)
        if rows is not None:
            yield rows
