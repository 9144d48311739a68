"""What becomes of a job that fails: its cause is logged and stored, and it is tried again, ever more slowly."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from driftgate.errors import DriftgateError
from driftgate.store import jobs
from driftgate.workflows.home import Stream

FIRST_DELAY = timedelta(seconds=5)
LONGEST_DELAY = timedelta(hours=1)
log = logging.getLogger(__name__)


def delay(failures: int) -> timedelta:
    return min(FIRST_DELAY * (1 << min(failures - 1, 20)), LONGEST_DELAY)


def cause_of(error: Exception) -> str:
    """A sentence for people. What nobody foresaw also leaves its traceback in the log."""
    if isinstance(error, DriftgateError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}."
    log.error("An unexpected error.", exc_info=error)
    return f"An unexpected {type(error).__name__}, whose traceback is in the daemon's log."


def record_failure(stream: Stream, kind: str, cause: str) -> None:
    log.error("%s", cause, extra={"stream": stream.name, "job": kind})
    with stream.write() as tx:
        failures = jobs.get(tx, kind).failures + 1
        jobs.change(tx, kind, failures=failures, error=cause, retry_at=stream.now() + delay(failures))


@contextmanager
def logged(**fields: str) -> Iterator[None]:
    """For a part of a tick, whose failure must not keep the other parts from their turn."""
    try:
        yield
    except Exception as error:
        log.error("Left for a later tick: %s", cause_of(error), extra=fields)
