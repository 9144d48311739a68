from datetime import UTC, datetime

import pytest

from driftgate.errors import InputError
from driftgate.records import Label
from driftgate.tables.choices import Choices
from driftgate.tables.labels import read_labels


def test_labels_come_with_source_and_time_and_blanks_are_skipped(save):
    path = save(
        "Round 3\nID;why;Label;Source;Known At\n007;odd;1,0;lab;31.12.2026\nb;odd;;;\nc;;cat;;\n;end;;;\n"
    )
    assert read_labels(path, Choices()) == [
        Label("007", "1", "lab", datetime(2026, 12, 31, tzinfo=UTC)),
        Label("c", "cat"),
    ]


@pytest.mark.parametrize("header", ["sha,family", "id,label"])
def test_remembered_names_give_way_to_the_plain_ones(save, header):
    choices = Choices(id_column="sha", label_column="family", ignore=("label",))
    assert read_labels(save(f"{header}\na,zbot\n"), choices) == [Label("a", "zbot")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("id,verdict\na,zbot\n", "--label-column"), ("id,label\na,\n,zbot\n", "row 2.*id is empty")],
)
def test_a_label_needs_its_columns_and_its_id(save, text, cause):
    with pytest.raises(InputError, match=cause):
        read_labels(save(text), Choices())


@pytest.mark.parametrize("text", ["", "id,label\n"])
def test_an_empty_file_has_no_labels(save, text):
    assert read_labels(save(text), Choices()) == []
