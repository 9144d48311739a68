"""How the daemon treats its children, with small programs standing in for the worker."""

import sys
from contextlib import contextmanager

import pytest
from daemon.running import eventually
from databases import on_server
from sqlalchemy import make_url
from weeks import week, with_settings

from driftgate.daemon import children
from driftgate.daemon.children import Children
from driftgate.daemon.failures import logged
from driftgate.store import database
from driftgate.workflows.home import Home
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.status import status


@pytest.fixture
def supervise(monkeypatch):
    made = []

    def make(stream, program):
        monkeypatch.setattr(children, "WORKER", (sys.executable, "-S", "-c", program))
        made.append(Children(stream.home))
        return made[-1]

    yield make
    for each in made:
        each.end()


@pytest.mark.parametrize(
    ("program", "limit", "cause"),
    [
        ("print('The disk is full.', end=''); raise SystemExit(1)", "1h", "The disk is full."),
        ("raise SystemExit(3)", "1h", "ended with status 3"),
        ("input()", "0s", "raise `cycle_time_limit`"),
    ],
)
def test_a_failure_shows_with_its_cause(timed, supervise, program, limit, cause):
    ingest(timed, week(0))
    daemon = supervise(with_settings(timed, cycle_time_limit=limit), program)
    failures = eventually(lambda: daemon.tick() or status(timed).failures)
    assert failures[0].job == "cycle"
    assert cause in failures[0].error
    assert "cycle" not in [child.kind for child in daemon.running]


def test_streams_take_turns_to_train(timed, supervise):
    for stream in (timed, *(timed.home.add_stream(name, "week", None) for name in "ab")):
        ingest(stream, week(0))
    daemon = supervise(timed, "input()")
    daemon.tick()
    daemon.tick()
    started = [(child.stream.name, child.kind) for child in daemon.running]
    assert started == [("default", "cycle"), ("a", "cycle"), ("b", "report")]


@contextmanager
def out_of_order(stream, url):
    """SQLite is locked. PostgreSQL drops every connection and takes no new one, as during a restart."""
    if url is None:
        with stream.write():
            yield
        return
    name = make_url(url).database
    on_server(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    on_server(f"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '{name}'")
    yield
    on_server(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


def test_what_a_tick_could_not_do_is_logged_and_done_later(
    stream, database_url, supervise, monkeypatch, caplog
):
    ingest(stream, week(0))
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.05)
    home = Home.open(stream.home.path)
    daemon = supervise(home.stream(), "raise SystemExit(3)")
    daemon.tick()
    daemon.running[0].process.wait()

    with out_of_order(stream, database_url), logged():
        daemon.tick()
    assert "Left for a later tick: The database failed" in caplog.text
    assert status(stream).failures == []

    daemon.tick()
    assert ("cycle", 1) in [(each.job, each.failures) for each in status(stream).failures]
    home.database.close()
