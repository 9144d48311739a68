"""Reads back what is stored, and says what is not as it was written."""

import numpy as np
import zstandard
from safetensors import SafetensorError
from sqlalchemy import Connection, select
from sqlalchemy.exc import NoResultFound

from driftgate.errors import VerificationError
from driftgate.store import codec, features, predictions, samples, strings, versions
from driftgate.store.blocks import Block
from driftgate.store.database import Transaction
from driftgate.store.imports import BLOCK_SPAN
from driftgate.store.schema import blocks
from driftgate.store.streams import Profile

UNREADABLE = (ValueError, TypeError, LookupError, NoResultFound, SafetensorError, zstandard.ZstdError)


def of_file(connection: Connection) -> list[str]:
    """SQLite's own findings. A PostgreSQL server looks after its files itself."""
    if connection.dialect.name != "sqlite":
        return []
    findings = [
        each for each in connection.exec_driver_sql("PRAGMA integrity_check(5)").scalars() if each != "ok"
    ]
    orphaned = set(connection.exec_driver_sql("PRAGMA foreign_key_check").scalars())
    return [*findings, *(f"rows of {table} refer to rows that are gone" for table in sorted(orphaned))]


def is_sound_artifact(connection: Connection, digest: str) -> bool:
    try:
        versions.artifact(connection, digest)
    except (VerificationError, NoResultFound):
        return False
    return True


def is_sound_block(tx: Transaction, profile: Profile, block: Block) -> bool:
    """Whether all its samples are there, each with the features that its digest was made from."""
    found = samples.of_block(tx, block.id)
    kept = tx.connection.scalar(select(blocks.c.kept).where(blocks.c.id == block.id))
    if len(found) != (block.rows if kept is None else kept):
        return False
    try:
        of_numbers = codec.digests(features.exact_values(tx, block.id), profile.absent)
        digests, _ = strings.digests(of_numbers, features.read_strings(tx, features.keys_of([block])))
        scored = predictions.of_block(tx, block.id)
    except UNREADABLE:
        return False
    return (
        len(digests) == block.rows
        and (scored is None or len(scored.probabilities) == block.rows)
        and np.array_equal(
            digests[[each.key % BLOCK_SPAN for each in found]], samples.exact_digests(tx, found)
        )
    )
