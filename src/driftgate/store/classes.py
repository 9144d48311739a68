"""Which of a stream's classes still have labels."""

from collections.abc import Iterable

from sqlalchemy import select

from driftgate.store import labels, schema, streams
from driftgate.store.database import Transaction
from driftgate.store.imports import VISIBLE

LABELS_AT_ONCE = 500


def recount(tx: Transaction, trust: labels.Trust, names: Iterable[str] | None = None) -> streams.Profile:
    """Looks at these classes again, or at all. A class has labels while one of them wins for some id."""
    profile = streams.profile(tx)
    doubted = set(profile.classes if names is None else names)
    retired = set(profile.retired_classes) - doubted | _without_winner(tx, trust, doubted)
    if retired != set(profile.retired_classes):
        streams.set_classes(tx, profile.classes, retired)
    return streams.profile(tx)


def _without_winner(tx: Transaction, trust: labels.Trust, names: set[str]) -> set[str]:
    """One pass over the labels at most. It starts from the newest, which usually settle it at once."""
    table = schema.labels
    query = select(table.c.id, table.c.sample_id).join(schema.imports).where(tx.owns(table), VISIBLE)
    query = older = query.order_by(table.c.id.desc()).limit(LABELS_AT_ONCE)
    while names and (rows := tx.connection.execute(older.where(table.c.name.in_(names))).all()):
        histories = labels.history(tx, [row.sample_id for row in rows]).values()
        names = names - {max(each, key=lambda label: labels.rank(label, trust)).name for each in histories}
        older = query.where(table.c.id < rows[-1].id)
    return names
