"""The real daemon, with real child processes."""

import os
import signal
import socket
from pathlib import Path

import httpx
import pytest
from daemon.running import eventually, is_running
from weeks import week

from driftgate.client.pulling import pull
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.reporting.views import list_reports
from driftgate.workflows.status import status

on_sqlite = pytest.mark.parametrize("database_url", [None], ids=["sqlite"])


def test_two_weeks_in_the_inbox_become_a_published_version_and_reports(stream, start_daemon, tmp_path):
    home = stream.home
    week(0).to_csv(home.inbox / "first.csv", index=False)
    week(1, labeled=0.1).to_parquet(home.inbox / "second.parquet")
    daemon = start_daemon(
        inbox_settles="0s"
    )  # on the default schedule, which a first version does not wait for

    assert "was promoted" in daemon.wait_for("Version 1", job="cycle")["message"]
    assert pull(home.published, home.published / "metadata/1.root.json", tmp_path / "client").version == 1
    assert [report.period for report in list_reports(stream)] == ["2025-W02", "2025-W03"]
    assert not list(home.inbox.glob("*.*"))
    assert httpx.get(f"{daemon.url}/healthz", trust_env=False).status_code == 200
    assert "libtorch" not in Path(f"/proc/{daemon.process.pid}/maps").read_text()

    assert daemon.stop() == 0
    assert daemon.log[-1]["message"] == "Stopped."
    assert {entry["level"] for entry in daemon.log} == {"info"}


@on_sqlite
def test_a_killed_cycle_shows_its_cause_and_is_tried_again(stream, start_daemon):
    ingest(stream, week(0))
    daemon = start_daemon()
    os.kill(daemon.child("cycle"), signal.SIGKILL)

    (failure,) = eventually(lambda: status(stream).failures)
    assert (failure.job, failure.failures) == ("cycle", 1)
    assert "signal 9" in failure.error

    # The second try is stopped where it is, and still ends with the daemon.
    second = daemon.child("cycle", 2)
    os.kill(second, signal.SIGSTOP)
    assert daemon.stop() == 0
    assert not is_running(second)
    assert status(stream).failures == [failure]


@on_sqlite
def test_a_child_ends_when_the_daemon_is_killed(stream, start_daemon):
    ingest(stream, week(0))
    daemon = start_daemon()
    child = daemon.child("cycle")
    daemon.process.kill()
    eventually(lambda: not is_running(child))
    assert status(stream).newest is None


@on_sqlite
def test_a_port_in_use_is_one_message(stream, cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = cli("serve", "--port", taken.getsockname()[1])
    assert ran.code == 1
    assert "Choose another --host or --port" in ran.err
