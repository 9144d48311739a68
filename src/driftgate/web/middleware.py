"""What every request and reply passes through, whether or not a route matches."""

from base64 import b64encode
from hashlib import sha256
from time import perf_counter

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from driftgate.web.dashboard.rendering import SCRIPT
from driftgate.web.service import Service

METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"))
# Only the dashboard's own script may run, whatever a page were tricked into holding.
POLICY = (
    b"default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; "
    b"script-src 'sha256-%b'; "
    b"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
) % b64encode(sha256(SCRIPT.encode()).digest())
HEADERS = (
    (b"content-security-policy", POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
)


class RequestMiddleware:
    """Refuses a foreign Host, adds the headers that protect a browser, and counts requests."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = perf_counter(), 500

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *HEADERS]
            await send(message)

        try:
            await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)
        finally:
            # Labels come from fixed sets, so no caller can make the metrics grow.
            route = scope["route"].path if "route" in scope else "none"
            method = scope["method"] if scope["method"] in METHODS else "other"
            self._service.metrics.count_request(method, route, status, perf_counter() - started)

    def _refusal(self, scope: Scope) -> ASGIApp | None:
        if not self._service.hosts.answers_to(Headers(scope=scope).get("host", "")):
            message = (
                "This server does not answer to that Host. Add the name to `allowed_hosts` in driftgate.toml."
            )
            return JSONResponse({"error": message}, 400)
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:  # PostgreSQL cannot compare such text
            return JSONResponse({"error": "The address holds a NUL character. Remove it."}, 400)
        return None
