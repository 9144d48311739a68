"""What a team meets when it brings its own feeds."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from databases import database_url  # noqa: F401
from weeks import week

from driftgate.errors import InputError
from driftgate.records import ABSENT, INCUMBENT, SERVED
from driftgate.store import features, samples
from driftgate.tables.choices import Choices
from driftgate.workflows.admin.checkup import check
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake.imports import withdraw
from driftgate.workflows.intake.ingest import IngestOptions, ingest
from driftgate.workflows.intake.labels import set_label
from driftgate.workflows.intake.predictions import record_predictions
from driftgate.workflows.reporting.explain import explain
from driftgate.workflows.reporting.views import list_reports
from driftgate.workflows.scoring import load_scorer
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


@pytest.mark.parametrize("text", ["a\0b", "a,b,c,d\ne,f,g,h\ni,j,k,l\nm,n,o,p"])
def test_no_metadata_keeps_the_queue_from_coming_back(cli, stream, tmp_path, text):
    ingest(stream, week(0, 3, labeled=0).assign(command=text))
    queue = "labels", "queue", "--output", (file := tmp_path / "queue.csv")
    assert cli(*queue).code == cli(*queue, "--outstanding").code == 0
    file.write_text(file.read_text().replace('",,"', '",clean,"').replace(",,", ",clean,"))
    assert cli("labels", "import", file, "--json").json["new"] == 3


def test_slices_join_the_spellings_of_a_family_and_cut_long_values(cli, trained, tmp_path):
    file = saved(tmp_path, week(1).assign(family=["Emotet", "emotet"] * 100, packer="p" * 300))
    slices = cli("evaluate", file, "--by", "family", "--json").json["slices"]
    assert [(each["value"], each["rows"]) for each in slices] == [("Emotet", 200)]
    assert f"\n{'p' * 77}...  " in cli("evaluate", file, "--by", "packer").out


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


def test_a_label_column_that_was_taken_for_a_feature_is_pointed_at_and_can_be_undone(cli, stream, tmp_path):
    rows = week(0, 60).assign(Class=lambda each: (each["label"] == "malware") * 1)[
        ["f0", "f1", "f2", "Class"]
    ]
    file = saved(tmp_path, rows)
    assert "--label-column Class" in " ".join(cli("ingest", file, "--dry-run").out.split())
    assert "imports withdraw 2`" in " ".join(cli("ingest", file).out.split())
    assert "imports withdraw 2`" in " ".join(cli("ingest", file, "--label-column", "class").err.split())
    assert cli("imports", "withdraw", 2).code == cli("ingest", file, "--label-column", "class").code == 0
    found = cli("status", "--json").json
    assert (found["samples"], found["labeled"], found["features"]) == (60, 60, 3)


@pytest.mark.parametrize(
    ("columns", "likely"),
    [
        ({"scan": ["Benign", "zbot", "zbot"]}, "scan"),
        ({"bad": [0, 1, 1]}, "bad"),
        ({"signed": [0, 1, 1], "packed": [1, 0, 1], "result": [0.5, 0.1, 0.2]}, None),
    ],
)
def test_the_likely_label_column(stream, columns, likely):
    assert ingest(stream, pd.DataFrame({"size": [5, 6, 7], **columns})).likely_label_column == likely


def profile_of(stream):
    with stream.read() as tx:
        return tx.profile


def test_a_withdrawal_takes_back_features_and_flags_even_after_a_version_learned_them(trained):
    before, wrong = profile_of(trained), week(1).assign(row=range(200), note="a", junk=1)
    choices = Choices(ignore=("junk",), category=("note",), unlabeled=("todo",))
    done = ingest(trained, wrong, IngestOptions(choices, add_features=True, rescan="keep-first"))
    set_label(
        trained, "w0-0", "", family="zbot"
    )  # The first week's report is written again, with the new feature.
    assert run_cycle(trained).decision == "promoted"
    withdraw(trained, done.import_id)
    assert profile_of(trained) == before
    ingest(trained, week(1))
    assert run_cycle(trained).decision == "promoted"
    assert len(list_reports(trained)) == 2
    assert load_scorer(trained).manifest.features == tuple(before.features)
    assert explain(trained, "w1-0").verdict.version == 2 and check(trained.home).problems == []


def test_a_rescan_is_refused_kept_or_taken_and_can_be_withdrawn(stream):
    def stored():
        with stream.read() as tx:
            keys = np.array([each.key for _, each in sorted(samples.by_id(tx, list("abc")).items())])
            names = features.read_strings(tx, keys[:1]).names.to_pylist()
            return features.read(tx, keys)[:, 0].tolist(), names

    first = pd.DataFrame({"id": list("ab"), "size": [1, 2], "imports": [["x"], ["y"]]})
    again = pd.DataFrame({"id": list("abcc"), "size": [1.5, 2, 3, 4], "imports": [["z"], ["y"], [], []]})
    ingest(stream, first)
    with pytest.raises(InputError, match="--rescan keep-first or --rescan take-new"):
        ingest(stream, again)
    assert ingest(stream, again, IngestOptions(rescan="keep-first")).rescanned == 2
    assert ingest(stream, again).import_id is None, "The stream remembers."
    assert ingest(stream, again, IngestOptions(rescan="take-new", dry_run=True)).rescanned == 2
    assert stored() == ([1, 2, 3], ["imports=x"])
    taken = ingest(stream, again.assign(more=7), IngestOptions(rescan="take-new", add_features=True))
    assert stored() == ([1.5, 2, 4], ["imports=z"]) and check(stream.home).problems == []
    withdraw(stream, taken.import_id)
    assert stored() == ([1, 2, 3], ["imports=x"]) and check(stream.home).problems == []
    assert ingest(stream, first).rescanned == 0


def test_a_flag_takes_effect_or_is_refused(cli, trained, tmp_path):
    file = saved(tmp_path, week(1, 3).assign(source="vendor"))
    for command in (["score"], ["labels", "import"], ["replay"], ["ingest"]):
        assert "Check --id-column" in " ".join(cli(*command, file, "--id-column", "sha").err.split())
    assert cli("labels", "import", file, "--time-column", "seen_at", "--ignore", "source").code == 0
    assert "--seen-at is not used" in cli("ingest", file, "--seen-at", "2025-02-01").out
    label = explain(trained, "w1-0").labels[0]
    assert (label.source, label.known_at) == ("analyst", week(1)["seen_at"][0])
    assert "not compared: 'vendor'" in " ".join(
        cli("ingest", file, "--incumbent-column", "source").out.split()
    )
