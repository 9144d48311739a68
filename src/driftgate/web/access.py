"""Who may call a route, and how much they may send. Both are settled before the body is read."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute

from driftgate.store.tokens import Scope, Token
from driftgate.web.body_limit import limited
from driftgate.web.service import service_of
from driftgate.workflows.admin import tokens
from driftgate.workflows.home import Home

SMALL_BODY_MB = 1
SESSION_COOKIE = "driftgate_session"
SAFE_METHODS = frozenset(("GET", "HEAD"))
Handler = Callable[[Request], Coroutine[Any, Any, Response]]
Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])


@dataclass(frozen=True)
class Rule:
    scope: Scope | None
    """None lets anybody in."""
    takes_tables: bool = False
    """Then the body may be as large as `max_body_mb`."""
    compressions: tuple[str, ...] = ()
    """Those that the route unpacks. A body in any other is refused."""


@dataclass(frozen=True)
class Caller:
    token: Token | None = None
    has_session: bool = False

    def may(self, scope: Scope) -> bool:
        return self.token is not None and tokens.allows(self.token, scope)


def needs(
    scope: Scope | None, *, takes_tables: bool = False, compressions: tuple[str, ...] = ("gzip",)
) -> Callable[[Endpoint], Endpoint]:
    """Goes below a route's decorator. Without it, a GET needs `read` and anything else needs `admin`.

    compressions: for a route that takes tables. The reader of tables unpacks gzip.
    """

    def mark(endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["rule"] = Rule(scope, takes_tables, compressions if takes_tables else ())
        return endpoint

    return mark


class GuardedRoute(APIRoute):
    """A dependency would not do, since FastAPI reads and parses the body before it runs those."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        only_reads = SAFE_METHODS.issuperset(options["methods"])
        self.rule: Rule = vars(endpoint).get("rule", Rule("read" if only_reads else "admin"))
        security = [{"token": [self.rule.scope]}] if self.rule.scope else []
        options["openapi_extra"] = (options.get("openapi_extra") or {}) | {"security": security}
        super().__init__(path, endpoint, **options)

    def admitted_handler(self) -> Handler:
        """What answers a request that was let in."""
        return super().get_route_handler()

    def get_route_handler(self) -> Handler:
        handle, rule = self.admitted_handler(), self.rule

        async def guarded(request: Request) -> Response:
            service = service_of(request)
            await _admit(request, rule.scope)
            limit_mb = service.home.settings.max_body_mb if rule.takes_tables else SMALL_BODY_MB
            response = await handle(limited(request, limit_mb, rule.compressions))
            if rule.scope == "admin":
                service.models.expire()  # whoever changed what is served sees it in their next reply
            return response

        return guarded


def guarded_router(**options: Any) -> APIRouter:
    return APIRouter(route_class=GuardedRoute, **options)


def caller_of(request: Request) -> Caller:
    return getattr(request.state, "caller", Caller())


def acting_home(request: Request) -> Home:
    """The home, with the caller's token as the name that the history records."""
    token = caller_of(request).token
    return replace(service_of(request).home, actor=f"token:{token.name}" if token else "anonymous")


def may_read(request: Request) -> bool:
    return caller_of(request).may("read") or service_of(request).hosts.is_local(request.headers)


def is_from_own_page(request: Request) -> bool:
    return _is_cross_site(request) is False


async def _admit(request: Request, scope: Scope | None) -> None:
    is_cross_site = None if request.method in SAFE_METHODS else _is_cross_site(request)
    if is_cross_site:
        raise HTTPException(403, "The request came from another site, so it was refused.")
    if scope is None:
        return
    caller = request.state.caller = await _identify(request, afresh=scope != "read")
    if caller.has_session and request.method not in SAFE_METHODS and is_cross_site is None:
        raise HTTPException(403, "A session works only from the dashboard's own pages. Send a token instead.")
    if caller.may(scope) or (scope == "read" and may_read(request)):
        return
    if caller.token is None:
        raise _unauthorized(
            f"This needs a token with the scope {scope}. Make one with "
            f"`driftgate tokens create NAME --scope {scope}`, and send it as `Authorization: Bearer TOKEN`."
        )
    raise HTTPException(
        403, f"The token {caller.token.name} has the scope {caller.token.scope}, and this needs {scope}."
    )


async def _identify(request: Request, *, afresh: bool) -> Caller:
    service = service_of(request)
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        if token := await service.token(tokens.digest(secret.strip()), afresh=afresh):
            return Caller(token)
        raise _unauthorized("The token is wrong or revoked. `driftgate tokens list` shows those there are.")
    secret = request.cookies.get(SESSION_COOKIE, "")
    digest = await run_in_threadpool(tokens.of_session, service.home, secret) if secret else None
    token = await service.token(digest, afresh=afresh) if digest else None
    return Caller(token, has_session=token is not None)


def _is_cross_site(request: Request) -> bool | None:
    """None if no browser sent it. Another port of this host counts as another site."""
    if site := request.headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = request.headers.get("origin")
    return None if origin is None else origin.partition("://")[2] != request.headers["host"]


def _unauthorized(message: str) -> HTTPException:
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
