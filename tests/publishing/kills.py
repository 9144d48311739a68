"""Kills a publisher at each of its writes in turn. A program of its own, since forking pytest is not safe."""

import itertools
import json
import os
import signal
import sys
from datetime import UTC, datetime
from pathlib import Path

from publishing.publisher import Publisher

ACTIONS = {
    "first": lambda site: site.release(1),
    "promote": lambda site: site.release(2),
    "rotate targets": lambda site: site.repository.rotate("targets", datetime.now(UTC)),
    "recover": lambda site: site.repository.recover(datetime.now(UTC), past=2),
    "rotate root": lambda site: site.repository.rotate("root", datetime.now(UTC)),
}


def was_killed(action, site, step):
    """Every write syncs just before its rename and just after, so these are all the states on disk."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0
    calls = itertools.count()
    os.fsync = lambda _: next(calls) == step and os.kill(os.getpid(), signal.SIGKILL)
    action(site)
    os._exit(0)


def count_kills(name, folder):
    for step in itertools.count():
        site = Publisher(folder / str(step))
        if name != "first":
            site.release(1)
            site.pull()
        if not was_killed(ACTIONS[name], site, step):
            break
        if name != "first":
            assert site.pull().version == site.pull(site.folder / "new").version
        site.release(3)
        assert site.pull().version == 3
        assert site.repository.check() == []
    return step


if __name__ == "__main__":
    os.fsync = lambda _: None  # A kill loses nothing that the kernel holds, so the wait would buy nothing.
    print(json.dumps({name: count_kills(name, Path(sys.argv[1], name)) for name in ACTIONS}))
