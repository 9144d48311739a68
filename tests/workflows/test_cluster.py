"""With a real Dask scheduler and two worker processes on loopback."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster, get_task_stream
from weeks import week, with_settings

from driftgate import workers
from driftgate.store import versions
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.snapshot.models import load_bundle


def first_model(stream):
    with stream.read() as tx:
        return load_bundle(tx, versions.get(tx, 1)).model


def test_streams_train_on_workers_as_they_do_here_even_if_one_is_killed(stream, cli, tmp_path, monkeypatch):
    streams = [stream, *(stream.home.add_stream(name, "week", None) for name in ("a", "b"))]
    for each in streams:
        ingest(each, week(0, labeled=0.5))
    run_cycle(stream, arm="pseudo-label")
    study = "study", "moons", "--runs", 1, "--epochs", 1, "--workers", 1, "--json", "--output"
    local_study = cli(*study, tmp_path / "local").json
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client, ThreadPoolExecutor() as threads:
        processes = client.run(os.getpid)
        remote = [with_settings(each, dask_scheduler=cluster.scheduler_address) for each in streams[1:]]
        cycles = [threads.submit(run_cycle, each, arm="pseudo-label") for each in remote]
        while not (busy := [address for address, tasks in client.processing().items() if tasks]):
            assert not all(cycle.done() for cycle in cycles), "no task reached a worker"
            time.sleep(0.01)
        os.kill(processes[busy[0]], signal.SIGKILL)
        assert [cycle.result().decision for cycle in cycles] == ["promoted", "promoted"]
        monkeypatch.setenv("DRIFTGATE_DASK_SCHEDULER", cluster.scheduler_address)
        with get_task_stream(client) as ran:
            assert cli(*study, tmp_path / "remote").json == local_study
        assert ran.data
    assert len(set(map(first_model, streams))) == 1


def test_a_cluster_without_workers_is_named_and_nothing_is_lost(stream, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    ingest(stream, week(0))
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        without_workers = with_settings(stream, dask_scheduler=cluster.scheduler_address)
        with pytest.raises(workers.ClusterError, match="unset `dask_scheduler`"):
            run_cycle(without_workers)
    assert run_cycle(stream).version == 1
