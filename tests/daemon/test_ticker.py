import threading
import time
from datetime import datetime, timedelta

import pytest
from apscheduler.schedulers import base
from daemon.running import eventually
from fastapi.testclient import TestClient

from driftgate.daemon import ticker as ticking
from driftgate.daemon.ticker import Tick, Ticker
from driftgate.web.app import create_app
from driftgate.workflows import home

pytestmark = pytest.mark.parametrize("database_url", [None], ids=["sqlite"])


@pytest.fixture
def start(monkeypatch, database_url):
    monkeypatch.setattr(ticking, "WATCH_SECONDS", 0.01)
    started = []

    def start(*ticks):
        started.append(Ticker(ticks))
        started[-1].start()
        return started[-1]

    yield start
    for ticker in started:
        ticker.stop()


@pytest.fixture
def wall_clock(monkeypatch):
    class Clock(datetime):
        offset = timedelta(0)

        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + cls.offset

    for module in (base, home):
        monkeypatch.setattr(module, "datetime", Clock)
    return Clock


def test_ticks_go_on_whichever_way_the_clock_steps(wall_clock, start):
    ticks = []
    start(Tick(lambda: ticks.append(wall_clock.offset), 0.01))
    for offset in (timedelta(0), timedelta(hours=-2), timedelta(days=365), timedelta(seconds=1)):
        wall_clock.offset = offset
        eventually(lambda: ticks.count(wall_clock.offset) > 3)


def health(stream, ticker):
    app = create_app(stream.home, "127.0.0.1")
    app.state.service.is_stalled = ticker.is_stalled
    client = TestClient(app, base_url="http://127.0.0.1")
    return client.get("/healthz").status_code, "driftgate_scheduler_up 1.0" in client.get("/metrics").text


def test_a_scheduler_that_starts_nothing_fails_the_health_check(stream, start, monkeypatch):
    ticker = start(Tick(lambda: None, 3600))
    assert health(stream, ticker) == (200, True)
    monkeypatch.setattr(ticking, "monotonic", lambda: time.monotonic() + 7200)
    assert health(stream, ticker) == (503, False)


def test_a_tick_that_hangs_holds_up_no_other_and_fails_the_health_check(stream, start):
    released, others = threading.Event(), []
    ticker = start(Tick(released.wait, 3600, longest_seconds=0), Tick(lambda: others.append(1), 0.01))
    try:
        eventually(lambda: len(others) > 3 and ticker.is_stalled())
        assert health(stream, ticker) == (503, False)
    finally:
        released.set()
    eventually(lambda: not ticker.is_stalled())
