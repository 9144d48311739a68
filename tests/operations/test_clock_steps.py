"""What was stored while the clock was ahead holds nothing up once it is put right."""

from dataclasses import replace
from datetime import timedelta

import pandas as pd
import pytest
from weeks import week

from driftgate.store import jobs
from driftgate.workflows.home import real_time
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.intake.labels import import_labels, set_label
from driftgate.workflows.leases import TERM, BusyError, lease


@pytest.mark.parametrize("step", [timedelta(hours=2), timedelta(days=365)])
def test_a_correction_wins_over_a_label_from_before_the_step(stream, step):
    ahead = replace(stream, home=replace(stream.home, now=lambda: real_time() + step))
    ingest(stream, week(0, rows=2, labeled=0))
    set_label(ahead, "w0-0", "clean")
    assert import_labels(stream, pd.DataFrame({"id": ["w0-0"], "label": "malware"})).corrected == 1
    assert [set_label(stream, "w0-0", name).corrected for name in ("clean", "clean", "malware")] == [1, 0, 1]


def test_a_dead_containers_lease_does_not_outlast_the_step(stream):
    with stream.write() as tx:
        jobs.change(tx, jobs.CYCLE, holder="elsewhere:1", held_until=real_time() + TERM)
    with pytest.raises(BusyError), lease(stream, jobs.CYCLE, 0):
        pass
    with stream.write() as tx:
        jobs.change(tx, jobs.CYCLE, held_until=real_time() + timedelta(hours=2))
    with lease(stream, jobs.CYCLE, 0) as held:
        assert held.fence == 1
