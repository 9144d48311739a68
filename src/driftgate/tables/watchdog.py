"""Ends a process whose resident memory passes a cap, or whose owner has gone. Linux only.

The kernel can cap only what a process reserves, and Arrow reserves gigabytes that it never uses. A thread would not
do either, since parsers hold the interpreter's lock while they allocate. So this runs as a process of its own. It
takes the id to watch as its argument, and each cap as a line on standard input, where 0 means that there is none.
"""

import os
import select
import signal
import sys
from contextlib import suppress

SECONDS_BETWEEN_LOOKS = 0.004


def resident_bytes(process: int) -> int:
    with open(f"/proc/{process}/statm", "rb") as file:  # noqa: PTH123
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def watch(process: int) -> None:
    cap = 0
    while not cap or resident_bytes(process) <= cap:
        if select.select([0], [], [], SECONDS_BETWEEN_LOOKS if cap else None)[0]:
            if not (lines := os.read(0, 4096)):
                break
            cap = int(lines.split()[-1])
    os.kill(process, signal.SIGUSR1)


if __name__ == "__main__":
    with suppress(FileNotFoundError, ProcessLookupError):
        watch(int(sys.argv[1]))
