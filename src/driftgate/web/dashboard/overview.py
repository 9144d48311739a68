"""The overview. Its charts load matplotlib, so that is imported only when the page is asked for."""

from contextlib import suppress
from datetime import timedelta

from fastapi import Request, Response

from driftgate.errors import NotFoundError
from driftgate.store import alarms
from driftgate.web.access import guarded_router
from driftgate.web.dashboard.rendering import PageStream, address, done, page
from driftgate.workflows import registry, rollout, serving
from driftgate.workflows.status import status

router = guarded_router(include_in_schema=False)
ROWS_SHOWN = 5
ALARMS_SHOWN_FOR = timedelta(days=7)


@router.get("/")
def overview(request: Request, stream: PageStream) -> Response:
    from driftgate.reports.report_page import trend_charts
    from driftgate.workflows.queue import outstanding
    from driftgate.workflows.report_views import view_report

    view, waiting = None, serving.waiting_version(stream)
    with suppress(NotFoundError):
        view = view_report(stream)
    with stream.read() as tx:
        canary, raised = rollout.current(stream, tx), alarms.find(tx)[::-1][:ROWS_SHOWN]
    return page(
        request,
        "overview.html",
        stream,
        status=status(stream),
        view=view,
        charts=trend_charts(view.trend) if view else [],
        waiting=waiting and registry.show(stream, waiting),
        canary=canary,
        alarms=[each for each in raised if stream.now() - each.raised_at < ALARMS_SHOWN_FOR],
        cycle=serving.cycle_state(stream),
        offers=len(outstanding(stream)),
        events=registry.list_history(stream)[::-1][:ROWS_SHOWN],
    )


@router.post("/cycles")
def request_cycle(request: Request, stream: PageStream) -> Response:
    serving.request_cycle(stream)
    return done(request, "A cycle is requested. Reload this page to follow it.", address(stream, "/"))
