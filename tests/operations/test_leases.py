import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from weeks import week

from driftgate.errors import ConflictError
from driftgate.store import jobs, versions
from driftgate.workflows.cycle import proposal
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.home import real_time
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.leases import BusyError, lease
from driftgate.workflows.scoring import score
from driftgate.workflows.status import status


def during_training(monkeypatch, action):
    """Does it once, when the next cycle has trained and is about to commit."""
    propose = proposal.propose

    def interrupted(*arguments, **options):
        monkeypatch.setattr(proposal, "propose", propose)
        proposed = propose(*arguments, **options)
        action()
        return proposed

    monkeypatch.setattr(proposal, "propose", interrupted)


def test_a_paused_worker_cannot_commit_late(stream, monkeypatch):
    def outlive_the_lease():
        with stream.write() as tx:
            jobs.change(tx, "cycle", held_until=real_time() - timedelta(seconds=1))
        assert run_cycle(stream).version == 1

    monkeypatch.setattr("driftgate.workflows.leases.RENEW_SECONDS", 3600)
    ingest(stream, week(0))
    during_training(monkeypatch, outlive_the_lease)
    with pytest.raises(ConflictError, match="took over"):
        run_cycle(stream)
    assert status(stream).newest == 1


def test_a_dead_worker_is_replaced_at_once_on_its_host_and_elsewhere_after_its_term(stream):
    with lease(stream, "cycle", 0) as held:
        host = held.holder.rpartition(":")[0]
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as dead:
        pass

    def left_by(holder):
        with stream.write() as tx:
            jobs.change(tx, "cycle", holder=holder, held_until=real_time() + timedelta(minutes=1))

    left_by(f"{host}:{dead.pid}")
    with lease(stream, "cycle", 0):
        assert status(stream).running == ["cycle"]
    left_by(f"elsewhere:{dead.pid}")
    with pytest.raises(BusyError), lease(stream, "cycle", 0):
        pass


def test_ingest_and_scoring_go_on_during_training(trained, monkeypatch, tmp_path):
    def carry_on():
        assert ingest(trained, week(2)).new == 200
        assert score(trained, week(2), tmp_path / "scores.csv").version == 1

    ingest(trained, week(1))
    during_training(monkeypatch, carry_on)
    assert run_cycle(trained).period == "2025-W03"
    assert run_cycle(trained).period == "2025-W04"


def test_eight_registrations_at_once_are_versions_1_to_8(stream):
    ingest(stream, week(0, rows=60))
    with ThreadPoolExecutor(8) as workers:
        made = list(workers.map(lambda _: run_cycle(stream, from_scratch=True, wait_seconds=600), range(8)))
    assert sorted(each.version for each in made) == list(range(1, 9))
    with stream.read() as tx:
        assert [version.number for version in versions.all_versions(tx)] == list(range(1, 9))
