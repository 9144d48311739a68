"""When a scheduled cycle is due."""

from datetime import UTC, datetime, timedelta

from cronsim import CronSim

from driftgate.config import duration

CLOCK_SKEW = timedelta(hours=1)


def next_slot(schedule: str, after: datetime) -> datetime | None:
    """Cron lines are read in UTC, where no hour is skipped or repeated. None if one never matches."""
    if len(schedule.split()) <= 2:
        return after + duration(schedule)
    return next(CronSim(schedule, after.astimezone(UTC)), None)


def is_due(schedule: str, last_served: datetime | None, now: datetime) -> bool:
    """However many slots have passed since the last was served, serving one now serves them all."""
    if last_served is None or last_served > now + CLOCK_SKEW:  # a clock that was once wrong stops nothing
        return True
    following = next_slot(schedule, last_served)
    return following is not None and following <= now
