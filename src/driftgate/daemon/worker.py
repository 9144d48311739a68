"""The child process that does one job. If it fails, its standard output holds the cause."""

import logging
import os
import sys
import threading
from dataclasses import replace
from pathlib import Path

from driftgate.daemon.failures import cause_of
from driftgate.daemon.logs import configure_logs
from driftgate.errors import DriftgateError
from driftgate.store import jobs
from driftgate.store.jobs import CYCLE, INBOX, REPORT
from driftgate.workflows.home import Home, Stream
from driftgate.workflows.leases import BusyError

LONGEST_CAUSE = 2000  # bytes, which fit in a pipe that is read only afterwards
log = logging.getLogger("driftgate.daemon.worker")


def work(stream: Stream, kind: str) -> None:
    """Each job imports only what it needs."""
    if kind == CYCLE:
        _cycle(stream)
    elif kind == INBOX:
        from driftgate.daemon.inbox_import import import_inbox

        import_inbox(stream)
    elif kind == REPORT:
        from driftgate.workflows.reporting.observe import observe

        observe(stream)
    else:
        from driftgate.workflows.admin.retention import drop_old_samples

        if dropped := drop_old_samples(stream):
            log.info("Dropped %d old unlabeled samples.", dropped, extra={"stream": stream.name, "job": kind})


def _cycle(stream: Stream) -> None:
    from driftgate.workflows.cycle.run import run_cycle

    started, fields = stream.now(), {"stream": stream.name, "job": CYCLE}
    with stream.read() as tx:
        requested_at = jobs.get(tx, CYCLE).requested_at
    try:
        result = run_cycle(stream, ended_only=requested_at is None)
        outcome = (
            [f"Version {result.version} ({result.arm}) was {result.decision}."] if result.version else []
        )
        log.info("%s", " ".join([*outcome, *result.reasons]), extra=fields | {"version": result.version})
    except BusyError:
        raise
    except DriftgateError as error:
        with stream.read() as tx:
            succeeded_at = jobs.get(tx, CYCLE).succeeded_at
        if succeeded_at is None or succeeded_at < started:
            raise
        log.error("%s", error, extra=fields)  # only publishing failed, which the daemon tries again itself
    # Marked only now, so that the slot or the request of a killed worker is still there for the next.
    with stream.write() as tx:
        pending = jobs.get(tx, CYCLE).requested_at
        jobs.change(tx, CYCLE, slot=started, requested_at=None if pending == requested_at else pending)


def _end_with_the_daemon() -> None:
    """The daemon holds the other end of standard input, which closes however the daemon ends."""
    os.read(0, 1)
    os._exit(1)


def main(home: str, stream_name: str, kind: str) -> int:
    threading.Thread(target=_end_with_the_daemon, daemon=True).start()
    to_daemon = os.dup(1)
    os.dup2(2, 1)  # whatever a library prints joins the log
    configure_logs()
    try:
        work(replace(Home.open(Path(home)), actor="daemon").stream(stream_name), kind)
    except BusyError as error:
        log.info("%s", error, extra={"stream": stream_name, "job": kind})
    except Exception as error:
        os.write(to_daemon, cause_of(error).encode(errors="replace")[:LONGEST_CAUSE])
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
