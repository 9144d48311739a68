"""The overview and the reports. Charts load matplotlib, so that is imported only for a page that has some."""

from contextlib import suppress

from fastapi import Request, Response

from driftgate.errors import NotFoundError
from driftgate.web.access import guarded_router
from driftgate.web.dashboard.rendering import PageStream, address, done, page
from driftgate.workflows import registry, rollout, serving
from driftgate.workflows.status import status

router = guarded_router(include_in_schema=False)
EVENTS_SHOWN = 5


@router.get("/")
def overview(request: Request, stream: PageStream) -> Response:
    from driftgate.reports.report_page import trend_charts
    from driftgate.workflows.queue import outstanding
    from driftgate.workflows.report_views import view_report

    view, waiting = None, serving.waiting_version(stream)
    with suppress(NotFoundError):
        view = view_report(stream)
    with stream.read() as tx:
        canary = rollout.current(stream, tx)
    return page(
        request,
        "overview.html",
        stream,
        status=status(stream),
        view=view,
        charts=trend_charts(view.trend) if view else [],
        waiting=waiting and registry.show(stream, waiting),
        canary=canary,
        cycle=serving.cycle_state(stream),
        offers=len(outstanding(stream)),
        events=registry.list_history(stream)[::-1][:EVENTS_SHOWN],
    )


@router.post("/cycles")
def request_cycle(request: Request, stream: PageStream) -> Response:
    serving.request_cycle(stream)
    return done(request, "A cycle is requested. Reload this page to follow it.", address(stream, "/"))


@router.get("/reports")
def list_reports(request: Request, stream: PageStream) -> Response:
    from driftgate.workflows.report_views import list_reports

    return page(request, "reports.html", stream, summaries=list_reports(stream)[::-1])


@router.get("/reports/{period}")
def show_report(request: Request, stream: PageStream, period: str) -> Response:
    from driftgate.reports.report_page import report_values
    from driftgate.workflows.report_views import list_reports, view_report

    view = view_report(stream, None if period == "latest" else period)
    periods, shown = [summary.period for summary in list_reports(stream)], view.report.period
    earlier = max((name for name in periods if name < shown), default=None)
    later = min((name for name in periods if name > shown), default=None)
    return page(request, "period.html", stream, earlier=earlier, later=later, **report_values(view))
