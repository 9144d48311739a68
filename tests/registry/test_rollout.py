from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from weeks import flipped, week, with_settings

from driftgate import api
from driftgate.records import BASELINE, SERVED
from driftgate.store import alarms, blocks, predictions
from driftgate.workflows.intake.imports import withdraw
from driftgate.workflows.intake.predictions import record_predictions
from driftgate.workflows.release.rollout import advance
from driftgate.workflows.status import held_version


@pytest.fixture
def on_day(served):
    """The stream on a later day, with trials of two days."""
    stream, start = with_settings(served, canary_for="2d"), datetime.now(UTC)
    return lambda day: replace(stream, home=replace(stream.home, now=lambda: start + timedelta(days=day)))


def test_a_cycles_version_serves_the_canary_clients_first(on_day, pulled):
    gate = api.Driftgate(on_day(0))
    gate.ingest(week(3))
    assert gate.update().decision == "promoted"
    assert advance(on_day(1.9)) is None
    assert [pulled(on_day(0), channel).version for channel in ("stable", "canary")] == [3, 4]
    assert advance(on_day(2)).went_live
    assert pulled(on_day(2)).version == 4
    assert advance(on_day(9)) is None


def test_frequent_cycles_do_not_starve_stable(on_day, gate, register):
    live = []
    for day in range(7):
        register(on_day(day))
        advance(on_day(day))
        live.append(gate.models.resolve())
    assert live == [3, 3, 4, 4, 6, 6, 8]


def test_a_pause_starts_the_time_again(on_day, register):
    register(on_day(0))
    api.Driftgate(on_day(1)).models.pause()
    assert advance(on_day(5)) is None
    api.Driftgate(on_day(5)).models.resume()
    assert advance(on_day(6)) is None
    assert advance(on_day(7)).went_live


def test_a_canary_that_later_labels_show_to_be_worse_is_taken_off(on_day, gate, cli, pulled):
    gate.ingest(flipped(week(3, rows=2000)))
    assert gate.update(from_scratch=True).decision != "promoted"
    assert cli("models", "promote", 4, "--channel", "canary", "--reason", "trial").code == 0
    assert advance(on_day(1), has_new_evidence=True) is None  # the labels that it learned do not judge it
    gate.ingest(week(4))
    record_predictions(on_day(1))
    step = advance(on_day(1), has_new_evidence=True)
    assert not step.went_live
    assert "worse than that of the served model" in step.reason
    assert pulled(on_day(1), "canary").version == 3
    with on_day(1).read() as tx:
        assert alarms.find(tx)[-1].message == step.reason


def test_a_canary_whose_arm_falls_behind_the_baseline_is_taken_off(on_day, gate):
    gate.models.promote(2, channel="canary")
    arm, rows = gate.models.show(2).arm, week(3)
    gate.ingest(rows)
    truth = rows["label"].map(gate.status().classes.index).to_numpy()
    said = {SERVED: truth, BASELINE: truth, arm: 1 - truth}
    with on_day(0).write() as tx:
        [block] = blocks.unscored(tx)
        stored = predictions.BlockPredictions(
            3, said, np.eye(2, dtype="f4")[truth], np.zeros(len(rows), "f4")
        )
        predictions.add(tx, block.id, stored)
    assert "worse than that of the baseline" in advance(on_day(3)).reason
    assert [each.channels for each in gate.models.list()] == [[], [], ["stable"]]


def test_a_canary_that_learned_from_a_withdrawn_import_is_taken_off(on_day):
    gate = api.Driftgate(on_day(0))
    mistaken = gate.ingest(week(3))
    gate.update()
    withdraw(on_day(1), mistaken.import_id, "the wrong file")
    assert "withdrawn" in advance(on_day(2)).reason
    assert gate.models.resolve() == 3


def test_update_and_status_say_where_a_version_is_and_when_it_is_due(gate, cli, monkeypatch):
    monkeypatch.setenv("DRIFTGATE_CANARY_FOR", "2d")
    gate.ingest(week(3))
    said = cli("update").out
    due = gate.models.history(channel="canary")[0].at + timedelta(days=2)
    assert f"It is on canary. It is due to go live at {due:%Y-%m-%d %H:%M} UTC" in said
    assert f"version 4. It is due to go live at {due:%Y-%m-%d %H:%M} UTC" in cli("status").out
    gate.ingest(week(4))
    assert "queued behind version 4" in cli("update").out
    gate.models.pause()
    assert cli("status", "--json").json.items() >= {"canary": 4, "canary_due_at": None, "queued": 5}.items()


def test_a_held_version_waits_no_longer_once_it_is_on_canary(served, gate, register):
    number = register(served, "held")
    assert (held_version(served), "was held" in gate.status().next) == (number, True)
    gate.models.promote(number, channel="canary")
    assert (held_version(served), "was held" in gate.status().next) == (None, False)
