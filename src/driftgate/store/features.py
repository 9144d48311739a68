"""The features of samples: written a block at a time, and read by block or by key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from driftgate.records import Floats, Integers, Matrix
from driftgate.store import codec, strings
from driftgate.store.blocks import Block
from driftgate.store.database import Transaction, insert_many
from driftgate.store.imports import BLOCK_SPAN
from driftgate.store.samples import digests
from driftgate.store.schema import block_contents, blocks, remembered_features, reports, samples
from driftgate.store.streams import Profile, StreamTransaction
from driftgate.string_sets import StringSets

CELLS_PER_BLOCK = 2_000_000
MOST_REMEMBERED_BYTES = 900_000_000  # neither database holds a value over 1 GB


@dataclass(frozen=True)
class NewBlock:
    period: int
    protected: bool
    ids: list[str]
    seen_at_microseconds: list[int]
    digests: list[int]
    exact_digests: list[int]
    values: Floats
    strings: StringSets
    incumbent: list[str | None] | None
    metadata: dict[str, list[str | None]]


def rows_per_block(features: int) -> int:
    return max(1, min(BLOCK_SPAN, CELLS_PER_BLOCK // max(features, 1)))


def add_block(tx: Transaction, import_id: int, block: NewBlock) -> None:
    block_id = tx.insert(
        blocks, import_id=import_id, period=block.period, rows=len(block.ids), protected=block.protected
    )
    contents = {
        "block_id": block_id,
        "features": codec.pack_matrix(block.values),
        "strings": strings.pack(block.strings) if len(block.strings.codes) else None,
        "incumbent": codec.pack_json(block.incumbent) if block.incumbent else None,
        "metadata": codec.pack_json(block.metadata) if block.metadata else None,
    }
    tx.connection.execute(block_contents.insert(), contents)
    stream_id, role = tx.stream_id, "protected" if block.protected else "train"
    columns = zip(block.ids, block.seen_at_microseconds, block.digests, block.exact_digests, strict=True)
    rows = [
        {
            "key": key,
            "stream_id": stream_id,
            "id": name,
            "seen_at": seen_at,
            "digest": digest,
            "role": role,
            "exact_digest": None if exact == digest else exact,
        }
        for key, (name, seen_at, digest, exact) in enumerate(columns, block_id * BLOCK_SPAN)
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
    profile, width = tx.profile, len(tx.profile.numbers)
    matrix = np.zeros((len(keys), len(profile.features)), np.float32)
    for rows, places, packed in _sources(tx, keys, "features", remembered) if width else ():
        _fill(matrix[:, :width], rows, codec.unpack_matrix(packed, places)[:, :width], profile)
    for rows, places, packed in _sources(tx, keys, "strings", remembered) if profile.vocabulary else ():
        owners, columns = _strings_at(packed, places).cells(profile.vocabulary)
        matrix[rows[owners], width + columns] = 1
    return matrix


def read_strings(tx: Transaction, keys: Integers, *, remembered: bool = False) -> StringSets:
    """All that these samples have, whether or not any model uses them."""
    found = [
        (rows, _strings_at(packed, at)) for rows, at, packed in _sources(tx, keys, "strings", remembered)
    ]
    order = np.concatenate([keys[:0], *(rows for rows, _ in found)])
    return StringSets.joined([part for _, part in found])[np.argsort(order)]


def _sources(
    tx: Transaction, keys: Integers, column: str, remembered: bool
) -> Iterator[tuple[Integers, Integers, Any]]:
    """For each stored value that holds some of the samples: their places among the keys and in it, and the value."""
    wanted = np.argsort(keys, kind="stable")
    if remembered and (copy := _remembered(tx, column)):
        copied_keys, packed = copy
        is_copied = np.isin(keys[wanted], copied_keys)
        order = np.argsort(copied_keys)
        places = order[np.searchsorted(copied_keys, keys[wanted[is_copied]], sorter=order)]
        yield wanted[is_copied], places, packed
        wanted = wanted[~is_copied]
    block_ids, starts = np.unique(keys[wanted] // BLOCK_SPAN, return_index=True)
    for block_id, rows in zip(block_ids.tolist(), np.split(wanted, starts[1:]), strict=False):
        yield rows, keys[rows] % BLOCK_SPAN, _content(tx, block_id, column)


def _strings_at(packed: bytes | None, places: Integers) -> StringSets:
    return strings.unpack(packed)[places] if packed else StringSets.empty(len(places))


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


def remember(tx: StreamTransaction, keys: Integers, features: Matrix) -> None:
    """Copies as many of the rows as fit. `read` takes the others from their blocks.

    features: [rows, the features of `tx`]
    """
    rows, numbers = len(keys), features[:, : len(tx.profile.numbers)]
    sets = read_strings(tx, keys, remembered=True) if tx.profile.string_columns else StringSets.empty(rows)
    while True:
        packed = {"features": codec.pack_matrix(numbers[:rows]), "strings": strings.pack(sets[:rows])}
        if sum(map(len, packed.values())) <= MOST_REMEMBERED_BYTES:
            break
        rows //= 2
    tx.replace(remembered_features, {}, keys=codec.pack_arrays({"keys": keys[:rows]}), **packed)


def forget(tx: Transaction) -> None:
    """Drops the copy that `remember` made, once it differs from the blocks."""
    tx.connection.execute(remembered_features.delete().where(tx.owns(remembered_features)))


def forget_places(tx: Transaction) -> None:
    """Once features are gone: the copy, and the online learner that each report hands to the next."""
    forget(tx)
    tx.connection.execute(reports.update().where(tx.owns(reports)).values(state=None))


def _remembered(tx: Transaction, column: str) -> tuple[Integers, bytes | None] | None:
    columns = remembered_features.c["keys"], remembered_features.c[column]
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
