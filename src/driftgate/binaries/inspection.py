"""Inspects files in child processes, so that no file can stop the run."""

import json
import os
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from queue import LifoQueue
from typing import Any

from driftgate.binaries.columns import EXTRACTOR
from driftgate.binaries.limits import Limits, require_extra
from driftgate.binaries.walking import Entry, walk
from driftgate.errors import DriftgateError

FILES_AHEAD = 16
"""For each reader, so that one slow file does not leave the others idle."""


@dataclass(frozen=True)
class Inspection:
    """As much as was found before any problem."""

    path: Path
    problem: str | None = None
    sha256: str | None = None
    matches: Sequence[str] = ()
    kind: str | None = None
    features: Sequence[float] | None = None
    names: Mapping[str, Sequence[str]] = field(default_factory=dict)


def inspect(
    paths: Iterable[Path],
    limits: Limits,
    rules: Mapping[str, str] | None = None,
    jobs: int | None = None,
    extractor: str = EXTRACTOR,
) -> Iterator[Inspection]:
    """One for each file under the paths, in order. By default there is a reader for each core, up to four."""
    require_extra()
    readers = [_Reader(limits, rules or {}, extractor) for _ in range(jobs or min(4, os.cpu_count() or 1))]
    idle: LifoQueue[_Reader] = LifoQueue()
    for reader in readers:
        idle.put(reader)

    def visit(entry: Entry) -> Inspection:
        reader = idle.get()
        try:
            return Inspection(entry.path, entry.problem) if entry.problem else reader.inspect(entry.path)
        finally:
            idle.put(reader)

    threads, pending = ThreadPoolExecutor(len(readers)), deque[Future[Inspection]]()
    try:
        for entry in walk(paths):
            pending.append(threads.submit(visit, entry))
            if len(pending) > FILES_AHEAD * len(readers):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for reader in readers:
            reader.interrupt()
        threads.shutdown()
        for reader in readers:
            reader.close()


class _Reader:
    """Started when it is first needed, and again after a file has brought it down."""

    def __init__(self, limits: Limits, rules: Mapping[str, str], extractor: str) -> None:
        self._limits = limits
        self._setup = {"limits": asdict(limits), "rules": dict(rules), "extractor": extractor}
        self._child: subprocess.Popen[bytes] | None = None

    def inspect(self, path: Path) -> Inspection:
        if self._child is None:
            self._start()
        found, is_alive = self._ask(str(path))
        if not is_alive:
            found["problem"] = (
                f"took over {self._limits.seconds:g} s: raise --max-seconds"
                if self.close() == -signal.SIGALRM
                else "crashed the reader: malformed, or needs more memory than --max-memory allows"
            )
        return Inspection(path, **found)

    def interrupt(self) -> None:
        if child := self._child:
            child.kill()

    def close(self) -> int | None:
        child, self._child = self._child, None
        if child is None:
            return None
        with suppress(BrokenPipeError):
            child.communicate()
        return child.wait()

    def _start(self) -> None:
        self._child = subprocess.Popen(
            # -P: or Python would import from the current folder, which may be the one under suspicion.
            [sys.executable, "-P", "-m", "driftgate.binaries.reader"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Each thread of the BLAS library would take a buffer from the cap on memory.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )
        _, is_alive = self._ask(self._setup)
        if not is_alive:
            raise DriftgateError("The process that reads files did not start. Its own error is above.")

    def _ask(self, question: object) -> tuple[dict[str, Any], bool]:
        """What the child found, and whether it lived to the end."""
        assert self._child and self._child.stdin and self._child.stdout
        with suppress(BrokenPipeError):
            self._child.stdin.write(json.dumps(question).encode() + b"\n")
            self._child.stdin.flush()
        found: dict[str, Any] = {}
        while (line := self._child.stdout.readline()).endswith(b"\n"):
            if not (finding := json.loads(line)):
                return found, True
            found |= finding
        return found, False
