import pandas as pd
import pytest
from sqlalchemy import func, select
from weeks import week, with_settings

from driftgate.errors import NotFoundError
from driftgate.records import Label
from driftgate.store import schema
from driftgate.workflows.admin.checkup import check
from driftgate.workflows.admin.retention import drop_old_samples
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake import queue
from driftgate.workflows.intake.imports import withdraw
from driftgate.workflows.intake.ingest import IngestOptions, ingest
from driftgate.workflows.intake.labels import add_labels, export_labels
from driftgate.workflows.reporting.explain import explain
from driftgate.workflows.reporting.views import view_report
from driftgate.workflows.status import status


def stored_bytes(stream):
    with stream.read() as tx:
        return tx.connection.scalar(select(func.sum(func.length(schema.block_contents.c.features))))


def test_only_old_unlabeled_samples_go_and_everything_still_works(trained):
    stream = with_settings(
        trained,
        keep_unlabeled=3,
        evidence_periods=2,
        training=trained.settings.training | {"unlabeled_periods": 2},
    )
    protected = week(0, 20, ("clean",)).assign(id=lambda rows: "safe-" + rows["id"])
    ingest(stream, protected, IngestOptions(protected=True))
    ingest(stream, pd.concat([week(n, labeled=0.1).assign(path=f"/files/{n}") for n in range(1, 7)]))
    mistake = add_labels(stream, [Label("w1-150", "clean")])
    withdraw(stream, mistake.import_id, "a mistake")
    assert drop_old_samples(stream) == 0  # no cycle has seen them yet
    run_cycle(stream)
    labels, explained, size = list(export_labels(stream)), explain(stream, "w2-5"), stored_bytes(stream)
    report = view_report(stream, "2025-W04").document

    assert drop_old_samples(trained) == 0  # by default all are kept
    assert drop_old_samples(stream) == 3 * 180 - 1
    assert drop_old_samples(stream) == 0
    assert (status(stream).samples, status(stream).protected) == (1400 - 539, 20)
    assert stored_bytes(stream) < 0.7 * size
    assert (list(export_labels(stream)), explain(stream, "w2-5")) == (labels, explained)
    assert check(stream.home).problems == []

    # A label for a sample that went waits until its file comes again.
    truth = week(2).set_index("id")["label"]
    assert (
        add_labels(stream, [Label(name, truth[name], "vendor") for name in ("w2-5", "w2-100")]).waiting == 1
    )
    assert ingest(stream, week(2, labeled=0).assign(path="/files/2")).new == 180
    assert status(stream).labeled == 321
    ingest(stream, week(7, labeled=0.1))
    assert run_cycle(stream).version == 3
    assert run_cycle(stream, from_scratch=True).version == 4
    assert view_report(stream, "2025-W04").document == report
    with pytest.raises(NotFoundError, match="have gone, as `keep_unlabeled` asks"):
        view_report(stream, "2025-W04", by="path")
    assert len(queue.offer(stream, 5)) == 5
    assert check(stream.home).problems == []
