"""Blocks: runs of samples from one import and one period. Listing them loads no numerical library."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, exists, func, select

from driftgate.store.database import Transaction, batches
from driftgate.store.imports import BLOCK_SPAN, VISIBLE
from driftgate.store.schema import block_contents, blocks, imports, predictions


@dataclass(frozen=True)
class Block:
    id: int
    import_id: int
    period: int
    rows: int
    protected: bool
    consumed_by: int | None
    """The first version whose cycle took it."""

    @property
    def first_key(self) -> int:
        return self.id * BLOCK_SPAN


def find(tx: Transaction, *conditions: ColumnElement[bool]) -> list[Block]:
    """Visible blocks, oldest period first."""
    columns = [blocks.c[name] for name in Block.__dataclass_fields__]
    query = select(*columns).join(imports).where(tx.owns(blocks), VISIBLE, *conditions)
    return [Block(*row) for row in tx.connection.execute(query.order_by(blocks.c.period, blocks.c.id))]


def in_periods(tx: Transaction, first: int, last: int) -> list[Block]:
    """The traffic of these periods, ends included: not the protected set, nor periods that retention thinned."""
    within = blocks.c.period.between(first, last)
    thinned = (
        select(blocks.c.period).where(tx.owns(blocks), within, blocks.c.kept.is_not(None)).correlate(None)
    )
    return find(tx, within, ~blocks.c.protected, blocks.c.period.not_in(thinned))


def protected(tx: Transaction) -> list[Block]:
    return find(tx, blocks.c.protected)


def unseen_by(tx: Transaction, version: int | None) -> list[Block]:
    """Blocks that this version has not seen; with None, those that no version has."""
    unseen: ColumnElement[bool] = blocks.c.consumed_by.is_(None)
    return find(
        tx, ~blocks.c.protected, unseen if version is None else unseen | (blocks.c.consumed_by > version)
    )


def unscored(tx: Transaction) -> list[Block]:
    scored = exists().where(predictions.c.block_id == blocks.c.id)
    return find(tx, ~blocks.c.protected, blocks.c.consumed_by.is_(None), ~scored)


def rows_by_period(tx: Transaction) -> dict[int, int]:
    query = select(blocks.c.period, func.sum(func.coalesce(blocks.c.kept, blocks.c.rows))).join(imports)
    query = query.where(tx.owns(blocks), VISIBLE, ~blocks.c.protected).group_by(blocks.c.period)
    return {period: int(rows) for period, rows in tx.connection.execute(query.order_by(blocks.c.period))}


def consume(tx: Transaction, block_ids: Sequence[int], version: int) -> None:
    for batch in batches(block_ids):
        tx.connection.execute(blocks.update().where(blocks.c.id.in_(batch)).values(consumed_by=version))


def metadata(tx: Transaction, block_id: int) -> dict[str, list[str | None]]:
    """Each text column, with a cell for every row of the block."""
    from driftgate.store import codec

    packed = tx.connection.scalar(
        select(block_contents.c.metadata).where(block_contents.c.block_id == block_id)
    )
    return dict(codec.unpack_json(packed)) if packed else {}
