"""The list of reports, each period's report, and the forms that quarantine a period."""

from typing import Annotated

from fastapi import Form, Request, Response

from driftgate.web.access import guarded_router, needs
from driftgate.web.dashboard.rendering import Paged, PageNumber, PageStream, Text, address, done, page
from driftgate.workflows.intake import quarantine

router = guarded_router(include_in_schema=False)


@router.get("/reports")
def list_reports(request: Request, stream: PageStream, number: PageNumber = 1) -> Response:
    from driftgate.workflows.reporting.views import list_reports

    return page(request, "reports.html", stream, paged=Paged.of(list_reports(stream), number))


@router.get("/reports/{period}")
def show_report(request: Request, stream: PageStream, period: str, by: str = "") -> Response:
    from driftgate.reports.report_page import report_page
    from driftgate.workflows.reporting.views import list_reports, view_report

    view = view_report(stream, None if period == "latest" else period, by.strip())
    periods, shown = [summary.period for summary in list_reports(stream)], view.report.period
    earlier = max((name for name in periods if name < shown), default=None)
    later = min((name for name in periods if name > shown), default=None)
    is_quarantined = any(each.period == shown for each in quarantine.list_quarantined(stream))
    values = {"earlier": earlier, "later": later, "is_quarantined": is_quarantined}
    return page(request, "period.html", stream, view=view, content=report_page(view), **values)


@router.post("/reports/{period}/groups/{number}/queue")
@needs("label")
def queue_group(
    request: Request,
    stream: PageStream,
    period: str,
    number: int,
    count: Annotated[int, Form(ge=1, le=10_000)],
) -> Response:
    from driftgate.workflows.reporting.groups import offer_samples

    picked = len(offer_samples(stream, count, "queue", number, period))
    notice = (
        f"Picked {picked:,} of group {number} to label."
        if picked
        else f"None of group {number} is left to label."
    )
    return done(request, notice, address(stream, "/queue"))


@router.post("/reports/{period}/quarantine")
def add_to_quarantine(request: Request, stream: PageStream, period: str, reason: Text = "") -> Response:
    name = quarantine.quarantine(stream, period, reason).period
    return done(
        request,
        f"{name} is in quarantine. No later version will learn from it.",
        address(stream, f"/reports/{name}"),
    )


@router.post("/reports/{period}/release")
def release(request: Request, stream: PageStream, period: str, reason: Text = "") -> Response:
    quarantine.release(stream, period, reason)
    name = period.upper()
    return done(
        request, f"{name} is released. The next cycle learns from it.", address(stream, f"/reports/{name}")
    )
