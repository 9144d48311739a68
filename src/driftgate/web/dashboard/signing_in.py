"""Signing in with a token, and out."""

import re

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from driftgate.web.access import guarded_router, needs
from driftgate.web.dashboard.rendering import Text, page
from driftgate.web.service import COOKIE, LIFETIME_SECONDS, service_of
from driftgate.workflows.admin.tokens import digest

router = guarded_router(include_in_schema=False)
OWN_PAGE = re.compile(r"/([a-z][!-\[\]-~]*|\?[!-\[\]-~]*)?")


@router.get("/sign-in")
@needs(None)
def sign_in_page(request: Request, then: str = "/") -> Response:
    return page(request, "sign_in.html", None, then=then, problem=None)


@router.post("/sign-in")
@needs(None)
async def sign_in(request: Request, token: Text = "", then: Text = "/") -> Response:
    service, key = service_of(request), digest(token.strip())
    if not await service.token(key, afresh=True):
        return page(request, "sign_in.html", None, 401, then=then, problem="That token is wrong or revoked.")
    response = RedirectResponse(then if OWN_PAGE.fullmatch(then) else "/", 303)
    is_tls = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    session = service.sessions.begin(key)
    response.set_cookie(COOKIE, session, LIFETIME_SECONDS, secure=is_tls, httponly=True, samesite="lax")
    return response


@router.post("/sign-out")
@needs(None)
async def sign_out(request: Request) -> Response:
    service_of(request).sessions.end(request.cookies.get(COOKIE, ""))
    response = RedirectResponse("/", 303)
    response.delete_cookie(COOKIE)
    return response
