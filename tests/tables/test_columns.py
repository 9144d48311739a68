"""What each column is taken to be, and how it is matched to a stream's features."""

import numpy as np
import pandas as pd
import pytest

from driftgate.errors import InputError
from driftgate.tables import limits
from driftgate.tables.choices import Choices
from driftgate.tables.samples import read_samples

KNOWN = ("a", "b")


def test_features_are_matched_by_name(read):
    assert read("b,id,a\n2,x,1\n", KNOWN).rows == [[1, 2]]
    assert read("B ,A\n2,1\n", KNOWN).rows == [[1, 2]]
    assert read("A,a\n2,1\n", ("a", "A")).rows == [[1, 2]]


def test_a_missing_column_is_refused_unless_absent_means_zero(read):
    with pytest.raises(InputError, match=r"feature 'a'.*--absent-is-zero"):
        read("b\n2\n", KNOWN)
    assert read("b\n2\n", KNOWN, absent_is_zero=True).rows == [[0, 2]]


def test_a_new_column_is_refused_added_or_skipped(read):
    text = "c,a,b\n3,1,2\n"
    with pytest.raises(InputError, match=r"no feature 'c'.*--add-features"):
        read(text, KNOWN)
    added = read(text, KNOWN, add_features=True)
    assert (added.layout.features, added.rows) == (("a", "b", "c"), [[1, 2, 3]])
    for table in (read(text, KNOWN, skip_extra=True), read(text, KNOWN, ignore=("C",))):
        assert (table.layout.ignored, table.rows) == (("c",), [[1, 2]])


def test_an_empty_or_constant_column_is_a_feature_all_along(read):
    features = read("id,a,b\nx,,7\ny,,7\n").layout.features
    assert features == KNOWN
    assert read("id,a,b\nz,1.5,8\n", features).rows == [[1.5, 8]]


def test_a_feature_that_turns_out_to_be_text_can_be_ignored(read):
    with pytest.raises(InputError, match="--ignore"):
        read("a,b\nword,2\n", KNOWN)
    assert read("a,b\nword,2\n", KNOWN, ignore=("a",)).rows == [[None, 2]]


def test_a_text_column_may_be_empty_for_a_whole_week(read):
    assert read("a,b,note\n1,2,\n", KNOWN).layout.features == KNOWN


def test_chosen_columns_are_never_features(read):
    text = "sha,when,family,av,label,a\n1,2026-01-05,zbot,1,1,5\n"
    table = read(text, id_column="sha", time_column="when", label_column="family", incumbent_column="av")
    assert (table.ids, table.labels, table.incumbent) == (["1"], ["zbot"], ["1"])
    assert (table.layout.features, table.layout.metadata) == (("a",), ("label",))


def test_a_remembered_column_may_be_absent(read):
    chunk = read("a\n1\n", label_column="family", incumbent_column="av", ignore=("junk",)).chunks[0]
    assert chunk.ids is chunk.seen_at is chunk.labels is chunk.incumbent is None


def test_scoring_does_not_read_labels_or_dates(read):
    table = read("id,seen_at,label,a\nx,soon,-1,1\n", ("a",), with_labels=False)
    assert (table.ids, table.labels, table.times, table.rows) == (["x"], [], [], [[1]])


def test_identical_rows_are_all_kept(read):
    assert read("a,b\n1,2\n1,2\n").rows == [[1, 2], [1, 2]]
    assert read(pd.DataFrame([[np.nan, np.nan]] * 2)).rows == [[None, None]] * 2


def test_what_comes_a_million_rows_in_is_still_noticed(read, save):
    start = "a,note\n" + "1.25,\n" * 1_000_000
    with pytest.raises(InputError, match="row 1,000,001, column 'a', 'oops' is not a number"):
        read(start + "oops,late\n")
    assert read_samples(save(start + "2,late\n"), Choices()).layout.metadata == ("note",)


@pytest.mark.parametrize("form", ["frame", "parquet", "jsonl"])
def test_chunks_are_bounded_and_in_order(read, monkeypatch, form):
    monkeypatch.setattr(limits, "CHUNK_CELLS", 400)
    monkeypatch.setattr(limits, "LEAST_CHUNK_ROWS", 1)
    frame = pd.DataFrame({"id": range(500), "a": range(500), "b": 0.5})
    forms = {
        "frame": frame,
        "parquet": frame.to_parquet(),
        "jsonl": frame.to_json(orient="records", lines=True),
    }
    table = read(forms[form])
    assert table.ids == [str(n) for n in range(500)]
    assert all(chunk.values.size <= 400 and chunk.values[0, 0] == chunk.first_row for chunk in table.chunks)


def test_twenty_thousand_features(read):
    names = [f"f{n}" for n in range(20_000)]
    table = read(",".join(names) + "\n" + ",".join("01" * 10_000) + "\n")
    assert (list(table.layout.features), table.rows) == (names, [[0, 1] * 10_000])
