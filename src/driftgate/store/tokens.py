"""Tokens and the dashboard's sessions, of which only digests are kept.

A revoked token keeps its row, so that the history's names stay unique.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection, select

from driftgate.store.schema import dashboard_sessions as sessions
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


def add_session(
    connection: Connection, digest: str, token_digest: str, now: datetime, ends_at: datetime
) -> None:
    connection.execute(sessions.delete().where(sessions.c.ends_at <= now))
    connection.execute(
        sessions.insert(), {"sha256": digest, "token_sha256": token_digest, "ends_at": ends_at}
    )


def of_session(connection: Connection, digest: str, now: datetime) -> str | None:
    """The digest of the token that signed in."""
    query = select(sessions.c.token_sha256).where(sessions.c.sha256 == digest, sessions.c.ends_at > now)
    found: str | None = connection.scalar(query)
    return found


def remove_session(connection: Connection, digest: str) -> None:
    connection.execute(sessions.delete().where(sessions.c.sha256 == digest))
