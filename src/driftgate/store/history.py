"""Who did what, and why. Append-only: a channel and the pause are whatever their last event says."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import Executable, bindparam, func, select

from driftgate.records import CANARY, STABLE
from driftgate.store.database import Transaction
from driftgate.store.schema import history

Action = Literal[
    "promote",
    "rollback",
    "clear",
    "pause",
    "resume",
    "override",
    "rule",
    "withdraw",
    "annotate",
    "rotate",
    "reject",
    "quarantine",
    "release",
]


@dataclass(frozen=True)
class Event:
    at: datetime
    actor: str
    action: Action
    reason: str
    channel: str | None = None
    version: int | None = None


# Built once: making a statement takes longer than running one of these.
_EVENTS = select(*(history.c[name] for name in Event.__dataclass_fields__)).where(
    history.c.stream_id == bindparam("stream")
)
_MOVES = _EVENTS.where(history.c.channel == bindparam("channel"))
_FIRST_MOVE = _MOVES.order_by(history.c.id).limit(1)
_LAST_MOVE = _MOVES.order_by(history.c.id.desc()).limit(1)
_LAST_PAUSE_OR_RESUME = (
    _EVENTS.where(history.c.channel.is_(None), history.c.action.in_(("pause", "resume")))
    .order_by(history.c.id.desc())
    .limit(1)
)
_NAMING = history.c.stream_id == bindparam("stream"), history.c.version == bindparam("number")
_LAST = (
    select(history.c.channel, func.max(history.c.id).label("id"))
    .where(*_NAMING)
    .group_by(history.c.channel)
    .subquery()
)
_LATER = history.alias("later")
_NEXT = select(func.min(_LATER.c.id)).where(
    _LATER.c.stream_id == bindparam("stream"), _LATER.c.channel == _LAST.c.channel, _LATER.c.id > _LAST.c.id
)
_AROUND = _EVENTS.where(_NAMING[1] | history.c.id.in_(select(_NEXT.scalar_subquery()).select_from(_LAST)))


def add(tx: Transaction, event: Event) -> None:
    tx.insert(history, **vars(event))


def events(tx: Transaction, channel: str | None = None) -> list[Event]:
    query = (_MOVES if channel else _EVENTS).order_by(history.c.id)
    return [Event(*row) for row in tx.connection.execute(query, {"stream": tx.stream_id, "channel": channel})]


def around(tx: Transaction, number: int) -> list[Event]:
    """Those that name a version, and on each channel the move after its last."""
    rows = tx.connection.execute(_AROUND.order_by(history.c.id), {"stream": tx.stream_id, "number": number})
    return [Event(*row) for row in rows]


def last_move(tx: Transaction, channel: str, at: datetime | None = None) -> Event | None:
    return _one(tx, _LAST_MOVE.where(history.c.at <= at) if at else _LAST_MOVE, channel=channel)


def head(tx: Transaction, channel: str, at: datetime | None = None) -> int | None:
    """The version that a channel points to, now or at an earlier time."""
    move = last_move(tx, channel, at)
    return move.version if move else None


def first(tx: Transaction, channel: str) -> int | None:
    move = _one(tx, _FIRST_MOVE, channel=channel)
    return move.version if move else None


def newest_released(tx: Transaction) -> int:
    """The highest version that has ever been on a channel, or 0."""
    query = select(func.max(history.c.version)).where(tx.owns(history), history.c.channel.is_not(None))
    return tx.connection.scalar(query) or 0


def count_moves(tx: Transaction) -> int:
    """How often a version has gone on or off stable or canary, or was rejected after it was held."""
    is_move = history.c.channel.in_((STABLE, CANARY)) | (history.c.action == "reject")
    return tx.connection.scalar(select(func.count()).where(tx.owns(history), is_move)) or 0


def last_pause_or_resume(tx: Transaction) -> Event | None:
    return _one(tx, _LAST_PAUSE_OR_RESUME)


def pause(tx: Transaction) -> Event | None:
    """The event that paused automatic promotion, if it is paused."""
    event = last_pause_or_resume(tx)
    return event if event and event.action == "pause" else None


def _one(tx: Transaction, query: Executable, **values: str) -> Event | None:
    row = tx.connection.execute(query, {"stream": tx.stream_id, **values}).first()
    return Event(*row) if row else None
