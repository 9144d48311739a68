"""Imports: staged in short transactions, made visible in one, and perhaps withdrawn later."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, func, select

from driftgate.store.database import Transaction, batches
from driftgate.store.schema import blocks, families, imports, labels, samples

BLOCK_SPAN = 2**16
"""A sample's key is its block's id times this, plus its place in the block."""

VISIBLE = imports.c.state == "visible"


@dataclass(frozen=True)
class Import:
    id: int
    name: str
    actor: str
    state: Literal["staging", "visible", "withdrawn"]
    at: datetime
    samples: int
    labels: int
    consumed_by: int | None
    withdrawn_after: int | None
    families: int


def begin(tx: Transaction, name: str, actor: str, at: datetime) -> int:
    return int(tx.insert(imports, name=name, actor=actor, state="staging", at=at, samples=0, labels=0))


def change(tx: Transaction, import_id: int, **values: Any) -> None:
    tx.connection.execute(imports.update().where(imports.c.id == import_id).values(**values))


def find(tx: Transaction, *conditions: ColumnElement[bool]) -> list[Import]:
    columns = [imports.c[name] for name in Import.__dataclass_fields__]
    query = select(*columns).where(tx.owns(imports), *conditions).order_by(imports.c.id)
    return [Import(*row) for row in tx.connection.execute(query)]


def actors(tx: Transaction, import_ids: Sequence[int]) -> dict[int, str]:
    return {
        each.id: each.actor for batch in batches(import_ids) for each in find(tx, imports.c.id.in_(batch))
    }


def finished(tx: Transaction) -> list[Import]:
    return find(tx, imports.c.state != "staging")


def withdrawn(tx: Transaction) -> list[Import]:
    return find(tx, imports.c.state == "withdrawn")


def unconsumed(tx: Transaction) -> list[Import]:
    return find(tx, VISIBLE, imports.c.consumed_by.is_(None))


def profiles_before(tx: Transaction) -> dict[int, dict[str, Any]]:
    """By import, what it changed about the stream, as that was. Empty once it has been put back."""
    rows = tx.connection.execute(select(imports.c.id, imports.c.profile_before).where(tx.owns(imports)))
    return {number: before or {} for number, before in rows}


def last_samples_at(tx: Transaction) -> datetime | None:
    query = select(func.max(imports.c.at)).where(tx.owns(imports), VISIBLE, imports.c.samples > 0)
    at: datetime | None = tx.connection.scalar(query)
    return at


def consume(tx: Transaction, import_ids: Sequence[int], version: int) -> None:
    for batch in batches(import_ids):
        tx.connection.execute(imports.update().where(imports.c.id.in_(batch)).values(consumed_by=version))


def discard_staged(tx: Transaction) -> None:
    """Only the holder of the ingest lease may call this: any other staged import is then a dead one."""
    for staged in find(tx, imports.c.state == "staging"):
        drop_samples(tx, staged.id)
        for table in (labels, families):
            tx.connection.execute(table.delete().where(table.c.import_id == staged.id))
        tx.connection.execute(imports.delete().where(imports.c.id == staged.id))


def drop_samples(tx: Transaction, import_id: int) -> None:
    for block_id in tx.connection.scalars(select(blocks.c.id).where(blocks.c.import_id == import_id)).all():
        for table in (labels, families):
            of_block = tx.owns(table), table.c.sample_id.in_(select(samples.c.id).where(in_block(block_id)))
            by_alias = table.update().where(*of_block, table.c.alias.is_not(None))
            tx.connection.execute(by_alias.values(sample_id=table.c.alias, alias=None))
        tx.connection.execute(samples.delete().where(in_block(block_id)))
    tx.connection.execute(blocks.delete().where(blocks.c.import_id == import_id))


def in_block(block_id: int) -> ColumnElement[bool]:
    return samples.c.key.between(block_id * BLOCK_SPAN, (block_id + 1) * BLOCK_SPAN - 1)
