"""Who did what, and why. Append-only: a channel and the pause are whatever their last event says."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import select

from driftgate.store.database import Transaction
from driftgate.store.schema import history

Action = Literal[
    "promote", "rollback", "clear", "pause", "resume", "override", "rule", "withdraw", "annotate"
]


@dataclass(frozen=True)
class Event:
    at: datetime
    actor: str
    action: Action
    reason: str
    channel: str | None = None
    version: int | None = None


_EVENTS = select(*(history.c[name] for name in Event.__dataclass_fields__))


def add(tx: Transaction, event: Event) -> None:
    tx.insert(history, **vars(event))


def events(tx: Transaction, channel: str | None = None) -> list[Event]:
    query = _EVENTS.where(tx.owns(history)).order_by(history.c.id)
    return [
        Event(*row) for row in tx.connection.execute(query.filter_by(channel=channel) if channel else query)
    ]


def head(tx: Transaction, channel: str, at: datetime | None = None) -> int | None:
    """The version that a channel points to, now or at an earlier time."""
    query = select(history.c.version).where(tx.owns(history), history.c.channel == channel)
    if at:
        query = query.where(history.c.at <= at)
    version: int | None = tx.connection.scalar(query.order_by(history.c.id.desc()).limit(1))
    return version


def first(tx: Transaction, channel: str) -> int | None:
    query = select(history.c.version).where(tx.owns(history), history.c.channel == channel)
    version: int | None = tx.connection.scalar(query.order_by(history.c.id).limit(1))
    return version


def pause(tx: Transaction) -> Event | None:
    """The event that paused automatic promotion, if it is paused."""
    query = _EVENTS.where(
        tx.owns(history), history.c.channel.is_(None), history.c.action.in_(("pause", "resume"))
    )
    row = tx.connection.execute(query.order_by(history.c.id.desc()).limit(1)).first()
    return Event(*row) if row and row.action == "pause" else None
