"""Jobs run in child processes, which keeps the daemon small and alive whatever a job does."""

import logging
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, field

from driftgate.config import duration
from driftgate.daemon.due import due_jobs
from driftgate.daemon.failures import logged, record_failure
from driftgate.store.jobs import CYCLE
from driftgate.workflows.home import Home, Stream

WORKER = (sys.executable, "-P", "-m", "driftgate.daemon.worker")
MOST_CYCLES = 2  # at once, since all streams share a schedule and each cycle may take gigabytes
log = logging.getLogger(__name__)


@dataclass
class Child:
    stream: Stream
    kind: str
    process: subprocess.Popen[bytes]
    started: float = field(default_factory=time.monotonic)
    failure: str | None = None
    is_over: bool = False

    def has_ended(self) -> bool:
        """Ends it first if its time is up."""
        if self.is_over:
            return True
        limit = self.stream.settings.cycle_time_limit
        if self.process.poll() is not None:
            self.failure = self._cause()
        elif time.monotonic() - self.started > duration(limit).total_seconds():
            self.failure = (
                f"It ran for over {limit}, and was ended. If it needs longer, raise `cycle_time_limit`."
            )
        else:
            return False
        self.end()
        return True

    def end(self) -> None:
        """At once: every job is safe to kill at any instant."""
        with self.process:
            self.process.kill()
        self.is_over = True

    def _cause(self) -> str | None:
        code = self.process.returncode
        if code < 0:
            hint = " Was the machine short of memory?" if code == -signal.SIGKILL else ""
            return f"Its process was ended by signal {-code} ({signal.strsignal(-code)}).{hint}"
        assert self.process.stdout
        told = self.process.stdout.read().decode(errors="replace")
        return (told or f"Its process ended with status {code}. See the daemon's log.") if code else None


class Children:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.running: list[Child] = []

    def tick(self) -> None:
        for child in [child for child in self.running if child.has_ended()]:
            # Until its failure is stored the child stays listed, so the job is not started again meanwhile.
            with logged(stream=child.stream.name, job=child.kind):
                if child.failure:
                    record_failure(child.stream, child.kind, child.failure)
                self.running.remove(child)
        for stream in self.home.streams():
            with logged(stream=stream.name):
                running = {each.kind for each in self.running if each.stream.id == stream.id}
                has_room = sum(each.kind == CYCLE for each in self.running) < MOST_CYCLES
                for kind in due_jobs(stream, running, has_room=has_room):
                    self._start(stream, kind)

    def end(self) -> None:
        while self.running:
            self.running.pop().end()

    def _start(self, stream: Stream, kind: str) -> None:
        process = subprocess.Popen(
            [*WORKER, self.home.path, stream.name, kind],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C reaches only the daemon, so it is not taken for a failed job
        )
        self.running.append(Child(stream, kind, process))
        log.info("Started process %d.", process.pid, extra={"stream": stream.name, "job": kind})
