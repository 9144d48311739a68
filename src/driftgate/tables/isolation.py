"""Runs a parser in a child process, under caps on its memory, its time and its temporary files.

A few kilobytes can unpack to gigabytes in more ways than could be checked for, and native parsers abort when
memory runs out. Only the child is lost then. Importing this loads no numerical library.
"""

import atexit
import errno
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import IO, Any, TypeVar

from driftgate.errors import DriftgateError, InputError
from driftgate.tables import watchdog
from driftgate.tables.limits import Allowance, size

T = TypeVar("T")
MOST_IDLE = 2
MOST_IDLE_BYTES = 250 * 2**20
CAN_CAP = sys.platform == "linux"


def isolated(
    allowance: Allowance, parse: Callable[..., Iterator[T]], *arguments: Any
) -> Generator[T, None, None]:
    """Yields and raises what `parse(*arguments)` does. It must be a module's own function."""
    child, has_ended = _take_child(), False
    try:
        with tempfile.TemporaryDirectory(prefix="driftgate-", ignore_cleanup_errors=True) as folder:
            child.cap_memory(allowance.memory)
            child.send((allowance, folder, parse, arguments))
            while not has_ended:
                has_ended, item = child.receive(allowance)
                if not has_ended:
                    yield item
                elif item:
                    raise item
    finally:
        if has_ended and len(_idle) < MOST_IDLE and child.can_take_more():
            child.cap_memory(0)
            _idle.append(child)
        else:
            child.end()


class _Child:
    def __init__(self) -> None:
        # -P: or Python would import from the current folder, which may hold the files under suspicion.
        self._parser = _start("-P", "-m", __name__)
        self._watchdog = _start("-I", "-S", watchdog.__file__, str(self._parser.pid)) if CAN_CAP else None

    def cap_memory(self, count: int) -> None:
        if self._watchdog and self._watchdog.stdin:
            with suppress(BrokenPipeError):
                os.write(self._watchdog.stdin.fileno(), b"%d\n" % count)

    def send(self, job: object) -> None:
        assert self._parser.stdin
        with suppress(BrokenPipeError):  # `receive` finds out why
            _send(self._parser.stdin, job)

    def receive(self, allowance: Allowance) -> tuple[bool, Any]:
        assert self._parser.stdout
        try:
            has_ended, item = pickle.load(self._parser.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise _cause_of_death(self._parser.wait(), allowance) from None
        return has_ended, item

    def can_take_more(self) -> bool:
        if any(process and process.poll() is not None for process in (self._parser, self._watchdog)):
            return False
        return not CAN_CAP or watchdog.resident_bytes(self._parser.pid) <= MOST_IDLE_BYTES

    def end(self) -> None:
        for process in filter(None, (self._watchdog, self._parser)):
            with suppress(BrokenPipeError), process:
                process.kill()


_idle: list[_Child] = []
"""Children that wait for the next input, since starting one takes longer than reading most files."""


def _start(*arguments: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,  # Ctrl-C reaches only the parent
    )


def _take_child() -> _Child:
    with suppress(IndexError):
        while not (child := _idle.pop()).can_take_more():
            child.end()
        return child
    return _Child()


@atexit.register
def _end_idle() -> None:
    while _idle:
        _idle.pop().end()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def _cause_of_death(status: int, allowance: Allowance) -> DriftgateError:
    if status >= 0 or -status in (signal.SIGKILL, signal.SIGTERM):  # not the input's doing
        return DriftgateError(
            f"The process that reads files ended with status {status}. Was the machine short of memory?"
        )
    if -status == signal.SIGUSR1:
        return _too_much_memory(allowance)
    if -status == signal.SIGPROF:
        return allowance.refusal(f"Reading it takes over {allowance.seconds} seconds without a new row")
    return InputError("It is damaged, or declares more cells than memory holds. Export it again.")


def _too_much_memory(allowance: Allowance) -> InputError:
    return allowance.refusal(f"Reading it takes over {size(allowance.memory)} of memory")


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _serve() -> None:
    """The child. Each message to the parent says whether it is the last, and holds an item or an error."""
    to_parent = os.fdopen(os.dup(1), "wb")
    if sys.platform == "linux":
        import fcntl

        with suppress(PermissionError):  # A wider pipe only saves time.
            fcntl.fcntl(to_parent, fcntl.F_SETPIPE_SZ, 2**20)
    os.dup2(2, 1)  # so that nothing that a library prints gets among the messages
    while True:
        allowance, folder, parse, arguments = pickle.load(sys.stdin.buffer)
        tempfile.tempdir = folder
        try:
            _cap(allowance)
            for item in parse(*arguments):
                _send(to_parent, (False, item))
                _cap(allowance)
            failure = None
        except BaseException as error:  # which a panic in Rust is
            failure = _explained(error, allowance)
        _send(to_parent, (True, failure))


def _explained(error: BaseException, allowance: Allowance) -> Exception:
    code = getattr(error, "errno", None)
    if isinstance(error, MemoryError):
        return _too_much_memory(allowance)
    if code == errno.EFBIG:
        return allowance.refusal(f"It unpacks to over {size(allowance.disk)}")
    if not isinstance(error, Exception):
        return InputError("It is damaged. Copy or export it again.")
    error.add_note("".join(traceback.format_exception(error)))
    return error.with_traceback(None)


def _cap(allowance: Allowance) -> None:
    """Also starts the clock again. Its signal ends the process, even in native code that never returns."""
    if not CAN_CAP:
        return
    import resource

    for kind, cap in ((resource.RLIMIT_FSIZE, allowance.disk), (resource.RLIMIT_CORE, 0)):
        hard = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, (cap if hard == resource.RLIM_INFINITY else min(cap, hard), hard))
    signal.setitimer(signal.ITIMER_PROF, allowance.seconds)


if __name__ == "__main__":
    _serve()
