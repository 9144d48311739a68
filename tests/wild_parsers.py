"""Parsers that misbehave, in a module that a child process can import."""

import os
import signal

from driftgate.tables.content import spool
from driftgate.tables.limits import Allowance


class Tight(Allowance):
    memory, disk, seconds = 300 * 2**20, 2**20, 1


def swells():
    yield len(b"x" * 2**30)


def spins():
    yield sum(range(10**12))


def fills_the_disk():
    yield spool([bytes(2**21)])


def aborts():
    yield os.abort()


def is_killed():
    yield os.kill(os.getpid(), signal.SIGKILL)


def names_its_process():
    yield os.getpid()
