"""Versions, their comparison, the history, and the forms that move a channel."""

from typing import Annotated

from fastapi import Form, Request, Response

from driftgate.errors import InputError
from driftgate.reports.version_page import diff_page, version_page
from driftgate.web.access import guarded_router
from driftgate.web.dashboard.rendering import Paged, PageNumber, PageStream, Text, address, done, page
from driftgate.workflows.registry import catalogue, diff
from driftgate.workflows.release import channels, overrides
from driftgate.workflows.status import status

router = guarded_router(include_in_schema=False)


@router.get("/versions")
def list_versions(request: Request, stream: PageStream, number: PageNumber = 1) -> Response:
    found = catalogue.list_versions(stream)
    return page(
        request, "versions.html", stream, status=status(stream), found=found, paged=Paged.of(found, number)
    )


@router.get("/versions/{model}")
def show_version(request: Request, stream: PageStream, model: str) -> Response:
    version = catalogue.show(stream, model, with_quality=True)
    return page(
        request,
        "version.html",
        stream,
        status=status(stream),
        version=version,
        content=version_page(version, catalogue.lineage(stream, version.version)),
        events=catalogue.list_history(stream, version.version)[::-1],
    )


@router.get("/compare")
def compare(request: Request, stream: PageStream, before: str, after: str) -> Response:
    found, changes = catalogue.list_versions(stream), diff.diff(stream, before, after)
    return page(request, "compare.html", stream, diff=changes, content=diff_page(changes), found=found)


@router.get("/history")
def history(request: Request, stream: PageStream, number: PageNumber = 1) -> Response:
    paged = Paged.of(catalogue.list_history(stream), number)
    return page(request, "history.html", stream, paged=paged, overrides=overrides.list_overrides(stream))


@router.post("/versions/{model}/promote")
def promote(request: Request, stream: PageStream, model: str, reason: Text = "") -> Response:
    number = channels.promote(stream, model, _required(reason))
    return done(request, f"Version {number} is live.", address(stream, "/versions"))


@router.post("/rollback")
def rollback(
    request: Request, stream: PageStream, live: Annotated[int, Form()], reason: Text = ""
) -> Response:
    """live: what the page showed, so that an old page rolls nothing further back."""
    try:
        notice = f"Rolled back: version {channels.rollback(stream, _required(reason), live=live)} is live."
    except channels.MovedError as error:
        notice = str(error)
    return done(request, notice, address(stream, "/versions"))


@router.post("/pause")
def pause(request: Request, stream: PageStream, reason: Text = "") -> Response:
    channels.set_paused(stream, True, reason)
    return done(request, "New versions will be held for a person.", address(stream, "/versions"))


@router.post("/resume")
def resume(request: Request, stream: PageStream) -> Response:
    channels.set_paused(stream, False)
    return done(request, "Automatic promotion is on again.", address(stream, "/versions"))


def _required(reason: str) -> str:
    if not reason.strip():
        raise InputError("The reason is empty. Go back and say why, for the history.")
    return reason
