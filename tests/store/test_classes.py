"""A class without labels is gone from every list, and keeps only its place."""

import pytest
from databases import database_url  # noqa: F401
from weeks import week

from driftgate.errors import InputError
from driftgate.records import Label
from driftgate.store import classes, streams
from driftgate.workflows.admin import backup
from driftgate.workflows.intake.imports import withdraw
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.intake.labels import add_labels, set_label
from driftgate.workflows.release.overrides import add_override


@pytest.fixture(autouse=True)
def one_week(stream, monkeypatch):
    monkeypatch.setattr(classes, "LABELS_AT_ONCE", 2)
    ingest(stream, week(0))


def profile(stream):
    with stream.read() as tx:
        return tx.profile


def label(stream, name, *numbers):
    return add_labels(stream, [Label(f"w0-{number}", name) for number in numbers])


def test_a_withdrawn_class_makes_way_and_keeps_its_place(stream):
    mistake = label(stream, "trojan.", 0, 1)
    with pytest.raises(InputError, match="differ only in punctuation"):
        label(stream, "trojan", 2)
    withdraw(stream, mistake.import_id)
    assert profile(stream).labeled_classes == ["clean", "malware"]
    with pytest.raises(InputError, match=r"Give one of 'clean', 'malware'\."):
        add_override(stream, "w0-0", "trojan.", "why")

    assert label(stream, "trojan", 2).new_classes == ["trojan"]
    assert profile(stream).classes == ["clean", "malware", "trojan.", "trojan"]
    with pytest.raises(InputError, match="differ only in punctuation"):
        label(stream, "trojan.", 3)


def test_a_class_is_corrected_one_label_at_a_time_and_the_old_file_undoes_nothing(stream):
    label(stream, "trojan.", 0, 1, 2)
    for number, left in enumerate([["trojan.", "trojan"], ["trojan.", "trojan"], ["trojan"]]):
        set_label(stream, f"w0-{number}", "trojan")
        assert profile(stream).labeled_classes[2:] == left
    assert label(stream, "trojan.", 0, 1, 2).repeated == 3
    with pytest.raises(InputError, match="differ only in punctuation"):
        set_label(stream, "w0-0", "trojan!")


def test_a_class_comes_back_with_its_labels(stream):
    label(stream, "claen", *range(5))
    correction = label(stream, "worm", *range(5))
    assert profile(stream).retired_classes == ["claen"]
    withdraw(stream, correction.import_id)
    assert profile(stream).retired_classes == ["worm"]
    assert label(stream, "Worm", 7).new_classes == ["worm"]
    assert profile(stream).labeled_classes == ["clean", "malware", "claen", "worm"]


def test_the_clean_class_is_the_one_that_has_labels(stream):
    ids = week(0).query("label == 'clean'")["id"]
    with pytest.raises(InputError, match="clean class is 'clean'"):
        add_labels(stream, [Label(name, "benign") for name in ids[1:]])
    add_labels(stream, [Label(name, "benign") for name in ids])
    with stream.read() as tx:
        assert tx.classes.clean == "benign"


def test_an_upgrade_finds_the_classes_that_lost_their_labels_before(stream):
    with stream.write() as tx:
        streams.change(tx, classes=["clean", "malware", "claen"])
    backup.upgrade(stream.home)
    assert profile(stream).retired_classes == ["claen"]
