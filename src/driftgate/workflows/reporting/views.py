"""Stored reports, as they are shown. Only a slicing loads any statistics."""

from dataclasses import replace

from pydantic import TypeAdapter

from driftgate.drift.alarms import MEMORY
from driftgate.drift.report import Labels, Report, Summary, Traffic
from driftgate.drift.verdict import Observed, conclude
from driftgate.errors import NotFoundError
from driftgate.records import STABLE
from driftgate.reports.view import Decided, ReportView, Trend
from driftgate.store import blocks, history, quarantines, reports, versions
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.registry.standing import standing_of
from driftgate.workflows.snapshot.periods import begun_periods

REPORT = TypeAdapter(Report)
SUMMARY = TypeAdapter(Summary)
TREND_PERIODS = 104
DECISIONS_SHOWN = 3
NO_REPORT = "There is no report yet. Ingest some samples, then run `driftgate drift report`."


def list_reports(stream: Stream) -> list[Summary]:
    """The oldest first."""
    with stream.read() as tx:
        return [SUMMARY.validate_python(stored.summary) for stored in reports.summaries(tx)]


def past_summaries(tx: Snapshot, period: int) -> list[Summary]:
    """Of the periods before it that its alarms and its estimate look back on, the oldest first."""
    skipped = quarantines.in_force(tx)
    earlier = [each for each in blocks.rows_by_period(tx) if each < period and each not in skipped][
        -MEMORY - 1 :
    ]
    stored = reports.summaries(tx, min([period, *earlier]))
    return [SUMMARY.validate_python(each.summary) for each in stored if each.period < period]


def periods_behind(stream: Stream) -> list[str]:
    """Those with rows or labels that no report has taken in yet."""
    with stream.read() as tx:
        periods = set(reports.stale(tx).values()) & begun_periods(tx).keys()
    return [stream.calendar.name(period) for period in sorted(periods)]


def view_report(stream: Stream, period: str | None = None, by: str | None = None) -> ReportView:
    """The latest revision of a period's report, or of the latest period's. by: a column to slice its rows by"""
    number = stream.calendar.parse(period) if period else None
    with stream.read() as tx:
        stored = reports.latest(tx, number)
        if number is not None and reports.latest(tx) and (not stored or stored.period != number):
            report, revision, written_at = _empty_period(tx, number), 0, stream.now()
        elif stored:
            report, revision, written_at = (
                REPORT.validate_python(stored.document),
                stored.revision,
                stored.created_at,
            )
        else:
            raise NotFoundError(NO_REPORT)
        shown = stream.calendar.parse(report.period)
        made = versions.headings(tx)
        numbers = [version.number for version in made if version.period == shown]
        decided = [versions.get(tx, each) for each in numbers[-DECISIONS_SHOWN:]]
        decisions = tuple(
            Decided(each.number, each.arm, each.decision, tuple(each.reasons), standing_of(tx, each).state)
            for each in decided
        )
        promoted = {event.version for event in history.events(tx, STABLE) if event.action == "promote"}
        summaries = [
            each for each in reports.summaries(tx, shown - TREND_PERIODS + 1) if each.period <= shown
        ]
    trend = Trend(
        tuple(SUMMARY.validate_python(each.summary) for each in summaries),
        tuple(stream.calendar.name(version.period) for version in made if version.number in promoted),
    )
    view = ReportView(report, revision, written_at, decisions, trend)
    if not by:
        return view
    from driftgate.workflows.reporting.slices import view_slices

    return replace(view, sliced=view_slices(stream, report.period, by))


def _empty_period(tx: Snapshot, number: int) -> Report:
    """A period with no rows has a report too, if it lies between periods that have some."""
    name, stored = tx.calendar.name(number), blocks.rows_by_period(tx)
    if number in stored:
        raise NotFoundError(f"The report of {name} is not written yet. Run `driftgate drift report`.")
    if not min(stored) < number < max(stored):
        first, last = (tx.calendar.name(period) for period in (min(stored), max(stored)))
        raise NotFoundError(f"There is no report of {name}. The stream runs from {first} to {last}.")
    traffic = Traffic(rows=0)
    return Report(
        tx.stream.name,
        name,
        tx.calendar.unit,
        traffic,
        Labels(),
        None,
        {},
        (),
        *conclude(Observed(traffic), ()),
    )
