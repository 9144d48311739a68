"""Streams: their features, classes and the way that their files are read."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select

from driftgate.periods import PeriodUnit
from driftgate.store.database import Transaction
from driftgate.store.schema import streams


@dataclass(frozen=True)
class StreamKey:
    id: int
    name: str
    period_unit: PeriodUnit


@dataclass(frozen=True)
class Profile:
    """Features and classes only ever grow at the end, so their indices are stable."""

    features: list[str]
    classes: list[str]
    clean_label: str | None
    choices: dict[str, Any]
    absent_is_zero: bool
    extractor: str | None
    acknowledged_features: list[str]
    labeled: int

    @property
    def absent(self) -> float:
        """The value of a feature in rows from before it was added."""
        return 0.0 if self.absent_is_zero else float("nan")


def all_streams(connection: Connection) -> list[StreamKey]:
    query = select(streams.c.id, streams.c.name, streams.c.period_unit).order_by(streams.c.id)
    return [StreamKey(*row) for row in connection.execute(query)]


def create(connection: Connection, name: str, period_unit: PeriodUnit, clean_label: str | None) -> None:
    empty = Profile([], [], clean_label, {}, False, None, [], 0)
    connection.execute(streams.insert().values(name=name, period_unit=period_unit, **vars(empty)))


def period_unit(tx: Transaction) -> PeriodUnit:
    return next(key.period_unit for key in all_streams(tx.connection) if key.id == tx.stream_id)


def profile(tx: Transaction) -> Profile:
    columns = [streams.c[name] for name in Profile.__dataclass_fields__]
    return Profile(*tx.connection.execute(select(*columns).where(streams.c.id == tx.stream_id)).one())


def change(tx: Transaction, **values: Any) -> None:
    tx.connection.execute(streams.update().where(streams.c.id == tx.stream_id).values(**values))
