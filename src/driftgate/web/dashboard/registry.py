"""Versions, their comparison, the history, and the forms that move a channel."""

from typing import Annotated, Literal

from fastapi import Form, Request, Response

from driftgate.records import CANARY
from driftgate.reports.version_page import diff_page, version_page
from driftgate.web.dashboard.forms import Text, page_router, required
from driftgate.web.dashboard.rendering import (
    Moves,
    Paged,
    PageNumber,
    PageStream,
    address,
    done,
    origin_of,
    page,
)
from driftgate.workflows.registry import catalogue
from driftgate.workflows.release import channels, overrides
from driftgate.workflows.status import held_version, list_alarms, status

router = page_router()
PAUSED = "Promotion is paused until you resume it."
Seen = Annotated[int, Form()]
"""The `Moves` of the page that sent the form, so that an old page changes nothing."""


@router.get("/versions")
def list_versions(request: Request, stream: PageStream, moves: Moves, number: PageNumber = 1) -> Response:
    found, now = catalogue.list_versions(stream), status(stream)
    current = [
        catalogue.show(stream, each) for each in (now.stable, now.canary, held_version(stream)) if each
    ]
    paged = Paged.of(found, number)
    return page(
        request, "versions.html", stream, moves=moves, status=now, found=found, current=current, paged=paged
    )


@router.get("/versions/{model}")
def show_version(request: Request, stream: PageStream, moves: Moves, model: str) -> Response:
    version = catalogue.show(stream, model, with_quality=True)
    return page(
        request,
        "version.html",
        stream,
        moves=moves,
        status=status(stream),
        version=version,
        content=version_page(version, catalogue.lineage(stream, version.version)),
        events=catalogue.list_history(stream, version.version)[::-1],
    )


@router.get("/compare")
def compare(request: Request, stream: PageStream, moves: Moves, before: str, after: str) -> Response:
    from driftgate.workflows.registry.diff import diff

    changes, now = diff(stream, before, after), status(stream)
    # The decision is about the one that is not live, unless it is whether to go back to that one.
    is_about_before = changes.after == now.stable and changes.before != now.rollback_to
    return page(
        request,
        "compare.html",
        stream,
        moves=moves,
        status=now,
        diff=changes,
        content=diff_page(changes),
        version=catalogue.show(stream, changes.before if is_about_before else changes.after),
        found=catalogue.list_versions(stream),
    )


@router.get("/history")
def history(request: Request, stream: PageStream, number: PageNumber = 1) -> Response:
    paged = Paged.of(catalogue.list_history(stream), number)
    return page(request, "history.html", stream, paged=paged, overrides=overrides.list_overrides(stream))


@router.get("/alarms")
def alarms(request: Request, stream: PageStream, number: PageNumber = 1) -> Response:
    return page(request, "alarms.html", stream, paged=Paged.of(list_alarms(stream), number))


@router.post("/versions/{model}/promote")
def promote(
    stream: PageStream,
    model: str,
    seen: Seen,
    reason: Text = "",
    channel: Annotated[Literal["stable", "canary"], Form()] = "stable",
) -> Response:
    number = channels.promote(stream, model, required(reason), channel, seen=seen)
    return done(
        address(stream, "/versions"), f"Version {number} is {'on canary' if channel == CANARY else 'live'}."
    )


@router.post("/rollback")
def rollback(stream: PageStream, seen: Seen, reason: Text = "") -> Response:
    number = channels.rollback(stream, required(reason), seen=seen)
    return done(address(stream, "/versions"), f"Rolled back: version {number} is live. {PAUSED}")


@router.post("/canary/withdraw")
def withdraw_canary(stream: PageStream, seen: Seen, reason: Text = "") -> Response:
    live = channels.rollback(stream, required(reason), CANARY, seen=seen)
    return done(
        address(stream, "/versions"), f"The canary is withdrawn, and version {live} stays live. {PAUSED}"
    )


@router.post("/pause")
def pause(stream: PageStream, reason: Text = "") -> Response:
    channels.set_paused(stream, True, reason)
    return done(address(stream, "/versions"), "New versions will be held for a person.")


@router.post("/resume")
def resume(request: Request, stream: PageStream, seen: Seen) -> Response:
    channels.set_paused(stream, False, seen=seen)
    return done(origin_of(request, "/versions"), channels.after_resuming(stream))
