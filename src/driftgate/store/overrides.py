"""The layers above the model: overrides by sample id, and YARA rules."""

from sqlalchemy import func, select

from driftgate.records import Override, is_digest
from driftgate.store.database import Transaction
from driftgate.store.schema import overrides, rules


def all_overrides(tx: Transaction) -> tuple[Override, ...]:
    """Expired ones too: whoever scores checks the time."""
    query = select(*(overrides.c[name] for name in Override.__dataclass_fields__)).where(tx.owns(overrides))
    return tuple(Override(*row) for row in tx.connection.execute(query.order_by(overrides.c.sample_id)))


def put_override(tx: Transaction, override: Override) -> None:
    values = {"name": override.name, "reason": override.reason, "expires_at": override.expires_at}
    remove_override(tx, override.sample_id)
    tx.insert(overrides, sample_id=override.sample_id, **values)


def remove_override(tx: Transaction, sample_id: str) -> bool:
    stored = overrides.c.sample_id
    is_it = func.lower(stored) == sample_id.lower() if is_digest(sample_id) else stored == sample_id
    return tx.connection.execute(overrides.delete().where(tx.owns(overrides), is_it)).rowcount > 0


def all_rules(tx: Transaction) -> dict[str, str]:
    query = select(rules).where(tx.owns(rules)).order_by(rules.c.name)
    return {row.name: row.source for row in tx.connection.execute(query)}


def put_rule(tx: Transaction, name: str, source: str) -> None:
    tx.replace(rules, {"name": name}, source=source)


def remove_rule(tx: Transaction, name: str) -> bool:
    return tx.connection.execute(rules.delete().where(tx.owns(rules), rules.c.name == name)).rowcount > 0
