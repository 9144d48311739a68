"""Moves the channels at a person's request, and publishes the result."""

import time
from collections.abc import Callable
from datetime import datetime

from driftgate.errors import ConflictError, InputError
from driftgate.phrases import quoted
from driftgate.records import CANARY, STABLE
from driftgate.store import history, jobs, streams, versions
from driftgate.store.database import Transaction
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.leases import lease
from driftgate.workflows.registry.catalogue import ModelName, resolve
from driftgate.workflows.registry.standing import live_stack
from driftgate.workflows.release.channel_changes import ChannelChanges
from driftgate.workflows.release.publish import publish_change
from driftgate.workflows.validation import checked_text, reason_or_by_hand

DOUBLE_CLICK_SECONDS = 0.5
WAIT_SECONDS = 60


class MovedError(ConflictError):
    """Things no longer stand as they did when the caller looked."""


def promote(
    stream: Stream,
    model: ModelName,
    reason: str | None = None,
    channel: str = STABLE,
    *,
    seen: int | None = None,
    asked_at: datetime | None = None,
) -> int:
    """Approves a held version, and with that whatever held it. A rejected one takes a reason.

    seen: what `count_moves` gave when the caller looked. If a version has moved since, nothing changes.
    """
    _check_channel(channel)
    reason = checked_text(reason, "reason")
    if channel == STABLE and str(model).strip().lower() == CANARY:
        # A repeat would promote the next version in line, which has had no trial.
        return _move_once(stream, "promotion", asked_at, lambda tx: _promote(tx, model, reason, channel))
    with stream.write() as tx:
        _require_unmoved(tx, seen)
        number = _promote(tx, model, reason, channel)
    publish_change(stream.home, f"Version {number} is {'live' if channel == STABLE else 'on canary'}.")
    return number


def rollback(
    stream: Stream,
    reason: str | None = None,
    channel: str = STABLE,
    *,
    live: int | None = None,
    seen: int | None = None,
    asked_at: datetime | None = None,
) -> int:
    """Returns to what was live before, ends any canary, and pauses promotion so that no cycle undoes it.

    With `canary`, or when no other version was ever live, only the canary goes. Gives the version now live.
    live: the version that the caller saw live. If another is by now, nothing moves. seen: as for `promote`
    """
    _check_channel(channel)
    why = checked_text(reason, "reason") or "Rolled back by hand."
    kind = "rollback" if channel == STABLE else "canary rollback"
    return _move_once(stream, kind, asked_at, lambda tx: _roll_back(tx, why, channel, live, seen))


def set_paused(stream: Stream, paused: bool, reason: str | None = None, *, seen: int | None = None) -> None:
    """While paused, cycles hold their versions and a canary stays where it is."""
    reason = reason_or_by_hand(reason)
    with stream.write() as tx:
        _require_unmoved(tx, seen)
        ChannelChanges(tx, stream.home.actor).set_paused(paused, reason)


def count_moves(stream: Stream) -> int:
    """To be read before anything else that a decision rests on."""
    with stream.read() as tx:
        return history.count_moves(tx)


def after_resuming(stream: Stream) -> str:
    if stream.settings.approval == "manual":
        return "Promotion is not paused. Approval is manual, so each new version still waits for a person."
    return (
        "Promotion is not paused, and the gate promotes again. A version that was held meanwhile stays held."
    )


def _move_once(
    stream: Stream, kind: str, asked_at: datetime | None, move: Callable[[Snapshot], object]
) -> int:
    """For a move that would go further if it were repeated. Requests that overlap in time make it once.

    Gives the version now live.
    """
    asked_at = asked_at or stream.now()
    with lease(stream, kind, WAIT_SECONDS) as held:
        with held.write() as tx:
            last_ended = jobs.get(tx, kind).succeeded_at
            # A time in the future is from before the clock stepped back, and must not block a move.
            is_repeat = last_ended is not None and asked_at < last_ended <= stream.now()
            if not is_repeat:
                move(tx)
                jobs.succeed(tx, kind, stream.now())  # now too, in case publishing fails
            live = resolve(tx, STABLE)
        publish_change(stream.home, f"Version {live} is live.")
        if not is_repeat:
            time.sleep(DOUBLE_CLICK_SECONDS)  # so that a second click overlaps, however quick the move was
    return live


def _promote(tx: Snapshot, model: ModelName, reason: str, channel: str) -> int:
    version = versions.get(tx, resolve(tx, model))
    number, live = version.number, history.head(tx, STABLE)
    if version.decision == "rejected" and not reason:
        raise ConflictError(
            f"Version {number} was rejected. {version.reasons[0]} To force it, say why with --reason."
        )
    if channel == CANARY and live in (None, number):
        raise ConflictError(
            f"Version {number} is live already. Name another for canary."
            if live
            else "No version is live for a canary to run beside. Promote this one without --channel."
        )
    _require_sound(tx, version)
    if giveaways := version.card.giveaways:
        acknowledged = {*tx.profile.acknowledged_features, *giveaways}
        streams.change(tx, acknowledged_features=sorted(acknowledged))
    moves, reason = ChannelChanges(tx, tx.stream.home.actor), reason or "Promoted by hand."
    if channel == CANARY:
        moves.start_canary(number, reason)
    elif number != live:
        moves.go_live(number, reason)
    return number


def _roll_back(tx: Snapshot, reason: str, channel: str, live: int | None, seen: int | None) -> None:
    stack, moves = live_stack(tx), ChannelChanges(tx, tx.stream.home.actor)
    _require_unmoved(tx, seen)
    if live is not None and stack and stack[-1] != live:
        raise MovedError(
            f"Nothing was rolled back, since version {stack[-1]} is live by now, and not {live}."
        )
    if channel == STABLE and len(stack) > 1:
        left = stack.pop()
        _require_sound(tx, versions.get(tx, stack[-1]))
        moves.go_live(stack[-1], reason, "rollback")
    elif canary := history.head(tx, CANARY):
        left = canary
        moves.end_canary(reason, start_next=False)
    elif channel == CANARY:
        raise ConflictError("No version is on canary. Leave out --channel to roll back the live one.")
    else:
        raise ConflictError(
            "No other version was live before this one. `driftgate models promote` picks any."
        )
    moves.set_paused(True, f"rollback from version {left}")


def _require_unmoved(tx: Transaction, seen: int | None) -> None:
    if seen not in (None, history.count_moves(tx)):
        raise MovedError("Nothing was changed, since a version has moved in the meantime. Look again.")


def _check_channel(channel: str) -> None:
    if channel not in (STABLE, CANARY):
        raise InputError(f"There is no channel {quoted(channel)}. Give `stable` or `canary`.")


def _require_sound(tx: Transaction, version: versions.Version) -> None:
    versions.artifact(tx.connection, version.bundle)
