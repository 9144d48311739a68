"""The small row that each sample has: its id, time, place, digest and role."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from sqlalchemy import bindparam, select

from driftgate.store.database import Transaction, batches
from driftgate.store.imports import BLOCK_SPAN, VISIBLE, in_block
from driftgate.store.schema import blocks, imports, samples

Role = Literal["train", "holdout", "protected", "set aside"]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

IN_ITS_BLOCK = blocks.c.id == samples.c.key // BLOCK_SPAN


class Sample(NamedTuple):
    key: int
    id: str
    seen_at_microseconds: int
    digest: int
    role: Role
    period: int

    @property
    def seen_at(self) -> datetime:
        return EPOCH + timedelta(microseconds=self.seen_at_microseconds)


_SAMPLES = select(
    samples.c.key, samples.c.id, samples.c.seen_at, samples.c.digest, samples.c.role, blocks.c.period
).select_from(samples.join(blocks, IN_ITS_BLOCK).join(imports, imports.c.id == blocks.c.import_id))


def by_id(tx: Transaction, ids: Sequence[str], *, staged_too: bool = False) -> dict[str, Sample]:
    query = _SAMPLES.where(tx.owns(samples), samples.c.id.in_(bindparam("ids", expanding=True)))
    found = (
        tx.connection.execute(query if staged_too else query.where(VISIBLE), {"ids": batch}).all()
        for batch in batches(ids)
    )
    return {row[1]: Sample._make(row) for rows in found for row in rows}


def ids_in_imports(tx: Transaction, found: dict[str, Sample], import_ids: Sequence[int]) -> set[str]:
    """Those of the samples that came with one of these imports."""
    if not import_ids:
        return set()
    block_ids = set(tx.connection.scalars(select(blocks.c.id).where(blocks.c.import_id.in_(import_ids))))
    return {name for name, sample in found.items() if sample.key // BLOCK_SPAN in block_ids}


def by_key(tx: Transaction, keys: Sequence[int]) -> dict[int, Sample]:
    query = _SAMPLES.where(samples.c.key.in_(bindparam("keys", expanding=True)))
    found = (tx.connection.execute(query, {"keys": batch}).all() for batch in batches(keys))
    return {row[0]: Sample._make(row) for rows in found for row in rows}


def of_block(tx: Transaction, block_id: int) -> list[Sample]:
    query = _SAMPLES.where(in_block(block_id)).order_by(samples.c.key)
    return [Sample(*row) for row in tx.connection.execute(query).all()]


def digests(tx: Transaction, block_id: int) -> Sequence[int]:
    return tx.connection.scalars(
        select(samples.c.digest).where(in_block(block_id)).order_by(samples.c.key)
    ).all()


def set_role(tx: Transaction, keys: Sequence[int], role: Role) -> None:
    for batch in batches(keys):
        tx.connection.execute(samples.update().where(samples.c.key.in_(batch)).values(role=role))
