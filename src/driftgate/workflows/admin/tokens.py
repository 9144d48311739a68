"""Makes and revokes the tokens of the HTTP API and the dashboard. They hold for every stream of the home."""

import hashlib
import re
import secrets
from datetime import timedelta
from typing import get_args

from driftgate.errors import ConflictError, InputError, NotFoundError
from driftgate.store import tokens
from driftgate.store.tokens import Scope, Token
from driftgate.workflows.home import Home

PREFIX = "dg_"
SESSION_LASTS = timedelta(hours=12)
SCOPES: tuple[Scope, ...] = get_args(Scope)


def create(home: Home, name: str, scope: Scope) -> str:
    """The secret, which cannot be shown again."""
    if not re.fullmatch(r"\w[\w.@-]{0,63}", name):
        raise InputError(f"{name!r} cannot name a token. Use up to 64 letters, digits and . @ - _")
    secret = PREFIX + secrets.token_urlsafe(32)
    with home.database.connect(write=True) as connection:
        if any(token.name == name for token in tokens.by_digest(connection).values()):
            raise ConflictError(
                f"A token is or was named {name!r}, and the history knows it by that. Pick another name."
            )
        tokens.add(connection, Token(name, scope, home.now()), digest(secret))
    return secret


def list_tokens(home: Home) -> list[Token]:
    with home.database.connect(write=False) as connection:
        return list(tokens.by_digest(connection).values())


def revoke(home: Home, name: str) -> Token:
    with home.database.connect(write=True) as connection:
        tokens.revoke(connection, name, home.now())
    found = next((token for token in list_tokens(home) if token.name == name), None)
    if found is None:
        # The name is not repeated, in case the secret was given in its place.
        raise NotFoundError("No token has that name. `driftgate tokens list` shows the names.")
    return found


def in_force(home: Home) -> dict[str, Token]:
    """By the digests of their secrets."""
    with home.database.connect(write=False) as connection:
        return {key: token for key, token in tokens.by_digest(connection).items() if not token.revoked_at}


def begin_session(home: Home, token_digest: str) -> str:
    """The secret for the browser to keep."""
    secret, now = secrets.token_urlsafe(32), home.now()
    with home.database.connect(write=True) as connection:
        tokens.add_session(connection, digest(secret), token_digest, now, now + SESSION_LASTS)
    return secret


def of_session(home: Home, secret: str) -> str | None:
    """The digest of the token that signed in, while the session lasts."""
    with home.database.connect(write=False) as connection:
        return tokens.of_session(connection, digest(secret), home.now())


def end_session(home: Home, secret: str) -> None:
    if of_session(home, secret):  # Anybody may ask for this, and must not get to take the lock for writing.
        with home.database.connect(write=True) as connection:
            tokens.remove_session(connection, digest(secret))


def allows(token: Token, scope: Scope) -> bool:
    return SCOPES.index(token.scope) >= SCOPES.index(scope)


def digest(secret: str) -> str:
    """A secret is 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()
