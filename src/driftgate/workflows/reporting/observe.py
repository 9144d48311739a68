"""Screens and scores new rows, and then brings the reports up to date."""

import logging

from driftgate.store import reports
from driftgate.store.jobs import REPORT
from driftgate.workflows.home import Stream
from driftgate.workflows.intake.predictions import record_predictions
from driftgate.workflows.intake.screening import screen
from driftgate.workflows.leases import lease
from driftgate.workflows.snapshot.periods import begun_periods

WAIT_SECONDS = 3600
log = logging.getLogger(__name__)


def observe(stream: Stream, *, must_report: bool = True) -> None:
    """Without `must_report`, a report that fails is logged and left for later."""
    with lease(stream, REPORT, WAIT_SECONDS) as held:
        screen(stream)
        record_predictions(stream)
        with stream.read() as tx:
            marks = reports.stale(tx)
            periods = set(marks.values()) & begun_periods(tx).keys()
        if periods:
            from driftgate.workflows.reporting.write import write_reports  # loads river, which takes seconds

            try:
                write_reports(stream, sorted(periods))
            except Exception:
                if must_report:
                    raise
                log.exception(
                    "A report of %s could not be written. The cycle goes on without it.", stream.name
                )
                return
        with held.write() as tx:
            reports.clear_stale(tx, list(marks))
