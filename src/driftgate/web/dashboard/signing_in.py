"""Signing in with a token, and out."""

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from driftgate.web.access import SESSION_COOKIE, guarded_router, is_from_own_page, needs
from driftgate.web.dashboard.forms import Text, read_fields
from driftgate.web.dashboard.rendering import OWN_PAGE, page
from driftgate.web.service import service_of
from driftgate.workflows.admin import tokens

router = guarded_router(include_in_schema=False)


@router.get("/sign-in")
@needs(None)
def sign_in_page(request: Request, then: str = "/") -> Response:
    return page(request, "sign_in.html", None, then=then, problem=None, fields=[])


@router.post("/sign-in")
@needs(None)
async def sign_in(request: Request, token: Text = "", then: Text = "/", resend: Text = "") -> Response:
    """resend: `then` is the address of a form that was refused, whose fields have come along."""
    service, key = service_of(request), tokens.digest(token.strip())
    fields = await read_fields(request) if resend and is_from_own_page(request) else []
    if not await service.token(key, afresh=True):
        problem = "That token is wrong or revoked."
        return page(request, "sign_in.html", None, 401, then=then, problem=problem, fields=fields)
    # After a 307, the browser sends the same fields on to that address.
    response = (
        RedirectResponse(then, 307 if fields else 303)
        if OWN_PAGE.fullmatch(then)
        else RedirectResponse("/", 303)
    )
    is_tls = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    secret = await run_in_threadpool(tokens.begin_session, service.home, key)
    seconds = int(tokens.SESSION_LASTS.total_seconds())
    response.set_cookie(SESSION_COOKIE, secret, seconds, secure=is_tls, httponly=True, samesite="lax")
    return response


@router.post("/sign-out")
@needs(None)
def sign_out(request: Request) -> Response:
    tokens.end_session(service_of(request).home, request.cookies.get(SESSION_COOKIE, ""))
    response = RedirectResponse("/", 303)
    response.delete_cookie(SESSION_COOKIE)
    return response
