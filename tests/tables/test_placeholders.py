"""A word that stands for "no label" never becomes a class unless the user says so."""

import pandas as pd
import pytest
from weeks import week

from driftgate.errors import InputError
from driftgate.records import Label
from driftgate.store import streams
from driftgate.tables.choices import Choices
from driftgate.workflows.intake.ingest import IngestOptions, ingest
from driftgate.workflows.intake.labels import add_labels, import_labels, set_label
from driftgate.workflows.replay.run import ReplayPlan, replay

WORDS = "unknown|Unlabeled|UNLABELLED|pending|TBD|t.b.d.|None|to-do|not labeled|no_label|Pending review|??|(blank)"


def classes(stream):
    with stream.read() as tx:
        return tx.profile.classes


def saying(number, word):
    return week(number, rows=3).assign(label=["clean", "malware", word])


@pytest.mark.parametrize("word", WORDS.split("|"))
def test_a_placeholder_is_asked_about(read, word):
    text = f"x,label\n1,clean\n2,{word}\n"
    for choices in ({}, {"minus_one": "class"}, {"keep_class": ("unsure",)}):
        with pytest.raises(InputError, match=r"row 2, column 'label'.*--unlabeled .* or --keep-class"):
            read(text, **choices)
    assert read(text, unlabeled=(word.swapcase(),)).labels == ["clean", None]
    assert read(text, keep_class=(word,)).labels == ["clean", word]


def test_real_classes_and_an_incumbents_verdicts_are_not_asked_about(read):
    names = ["unruy", "nanocore", "+", "0", "Trojan.Unknown"]
    assert read(pd.DataFrame({"x": 1, "label": names})).labels == names
    assert read("x,old\n1,unknown\n", incumbent_column="old").incumbent == ["unknown"]


def test_one_message_gives_the_flags_for_every_word(stream, cli, tmp_path):
    week(0, rows=3).assign(label=["clean", "TBD", "not labeled"]).to_csv(
        file := tmp_path / "a.csv", index=False
    )
    assert "--unlabeled TBD --unlabeled 'not labeled'" in " ".join(cli("ingest", file).err.split())
    assert (
        cli("ingest", file, "--unlabeled", "TBD", "--unlabeled", "not labeled", "--json").json["labeled"] == 1
    )


def test_the_stream_remembers_the_answer_until_it_gets_another(stream):
    ingest(stream, saying(0, "unknown"), IngestOptions(Choices(unlabeled=("unknown",))))
    assert ingest(stream, saying(1, "Unknown")).labeled == 2
    assert import_labels(stream, pd.DataFrame({"id": ["w0-2"], "label": "unknown"})).new == 0
    with pytest.raises(InputError, match="--unlabeled pending"):
        import_labels(stream, pd.DataFrame({"id": ["w0-2"], "label": "pending"}))
    assert classes(stream) == ["clean", "malware"]
    ingest(stream, saying(2, "unknown"), IngestOptions(Choices(keep_class=("unknown",))))
    assert ingest(stream, saying(3, "unknown")).labeled == 3


def test_a_stream_that_has_such_a_class_goes_on(stream):
    add_labels(stream, [Label("early", "unknown")], choices=Choices(keep_class=("unknown",)))
    with stream.write() as tx:
        streams.change(tx, choices={})  # as in a stream from before the question was asked
    assert add_labels(stream, [Label("other", "UNKNOWN")]).new == 1
    assert ingest(stream, saying(0, "Unknown")).labeled == 3
    assert import_labels(stream, pd.DataFrame({"id": ["w0-1"], "label": "unknown"})).new == 1


@pytest.mark.parametrize("word", ["unknown", "T.B.D.", "-1", "-1.0", "#N/A", "later", "two\nlines"])
def test_a_typed_placeholder_is_refused(stream, cli, word):
    ingest(stream, saying(0, "later"), IngestOptions(Choices(unlabeled=("later",))))
    ran = cli("labels", "set", "--", "w0-2", word)
    assert ran.code == 1
    assert "unlabeled" in ran.err or "not a label" in ran.err
    with pytest.raises(InputError):  # as the dashboard's queue saves them
        add_labels(stream, [Label("w0-0", "adware"), Label("w0-2", word)])
    assert classes(stream) == ["clean", "malware"]


def test_a_typed_number_is_the_class_that_a_table_would_give(stream):
    ingest(stream, saying(0, "101"))
    assert set_label(stream, "w0-0", "101.0").new_classes == []


def test_an_import_of_labels_remembers_its_answers_and_not_its_columns(stream):
    ingest(stream, saying(0, None))
    answers = Choices(id_column="hash", unlabeled=("pending", "malware"), keep_class=("unknown",))
    assert (
        import_labels(stream, pd.DataFrame({"hash": ["w0-2"], "label": "pending"}), choices=answers).new == 0
    )
    assert ingest(stream, saying(1, "Pending")).labeled == 2
    assert set_label(stream, "w0-2", "unknown").new_classes == ["unknown"]
    minus_one = pd.DataFrame({"id": ["w0-0", "w0-1"], "label": ["-1", "adware"]})
    import_labels(stream, minus_one, choices=Choices(minus_one="unlabeled"))
    assert ingest(stream, saying(2, "-1")).labeled == 2


def test_a_replay_honours_the_answers(stream):
    weeks = pd.concat([week(number, classes=("clean", "malware", "adware")) for number in range(2)])
    weeks["label"] = (
        weeks["label"].replace({"adware": "unknown", "malware": "-1"}).mask(weeks.index < 9, "TBD")
    )
    choices = Choices(keep_class=("unknown",), unlabeled=("tbd",), minus_one="class")
    done = replay(weeks, ReplayPlan(choices=choices), stream.settings)
    assert list(done.classes.names) == ["-1", "clean", "unknown"]


def test_extract_takes_the_answers_and_the_stream_remembers_them(stream, cli, tmp_path):
    pytest.importorskip("lief")
    (folder := tmp_path / "files").mkdir()
    for name in "abc":
        (folder / name).write_text(name * 99)
    (listing := tmp_path / "labels.csv").write_text("id,label\na,pending\nb,unknown\n")
    command = "extract", folder, "--labels", listing, "--label", "clean", "--jobs", 1, "--json"
    assert "--unlabeled pending" in " ".join(cli(*command).err.split())
    assert cli(*command, "--unlabeled", "pending", "--keep-class", "unknown").json["labeled"] == 2
    assert cli(*command).json["labeled"] == 2
    assert classes(stream) == ["clean", "unknown"]
