"""Takes a canary to stable when its time is up and no veto came. Cheap to call while nothing is due."""

from dataclasses import dataclass
from datetime import datetime

from driftgate.config import duration
from driftgate.records import CANARY, QUEUED
from driftgate.store import alarms, history, versions
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.release.channel_changes import ROLLOUT, ChannelChanges


@dataclass(frozen=True)
class Rollout:
    version: int
    since: datetime
    due_at: datetime | None
    """When it goes to stable. None while promotion is paused, or if `canary_for` is unset."""
    queued: int | None
    """The version that takes canary next."""


@dataclass(frozen=True)
class Step:
    version: int
    went_live: bool
    reason: str


def current(tx: Snapshot) -> Rollout | None:
    """None if no version is on canary."""
    move = history.last_move(tx, CANARY)
    if move is None or move.version is None:
        return None
    switch, lasts = history.last_pause_or_resume(tx), tx.settings.canary_for
    due_at = None
    if lasts and not (switch and switch.action == "pause"):
        # A pause is a doubt, so the time starts again when it ends.
        due_at = max(move.at, (switch or move).at) + duration(lasts)
    return Rollout(move.version, move.at, due_at, history.head(tx, QUEUED))


def show(stream: Stream) -> Rollout | None:
    with stream.read() as tx:
        return current(tx)


def advance(stream: Stream, *, has_new_evidence: bool = False) -> Step | None:
    """None if nothing moved. With new evidence a canary is judged early, so that a bad one goes at once."""
    with stream.read() as tx:
        seen = current(tx)
        if seen is None or seen.due_at is None:
            return None
        is_due = seen.due_at <= stream.now()
        if not (is_due or has_new_evidence):
            return None

        from driftgate.workflows.release.canary import veto  # loads the numerical libraries

        version = versions.get(tx, seen.version)
        objection = veto(tx, version)
    if not (objection or is_due):
        return None
    with stream.write() as tx:
        if current(tx) != seen:
            return None  # a person or another daemon acted meanwhile
        moves = ChannelChanges(tx, ROLLOUT)
        if objection:
            reason = f"Version {version.number} was taken off canary. {objection}"
            moves.end_canary(reason, start_next=True)
            alarms.ring(tx, version.period, "canary withdrawn", reason, stream.now())
        else:
            reason = f"It was on canary for {stream.settings.canary_for}, and no veto came."
            moves.go_live(version.number, reason)

    from driftgate.workflows.release.publish import publish  # loads TUF, which `status` can do without

    publish(stream.home)
    return Step(version.number, not objection, reason)
