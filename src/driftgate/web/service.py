"""What the routes of one server share, with who is signed in to its dashboard."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

from starlette.requests import Request

from driftgate.store.tokens import Token
from driftgate.web.cache import Cache
from driftgate.web.hosts import Hosts
from driftgate.web.metrics import Metrics
from driftgate.workflows.admin import tokens
from driftgate.workflows.home import Home
from driftgate.workflows.scoring import Served, serve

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


class Service:
    def __init__(self, home: Home, host: str) -> None:
        self.home = home
        self.hosts = Hosts(host, home.settings.allowed_hosts)
        self.sessions = Sessions()
        self.is_stalled: Callable[[], bool] = lambda: False
        """Whether the scheduler has stalled. The daemon sets it."""
        self.metrics = Metrics(home)
        self.metrics.watch_scheduler(lambda: not self.is_stalled())
        self.models = Cache[tuple[str, str], Served](
            lambda key, before: serve(home.stream(key[0]), key[1], before)
        )
        """By the names of a stream and a model."""
        self._tokens = Cache[None, dict[str, Token]](lambda _key, _before: tokens.in_force(home))

    async def token(self, digest: str, *, afresh: bool) -> Token | None:
        """A new token works at once. Unless `afresh`, a revoked one may work for another second."""
        if not afresh and (known := (await self._tokens.get(None)).get(digest)):
            return known
        self._tokens.expire()
        return (await self._tokens.get(None)).get(digest)


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service
