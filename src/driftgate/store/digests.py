"""The digests of whole blocks, without the cost of the rest of each sample's row."""

from collections.abc import Sequence

import numpy as np

from driftgate.records import Integers
from driftgate.store import samples
from driftgate.store.blocks import Block
from driftgate.store.database import Transaction


def of_blocks(tx: Transaction, found: Sequence[Block]) -> Integers:
    """-> [rows], in the order of features.keys_of"""
    by_block = (np.array(samples.digests(tx, block.id), np.int64) for block in found)
    return np.concatenate([np.zeros(0, np.int64), *by_block])
