import hashlib
import json
import subprocess
import sys
from datetime import UTC, datetime

import pandas as pd
import pytest
from weeks import flipped, week

from driftgate import api
from driftgate.store import schema


def listed(cli, *flags):
    return [each["version"] for each in cli("models", "list", *flags, "--json").json]


def test_promote_3_promote_7_roll_back(served, gate, cli, register, pulled):
    for _ in range(4):
        register(served, "held")
    gate.models.promote(1)
    for move in (("promote", 3), ("promote", 7), ("rollback", "--reason", "false alarms")):
        assert cli("models", *move).code == 0
    moves = cli("models", "history", "--channel", "stable", "--json").json[-3:]
    assert [(each["action"], each["version"]) for each in moves] == [
        ("promote", 3),
        ("promote", 7),
        ("rollback", 3),
    ]
    assert moves[-1]["reason"] == "false alarms"
    assert "models resume" in cli("status").out

    gate.ingest(week(3))
    assert gate.update().decision == "held"
    assert pulled(served).version == 3
    assert cli("models", "resume").code == 0
    gate.ingest(week(4))
    assert gate.update().decision == "promoted"
    assert pulled(served).version == 9
    assert gate.models.lineage() == [3, 2, 1]


def test_filters(served, cli, register):
    register(served, "rejected")
    cli("models", "tag", 2, "audited", "q1")
    cli("models", "tag", 3, "q1")
    assert listed(cli) == [1, 2, 3, 4]
    assert listed(cli, "--period", "2025-W03") == [2]
    assert listed(cli, "--period", "2025-W03..") == [2, 3]
    assert listed(cli, "--decision", "rejected") == [4]
    assert listed(cli, "--arm", "supervised", "--period", "..2025-W02", "--decision", "promoted") == [1]
    assert listed(cli, "--tag", "q1") == [2, 3]
    assert listed(cli, "--tag", "q1", "--tag", "audited") == [2]
    cli("models", "tag", 2, "q1", "--remove")
    assert listed(cli, "--tag", "q1") == [3]
    assert cli("models", "list", "--tag", "other").out == "No version matches.\n"


def test_quality_is_of_the_rows_that_each_version_served_even_within_a_period(gate, cli):
    rows = week(3)
    first, second = flipped(rows[:80]), rows[80:]
    for version, part in ((3, first), (1, second)):
        gate.models.promote(version)
        gate.ingest(part.drop(columns="label"))
        gate.queue(1, "random")  # scores what has arrived
    assert gate.models.show(3, quality=True).quality is None
    gate.import_labels(pd.concat([first, second])[["id", "label"]])

    quality = gate.models.show(3, quality=True).quality
    assert quality.labels == 80
    assert quality.accuracy == pytest.approx((gate.score(first, 3)["prediction"] == first["label"]).mean())
    assert gate.models.show(1, quality=True).quality.labels == 100 + 120
    assert listed(cli, "--metric", "f1 >= 90%") == [1, 2]
    assert listed(cli, "--metric", "missed>0.5", "--metric", "labels<100") == [3]


def test_what_was_live_at_a_time(gate, cli):
    before = datetime.now(UTC)
    gate.models.rollback()
    assert cli("models", "show", "--at", before.isoformat(), "--json").json["version"] == 3
    assert gate.models.resolve(at=before.replace(tzinfo=None)) == 3
    assert gate.models.resolve("latest", at=gate.models.show(1).created_at) == 1
    assert gate.models.resolve() == 2


def test_show_gives_the_card_and_notes_stay_text(served, cli):
    cli("models", "note", 3, "\x1b[2J[bold]kept")
    shown = cli("models", "show", "--json").json
    assert shown["lineage"] == [2, 1]
    assert shown["card"]["window"] == {"first": "2025-W02", "last": "2025-W04"}
    assert "\\x1b[2J[bold]kept" in cli("models", "show").out
    cli("models", "note", 3, "")
    assert [each["action"] for each in cli("models", "history", 3, "--json").json] == [
        "promote",
        *["annotate"] * 2,
    ]


