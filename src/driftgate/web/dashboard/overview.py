"""The overview, and the form that asks for a cycle."""

from contextlib import suppress
from datetime import timedelta

from fastapi import Request, Response

from driftgate.errors import NotFoundError
from driftgate.web.access import guarded_router
from driftgate.web.dashboard.rendering import PageStream, address, done, page
from driftgate.workflows.registry import catalogue
from driftgate.workflows.release import rollout
from driftgate.workflows.status import (
    cycle_state,
    held_version,
    recent_alarms,
    request_cycle,
    status,
)

router = guarded_router(include_in_schema=False)
ROWS_SHOWN = 5
ALARMS_SHOWN_FOR = timedelta(days=7)


@router.get("/")
def overview(request: Request, stream: PageStream) -> Response:
    from driftgate.reports.trend import trend_charts
    from driftgate.workflows.intake.queue import outstanding
    from driftgate.workflows.reporting.views import view_report

    view, waiting = None, held_version(stream)
    with suppress(NotFoundError):
        view = view_report(stream)
    return page(
        request,
        "overview.html",
        stream,
        status=status(stream),
        view=view,
        charts=trend_charts(view.trend) if view else [],
        waiting=waiting and catalogue.show(stream, waiting),
        canary=rollout.show(stream),
        alarms=recent_alarms(stream, ALARMS_SHOWN_FOR, ROWS_SHOWN),
        cycle=cycle_state(stream),
        offers=len(outstanding(stream)),
        events=catalogue.list_history(stream)[::-1][:ROWS_SHOWN],
    )


@router.post("/cycles")
def ask_for_cycle(request: Request, stream: PageStream) -> Response:
    request_cycle(stream)
    return done(request, "A cycle is requested. Reload this page to follow it.", address(stream, "/"))
