"""The queue's offers, as the file that carries them to an analyst needs them."""

from collections.abc import Sequence

from sqlalchemy import select

from driftgate.store.database import Transaction, batches
from driftgate.store.schema import picks


def reasons(tx: Transaction, sample_ids: Sequence[str]) -> dict[str, str]:
    query = select(picks.c.sample_id, picks.c.reason).where(tx.owns(picks))
    return {
        row.sample_id: row.reason
        for batch in batches(sample_ids)
        for row in tx.connection.execute(query.where(picks.c.sample_id.in_(batch)))
    }


def take_back(tx: Transaction, sample_ids: Sequence[str]) -> None:
    """Of offers that reached nobody."""
    for batch in batches(sample_ids):
        tx.connection.execute(picks.delete().where(tx.owns(picks), picks.c.sample_id.in_(batch)))
