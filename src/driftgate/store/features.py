"""The features of samples: written a block at a time, and read by block or by key."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from driftgate.records import Floats, Integers, Matrix
from driftgate.store import codec
from driftgate.store.blocks import Block
from driftgate.store.database import Transaction, insert_many
from driftgate.store.imports import BLOCK_SPAN
from driftgate.store.samples import digests
from driftgate.store.schema import block_contents, blocks, remembered_features, samples
from driftgate.store.streams import Profile, StreamTransaction

CELLS_PER_BLOCK = 2_000_000
MOST_REMEMBERED_BYTES = 900_000_000  # neither database holds a value over 1 GB


@dataclass(frozen=True)
class NewBlock:
    period: int
    protected: bool
    ids: list[str]
    seen_at_microseconds: list[int]
    digests: list[int]
    values: Floats
    incumbent: list[str | None] | None
    metadata: dict[str, list[str | None]]


def rows_per_block(features: int) -> int:
    return max(1, min(BLOCK_SPAN, CELLS_PER_BLOCK // features))


def add_block(tx: Transaction, import_id: int, block: NewBlock) -> None:
    block_id = tx.insert(
        blocks, import_id=import_id, period=block.period, rows=len(block.ids), protected=block.protected
    )
    contents = {
        "block_id": block_id,
        "features": codec.pack_matrix(block.values),
        "incumbent": codec.pack_json(block.incumbent) if block.incumbent else None,
        "metadata": codec.pack_json(block.metadata) if block.metadata else None,
    }
    tx.connection.execute(block_contents.insert(), contents)
    stream_id, role = tx.stream_id, "protected" if block.protected else "train"
    columns = zip(block.ids, block.seen_at_microseconds, block.digests, strict=True)
    rows = [
        {"key": key, "stream_id": stream_id, "id": name, "seen_at": seen_at, "digest": digest, "role": role}
        for key, (name, seen_at, digest) in enumerate(columns, block_id * BLOCK_SPAN)
    ]
    insert_many(tx.connection, samples, rows)


def keys_of(found: Sequence[Block]) -> Integers:
    return np.concatenate(
        [np.zeros(0, np.int64), *(block.first_key + np.arange(block.rows) for block in found)]
    )


def read_block(tx: StreamTransaction, block: Block) -> Matrix:
    """-> [rows, the stream's features]"""
    return read(tx, keys_of([block]))


def read(tx: StreamTransaction, keys: Integers, *, remembered: bool = False) -> Matrix:
    """keys: [rows] -> [rows, the stream's features]. Say `remembered` if most are in the memory of labels."""
    matrix = np.empty((len(keys), len(tx.profile.features)), np.float32)
    wanted = np.argsort(keys, kind="stable")
    if remembered and (copy := _remembered(tx)):
        copied_keys, packed = copy
        is_copied = np.isin(keys[wanted], copied_keys)
        order = np.argsort(copied_keys)
        places = order[np.searchsorted(copied_keys, keys[wanted[is_copied]], sorter=order)]
        _fill(matrix, wanted[is_copied], codec.unpack_matrix(packed, places), tx.profile)
        wanted = wanted[~is_copied]
    block_ids, starts = np.unique(keys[wanted] // BLOCK_SPAN, return_index=True)
    for block_id, rows in zip(block_ids.tolist(), np.split(wanted, starts[1:]), strict=False):
        _fill(matrix, rows, exact_values(tx, block_id, keys[rows] % BLOCK_SPAN), tx.profile)
    return matrix


def exact_values(tx: Transaction, block_id: int, places: Integers | None = None) -> NDArray[Any]:
    """As ingested, with only the features that the stream had then."""
    return codec.unpack_matrix(_content(tx, block_id, "features"), places)


def incumbent_verdicts(tx: Transaction, block_id: int) -> list[str | None] | None:
    packed = _content(tx, block_id, "incumbent")
    return list(codec.unpack_json(packed)) if packed else None


def metadata(tx: Transaction, key: int) -> dict[str, str | None]:
    packed = _content(tx, key // BLOCK_SPAN, "metadata")
    columns = codec.unpack_json(packed) if packed else {}
    return {name: values[key % BLOCK_SPAN] for name, values in columns.items()}


def remember(tx: Transaction, keys: Integers, features: Matrix) -> None:
    """Copies as many of the rows as fit. `read` takes the others from their blocks."""
    rows = len(keys)
    while len(packed := codec.pack_matrix(features[:rows])) > MOST_REMEMBERED_BYTES:
        rows //= 2
    tx.replace(remembered_features, {}, keys=codec.pack_arrays({"keys": keys[:rows]}), features=packed)


def _remembered(tx: Transaction) -> tuple[Integers, bytes] | None:
    columns = remembered_features.c["keys"], remembered_features.c.features
    row = tx.connection.execute(select(*columns).where(tx.owns(remembered_features))).first()
    return (codec.unpack_arrays(row[0])["keys"], row[1]) if row else None


def _content(tx: Transaction, block_id: int, column: str) -> Any:
    query = select(block_contents.c[column]).where(block_contents.c.block_id == block_id)
    return tx.connection.execute(query).scalar_one()


def _fill(matrix: Matrix, rows: Integers, values: NDArray[Any], profile: Profile) -> None:
    is_run = len(rows) and (np.diff(rows) == 1).all()
    target = slice(rows[0], rows[-1] + 1) if is_run else rows
    matrix[target, : values.shape[1]] = values
    matrix[target, values.shape[1] :] = profile.absent


def digests_of(tx: Transaction, found: Sequence[Block]) -> Integers:
    """-> [rows], in the order of `keys_of`"""
    by_block = (np.array(digests(tx, block.id), np.int64) for block in found)
    return np.concatenate([np.zeros(0, np.int64), *by_block])
