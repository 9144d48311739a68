"""The families of samples, kept apart from their labels so that naming one corrects nothing.

Like labels they are append-only, and the most trusted source's wins, then the newest.
"""

from collections.abc import Iterable, Sequence

from sqlalchemy import ColumnElement, and_, func, select

from driftgate.store.database import Transaction, batches
from driftgate.store.imports import VISIBLE, in_block
from driftgate.store.labels import StoredLabel, Trust, rank
from driftgate.store.samples import IN_ITS_BLOCK
from driftgate.store.schema import blocks, families, imports, samples

_OF_SAMPLE = and_(families.c.stream_id == samples.c.stream_id, families.c.sample_id == samples.c.id)
_NAMED = samples.join(families, _OF_SAMPLE).join(imports, imports.c.id == families.c.import_id)


def of_blocks(tx: Transaction, block_ids: Iterable[int], trust: Trust) -> dict[int, str]:
    """By sample key, for the samples that have a family."""
    return _winners(tx, trust, map(in_block, block_ids))


def of_keys(tx: Transaction, keys: Sequence[int], trust: Trust) -> dict[int, str]:
    """By sample key, for the samples that have a family."""
    return _winners(tx, trust, map(samples.c.key.in_, batches(keys)))


def names(tx: Transaction) -> list[str]:
    query = select(families.c.name).join(imports).where(tx.owns(families), VISIBLE).distinct()
    return sorted(tx.connection.scalars(query))


def first_periods(tx: Transaction) -> dict[str, int]:
    """For each family, the first period with a sample that anyone has put in it."""
    query = select(families.c.name, func.min(blocks.c.period)).select_from(_NAMED.join(blocks, IN_ITS_BLOCK))
    rows = tx.connection.execute(query.where(tx.owns(families), VISIBLE).group_by(families.c.name))
    return {name: period for name, period in rows}  # noqa: C416


def _winners(tx: Transaction, trust: Trust, conditions: Iterable[ColumnElement[bool]]) -> dict[int, str]:
    query = select(samples.c.key, *(families.c[name] for name in StoredLabel._fields)).select_from(_NAMED)
    named = [
        (key, StoredLabel(*family))
        for condition in conditions
        for key, *family in tx.connection.execute(query.where(condition, VISIBLE))
    ]
    return {key: family.name for key, family in sorted(named, key=lambda each: rank(each[1], trust))}
