"""A word that stands for "no label" never becomes a class unless the user says so."""

import pandas as pd
import pytest
from weeks import week

from driftgate.errors import InputError
from driftgate.records import Label
from driftgate.store import streams
from driftgate.tables.choices import Choices
from driftgate.workflows.ingest import IngestOptions, ingest
from driftgate.workflows.labels import add_labels, import_labels

WORDS = "unknown|Unlabeled|UNLABELLED|pending|TBD|t.b.d.|None|to-do|not labeled|no_label|Pending review|??|(blank)"


def classes(stream):
    with stream.read() as tx:
        return streams.profile(tx).classes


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
    add_labels(stream, [Label("early", "unknown")])
    assert ingest(stream, saying(0, "Unknown")).labeled == 3
    assert import_labels(stream, pd.DataFrame({"id": ["w0-1"], "label": "unknown"})).new == 1
