"""Periods that were put in quarantine, by the gate or by a person, and whether they have been released."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from driftgate.store.database import Transaction
from driftgate.store.schema import quarantines


@dataclass(frozen=True)
class Quarantine:
    period: int
    is_released: bool
    actor: str | None
    """The person who decided, or None if the gate did."""
    reason: str
    at: datetime
    lasted: int = 1
    """How many periods in a row, up to this one, have been broken in the same way."""


def put(tx: Transaction, quarantine: Quarantine) -> None:
    values = dict(vars(quarantine))
    tx.replace(quarantines, {"period": values.pop("period")}, **values)


def drop(tx: Transaction, period: int) -> None:
    tx.connection.execute(quarantines.delete().where(tx.owns(quarantines), quarantines.c.period == period))


def find(tx: Transaction) -> dict[int, Quarantine]:
    """Released ones too, the oldest period first."""
    query = select(*(quarantines.c[name] for name in Quarantine.__dataclass_fields__))
    rows = tx.connection.execute(query.where(tx.owns(quarantines)).order_by(quarantines.c.period))
    return {row.period: Quarantine(*row) for row in rows}


def in_force(tx: Transaction) -> dict[int, Quarantine]:
    return {period: each for period, each in find(tx).items() if not each.is_released}
