"""What a team meets when it brings its own feeds."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from weeks import week

from driftgate.records import ABSENT, INCUMBENT, SERVED
from driftgate.tables.choices import Choices
from driftgate.workflows.intake.ingest import IngestOptions, ingest
from driftgate.workflows.intake.predictions import record_predictions
from driftgate.workflows.snapshot.evidence import period_evidence


def digests(kind, count):
    return [hashlib.new(kind, b"%d" % number).hexdigest() for number in range(count)]


def saved(folder, frame, name="table.csv"):
    frame.to_csv(folder / name, index=False)
    return folder / name


def test_the_queue_carries_metadata_and_takes_families_back(cli, stream, tmp_path):
    rows = week(0, 6, labeled=0).assign(path="=a.exe", source="mail", family=["zbot", *[None] * 5])
    ingest(stream, rows)
    queue = "labels", "queue", "--output", (file := tmp_path / "queue.csv")
    assert cli(*queue, "--count", 6).code == 0
    assert cli(*queue, "--outstanding").code == 0, "An untouched file may be replaced."
    sent = pd.read_csv(file, dtype=str)
    assert list(sent) == ["id", "label", "family", "reason", "path", "sample.source", "sample.family"]
    assert set(sent["path"]) == {"'=a.exe"}
    sent.assign(family="qbot").to_csv(file, index=False)
    assert "nobody has imported" in " ".join(cli(*queue, "--outstanding").err.split())
    assert cli("labels", "import", file, "--json").json["families"] == 6
    assert len(cli(*queue, "--outstanding", "--count", 2, "--json").json) == 2


def test_an_override_binds_a_digest_in_any_spelling_and_by_a_second_hash(cli, trained, tmp_path):
    sha, md5 = digests("sha256", 4), digests("md5", 4)
    rows = week(1, 4, classes=["malware"]).assign(id=sha, md5=md5)
    ingest(trained, rows[:2])
    for key in (sha[0].upper(), md5[1], md5[2].upper(), sha[3], sha[3].upper()):
        assert cli("override", "add", key, "clean", "--reason", "ours").code == 0
    assert len(cli("override", "list", "--json").json) == 4
    assert cli("override", "remove", sha[3]).code == 0

    def overridden(frame):
        return [line.endswith("rue") for line in cli("score", saved(tmp_path, frame)).out.splitlines()[1:]]

    assert overridden(rows) == [True, True, True, False]
    assert overridden(rows.drop(columns="md5").assign(id=rows["id"].str.upper())) == [
        True,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    "said", [("0.03", "0.97"), ("0,2", "1"), (-40, 250), ("Benign", "malicious")], ids=str
)
def test_an_incumbent_is_compared_by_its_scores_or_its_own_words(trained, said):
    rows = week(1)
    is_malware = (rows["label"] == "malware").to_numpy()
    given = [None, *np.where(is_malware, said[1], said[0])[1:].tolist()]
    if said == (-40, 250):
        given[1:] += np.arange(199) / 100
    ingest(trained, rows.assign(av=given), IngestOptions(Choices(incumbent_column="av")))
    record_predictions(trained)
    with trained.read() as tx:
        verdicts = period_evidence(tx, tx.calendar.parse("2025-W03")).predictions
    assert verdicts[INCUMBENT][0] == ABSENT
    assert (verdicts[INCUMBENT] == is_malware)[1:].mean() >= (verdicts[SERVED] == is_malware)[1:].mean() > 0.9


def test_no_list_in_a_message_is_unbounded(cli, stream, tmp_path):
    rows = week(0, 900).assign(label=[f"{'long ' * 60}class {number}" for number in range(900)])
    imported = cli("labels", "import", saved(tmp_path, rows[["id", "label"]]))
    assert "870 more" in imported.out
    assert max(len(imported.out), len(cli("status").out)) < 6000
