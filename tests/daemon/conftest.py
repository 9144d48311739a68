from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import pytest
from daemon.running import Daemon
from databases import database_url  # noqa: F401
from weeks import FIRST_MONDAY


@pytest.fixture
def start_daemon(stream, tmp_path):
    """Starts the real `driftgate serve` on the test's home, with these settings."""
    started = []

    def start(**settings):
        started.append(Daemon(stream.home.path, tmp_path / f"daemon-{len(started)}.log", settings))
        return started[-1]

    yield start
    for daemon in started:
        daemon.process.kill()
        daemon.process.wait()


@pytest.fixture
def clock():
    """Set `now` to move it. It starts as week 0 has ended."""
    return SimpleNamespace(now=FIRST_MONDAY + timedelta(weeks=1))


@pytest.fixture
def timed(stream, clock):
    """The stream, on that clock."""
    return replace(stream, home=replace(stream.home, now=lambda: clock.now))
