"""Takes the unlabeled samples out of a block. Those that stay keep their places, and so their keys."""

import numpy as np
from sqlalchemy import ColumnElement, Table, exists, or_, select

from driftgate.records import Mask
from driftgate.store import codec, features, strings
from driftgate.store.blocks import Block, find
from driftgate.store.database import Transaction
from driftgate.store.imports import in_block
from driftgate.store.schema import block_contents, blocks, labels, overrides, picks, predictions, samples


def whole_blocks(tx: Transaction, before: int) -> list[Block]:
    """Those of earlier periods that a cycle has taken, and that were never thinned."""
    is_taken = blocks.c.consumed_by.is_not(None)
    return find(tx, blocks.c.period < before, is_taken, ~blocks.c.protected, blocks.c.kept.is_(None))


def thin(tx: Transaction, block: Block) -> int:
    """Returns how many samples went. Any label keeps one, even a withdrawn label, as does an offer or override."""
    is_named = or_(*map(_names_the_sample, (labels, picks, overrides)))
    dropped = tx.connection.execute(samples.delete().where(in_block(block.id), ~is_named)).rowcount
    if dropped:  # none either if the block has just been withdrawn
        keys = tx.connection.scalars(select(samples.c.key).where(in_block(block.id))).all()
        is_gone = ~np.isin(features.keys_of([block]), keys)
        _blank_contents(tx, block, is_gone)
        _blank_predictions(tx, block, is_gone)
    tx.connection.execute(blocks.update().where(blocks.c.id == block.id).values(kept=block.rows - dropped))
    return dropped


def _names_the_sample(table: Table) -> ColumnElement[bool]:
    return exists().where(table.c.stream_id == samples.c.stream_id, table.c.sample_id == samples.c.id)


def _blank_contents(tx: Transaction, block: Block, is_gone: Mask) -> None:
    """is_gone: [rows]. Blank rows compress to next to nothing."""

    def blanked(cells: list[str | None]) -> list[str | None]:
        return [None if gone else cell for cell, gone in zip(cells, is_gone.tolist(), strict=True)]

    of_block = block_contents.c.block_id == block.id
    stored = tx.connection.execute(select(block_contents).where(of_block)).one()
    values = np.where(is_gone[:, None], 0, codec.unpack_matrix(stored.features))
    contents = {"features": codec.pack_matrix(values)}
    if stored.strings:
        contents["strings"] = strings.pack(strings.unpack(stored.strings).only(~is_gone))
    if stored.incumbent:
        contents["incumbent"] = codec.pack_json(blanked(codec.unpack_json(stored.incumbent)))
    if stored.metadata:
        columns = codec.unpack_json(stored.metadata)
        contents["metadata"] = codec.pack_json({name: blanked(cells) for name, cells in columns.items()})
    tx.connection.execute(block_contents.update().where(of_block).values(**contents))


def _blank_predictions(tx: Transaction, block: Block, is_gone: Mask) -> None:
    """is_gone: [rows]"""
    of_block = predictions.c.block_id == block.id
    if packed := tx.connection.scalar(select(predictions.c.content).where(of_block)):
        arrays = {name: array.copy() for name, array in codec.unpack_arrays(packed).items()}
        for array in arrays.values():
            array[is_gone] = 0
        tx.connection.execute(predictions.update().where(of_block).values(content=codec.pack_arrays(arrays)))
