"""Requests that come at the same moment, on each kind of database."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest
from fastapi.testclient import TestClient
from weeks import week, with_settings

from driftgate import api
from driftgate.errors import ConflictError, DriftgateError
from driftgate.store import versions
from driftgate.web.app import create_app
from driftgate.workflows.admin import backup, tokens
from driftgate.workflows.admin.setup import init
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.intake.staging import staging
from driftgate.workflows.registry import catalogue
from driftgate.workflows.release import channels
from driftgate.workflows.release.channel_changes import GATE, ChannelChanges


def at_once(*calls):
    """What each gave, or the error that a user would see."""
    barrier = threading.Barrier(len(calls))

    def run(call):
        barrier.wait()
        try:
            return call()
        except DriftgateError as error:
            return error

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


def admit(stream, *numbers):
    with stream.write() as tx:
        for number in numbers:
            versions.add(tx, replace(versions.get(tx, 1), number=number))
            ChannelChanges(tx, GATE).admit(number, "It passed.")


def test_rollbacks_at_once_are_one_move_through_every_interface(trained):
    admit(trained, *range(2, 8))
    headers = {"Authorization": f"Bearer {tokens.create(trained.home, 'me', 'admin')}"}
    client = TestClient(create_app(trained.home, "127.0.0.1"), "http://127.0.0.1", headers=headers)
    route, form = "/api/streams/default/rollback", {"live": 5, "reason": "noisy"}

    assert at_once(*[api.Driftgate(trained).models.rollback] * 3) == [6, 6, 6]
    assert at_once(*[lambda: client.post(route).json()["version"]] * 2) == [5, 5]
    at_once(*[lambda: client.post("/rollback", data={"seen": 9, "reason": "noisy"})] * 2)
    assert catalogue.number_of(trained) == 4
    assert client.post(route, json=form).status_code == 409
    assert client.post(route, json={"live": 4}).json()["version"] == 3


def test_two_rollback_commands_at_once_are_one_move(trained):
    admit(trained, 2, 3)
    command = [sys.executable, "-m", "driftgate", "models", "rollback", "--home", trained.home.path]
    ran = at_once(*[lambda: subprocess.run(command, capture_output=True, text=True, check=True)] * 2)
    assert all("Version 2 is live" in each.stdout for each in ran)
    assert catalogue.number_of(trained) == 2


def test_a_rollback_after_the_clock_stepped_back_still_moves(trained, monkeypatch):
    monkeypatch.setattr(channels, "DOUBLE_CLICK_SECONDS", 0)
    admit(trained, 2, 3)
    assert channels.rollback(trained) == 2
    earlier = replace(trained.home, now=lambda: trained.now() - timedelta(hours=2)).stream()
    with pytest.raises(ConflictError, match="version 2 is live by now"):
        channels.rollback(earlier, live=3)
    assert channels.rollback(earlier) == 1


def test_promoting_the_canary_twice_at_once_spares_the_next_in_line(trained):
    stream = with_settings(trained, canary_for="2d")
    admit(stream, 2, 3)
    assert at_once(*[lambda: channels.promote(stream, "canary")] * 2) == [2, 2]
    assert catalogue.number_of(stream, "canary") == 3


def test_a_token_made_several_times_at_once_is_made_once(stream):
    made = at_once(*[lambda: tokens.create(stream.home, "ada", "read")] * 4)
    assert sorted(type(each).__name__ for each in made) == ["ConflictError"] * 3 + ["str"]


def test_inits_at_once_make_one_home(tmp_path, database_url):
    made = at_once(*[lambda: init(tmp_path / "home", database=database_url)] * 4)
    assert [stream.id for stream in made] == [1] * 4
    assert (tmp_path / "home" / "driftgate.db").exists() == (database_url is None)
    for stream in made:
        stream.home.database.close()


def test_the_period_does_not_change_under_an_import(stream):
    with staging(stream, "slow file"), pytest.raises(ConflictError, match="Another ingest is running"):
        init(stream.home.path, period="day")
    init(stream.home.path, period="day").home.database.close()
    with pytest.raises(ConflictError, match="was changed meanwhile"):
        ingest(stream, week(0))


def test_backups_at_once_do_not_replace_each_other(stream, tmp_path):
    made = at_once(*[lambda: backup.back_up(stream.home, tmp_path / "saved")] * 2)
    assert sum(isinstance(each, ConflictError) for each in made) == 1
