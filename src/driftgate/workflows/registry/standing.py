"""Where a version stands now. The gate's decision never changes, but people and later versions overtake it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from driftgate.records import CANARY, QUEUED, STABLE, Decision, VersionState
from driftgate.reports.wording import person
from driftgate.store import history, versions
from driftgate.store.database import Transaction
from driftgate.store.history import Event
from driftgate.store.versions import Version

_ON: dict[str, VersionState] = {STABLE: "live", CANARY: "on canary", QUEUED: "queued"}
_OFF: dict[str, VersionState] = {STABLE: "replaced", CANARY: "withdrawn", QUEUED: "superseded"}


@dataclass(frozen=True)
class HistoryEntry(Event):
    left: int | None = None
    """The version that this move took off its channel, unless that one is on another."""


@dataclass(frozen=True)
class Standing:
    state: VersionState
    event: Event | None = None
    """The one that put it there."""


def entries(events: Sequence[Event]) -> Iterator[HistoryEntry]:
    heads: dict[str, int | None] = {}
    for event in events:
        left = None
        if event.channel:
            left, heads[event.channel] = heads.get(event.channel), event.version
        yield HistoryEntry(**vars(event), left=None if left in heads.values() else left)


def standings(events: Sequence[Event]) -> dict[int, Standing]:
    """Of the versions that anything has happened to since their cycle."""
    found = {}
    for entry in entries(events):
        if entry.version and entry.action == "reject":
            found[entry.version] = Standing("rejected", entry)
        if entry.version and entry.channel:
            found[entry.version] = Standing(_ON[entry.channel], entry)
        if entry.left and entry.channel:
            found[entry.left] = Standing(
                "rolled back" if entry.action == "rollback" else _OFF[entry.channel], entry
            )
    return found


def untouched(decision: Decision, *, is_newest: bool) -> Standing:
    return Standing("rejected" if decision == "rejected" else "held" if is_newest else "superseded")


def standing_of(tx: Transaction, version: Version) -> Standing:
    found = standings(history.around(tx, version.number)).get(version.number)
    return found or untouched(version.decision, is_newest=version.number == versions.newest_number(tx))


def in_words(standing: Standing, version: Version) -> str:
    state, event = standing.state, standing.event
    if event is None:
        return {
            "held": f"It waits for {'labels' if version.card.needs_labels else 'a person'}.",
            "rejected": "The gate rejected it.",
        }.get(state, "It was held, and a later version has taken its place.")
    who, when = person(event.actor), f"{event.at:%Y-%m-%d %H:%M} UTC"
    if state == "live" and event.action == "rollback":
        return f"It has been live again since {when}, when {who} rolled a later version back."
    verb = {"held": "approved", "rejected": "forced through"}.get(version.decision, "promoted")
    return {
        "live": f"It has been live since {when}, {verb} by {who}.",
        "on canary": f"It has been on canary since {when}, {verb} by {who}.",
        "queued": "It is next in line for canary.",
        "replaced": f"It was live until {when}, when version {event.version} replaced it.",
        "rolled back": f"It was rolled back by {who} at {when}: {event.reason}",
        "withdrawn": f"It was taken off canary by {who} at {when}: {event.reason}",
        "superseded": "It left the line for canary before its turn came.",
        "rejected": event.reason,
    }[state]


def live_stack(tx: Transaction) -> list[int]:
    """The live version last. A second rollback goes further back, not forth to the version that was just left."""
    stack: list[int] = []
    for move in history.events(tx, STABLE):
        if move.action == "rollback":
            stack.pop()
        elif move.version:
            stack.append(move.version)
    return stack
