"""Tokens, of which only a digest is kept. A revoked one keeps its row, so that the history's names stay unique."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection, select

from driftgate.store.schema import tokens

Scope = Literal["read", "label", "admin"]
"""Each includes those before it."""


@dataclass(frozen=True)
class Token:
    name: str
    scope: Scope
    created_at: datetime
    revoked_at: datetime | None = None


def add(connection: Connection, token: Token, digest: str) -> None:
    connection.execute(tokens.insert(), {**vars(token), "sha256": digest})


def by_digest(connection: Connection) -> dict[str, Token]:
    """The oldest first, revoked ones too."""
    query = select(tokens.c.sha256, *(tokens.c[name] for name in Token.__dataclass_fields__))
    return {digest: Token(*rest) for digest, *rest in connection.execute(query.order_by(tokens.c.id))}


def revoke(connection: Connection, name: str, at: datetime) -> None:
    in_force = tokens.c.name == name, tokens.c.revoked_at.is_(None)
    connection.execute(tokens.update().where(*in_force).values(revoked_at=at))
