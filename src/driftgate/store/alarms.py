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
    if find(tx, alarms.c.period == period, alarms.c.kind == kind):
        return False
    tx.insert(alarms, period=period, kind=kind, message=message, raised_at=at, attempts=0)
    return True


def find(tx: Transaction, *conditions: ColumnElement[bool]) -> list[Alarm]:
    query = select(*(alarms.c[name] for name in Alarm.__dataclass_fields__)).where(
        tx.owns(alarms), *conditions
    )
    return [Alarm(*row) for row in tx.connection.execute(query.order_by(alarms.c.id))]


def raised_since(tx: Transaction, since: datetime) -> list[Alarm]:
    return find(tx, alarms.c.raised_at > since)
