"""Who is signed in to the dashboard. The cookie holds a random name for a session, and never the token."""

import secrets
from dataclasses import dataclass
from time import monotonic

COOKIE = "driftgate_session"
LIFETIME_SECONDS = 12 * 3600
MOST_SESSIONS = 10_000


@dataclass
class Session:
    token_digest: str
    ends_at: float
    notice: str | None = None
    """What the last form did, for the next page to say."""


class Sessions:
    """Kept in memory: a restart signs everybody out."""

    def __init__(self) -> None:
        self._open: dict[str, Session] = {}

    def begin(self, token_digest: str) -> str:
        if len(self._open) >= MOST_SESSIONS:
            self.end(next(iter(self._open)))
        name = secrets.token_urlsafe(32)
        self._open[name] = Session(token_digest, monotonic() + LIFETIME_SECONDS)
        return name

    def find(self, name: str) -> Session | None:
        session = self._open.get(name)
        return session if session and monotonic() < session.ends_at else None

    def end(self, name: str) -> None:
        self._open.pop(name, None)
