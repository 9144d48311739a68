"""One worker at a time for a job. A worker that was paused or cut off finds that it can no longer commit."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from driftgate.errors import ConflictError
from driftgate.store import jobs
from driftgate.store.database import DatabaseError
from driftgate.workflows.home import Snapshot, Stream, real_time

TERM = timedelta(seconds=10)
RENEW_SECONDS = 2
POLL_SECONDS = 0.1
CLOCK_SKEW = timedelta(minutes=1)
"""How far the clocks of two daemons may differ."""


class BusyError(ConflictError):
    """Another worker holds the job."""


@dataclass(frozen=True)
class Lease:
    stream: Stream
    kind: str
    fence: int
    holder: str

    @contextmanager
    def write(self) -> Iterator[Snapshot]:
        with self.stream.write() as tx:
            job = jobs.get(tx, self.kind)
            if (job.fence, job.holder) != (self.fence, self.holder):  # a restored database repeats fences
                raise ConflictError(
                    f"Another worker took over this {self.kind}, so nothing of this one was kept."
                )
            yield tx
            # Nothing can renew the lease during a long transaction, so each renews it as it ends.
            jobs.change(tx, self.kind, held_until=real_time() + TERM)


@contextmanager
def lease(stream: Stream, kind: str, wait_seconds: float) -> Iterator[Lease]:
    """A job that ends well clears its earlier failures, whoever ran it."""
    deadline = time.monotonic() + wait_seconds
    while (held := _acquire(stream, kind)) is None:
        if time.monotonic() >= deadline:
            raise BusyError(
                f"Another {kind} is running on the stream {stream.name!r}. Try again when it has ended."
            )
        time.sleep(POLL_SECONDS)
    ended = threading.Event()
    renewer = threading.Thread(target=_renew, args=(held, ended), daemon=True)
    renewer.start()
    succeeded = False
    try:
        yield held
        succeeded = True
    finally:
        ended.set()
        renewer.join()
        # If this fails, the lease runs out by itself.
        with suppress(ConflictError, DatabaseError), held.write() as tx:
            jobs.change(tx, kind, holder=None)
            if succeeded:
                jobs.succeed(tx, kind, stream.now())


def is_held(job: jobs.Job) -> bool:
    if job.holder is None or job.held_until is None or job.held_until < real_time():
        return False
    host, _, process = job.holder.rpartition(":")
    if host == _this_host():
        return _is_alive(int(process))
    # No renewal reaches further, so a later end was set before the clock stepped back.
    return job.held_until <= real_time() + TERM + CLOCK_SKEW


def _acquire(stream: Stream, kind: str) -> Lease | None:
    with stream.write() as tx:
        job = jobs.get(tx, kind)
        if is_held(job):
            return None
        holder, now = f"{_this_host()}:{os.getpid()}", real_time()
        jobs.change(tx, kind, fence=job.fence + 1, holder=holder, held_until=now + TERM, started_at=now)
    return Lease(stream, kind, job.fence + 1, holder)


def _renew(held: Lease, ended: threading.Event) -> None:
    while not ended.wait(RENEW_SECONDS):
        with suppress(ConflictError, DatabaseError), held.write():
            pass


def _this_host() -> str:
    """Containers may share a host's name and yet not see each other's processes."""
    namespace = Path("/proc/self/ns/pid")
    return socket.gethostname() + (f"/{namespace.stat().st_ino}" if namespace.exists() else "")


def _is_alive(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True
