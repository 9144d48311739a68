"""The light duties, done in the daemon itself: the canary, silence, and the published repository."""

import logging

from driftgate.daemon.failures import cause_of, logged, record_failure
from driftgate.daemon.schedule import awaits_retry
from driftgate.store import alarms, imports, jobs
from driftgate.store.jobs import PUBLISH
from driftgate.workflows.home import Home, Stream
from driftgate.workflows.intake.inbox_state import stray_folders
from driftgate.workflows.release.publish import publish
from driftgate.workflows.release.rollout import advance

SILENT = "silent"
log = logging.getLogger(__name__)


class Upkeep:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.strays: set[str] = set()

    def tick(self) -> None:
        streams = self.home.streams()
        for stream in streams:
            for duty in (advance, _ring_if_silent):
                with logged(stream=stream.name):
                    duty(stream)
        self._publish(streams)
        self._warn_of_stray_folders()

    def _publish(self, streams: list[Stream]) -> None:
        """All streams share one repository, so each shows its failure."""
        states = []
        for stream in streams:
            with stream.read() as tx:
                states.append(jobs.get(tx, PUBLISH))
        if any(awaits_retry(job, self.home.now()) for job in states):
            return
        try:
            # New keys would look like a repair, while every client refused them.
            changed = publish(self.home, may_make_keys=False)
        except Exception as error:
            cause = cause_of(error)
            for stream in streams:
                record_failure(stream, PUBLISH, cause)
            return
        for stream, job in zip(streams, states, strict=True):
            if changed or job.error:
                with stream.write() as tx:
                    jobs.succeed(tx, PUBLISH, stream.now())

    def _warn_of_stray_folders(self) -> None:
        self.home.inbox.mkdir(0o700, exist_ok=True)
        strays = {path.name for path in stray_folders(self.home)}
        for name in sorted(strays - self.strays):
            log.warning(
                "inbox/%s is not read: no stream has that name. `driftgate init --stream` makes one.", name
            )
        self.strays = strays


def _ring_if_silent(stream: Stream) -> None:
    """Once for each silence: the alarm belongs to the period in which that began to count."""
    with stream.read() as tx:
        last = imports.last_samples_at(tx)
        if last is None:
            return
        period = stream.calendar.number(last) + stream.settings.silent_after + 1
        if stream.calendar.number(stream.now()) < period or alarms.has_rung(tx, period, SILENT):
            return
    with stream.write() as tx:
        message = f"No samples have come since {last:%Y-%m-%d}. Check whatever feeds this stream."
        alarms.ring(tx, period, SILENT, message, stream.now())
