"""A period in quarantine teaches nothing, sets no threshold and leaves the queue. People may decide either way."""

from dataclasses import dataclass
from datetime import datetime

from driftgate.errors import NotFoundError
from driftgate.reports.wording import person
from driftgate.store import blocks, history, quarantines, reports
from driftgate.store.quarantines import Quarantine
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.validation import reason_or_by_hand

GATE = "gate"
LASTING_PERIODS = 3
"""From this period on, a breakage may be the new normal, and the queue asks for labels again."""


@dataclass(frozen=True)
class QuarantinedPeriod:
    period: str
    by: str
    reason: str
    at: datetime


def list_quarantined(stream: Stream) -> list[QuarantinedPeriod]:
    with stream.read() as tx:
        return quarantined(tx)


def quarantined(tx: Snapshot) -> list[QuarantinedPeriod]:
    return [_shown(tx.stream, each) for each in quarantines.in_force(tx).values()]


def quarantine(stream: Stream, period: str, reason: str | None = None) -> QuarantinedPeriod:
    """If the live version has learned from the period, the next cycle trains from scratch without it."""
    number, reason = stream.calendar.parse(period), reason_or_by_hand(reason)
    with stream.write() as tx:
        if number not in blocks.rows_by_period(tx):
            raise NotFoundError(
                f"The stream has no samples in {period}. `driftgate drift list` shows its periods."
            )
        known = quarantines.in_force(tx).get(number)
        if not (known and known.actor):
            known = Quarantine(number, False, stream.home.actor, reason, stream.now())
            record(tx, known)
    return _shown(stream, known)


def release(stream: Stream, period: str, reason: str | None = None) -> None:
    """The gate never quarantines that period again, and the next cycle learns from it."""
    number, reason = stream.calendar.parse(period), reason_or_by_hand(reason)
    with stream.write() as tx:
        known = quarantines.find(tx).get(number)
        if known is None:
            raise NotFoundError(
                f"{period} is not in quarantine. `driftgate quarantine list` shows the periods that are."
            )
        if not known.is_released:
            record(tx, Quarantine(number, True, stream.home.actor, reason, stream.now()))


def record(tx: Snapshot, decided: Quarantine) -> None:
    quarantines.put(tx, decided)
    what = f"{tx.calendar.name(decided.period)}: {decided.reason}"
    action: history.Action = "release" if decided.is_released else "quarantine"
    history.add(tx, history.Event(decided.at, decided.actor or GATE, action, what))
    reports.mark_stale(tx, [decided.period])


def in_words(stream: Stream, found: Quarantine) -> tuple[str, str]:
    """-> what happened, and what to do about it"""
    name = stream.calendar.name(found.period)
    undo = f"`driftgate quarantine release {name}`"
    if found.actor:
        return f"{name} was quarantined by {person(found.actor)}: {found.reason}", f"{undo} ends that."
    what = f"{name} is quarantined, because the feature extractor looks broken. {found.reason}"
    if found.lasted >= LASTING_PERIODS:
        return what, (
            f"It has been so for {found.lasted} {stream.calendar.unit}s. If the extractor has changed for good, label "
            "the samples from `driftgate labels queue`, and the service will follow. If not, mend the extractor."
        )
    return what, (
        "Check the extractor. Once it is mended, withdraw these samples' import and ingest them again. "
        f"If the features are right, run {undo}."
    )


def _shown(stream: Stream, found: Quarantine) -> QuarantinedPeriod:
    return QuarantinedPeriod(stream.calendar.name(found.period), found.actor or GATE, found.reason, found.at)
