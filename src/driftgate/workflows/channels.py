"""Moves the channels at a person's request, and publishes the result."""

from driftgate.errors import ConflictError
from driftgate.records import CANARY, STABLE
from driftgate.store import history, streams, versions
from driftgate.store.database import Transaction
from driftgate.store.history import Action, Event
from driftgate.workflows.home import Stream
from driftgate.workflows.publish import publish
from driftgate.workflows.registry import ModelName, resolve


def promote(stream: Stream, model: ModelName, reason: str | None = None) -> int:
    """Approves a held version, and with that whatever held it. A rejected one takes a reason."""
    with stream.write() as tx:
        version = versions.get(tx, resolve(tx, model))
        if version.decision == "rejected" and not (reason or "").strip():
            raise ConflictError(
                f"Version {version.number} was rejected. {version.reasons[0]} To force it, say why with --reason."
            )
        acknowledged = {*streams.profile(tx).acknowledged_features, *version.card["giveaways"]}
        streams.change(tx, acknowledged_features=sorted(acknowledged))
        if history.head(tx, STABLE) != version.number:
            _go_live(stream, tx, "promote", version.number, reason or "Promoted by hand.")
    publish(stream.home)
    return version.number


def rollback(stream: Stream, reason: str | None = None) -> int:
    """Returns to what was live before, and pauses promotion so that the next cycle does not undo it."""
    with stream.write() as tx:
        stack = _live_stack(history.events(tx, STABLE))
        if len(stack) < 2:
            raise ConflictError(
                "No other version was live before this one. `driftgate models promote` picks any."
            )
        _go_live(stream, tx, "rollback", stack[-2], reason or "Rolled back by hand.")
        if not history.pause(tx):
            history.add(
                tx, Event(stream.now(), stream.home.actor, "pause", f"rollback from version {stack[-1]}")
            )
    publish(stream.home)
    return stack[-2]


def set_paused(stream: Stream, paused: bool, reason: str | None = None) -> None:
    with stream.write() as tx:
        if paused != bool(history.pause(tx)):
            action: Action = "pause" if paused else "resume"
            history.add(tx, Event(stream.now(), stream.home.actor, action, reason or "by hand"))


def _go_live(stream: Stream, tx: Transaction, action: Action, number: int, reason: str) -> None:
    versions.artifact(tx.connection, versions.get(tx, number).bundle)  # refuses a damaged one
    history.add(tx, Event(stream.now(), stream.home.actor, action, reason, STABLE, number))
    if history.head(tx, CANARY):
        history.add(
            tx, Event(stream.now(), stream.home.actor, "clear", f"Version {number} went live.", CANARY)
        )


def _live_stack(moves: list[Event]) -> list[int]:
    """A second rollback goes further back, not forth again to the version that was just left."""
    stack: list[int] = []
    for move in moves:
        if move.action == "rollback":
            stack.pop()
        elif move.version:
            stack.append(move.version)
    return stack
