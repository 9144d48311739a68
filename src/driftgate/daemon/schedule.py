"""When a cycle or a retry is due. A stored time that the clock has since stepped back from delays nothing."""

from datetime import UTC, datetime, timedelta

from cronsim import CronSim

from driftgate.config import duration
from driftgate.daemon.failures import delay
from driftgate.store.jobs import Job
from driftgate.workflows.leases import CLOCK_SKEW


def is_ahead(moment: datetime, now: datetime) -> bool:
    """For a moment that has passed, this means that the clock has stepped back."""
    return moment > now + CLOCK_SKEW


def is_pending(until: datetime | None, wait: timedelta, now: datetime) -> bool:
    """Whether a wait of this length, which ends at `until`, is still going on."""
    return until is not None and now < until and not is_ahead(until - wait, now)


def has_passed(span: timedelta, since: datetime | None, now: datetime) -> bool:
    return since is None or not is_pending(since + span, span, now)


def awaits_retry(job: Job, now: datetime) -> bool:
    return is_pending(job.retry_at, delay(max(job.failures, 1)), now)


def next_slot(schedule: str, after: datetime) -> datetime | None:
    """Cron lines are read in UTC, where no hour is skipped or repeated. None if one never matches."""
    if len(schedule.split()) <= 2:
        return after + duration(schedule)
    return next(CronSim(schedule, after.astimezone(UTC)), None)


def is_due(schedule: str, last_served: datetime | None, now: datetime) -> bool:
    """However many slots have passed since the last was served, serving one now serves them all."""
    if last_served is None or is_ahead(last_served, now):
        return True
    following = next_slot(schedule, last_served)
    return following is not None and following <= now
