"""The child process that reads files. Parsers of hostile input may crash, hang or swell, and only it is lost.

It takes a line of JSON with its limits, rules and extractor, then a line for each path. For each path it prints what it
finds, as soon as it finds it, and then an empty object.
"""

import errno
import hashlib
import json
import os
import resource
import signal
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yara_x

from driftgate.binaries.extraction import extract
from driftgate.binaries.limits import Limits
from driftgate.binaries.rules import compile_rules
from driftgate.errors import InputError

MB = 2**20


def serve() -> None:
    setup = json.loads(sys.stdin.readline())
    limits, scanner = Limits(**setup["limits"]), yara_x.Scanner(compile_rules(setup["rules"]))
    _cap(resource.RLIMIT_CORE, 0)
    # The alarm's default action ends the process, even in native code that never returns.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    print("{}", flush=True)
    for line in sys.stdin:
        signal.setitimer(signal.ITIMER_REAL, limits.seconds)
        for finding in _findings(Path(json.loads(line)), limits, scanner, setup["extractor"]):
            # Waiting for the parent to read is not the file's fault.
            left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
            print(json.dumps(finding), flush=True)
            signal.setitimer(signal.ITIMER_REAL, left)
        signal.setitimer(signal.ITIMER_REAL, 0)
        print("{}", flush=True)


def _findings(
    path: Path, limits: Limits, scanner: yara_x.Scanner, extractor: str
) -> Iterator[dict[str, Any]]:
    memory_mb = limits.memory_mb
    try:
        memory_mb = limits.memory_mb_for(path.stat().st_size)
        # This counts memory that can be written, not the gigabytes of addresses that yara-x reserves.
        _cap(resource.RLIMIT_DATA, memory_mb * MB)
        content = _read(path, limits)
        yield {"sha256": hashlib.sha256(content).hexdigest()}
        matching = scanner.scan(content).matching_rules
        yield {"matches": [f"{rule.namespace}:{rule.identifier}" for rule in matching]}
        yield vars(extract(content, extractor))
    except InputError as error:
        yield {"problem": str(error)}
    except OSError as error:
        yield {"problem": "link loop" if error.errno == errno.ELOOP else f"unreadable: {error.strerror}"}
    except MemoryError:
        yield {"problem": f"needs over {memory_mb} MB of memory: raise --max-memory"}
    except Exception as error:  # Parsers raise whatever a malformed file leads them to.
        yield {"problem": f"malformed: {error}"}


def _read(path: Path, limits: Limits) -> bytes:
    status, largest = path.stat(), limits.file_mb * MB
    if not stat.S_ISREG(status.st_mode):
        raise InputError("not a regular file, but a pipe, a socket or a device")
    if status.st_size > largest:
        raise InputError(f"larger than {limits.file_mb} MB: raise --max-size")
    # It may have grown since, or have been swapped for a pipe.
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        content = file.read(status.st_size + 1)
    if len(content) != status.st_size:
        raise InputError("its size changed while it was read")
    return content


def _cap(limit: int, to: int) -> None:
    hard = resource.getrlimit(limit)[1]
    resource.setrlimit(limit, (to if hard == resource.RLIM_INFINITY else min(hard, to), hard))


if __name__ == "__main__":
    serve()
