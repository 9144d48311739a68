import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

from driftgate import api
from driftgate.drift import sampling
from driftgate.drift.novelty import Cluster, _disjoint
from driftgate.web.app import create_app
from driftgate.workflows.admin import tokens
from driftgate.workflows.intake.ingest import ingest


@pytest.fixture
def outbreak(weeks):
    """The ids of a new group, some of whose rows are repeats. It is ingested, and has no report yet."""
    family = weeks.draw(3, rows=150).assign(f10=6, f11=-6, f12=6)
    family = pd.concat([family, family[:10].assign(id=lambda rows: rows.id + "-again")])
    ingest(weeks.stream, pd.concat([weeks.draw(3, rows=1500), family]))
    return set(family.id)


def is_group(ids, outbreak):
    """A few ordinary rows lie within any group's boundary. They come last."""
    return set(ids[: len(outbreak)]) == outbreak and len(ids) < 1.15 * len(outbreak)


def test_a_report_is_written_without_training(outbreak, cli):
    shown = cli("drift", "show", "--json")
    assert (shown.json["period"], "2026-W03 are in no report yet" in shown.err) == ("2026-W02", True)
    assert cli("drift", "report", "--check").code == 3
    shown = cli("drift", "show", "--json")
    assert (shown.json["period"], shown.err) == ("2026-W03", "")
    assert len(cli("models", "list", "--json").json) == 1


def test_a_group_is_whole_though_the_report_saw_a_sample(outbreak, weeks, cli, monkeypatch, tmp_path):
    monkeypatch.setattr(sampling, "MOST_ROWS", 600)
    [group] = cli("drift", "report", "--json").json["traffic"]["groups"]
    assert group["rows"] < 100
    assert is_group(cli("drift", "group", 1, "--json").json["ids"], outbreak)
    assert "no group 2" in cli("drift", "group", 2).err

    ingest(weeks.stream, weeks.draw(2, rows=100))  # the rows that it was compared with have changed
    weeks.report(weeks.draw(4))
    cli("drift", "group", 1, "2026-W03", "--output", tmp_path / "ids.csv")
    assert is_group(ids := list(pd.read_csv(tmp_path / "ids.csv").id), outbreak)
    offers = cli("labels", "queue", "--group", 1, "--period", "2026-W03", "--count", 20, "--json").json
    assert len({offer["id"] for offer in offers} & set(ids)) == 20
    assert len(cli("labels", "queue", "--outstanding", "--json").json) == 20


def test_every_door_reports_and_queues_a_group(outbreak, weeks):
    headers = {"Authorization": f"Bearer {tokens.create(weeks.stream.home, 'ada', 'admin')}"}
    client = TestClient(create_app(weeks.stream.home, "127.0.0.1"), "http://127.0.0.1", headers=headers)
    assert client.post("/api/streams/default/reports").json()["period"] == "2026-W03"
    assert is_group(client.get("/api/streams/default/reports/latest/groups/1").json()["ids"], outbreak)
    assert len(client.post("/api/streams/default/queue", json={"group": 1, "count": 5}).json()) == 5
    assert "Send to the queue" in client.get("/reports/2026-W03").text
    assert "it is in group 1" in client.post("/reports/2026-W03/groups/1/queue", data={"count": 5}).text
    with api.connect(weeks.stream.home.path) as gate:
        assert gate.write_reports().report.period == "2026-W03"
        assert is_group(gate.group(1).ids, outbreak)
        assert 140 <= len({offer.id for offer in gate.queue(500, group=1)} & outbreak) <= 150


def test_no_row_is_in_two_groups():
    def cluster(rows):
        return Cluster(np.array(rows), np.zeros(2, np.float32), 0)

    found = _disjoint([cluster(range(90, 130)), cluster(range(100)), cluster(range(50, 110))])
    assert [each.members.tolist() for each in found] == [list(range(100)), list(range(100, 130))]
