"""What the models said of each block before anything was trained on it."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import select

from driftgate.records import Integers, Matrix
from driftgate.store import codec
from driftgate.store.database import Transaction
from driftgate.store.schema import blocks, predictions

_MODEL = "model:"


@dataclass(frozen=True)
class BlockPredictions:
    version: int
    """The live version, which gave the probabilities and the unfamiliarity."""
    classes: dict[str, Integers]
    """By model: [rows], indices into the stream's classes"""
    probabilities: Matrix
    """[rows, the stream's classes at the time]"""
    unfamiliarity: Matrix


def add(tx: Transaction, block_id: int, scored: BlockPredictions) -> None:
    """The first predictions stand, and a block that was withdrawn meanwhile gets none."""
    query = (
        select(predictions.c.version)
        .select_from(blocks.outerjoin(predictions))
        .where(blocks.c.id == block_id)
    )
    found = tx.connection.execute(query).first()
    if found is None or found.version is not None:
        return
    arrays = {_MODEL + name: classes.astype(np.int16) for name, classes in scored.classes.items()}
    content = codec.pack_arrays(
        arrays | {"probabilities": scored.probabilities, "unfamiliarity": scored.unfamiliarity}
    )
    tx.connection.execute(
        predictions.insert(), {"block_id": block_id, "version": scored.version, "content": content}
    )


def of_block(tx: Transaction, block_id: int) -> BlockPredictions | None:
    row = tx.connection.execute(select(predictions).where(predictions.c.block_id == block_id)).first()
    if row is None:
        return None
    arrays = codec.unpack_arrays(row.content)
    models = sorted(name for name in arrays if name.startswith(_MODEL))
    classes = {name.removeprefix(_MODEL): arrays[name].astype(np.int64) for name in models}
    return BlockPredictions(row.version, classes, arrays["probabilities"], arrays["unfamiliarity"])
