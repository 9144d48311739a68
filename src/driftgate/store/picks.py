"""Samples that the queue has offered, with the probability that each had of being picked."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import exists, select

from driftgate.store.database import Transaction
from driftgate.store.imports import VISIBLE
from driftgate.store.schema import imports, labels, picks


@dataclass(frozen=True)
class Offer:
    id: str
    reason: str
    probability: float
    offered_at: datetime


def add(tx: Transaction, offers: Sequence[Offer]) -> None:
    for offer in offers:
        values = {"reason": offer.reason, "probability": offer.probability, "offered_at": offer.offered_at}
        tx.replace(picks, {"sample_id": offer.id}, **values)


def outstanding(tx: Transaction, since: datetime) -> list[Offer]:
    """Offers made since then that no label has answered."""
    of_pick = labels.c.stream_id == picks.c.stream_id, labels.c.sample_id == picks.c.sample_id
    answered = exists().select_from(labels.join(imports)).where(*of_pick, VISIBLE)
    query = select(picks.c.sample_id, picks.c.reason, picks.c.probability, picks.c.offered_at)
    query = query.where(tx.owns(picks), picks.c.offered_at > since, ~answered)
    return [
        Offer(*row) for row in tx.connection.execute(query.order_by(picks.c.offered_at, picks.c.sample_id))
    ]
