from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from databases import database_url  # noqa: F401
from weeks import week

from driftgate.errors import InputError
from driftgate.records import Label
from driftgate.store import labels
from driftgate.workflows.intake.imports import withdraw
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.intake.labels import add_labels, export_labels, import_labels, set_label
from driftgate.workflows.status import status


def winner(stream, sample_id="w0-0"):
    table = pd.concat(map(pd.DataFrame, export_labels(stream))).set_index("id")
    return table["label"].get(sample_id)


def one_row(label):
    return week(0, rows=1).assign(label=label)


def test_a_known_id_with_another_label_is_a_correction_that_the_old_file_does_not_undo(stream):
    ingest(stream, one_row("clean"))
    assert ingest(stream, one_row("malware")).corrected == 1
    ingest(stream, one_row("clean"))
    assert winner(stream) == "malware"
    with stream.read() as tx:
        assert [label.name for label in labels.history(tx, ["w0-0"])["w0-0"]] == ["clean", "malware"]


def test_an_old_export_does_not_undo_a_correction(stream):
    ingest(stream, one_row(None))
    set_label(stream, "w0-0", "clean")
    exported = pd.concat(map(pd.DataFrame, export_labels(stream)))
    set_label(stream, "w0-0", "malware")
    assert import_labels(stream, exported).repeated == 1
    assert import_labels(stream, exported[["id", "label"]]).repeated == 1
    assert winner(stream) == "malware"
    set_label(stream, "w0-0", "clean")
    assert winner(stream) == "clean"


def test_a_vendor_never_overrules_an_analyst(stream):
    ingest(stream, one_row(None))
    add_labels(stream, [Label("w0-0", "clean", "Analyst")])
    assert add_labels(stream, [Label("w0-0", "malware", "vendor")]).outranked == 1
    assert winner(stream) == "clean"


def test_within_a_source_the_newest_wins_whatever_the_order_of_arrival(stream):
    ingest(stream, one_row(None))
    monday = datetime(2025, 1, 6, tzinfo=UTC)
    add_labels(stream, [Label("w0-0", "malware", known_at=monday + timedelta(days=2))])
    add_labels(stream, [Label("w0-0", "clean", known_at=monday)])
    assert winner(stream) == "malware"


def test_a_label_may_come_before_its_sample(stream):
    assert add_labels(stream, [Label("w0-0", "malware")]).waiting == 1
    assert status(stream).labeled == 0
    ingest(stream, one_row(None))
    assert (winner(stream), status(stream).labeled) == ("malware", 1)


def test_a_label_does_not_spread_to_rows_with_the_same_features(stream):
    ingest(stream, pd.concat([one_row("malware"), one_row(None).assign(id="copy")], ignore_index=True))
    assert (winner(stream, "copy"), status(stream).labeled) == (None, 1)


def test_another_spelling_is_the_same_class(stream):
    ingest(stream, week(0))
    add_labels(stream, [Label("w0-0", "MALWARE")])
    assert (winner(stream), status(stream).classes) == ("malware", ["clean", "malware"])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([Label("w0-0", "clean"), Label("w0-0", "malware")], "as both"),
        ([Label("w0-0", "benign")], "clean class is 'clean'"),
        ([Label("w0-0", "clean", known_at=datetime(2999, 1, 1, tzinfo=UTC))], "in the future"),
        ([Label(f"x{row}", f"class {row}") for row in range(1001)], "past 1000 classes"),
    ],
)
def test_doubtful_labels_are_refused_whole(stream, given, message):
    ingest(stream, week(0, labeled=0.5))
    with pytest.raises(InputError, match=message):
        add_labels(stream, [Label("w0-150", "clean"), *given])
    assert (status(stream).labeled, status(stream).classes) == (100, ["clean", "malware"])


def test_withdrawn_labels_count_no_more(stream):
    ingest(stream, one_row("clean"))
    withdraw(stream, set_label(stream, "w0-0", "malware").import_id, "a slip")
    assert winner(stream) == "clean"


@pytest.mark.parametrize("slip", ["benign.", "Benign?", "**benign**"])
def test_punctuation_does_not_make_a_new_class(stream, slip):
    add_labels(stream, [Label("a", "benign")])
    with pytest.raises(InputError, match="differ only in punctuation"):
        add_labels(stream, [Label("b", slip)])
    assert add_labels(stream, [Label("b", "benign.tool")]).new_classes == ["benign.tool"]