def test_memory_and_diff_follow_a_correction(gate, cli, tmp_path):
    given = week(0)[:100]
    gate.set_label("w0-0", flipped(given)["label"][0])
    assert gate.update().version == 4
    cli("models", "labels", 1, "--output", tmp_path / "labels.csv")
    remembered = pd.read_csv(tmp_path / "labels.csv").set_index("id")["label"]
    assert remembered.to_dict() == given.set_index("id")["label"].to_dict()

    found = cli("models", "diff", 1, 4, "--json").json
    assert found["labels"] == {"added": 200, "dropped": 0, "corrected": 1}
    assert {"name": "window.last", "before": "2025-W02", "after": "2025-W04"} in found["changes"]
    old, new = (gate.score(week(2), version)["prediction"] for version in (1, 4))
    assert sum(each["rows"] for each in found["disagreement"]["switches"]) == (old != new).sum()
    assert "The cards agree." in cli("models", "diff", 3, 3).out


def test_export_gives_what_clients_get(served, cli, pulled, tmp_path):
    done = cli("models", "export", "--output", tmp_path / "model.zip", "--json").json
    packed = (tmp_path / "model.zip").read_bytes()
    assert packed == pulled(served).path.read_bytes()
    assert hashlib.sha256(packed).hexdigest() == done["bundle_sha256"]
    cli("models", "export", 2, "--output", tmp_path / "two")
    assert json.loads((tmp_path / "two" / "manifest.json").read_text())["card"]["version"] == 2


def test_a_damaged_version_never_goes_live(served, gate):
    digest = gate.models.show(2).bundle_sha256
    with served.write() as tx:
        damage = schema.artifacts.update().where(schema.artifacts.c.sha256 == digest).values(content=b"x")
        tx.connection.execute(damage)
    for move in (gate.models.rollback, lambda: gate.models.promote(2, channel="canary")):
        with pytest.raises(api.VerificationError):
            move()
    assert [each.channels for each in gate.models.list()] == [[], [], ["stable"]]


def test_mistakes_get_one_message_and_change_nothing(gate, cli, tmp_path):
    before = gate.models.history()
    for arguments, words in [
        (("show", 99), "no version 99"),
        (("show", "prod"), "names no model"),
        (("show", "canary"), "No version is canary"),
        (("show", "--at", "2001-01-01"), "No version was stable"),
        (("show", "--at", "0001-01-01T00:00+05:00"), "outside the years"),
        (("list", "--metric", "f1>=90"), "0.9 or 90%"),
        (("list", "--metric", "auc>0.5"), "false_alarms"),
        (("list", "--arm", "pi"), "pi-model"),
        (("list", "--period", "2025-W09..2025-W02"), "earlier period first"),
        (("tag", 1, " "), "empty"),
        (("tag", 1, "absent", "--remove"), "no tag"),
        (("note", 1, "\udcff"), "not text"),
        (("promote", 1, "--reason", "x" * 10_001), "10,000"),
        (("promote", 3, "--channel", "canary"), "live already"),
        (("rollback", "--channel", "canary"), "No version is on canary"),
        (("export", "--output", tmp_path / "model.onnx"), "two files"),
    ]:
        ran = cli("models", *arguments)
        assert (ran.code, ran.out) == (1, ""), arguments
        assert words in ran.err
    assert gate.models.history() == before


def test_listing_loads_no_numerical_library(served):
    program = (
        "import sys; import driftgate.api; from driftgate.cli.main import app\n"
        "app(['models', 'list', '--home', sys.argv[1]], standalone_mode=False)\n"
        "print(sorted({'numpy', 'pandas', 'pyarrow', 'torch', 'onnxruntime'} & set(sys.modules)))"
    )
    out = subprocess.check_output([sys.executable, "-c", program, served.home.path], text=True)
    assert "stable" in out
    assert out.endswith("[]\n")
