import pytest
from daemon.running import Daemon
from databases import database_url  # noqa: F401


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
