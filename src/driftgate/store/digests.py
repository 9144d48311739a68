"""The digests of whole blocks, without the cost of the rest of each sample's row."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import select

from driftgate.records import Integers
from driftgate.store.blocks import Block
from driftgate.store.database import Transaction
from driftgate.store.imports import in_block
from driftgate.store.schema import samples


def of_blocks(tx: Transaction, found: Sequence[Block]) -> Integers:
    """-> [rows], in the order of features.keys_of"""
    queries = (select(samples.c.digest).where(in_block(block.id)).order_by(samples.c.key) for block in found)
    by_block = (np.array(tx.connection.scalars(query).all(), np.int64) for query in queries)
    return np.concatenate([np.zeros(0, np.int64), *by_block])
