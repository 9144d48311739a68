"""Samples that the queue has offered, with the probability that each had of being picked."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import and_, exists, func, select

from driftgate.store.database import Transaction, batches
from driftgate.store.imports import VISIBLE, in_block
from driftgate.store.schema import imports, labels, picks, samples


@dataclass(frozen=True)
class Offer:
    id: str
    reason: str
    probability: float
    offered_at: datetime
    settles: int | None = None
    """The held version that this sample's label helps to settle."""


def add(tx: Transaction, offers: Sequence[Offer]) -> None:
    for offer in offers:
        values = dict(vars(offer))
        tx.replace(picks, {"sample_id": values.pop("id")}, **values)


def outstanding(tx: Transaction, since: datetime) -> list[Offer]:
    """Offers made since then that no label has answered, with the gate's questions first."""
    of_pick = labels.c.stream_id == picks.c.stream_id, labels.c.sample_id == picks.c.sample_id
    answered = exists().select_from(labels.join(imports)).where(*of_pick, VISIBLE)
    query = select(
        picks.c.sample_id, picks.c.reason, picks.c.probability, picks.c.offered_at, picks.c.settles
    )
    query = query.where(tx.owns(picks), picks.c.offered_at > since, ~answered)
    query = query.order_by(picks.c.settles.is_(None), picks.c.offered_at, picks.c.sample_id)
    return [Offer(*row) for row in tx.connection.execute(query)]


def count_in_block(tx: Transaction, block_id: int) -> int:
    of_sample = and_(picks.c.stream_id == samples.c.stream_id, picks.c.sample_id == samples.c.id)
    query = select(func.count()).select_from(samples.join(picks, of_sample)).where(in_block(block_id))
    return tx.connection.execute(query).scalar_one()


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
