"""What every page has: its stream, its frame, and a way back after a form."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Annotated, Self
from urllib.parse import urlencode

from fastapi import Depends, Form, Query, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader

from driftgate.reports.pages import environment
from driftgate.web.access import acting_home, caller_of
from driftgate.workflows.home import DEFAULT_STREAM, Stream

ROWS_PER_PAGE = 50
PageNumber = Annotated[int, Query(alias="page", ge=1, le=10**6)]


def _stream(request: Request, name: Annotated[str | None, Query(alias="stream")] = None) -> Stream:
    home = acting_home(request)
    names = [stream.name for stream in home.streams()]
    stream = home.stream(name or (DEFAULT_STREAM if DEFAULT_STREAM in names else names[0]))
    request.state.stream, request.state.stream_names = stream, names
    return stream


PageStream = Annotated[Stream, Depends(_stream)]
Text = Annotated[str, Form()]


def address(stream: Stream | None, path: str, **query: object) -> str:
    if stream and stream.name != DEFAULT_STREAM:
        query = {"stream": stream.name, **query}
    return f"{path}?{urlencode(query)}" if query else path


def page(
    request: Request, template: str, stream: Stream | None, status_code: int = 200, /, **values: object
) -> HTMLResponse:
    caller, notice = caller_of(request), None
    if caller.session:
        notice, caller.session.notice = caller.session.notice, None
    frame = {
        "stream": stream,
        "stream_names": getattr(request.state, "stream_names", []),
        "visitor": caller,
        "notice": notice,
        "here": _here(request),
        "url": partial(address, stream),
    }
    return HTMLResponse(
        _pages(stream.name if stream else None).get_template(template).render(frame | values), status_code
    )


def done(request: Request, notice: str, then: str) -> RedirectResponse:
    """After a form, so that reloading the page does not send it again."""
    if session := caller_of(request).session:
        session.notice = notice
    return RedirectResponse(then, 303)


def failure_page(request: Request, status: int, message: str) -> HTMLResponse:
    if status == 401:
        return page(request, "sign_in.html", None, status, then=_here(request), problem=None)
    stream = getattr(request.state, "stream", None)
    return page(request, "failure.html", stream, status, status=status, message=message)


def _here(request: Request) -> str:
    """Where to return to after signing in. A form's address is no page."""
    if request.method != "GET":
        return "/"
    return request.url.path + (f"?{request.url.query}" if request.url.query else "")


@cache
def _pages(stream_name: str | None) -> Environment:
    """One for each stream, since the macros that link to a sample or a version see only the globals."""
    pages = environment(PackageLoader("driftgate.web.dashboard"))
    pages.globals["sample_url"] = lambda name: "/sample?" + urlencode({"stream": stream_name, "id": name})
    pages.globals["version_url"] = lambda number: f"/versions/{number}?" + urlencode({"stream": stream_name})
    pages.filters["moment"] = "{:%Y-%m-%d %H:%M}".format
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
