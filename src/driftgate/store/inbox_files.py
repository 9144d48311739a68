"""What last became of each file name in the inbox. One that was simply stored has no row, since it has an import."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import select

from driftgate.store.database import Transaction
from driftgate.store.schema import inbox_files

Outcome = Literal["refused", "dismissed", "empty", "nothing new", "stored"]


@dataclass(frozen=True)
class Delivery:
    name: str
    at: datetime
    outcome: Outcome
    message: str
    kept_as: str
    """Its name in the folder that it was moved to."""


def put(tx: Transaction, delivery: Delivery) -> None:
    values = dict(vars(delivery))
    tx.replace(inbox_files, {"name": values.pop("name")}, **values)


def forget(tx: Transaction, name: str) -> None:
    tx.connection.execute(inbox_files.delete().where(tx.owns(inbox_files), inbox_files.c.name == name))


def newest(tx: Transaction, most: int, *, refused: bool) -> list[Delivery]:
    """Those that were refused, or the others. The newest first."""
    is_refused = inbox_files.c.outcome == "refused"
    query = select(*(inbox_files.c[name] for name in Delivery.__dataclass_fields__))
    query = query.where(tx.owns(inbox_files), is_refused if refused else ~is_refused)
    return [
        Delivery(*row) for row in tx.connection.execute(query.order_by(inbox_files.c.at.desc()).limit(most))
    ]
