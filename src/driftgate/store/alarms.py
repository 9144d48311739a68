"""Alarms. Each kind rings once in a period, however often its report is revised."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, select

from driftgate.store.database import Transaction
from driftgate.store.schema import alarms


@dataclass(frozen=True)
class Alarm:
    id: int
    period: int
    kind: str
    message: str
    raised_at: datetime
    attempts: int
    retry_at: datetime | None
    delivered_at: datetime | None


def ring(tx: Transaction, period: int, kind: str, message: str, at: datetime) -> bool:
    """Whether the alarm is new."""
    if has_rung(tx, period, kind):
        return False
    tx.insert(alarms, period=period, kind=kind, message=message, raised_at=at, attempts=0)
    return True


def has_rung(tx: Transaction, period: int, kind: str) -> bool:
    return bool(find(tx, alarms.c.period == period, alarms.c.kind == kind))


def find(tx: Transaction, *conditions: ColumnElement[bool]) -> list[Alarm]:
    query = select(*(alarms.c[name] for name in Alarm.__dataclass_fields__)).where(
        tx.owns(alarms), *conditions
    )
    return [Alarm(*row) for row in tx.connection.execute(query.order_by(alarms.c.id))]


def raised_since(tx: Transaction, moment: datetime) -> list[Alarm]:
    return find(tx, alarms.c.raised_at > moment)


def undelivered(tx: Transaction) -> list[Alarm]:
    return find(tx, alarms.c.delivered_at.is_(None))


def claim(tx: Transaction, alarm: Alarm, retry_at: datetime) -> bool:
    """Counts an attempt to deliver it. False if someone else has made one since it was read."""
    unchanged = alarms.update().where(alarms.c.id == alarm.id, alarms.c.attempts == alarm.attempts)
    return (
        tx.connection.execute(unchanged.values(attempts=alarm.attempts + 1, retry_at=retry_at)).rowcount > 0
    )


def mark_delivered(tx: Transaction, alarm: Alarm, at: datetime) -> None:
    tx.connection.execute(
        alarms.update().where(alarms.c.id == alarm.id).values(delivered_at=at, retry_at=None)
    )
