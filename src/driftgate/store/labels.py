"""Labels are append-only. Of a sample's labels the most trusted source's wins, then the newest."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Table, and_, bindparam, func, select

from driftgate.records import Label, id_key
from driftgate.store.database import Transaction, batches, insert_many
from driftgate.store.imports import VISIBLE, in_block
from driftgate.store.samples import IN_ITS_BLOCK, Role
from driftgate.store.schema import blocks, imports, labels, picks, samples

Trust = Callable[[str], float]


class StoredLabel(NamedTuple):
    sample_id: str
    name: str
    source: str
    known_at: datetime
    id: int
    import_id: int


class Truth(NamedTuple):
    """A sample with its winning label."""

    sample_id: str
    name: str
    source: str
    known_at: datetime
    id: int
    label_consumed_by: int | None
    key: int
    digest: int
    role: Role
    period: int
    block_consumed_by: int | None
    pick_probability: float | None
    settles: int | None


def add(tx: Transaction, import_id: int, new: Sequence[Label], of: Table = labels) -> None:
    """`of` is the table of labels or that of families. A label's first hash is the one that led to its sample."""
    rows = [
        {
            "stream_id": tx.stream_id,
            "import_id": import_id,
            "sample_id": label.sample_id,
            "name": label.name,
            "source": label.source,
            "known_at": label.known_at,
            "alias": None if alias == label.sample_id else alias,
        }
        for label in new
        for alias in [id_key(label.hashes[0] if label.hashes else label.sample_id)]
    ]
    insert_many(tx.connection, of, rows)


def history(
    tx: Transaction, sample_ids: Sequence[str], *, staged_too: bool = False, of: Table = labels
) -> dict[str, list[StoredLabel]]:
    """Each sample's labels or families, in the order that they came. The ids are those that are stored."""
    query = select(*(of.c[name] for name in StoredLabel._fields)).join(imports)
    query = query.where(tx.owns(of), imports.c.state != "withdrawn" if staged_too else VISIBLE)
    query = query.where(of.c.sample_id.in_(bindparam("ids", expanding=True)))
    found: dict[str, list[StoredLabel]] = {}
    for batch in batches(sample_ids):
        for row in sorted(tx.connection.execute(query, {"ids": batch}), key=lambda row: row.id):
            found.setdefault(row.sample_id, []).append(StoredLabel(*row))
    return found


def rank(label: StoredLabel | Truth, trust: Trust) -> tuple[float, datetime, int]:
    return trust(label.source), label.known_at, label.id


def of_blocks(tx: Transaction, block_ids: Iterable[int], trust: Trust) -> list[Truth]:
    return [truth for block_id in block_ids for truth in _truths(tx, trust, in_block(block_id))]


def of_samples(tx: Transaction, sample_ids: Sequence[str], trust: Trust) -> list[Truth]:
    conditions = (and_(tx.owns(samples), samples.c.id.in_(batch)) for batch in batches(sample_ids))
    return [truth for condition in conditions for truth in _truths(tx, trust, condition)]


def periods_labeled_since(tx: Transaction, version: int) -> set[int]:
    """Periods with a label from an import that this version has not seen."""
    unseen = imports.c.consumed_by.is_(None) | (imports.c.consumed_by > version)
    import_ids = tx.connection.scalars(select(imports.c.id).where(tx.owns(imports), VISIBLE, unseen)).all()
    return {period for import_id in import_ids for period in periods_of_import(tx, import_id)}


def keys_labeled_by(tx: Transaction, block_id: int, version: int) -> Sequence[int]:
    """A block's samples whose id had a label, perhaps withdrawn since, in this version's cycle or an earlier one."""
    query = select(samples.c.key).select_from(samples.join(labels, _OF_SAMPLE).join(imports))
    return tx.connection.scalars(query.where(in_block(block_id), imports.c.consumed_by <= version)).all()


def periods_of_import(tx: Transaction, import_id: int, of: Table = labels) -> list[int]:
    of_sample = and_(of.c.stream_id == samples.c.stream_id, of.c.sample_id == samples.c.id)
    query = select(blocks.c.period).select_from(of.join(samples, of_sample).join(blocks, IN_ITS_BLOCK))
    return list(tx.connection.scalars(query.where(of.c.import_id == import_id).distinct()))


def any_on_consumed_rows(tx: Transaction, import_ids: Sequence[int]) -> bool:
    query = (
        select(labels.c.id)
        .select_from(_JOINED)
        .where(blocks.c.consumed_by.is_not(None), *_BOTH_VISIBLE)
        .limit(1)
    )
    return any(
        tx.connection.scalar(query.where(labels.c.import_id.in_(batch))) for batch in batches(import_ids)
    )


def keys_set_aside(tx: Transaction, most: int) -> list[int]:
    """The newest first."""
    query = select(samples.c.key).select_from(_JOINED).where(tx.owns(labels), samples.c.role == "set aside")
    query = query.where(*_BOTH_VISIBLE).distinct().order_by(samples.c.key.desc())
    return list(tx.connection.scalars(query.limit(most)))


def count_labeled(tx: Transaction) -> int:
    query = select(func.count(samples.c.key.distinct())).select_from(_JOINED)
    return tx.connection.execute(query.where(tx.owns(labels), *_BOTH_VISIBLE)).scalar_one()


_OF_SAMPLE = and_(labels.c.stream_id == samples.c.stream_id, labels.c.sample_id == samples.c.id)
_sample_imports = imports.alias("sample_imports")
_BOTH_VISIBLE = VISIBLE, _sample_imports.c.state == "visible"
_JOINED = (
    samples.join(labels, _OF_SAMPLE)
    .join(imports, imports.c.id == labels.c.import_id)
    .join(blocks, IN_ITS_BLOCK)
    .join(_sample_imports, _sample_imports.c.id == blocks.c.import_id)
    .outerjoin(picks, and_(picks.c.stream_id == samples.c.stream_id, picks.c.sample_id == samples.c.id))
)
_TRUTHS = select(
    *(labels.c[name] for name in ("sample_id", "name", "source", "known_at", "id")),
    imports.c.consumed_by,
    *(samples.c[name] for name in ("key", "digest", "role")),
    blocks.c.period,
    blocks.c.consumed_by,
    picks.c.probability,
    picks.c.settles,
).select_from(_JOINED)


def _truths(tx: Transaction, trust: Trust, condition: ColumnElement[bool]) -> list[Truth]:
    best: dict[int, Truth] = {}
    for truth in map(Truth._make, tx.connection.execute(_TRUTHS.where(condition, *_BOTH_VISIBLE)).all()):
        if truth.key not in best or rank(truth, trust) > rank(best[truth.key], trust):
            best[truth.key] = truth
    return [best[key] for key in sorted(best)]
