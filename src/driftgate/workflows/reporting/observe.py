"""Screens and scores new rows, and brings the reports up to date."""

from driftgate.store import reports
from driftgate.store.jobs import REPORT
from driftgate.workflows.home import Stream
from driftgate.workflows.intake.predictions import record_predictions
from driftgate.workflows.intake.screening import screen
from driftgate.workflows.leases import lease
from driftgate.workflows.snapshot.estimates import outdated_estimates
from driftgate.workflows.snapshot.periods import begun_periods

WAIT_SECONDS = 3600


def observe(stream: Stream) -> None:
    score_new_rows(stream)
    update_reports(stream)


def score_new_rows(stream: Stream) -> None:
    with lease(stream, REPORT, WAIT_SECONDS):
        screen(stream)
        record_predictions(stream)


def update_reports(stream: Stream) -> None:
    with lease(stream, REPORT, WAIT_SECONDS) as held:
        with stream.read() as tx:
            marks = reports.stale(tx)
            periods = (set(marks.values()) | outdated_estimates(tx)) & begun_periods(tx).keys()
        if periods:
            from driftgate.workflows.reporting.write import write_reports  # loads river, which takes seconds

            write_reports(stream, sorted(periods))
        with held.write() as tx:
            reports.clear_stale(tx, list(marks))
