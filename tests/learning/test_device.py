"""No GPU is needed. The CPU under another name, `cpu:0`, stands in for one, and `meta` shows where tensors go."""

from functools import partial

import pytest
import torch
from weeks import week, with_settings

from driftgate.learning.network import device
from driftgate.learning.network.device import CPU, moved, on_device, training_device
from driftgate.learning.scaled_set import ScaledSet
from driftgate.learning.train import train
from driftgate.learning.trunk import Trunk
from driftgate.records import BASELINE
from driftgate.store import versions
from driftgate.workers import Workers
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake.ingest import ingest

STAND_IN, META = torch.device("cpu", 0), torch.device("meta")
without_a_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="This machine has a GPU.")


@pytest.mark.parametrize("setting", ["auto", "cpu"])
def test_a_gpu_is_not_taken_unasked(setting, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert on_device(setting, training_device) == CPU


def test_a_task_runs_on_the_card_and_its_result_comes_back(monkeypatch):
    monkeypatch.setattr(device, "_probed_card", lambda: STAND_IN)
    assert on_device("cuda", partial(_devices, CPU)) == ("cpu:0", "cpu:0", CPU)
    assert training_device() == CPU


def _devices(given):
    return str(given), str(training_device()), training_device()


def test_all_that_a_task_holds_is_moved_and_the_callers_stays(dense, quick):
    training_set = dense.training_set(*dense.rows(60))
    parent = Trunk.unpack(train(training_set, None, quick(), [], 0).trunk, quick(), CPU)
    rows = ScaledSet(training_set, parent, quick(), 0)
    there, parent_there = moved((rows, parent), META)
    assert {each.device for each in parent_there.network.parameters} == {META}
    assert there.data.inputs.take(rows.examples.rows[None]).values.device == there.data.inputs.device == META
    assert there.parent is parent_there
    assert there.scaled is rows.scaled
    assert parent.network.weights[0].device == rows.data.inputs.device == CPU


def test_the_way_to_a_card_and_back_changes_no_model(synthetic, quick, monkeypatch):
    probes = []
    monkeypatch.setattr(device, "_probed_card", lambda: probes.append(1) or STAND_IN)
    training_set = synthetic.training_set(*synthetic.rows(60), synthetic.rows(60)[0])
    arms = [BASELINE, "pseudo-label"]
    here, there = (
        train(training_set, None, quick(), arms, 0, Workers(device=name)) for name in ("cpu", "cuda")
    )
    assert len(probes) == 1 + len(arms)
    assert here.trunk == there.trunk
    assert all(here.arms[arm].export(0.5) == there.arms[arm].export(0.5) for arm in arms)


@without_a_gpu
def test_cuda_without_a_card_is_one_message_and_going_back_is_no_cold_start(trained, cli, monkeypatch):
    ingest(trained, week(1))
    monkeypatch.setenv("DRIFTGATE_DEVICE", "cuda")
    refused = cli("update")
    assert refused.code == 1
    assert "cannot compute on a GPU" in refused.err
    assert run_cycle(with_settings(trained, device="cpu")).version == 2
    with trained.read() as tx:
        assert versions.get(tx, 2).parent == 1


@without_a_gpu
def test_a_study_obeys_it(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("DRIFTGATE_DEVICE", "cuda")
    refused = cli(
        "study", "moons", "--runs", 1, "--epochs", 1, "--workers", 1, "--output", tmp_path / "study"
    )
    assert refused.code == 1
    assert "set `device` to `cpu`" in refused.err
