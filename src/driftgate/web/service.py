"""What the routes of one server share."""

from collections.abc import Callable

from starlette.requests import Request

from driftgate.store.tokens import Token
from driftgate.web.cache import Cache
from driftgate.web.hosts import Hosts
from driftgate.web.metrics import Metrics
from driftgate.workflows.admin import tokens
from driftgate.workflows.home import Home
from driftgate.workflows.scoring import Served, serve


class Service:
    def __init__(self, home: Home, host: str) -> None:
        self.home = home
        self.hosts = Hosts(host, home.settings.allowed_hosts)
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
