"""The list of reports, each period's report, and the forms that queue a group or quarantine a period."""

from typing import Annotated

from fastapi import Form, Request, Response

from driftgate.estimate import FEWEST_ROWS
from driftgate.reports.estimate_page import rate_cells
from driftgate.web.access import needs
from driftgate.web.dashboard.forms import Text, page_router
from driftgate.web.dashboard.rendering import Paged, PageNumber, PageStream, address, done, page
from driftgate.workflows.intake import quarantine

router = page_router()


@router.get("/reports")
def list_reports(request: Request, stream: PageStream, number: PageNumber = 1) -> Response:
    from driftgate.workflows.reporting.views import list_reports

    found = list_reports(stream)
    rates = {
        each.period: rate_cells(each.estimate) for each in found if each.estimate and each.rows >= FEWEST_ROWS
    }
    return page(
        request,
        "reports.html",
        stream,
        paged=Paged.of(found, number),
        rates=rates,
        figures=list(dict.fromkeys(name for each in rates.values() for name in each)),
        fewest_rows=FEWEST_ROWS,
        quarantined={each.period for each in quarantine.list_quarantined(stream)},
    )


@router.get("/reports/{period}")
def show_report(request: Request, stream: PageStream, period: str, by: str = "") -> Response:
    from driftgate.reports.report_page import report_page
    from driftgate.workflows.reporting.views import list_reports, periods_behind, view_report

    view = view_report(stream, None if period == "latest" else period, by.strip())
    periods, shown = [summary.period for summary in list_reports(stream)], view.report.period
    return page(
        request,
        "period.html",
        stream,
        view=view,
        content=report_page(view),
        earlier=max((name for name in periods if name < shown), default=None),
        later=min((name for name in periods if name > shown), default=None),
        quarantine=next((each for each in quarantine.list_quarantined(stream) if each.period == shown), None),
        is_behind=shown in periods_behind(stream),
    )


@router.post("/reports/{period}/groups/{number}/queue")
@needs("label")
def queue_group(
    stream: PageStream, period: str, number: int, count: Annotated[int, Form(ge=1, le=10_000)]
) -> Response:
    from driftgate.workflows.reporting.groups import offer_samples

    picked = len(offer_samples(stream, count, "queue", number, period))
    notice = (
        f"Picked {picked:,} of group {number} to label."
        if picked
        else f"None of group {number} is left to label."
    )
    return done(address(stream, "/queue"), notice)


@router.post("/reports/{period}/quarantine")
def add_to_quarantine(stream: PageStream, period: str, reason: Text = "") -> Response:
    name = quarantine.quarantine(stream, period, reason).period
    return done(
        address(stream, f"/reports/{name}"), f"{name} is in quarantine. No later version will learn from it."
    )


@router.post("/reports/{period}/release")
def release(stream: PageStream, period: str, reason: Text = "") -> Response:
    quarantine.release(stream, period, reason)
    name = period.upper()
    return done(address(stream, f"/reports/{name}"), f"{name} is released. The next cycle learns from it.")
