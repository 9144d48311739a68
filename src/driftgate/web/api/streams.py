"""The streams, their cycles and their reports."""

from fastapi import Request, Response

from driftgate.web.api.shared import STREAM, InStream, WithReason, api_router, json_reply
from driftgate.web.service import service_of
from driftgate.workflows.intake import quarantine
from driftgate.workflows.status import (
    CycleState,
    Status,
    cycle_state,
    request_cycle,
    status,
)

router = api_router("streams", prefix="")


@router.get("/api/streams")
def list_streams(request: Request) -> list[Status]:
    return [status(stream) for stream in service_of(request).home.streams()]


@router.get(STREAM)
def show_status(stream: InStream) -> Status:
    """What is stored, what is live, and what comes next."""
    return status(stream)


@router.post(f"{STREAM}/cycles", status_code=202, name="request_cycle")
def ask_for_cycle(stream: InStream) -> CycleState:
    """Asks the daemon for a cycle on all that has arrived. `requested_at` is null again once it has run."""
    request_cycle(stream)
    return cycle_state(stream)


@router.get(f"{STREAM}/cycles")
def show_cycle(stream: InStream) -> CycleState:
    return cycle_state(stream)


@router.get(f"{STREAM}/reports")
def list_reports(stream: InStream) -> Response:
    """A summary of each period's report, the oldest first."""
    from driftgate.workflows.reporting.views import list_reports

    return json_reply(list_reports(stream))


@router.post(f"{STREAM}/reports")
def write_reports(stream: InStream) -> Response:
    """Writes the reports on all that has arrived, and gives the latest. Nothing is trained or promoted."""
    from driftgate.workflows.reporting.observe import observe

    observe(stream)
    return show_report(stream, "latest")


@router.get(f"{STREAM}/reports/{{period}}")
def show_report(stream: InStream, period: str, by: str | None = None) -> Response:
    """What `drift show --json` prints. The period may be `latest`, and `by` a column to slice it by."""
    from driftgate.workflows.reporting.views import view_report

    return json_reply(view_report(stream, None if period == "latest" else period, by).document)


@router.get(f"{STREAM}/reports/{{period}}/groups/{{number}}")
def show_group(stream: InStream, period: str, number: int) -> Response:
    """Every id of one of the report's groups, which are numbered from 1."""
    from driftgate.workflows.reporting.groups import group_members

    return json_reply(group_members(stream, number, None if period == "latest" else period))


@router.get(f"{STREAM}/quarantine")
def list_quarantined(stream: InStream) -> list[quarantine.QuarantinedPeriod]:
    return quarantine.list_quarantined(stream)


@router.put(f"{STREAM}/quarantine/{{period}}")
def add_to_quarantine(
    stream: InStream, period: str, given: WithReason | None = None
) -> quarantine.QuarantinedPeriod:
    """The period then teaches nothing, sets no threshold and leaves the queue."""
    return quarantine.quarantine(stream, period, given.reason if given else None)


@router.delete(f"{STREAM}/quarantine/{{period}}", status_code=204)
def release_from_quarantine(stream: InStream, period: str, reason: str | None = None) -> None:
    quarantine.release(stream, period, reason)
