"""Calls the daemon's ticks at their intervals, whatever the wall clock does, and knows when they have stalled."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from time import monotonic

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

from driftgate.daemon.failures import logged
from driftgate.workflows.home import real_time

WATCH_SECONDS = 1.0
LATEST_START_SECONDS = 30.0


@dataclass
class Tick:
    call: Callable[[], None]
    seconds: float
    longest_seconds: float = math.inf
    """How long one call may take before it counts as stalled."""
    stalls_at: float = field(init=False, default=math.inf)

    def run(self) -> None:
        self.stalls_at = monotonic() + self.longest_seconds
        with logged():
            self.call()
        self.await_next()

    def await_next(self) -> None:
        self.stalls_at = monotonic() + self.seconds + LATEST_START_SECONDS


class Ticker:
    """Each tick runs in a thread of its own, so that a slow webhook or a locked repository holds up no other."""

    def __init__(self, ticks: Sequence[Tick]) -> None:
        self._ticks = ticks
        self._scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
        self._stopped = threading.Event()
        self._watcher = threading.Thread(target=self._watch_the_clock, daemon=True)

    def start(self) -> None:
        for tick in self._ticks:
            tick.await_next()
            self._scheduler.add_job(tick.run, _FromNow(seconds=tick.seconds), next_run_time=real_time())
        self._scheduler.start()
        self._watcher.start()

    def stop(self) -> None:
        """Waits for the ticks that are under way."""
        self._stopped.set()
        self._watcher.join()
        self._scheduler.shutdown()

    def is_stalled(self) -> bool:
        return any(monotonic() > tick.stalls_at for tick in self._ticks)

    def _watch_the_clock(self) -> None:
        """APScheduler keeps each next run in wall time, so after a step back it would sleep through the gap."""
        while not self._stopped.wait(WATCH_SECONDS):
            for job in self._scheduler.get_jobs():
                if job.next_run_time > real_time() + job.trigger.interval:
                    job.modify(next_run_time=real_time())
            self._scheduler.wakeup()


class _FromNow(IntervalTrigger):  # type: ignore[misc]
    """Counts from the present. Its parent lists every run that a step forward skipped: 31 million for a year."""

    interval: timedelta

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return now + self.interval
