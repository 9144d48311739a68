import io
import re
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pandas as pd
from prometheus_client.parser import text_string_to_metric_families
from weeks import week, with_settings

from driftgate import api
from driftgate.store import alarms, jobs
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake.ingest import ingest

API = "/api/streams/default"
ROOT = Path(__file__).parents[2]


def table(reply):
    return pd.read_csv(io.StringIO(reply.text))


def test_the_weekly_loop(stream, connect):
    client, first = connect("admin"), week(0).rename(columns={"id": "sha256"}).to_csv(index=False)
    assert client.post(f"{API}/score", json={}).status_code == 404
    assert client.post(f"{API}/samples?dry-run=true", content=first).status_code == 422
    assert client.post(f"{API}/samples?dry_run=true", content=first).json()["import_id"] is None
    assert client.post(f"{API}/samples?id_column=sha256", content=first).json()["labeled"] == 200

    assert client.post(f"{API}/cycles").status_code == 202
    assert client.get(f"{API}/cycles").json()["requested_at"]
    run_cycle(stream)
    second = week(1).rename(columns={"id": "sha256"}).drop(columns="label")
    assert client.post(f"{API}/samples", content=second.to_parquet()).json()["new"] == 200
    row = second.drop(columns="seen_at").to_dict("records")[0]
    assert client.post(f"{API}/score", json=row).json()["rows"][0]["id"] == "w1-0"

    offers = client.post(f"{API}/queue", json={"count": 5}).json()
    given = [{"id": offer["id"], "label": "Malware"} for offer in offers[:3]]
    assert client.post(f"{API}/labels", json=given).json()["new"] == 3
    assert {offer["id"] for offer in client.get(f"{API}/queue").json()} == {
        offer["id"] for offer in offers[3:]
    }
    assert client.get(f"{API}/samples/{offers[0]['id']}").json()["labels"][0]["label"] == "malware"
    assert len(table(client.get(f"{API}/labels"))) == 203

    run_cycle(stream)
    assert [each["period"] for each in client.get(f"{API}/reports").json()] == ["2025-W02", "2025-W03"]
    assert {"alarm", "drifted_features", "comparison"} < client.get(f"{API}/reports/latest").json().keys()
    last = max(client.get(f"{API}/imports").json(), key=lambda each: each["id"])
    assert last["actor"] == "token:admin"
    assert client.post(f"{API}/imports/{last['id']}/withdraw", json={"reason": "wrong"}).is_success
    assert client.get(API).json()["labeled"] == 200


def test_the_registry(two_versions, connect):
    client, row = connect("admin"), week(2).drop(columns="seen_at").to_dict("records")[0] | {"id": "a/b"}

    def scored():
        return client.post(f"{API}/score", json=row).json()["rows"][0]

    assert scored()["version"] == 2
    assert client.patch(f"{API}/versions/1", json={"add_tags": ["sound"]}).json()["tags"] == ["sound"]
    assert [each["version"] for each in client.get(f"{API}/versions?tag=sound").json()] == [1]
    assert client.get(f"{API}/versions/2/lineage").json() == [1]
    assert client.get(f"{API}/versions/1/diff/2").json()["labels"]["added"] > 0
    assert set(table(client.get(f"{API}/versions/1/labels"))["id"]) == set(week(0)["id"])

    before = two_versions.now().isoformat()
    assert client.post(f"{API}/rollback", content='{"reason": "x"}').status_code == 415
    assert (
        client.post(f"{API}/rollback", json={"reason": "noisy"}).json()["version"] == scored()["version"] == 1
    )
    assert client.post(f"{API}/rollback").status_code == 409
    assert client.get(f"{API}/versions/stable", params={"at": before}).json()["version"] == 2
    assert client.post(f"{API}/resume").json()["paused"] is None
    assert client.post(f"{API}/versions/2/promote").json()["channels"] == ["stable"]
    moves = [(each["action"], each["actor"]) for each in client.get(f"{API}/history?channel=stable").json()]
    assert moves[-2:] == [("rollback", "token:admin"), ("promote", "token:admin")]

    assert client.put(f"{API}/overrides/a/b", json={"label": "clean", "reason": "ours"}).is_success
    assert scored()["overridden"]
    assert client.delete(f"{API}/overrides/a/b").status_code == 204
    assert not scored()["overridden"]


