"""What every page has: its stream, its frame, and a way back after a form."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files
from typing import Annotated, Self
from urllib.parse import quote, unquote, urlencode

from fastapi import Depends, Query, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from driftgate.reports.pages import environment
from driftgate.reports.wording import person
from driftgate.web.access import SESSION_COOKIE, acting_home, caller_of
from driftgate.web.dashboard.links import leads, with_links
from driftgate.workflows.home import DEFAULT_STREAM, Stream
from driftgate.workflows.release.channels import count_moves

ROWS_PER_PAGE = 50
NOTICE_COOKIE, LONGEST_NOTICE = "driftgate_notice", 3000
OWN_PAGE = re.compile(r"/([a-z][!-\[\]-~]*|\?[!-\[\]-~]*)?")
SCRIPT = files("driftgate.web.dashboard").joinpath("templates/dashboard.js").read_text("utf-8")
PageNumber = Annotated[int, Query(alias="page", ge=1, le=10**6)]
Fields = list[tuple[str, str]]


def _stream(request: Request, name: Annotated[str | None, Query(alias="stream")] = None) -> Stream:
    home = acting_home(request)
    names = [stream.name for stream in home.streams()]
    stream = home.stream(name or (DEFAULT_STREAM if DEFAULT_STREAM in names else names[0]))
    request.state.stream, request.state.stream_names = stream, names
    return stream


PageStream = Annotated[Stream, Depends(_stream)]


def _moves(stream: PageStream) -> int:
    return count_moves(stream)


Moves = Annotated[int, Depends(_moves)]
"""For a page with a form that moves a version. As a dependency, it is read before what the page shows."""


def address(stream: Stream | None, path: str, **query: object) -> str:
    return _address(stream.name if stream else None, path, **query)


def _address(stream_name: str | None, path: str, **query: object) -> str:
    if stream_name not in (None, DEFAULT_STREAM):
        query = {"stream": stream_name, **query}
    path, mark, anchor = path.partition("#")
    joint = "&" if "?" in path else "?"
    return f"{path}{joint if query else ''}{urlencode(query)}{mark}{anchor}"


def page(
    request: Request, template: str, stream: Stream | None, status_code: int = 200, /, **values: object
) -> HTMLResponse:
    tone, _, notice = unquote(request.cookies.get(NOTICE_COOKIE, "")).partition(":")
    frame = {
        "stream": stream,
        "stream_names": getattr(request.state, "stream_names", []),
        "visitor": caller_of(request),
        "notice": notice,
        "notice_tone": "warn" if tone == "warn" else "good",
        "here": _path_of(request) if request.method == "GET" else origin_of(request),
        "once": secrets.token_urlsafe(12),
    }
    html = _pages(stream.name if stream else None).get_template(template).render(frame | values)
    response = HTMLResponse(html, status_code)
    if notice:
        response.delete_cookie(NOTICE_COOKIE)
    return response


def done(then: str, notice: str, tone: str = "good") -> RedirectResponse:
    """After a form, so that reloading the page does not send it again. The next page shows the notice."""
    response = RedirectResponse(then, 303)
    said = quote(f"{tone}:{notice}", safe="", errors="replace")[:LONGEST_NOTICE]
    response.set_cookie(NOTICE_COOKIE, said, 60, httponly=True, samesite="lax")
    return response


def fields_of(request: Request) -> Fields:
    return getattr(request.state, "fields", [])


def origin_of(request: Request, otherwise: str = "/") -> str:
    """The page that a form was on."""
    back = dict(fields_of(request)).get("back", "")
    return back if OWN_PAGE.fullmatch(back) else address(getattr(request.state, "stream", None), otherwise)


def failure_page(request: Request, status: int, message: str) -> HTMLResponse:
    fields, stream = fields_of(request), getattr(request.state, "stream", None)
    if status == 401 or (status == 403 and fields):
        has_ended = SESSION_COOKIE in request.cookies or bool(fields)
        problem = message if status == 403 else "Your session has ended." if has_ended else None
        then = _path_of(request) if fields or request.method == "GET" else "/"
        return page(request, "sign_in.html", None, status, then=then, problem=problem, fields=fields)
    values = {"status": status, "message": message, "fields": fields, "action": _path_of(request)}
    return page(request, "failure.html", stream, status, **values)


def _path_of(request: Request) -> str:
    return request.url.path + (f"?{request.url.query}" if request.url.query else "")


@cache
def _pages(stream_name: str | None) -> Environment:
    """One for each stream, since the macros that link to a sample or a version see only the globals."""
    pages, url = environment(PackageLoader("driftgate.web.dashboard")), partial(_address, stream_name)
    pages.globals.update(
        url=url,
        sample_url=lambda name: url("/sample", id=name),
        version_url=lambda number: url(f"/versions/{number}"),
        leads=leads,
        script=Markup(SCRIPT),
    )
    pages.filters.update(moment="{:%Y-%m-%d %H:%M}".format, person=person, with_code=partial(with_links, url))
    return pages


@dataclass(frozen=True)
class Paged:
    rows: Sequence[object]
    number: int
    has_older: bool

    @classmethod
    def of(cls, oldest_first: Sequence[object], number: int) -> Self:
        end = number * ROWS_PER_PAGE
        return cls(oldest_first[::-1][end - ROWS_PER_PAGE : end], number, end < len(oldest_first))
