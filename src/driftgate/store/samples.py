"""The small row that each sample has: its id, time, place, digest and role."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from sqlalchemy import Column, bindparam, exists, select

from driftgate.records import is_digest
from driftgate.store.database import Transaction, batches, insert_many
from driftgate.store.imports import BLOCK_SPAN, VISIBLE, in_block
from driftgate.store.schema import aliases, blocks, families, imports, labels, samples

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
    """By the ids as they are given. A digest finds its sample in either case, and also as a second hash."""

    def lookup(column: Column[str], values: Sequence[str]) -> dict[str, Sample]:
        query = (
            _SAMPLES.join(aliases, aliases.c.key == samples.c.key) if column.table is aliases else _SAMPLES
        )
        query = query.add_columns(column).where(
            tx.owns(column.table), column.in_(bindparam("ids", expanding=True))
        )
        rows = (
            tx.connection.execute(query if staged_too else query.where(VISIBLE), {"ids": batch}).all()
            for batch in batches(values)
        )
        return {row[-1]: Sample._make(row[:-1]) for batch in rows for row in batch}

    found = lookup(samples.c.id, ids)
    digests = {each: each.lower() for each in ids if each not in found and is_digest(each)}
    has_aliases = digests and tx.connection.scalar(select(exists().where(tx.owns(aliases))))
    others = lookup(aliases.c.alias, list(digests.values())) if has_aliases else {}
    others |= lookup(samples.c.id, [lower for each, lower in digests.items() if lower != each])
    return found | {each: others[lower] for each, lower in digests.items() if lower in others}


def keys_like(tx: Transaction, text: str, most: int) -> list[int]:
    """Of the samples with the text in their id, or at the start of an alias, in either case."""
    by_alias = select(aliases.c.key).where(
        tx.owns(aliases), aliases.c.alias.istartswith(text, autoescape=True)
    )
    is_like = samples.c.id.icontains(text, autoescape=True) | samples.c.key.in_(by_alias)
    query = _SAMPLES.where(tx.owns(samples), VISIBLE, is_like).order_by(samples.c.id).limit(most)
    return list(tx.connection.scalars(query))


def add_aliases(tx: Transaction, id_of: Mapping[str, str]) -> None:
    """One that leads to a sample already stays with that. Labels that waited under the others find their samples."""
    taken = by_id(tx, list(id_of), staged_too=True)
    free = [alias for alias in id_of if alias not in taken]
    found = by_id(tx, list({id_of[alias] for alias in free}), staged_too=True)
    rows = [{"stream_id": tx.stream_id, "alias": alias, "key": found[id_of[alias]].key} for alias in free]
    insert_many(tx.connection, aliases, rows)
    for table in (labels, families):
        of_alias = aliases.c.stream_id == table.c.stream_id, aliases.c.alias == table.c.sample_id
        own_id = select(samples.c.id).join_from(aliases, samples).where(*of_alias).scalar_subquery()
        for batch in batches(free):
            waiting = table.update().where(tx.owns(table), table.c.sample_id.in_(batch))
            tx.connection.execute(waiting.values(sample_id=own_id, alias=table.c.sample_id))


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


def exact_digests(tx: Transaction, found: Sequence[Sample]) -> list[int]:
    """Unlike `digest`, these differ for samples that differ in any string."""
    query = select(samples.c.key, samples.c.exact_digest).where(samples.c.exact_digest.is_not(None))
    keys = batches([sample.key for sample in found])
    exact = {
        key: each
        for batch in keys
        for key, each in tx.connection.execute(query.where(samples.c.key.in_(batch)))
    }
    return [exact.get(sample.key, sample.digest) for sample in found]


def set_role(tx: Transaction, keys: Sequence[int], role: Role) -> None:
    for batch in batches(keys):
        tx.connection.execute(samples.update().where(samples.c.key.in_(batch)).values(role=role))