def test_streams_are_apart(trained, connect):
    client, other = connect("admin"), trained.home.add_stream("other", "day", None)
    ingest(other, week(3, classes=("clean", "adware")))
    run_cycle(other)
    row = week(4).drop(columns="seen_at").to_dict("records")[0]
    for name, column in (("default", "p_malware"), ("other", "p_adware")):
        assert column in client.post(f"/api/streams/{name}/score", json=row).json()["rows"][0]
    client.post("/pause?stream=other")
    assert [bool(each["paused"]) for each in client.get("/api/streams").json()] == [False, True]
    assert "/sample?stream=other&amp;id=w3-" in client.get("/sample?stream=other&id=w3-0").text
    assert client.get("/sample?id=w3-0").status_code == 404


def test_the_metrics_show_what_needs_attention(trained, connect):
    ingest(trained, week(1))
    run_cycle(with_settings(trained, approval="manual"))
    with trained.write() as tx:
        jobs.change(tx, jobs.CYCLE, failures=3, error="The disk is full.")
        alarms.ring(tx, 1, "silent", "Nothing came.", trained.now())
    later = with_settings(trained, webhook_url="unused").home
    client = connect("admin", home=replace(later, now=lambda: trained.now() + timedelta(weeks=4)))
    client.post(f"{API}/pause")
    client.post(f"{API}/score", content=week(2, classes=["malware"], rows=1).to_csv())
    client.get("/no/such/page")
    found = {
        (sample.name.removeprefix("driftgate_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
    }
    expected = {
        ("live_version", "stable", "default"): 1,
        ("job_failures", "cycle", "default"): 3,
        ("alarms_total", "silent", "default"): 1,
        ("scored_rows_total", "malware", "default"): 1,
        ("http_requests_total", "POST", "/api/streams/{stream}/score", "200"): 1,
        ("http_requests_total", "GET", "none", "404"): 1,
        **{(name, "default"): 1 for name in ("version_held", "promotion_paused", "stream_silent")},
    }
    assert {key: found.get(key) for key in expected} == expected
    assert found["metadata_expiry_timestamp_seconds",] > trained.now().timestamp()
    names = {f"driftgate_{key[0]}" for key in found}
    for rules in ROOT.glob("service/*alert*"):
        assert set(re.findall(r"driftgate_[a-z_]+", rules.read_text())) <= names


def test_the_manual_lists_every_route(connect):
    manual = (ROOT / "docs/http.md").read_text()
    for path in connect().get("/openapi.json").json()["paths"]:
        assert path.removeprefix("/api/streams/{stream}").removeprefix("/v2/models/{stream}") in manual


def test_schemathesis_finds_no_server_error(two_versions, listen, secret, tmp_path):
    # Most requests name a real stream and version, or they would get no further than a 404.
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.stream" = "default"\n')
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{listen()}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {secret('admin')}", "--phases", "examples,fuzzing"]
    command += [
        "--checks",
        "not_a_server_error,response_schema_conformance",
        "--max-examples",
        "8",
        "--seed",
        "1",
    ]
    ran = subprocess.run(
        [*command, "--suppress-health-check", "all"], cwd=tmp_path, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout
    assert int(re.search(r"(\d+) generated", ran.stdout)[1]) > 100


def test_a_period_is_quarantined_and_released_through_every_door(trained, connect, cli):
    client, period = connect("admin"), "2025-W02"
    assert client.put(f"{API}/quarantine/2025-W09").status_code == 404
    assert client.put(f"{API}/quarantine/{period}", json={"reason": "bad sandbox"}).json()["period"] == period
    assert [each["reason"] for each in cli("quarantine", "list", "--json").json] == ["bad sandbox"]
    assert client.delete(f"{API}/quarantine/{period}").status_code == 204
    assert cli("quarantine", "add", period.lower()).code == 0
    with api.connect(trained.home.path) as gate:
        assert (gate.status().quarantined, len(client.get(f"{API}/quarantine").json())) == ([period], 1)
        gate.quarantine.release(period)
        assert gate.quarantine.list() == []
