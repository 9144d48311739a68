"""One worker at a time for a job. A worker that was paused or cut off finds that it can no longer commit."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from driftgate.errors import ConflictError
from driftgate.store import jobs
from driftgate.store.database import DatabaseError, Transaction
from driftgate.workflows.home import Stream, real_time

TERM = timedelta(seconds=10)
RENEW_SECONDS = 2
POLL_SECONDS = 0.1


class BusyError(ConflictError):
    """Another worker holds the job."""


@dataclass(frozen=True)
class Lease:
    stream: Stream
    kind: str
    fence: int

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self.stream.write() as tx:
            if jobs.get(tx, self.kind).fence != self.fence:
                raise ConflictError(
                    f"Another worker took over this {self.kind}, so nothing of this one was kept."
                )
            yield tx


@contextmanager
def lease(stream: Stream, kind: str, wait_seconds: float) -> Iterator[Lease]:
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
    try:
        yield held
    finally:
        ended.set()
        renewer.join()
        # If this fails, the lease runs out by itself.
        with suppress(ConflictError, DatabaseError), held.write() as tx:
            jobs.change(tx, kind, holder=None, held_until=None)


def is_held(job: jobs.Job) -> bool:
    if job.holder is None or job.held_until is None or job.held_until < real_time():
        return False
    host, _, process = job.holder.rpartition(":")
    return host != socket.gethostname() or _is_alive(int(process))


def _acquire(stream: Stream, kind: str) -> Lease | None:
    with stream.write() as tx:
        job = jobs.get(tx, kind)
        if is_held(job):
            return None
        holder, now = f"{socket.gethostname()}:{os.getpid()}", real_time()
        jobs.change(tx, kind, fence=job.fence + 1, holder=holder, held_until=now + TERM, started_at=now)
    return Lease(stream, kind, job.fence + 1)


def _renew(held: Lease, ended: threading.Event) -> None:
    while not ended.wait(RENEW_SECONDS):
        with suppress(ConflictError, DatabaseError), held.write() as tx:
            jobs.change(tx, held.kind, held_until=real_time() + TERM)


def _is_alive(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True
