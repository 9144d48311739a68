from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from publishing.publisher import bundle_of, tiny_model

from driftgate.client import Scorer
from driftgate.errors import InputError
from driftgate.records import Override
from driftgate.tables import limits
from driftgate.tables.choices import Choices

NOW = datetime(2026, 3, 6, tzinfo=UTC)
ROWS = np.array([[0, 1], [1, 0], [0, 500]], np.float32)


def scorer(*overrides, **manifest):
    return Scorer(bundle_of(tiny_model(1), **manifest), 7, overrides)


def test_an_override_changes_the_prediction_and_not_the_probabilities():
    columns = (
        scorer(Override("x", "unwanted", "a class the model lacks")).score(ROWS, list("xyz"), NOW).columns()
    )
    assert columns == {
        "id": ["x", "y", "z"],
        "prediction": ["unwanted", "clean", "malware"],
        "p_clean": pytest.approx([0.2689, 0.7311, 0], abs=1e-4),
        "p_malware": pytest.approx([0.7311, 0.2689, 1], abs=1e-4),
        "version": [7, 7, 7],
        "unfamiliar": [False, False, True],
        "overridden": [True, False, False],
    }


def test_an_override_ends_at_its_expiry():
    one = scorer(Override("x", "clean", "for the weekend", expires_at=NOW))
    assert one.score(ROWS[:1], ["x"], NOW - timedelta(seconds=1)).predictions == ["clean"]
    assert one.score(ROWS[:1], ["x"], NOW).predictions == ["malware"]


def test_no_override_binds_a_row_number():
    verdicts = scorer(Override("1", "clean", "the sample whose id is 1")).score(ROWS, None, NOW)
    assert verdicts.ids == ["1", "2", "3"]
    assert not verdicts.overridden.any()


@pytest.mark.parametrize(
    ("features", "ids", "cause"),
    [
        (np.zeros((1, 3)), None, r"\[rows, 2\]"),
        (np.zeros(2), None, r"\[rows, 2\]"),
        (ROWS, ["x"], "1 ids for 3 rows"),
        (np.array([[0, 0], [0, -np.inf]]), None, "Row 2, feature 'b'"),
        (np.array([[1e39, np.nan]]), None, "Row 1, feature 'a'"),
    ],
)
def test_a_bad_matrix_is_refused(features, ids, cause):
    with pytest.raises(InputError, match=cause):
        scorer().score(features, ids, NOW)


def test_a_frame_is_matched_by_name_and_keeps_its_index():
    frame = pd.DataFrame({"b": ROWS[:, 1], "size": 9, "id": [5, 6, 7], "a": ROWS[:, 0]}, index=[30, 10, 10])
    one = scorer(Override("6", "malware", "seen in the wild"))
    expected = pd.DataFrame(one.score(ROWS, ["5", "6", "7"], NOW).columns(), index=frame.index)
    pd.testing.assert_frame_equal(one.score_frame(frame, NOW), expected)
    assert list(one.score_frame(frame[:0], NOW)) == list(expected)


def test_a_wholly_blank_row_of_a_frame_keeps_its_place():
    frame = pd.DataFrame({"a": [0, np.nan, 1], "b": [1, np.nan, 0]})
    assert scorer().score_frame(frame, NOW)["prediction"][[0, 2]].tolist() == ["malware", "clean"]


def test_a_missing_column_is_refused_unless_absent_means_zero():
    frame = pd.DataFrame({"b": [1, -1]})
    with pytest.raises(InputError, match="lacks"):
        scorer().score_frame(frame, NOW)
    assert scorer(absent_is_zero=True).score_frame(frame, NOW)["prediction"].tolist() == ["malware", "clean"]


def test_rows_are_numbered_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "chunk_rows", lambda _: 100)
    pd.DataFrame({"a": np.arange(350), "b": 99.5}).to_parquet(path := tmp_path / "rows.parquet")
    chunks = list(scorer().score_table(path, Choices(), NOW))
    assert len(chunks) > 1
    assert [int(number) for chunk in chunks for number in chunk.ids] == list(range(1, 351))
    assert [name for chunk in chunks for name in chunk.predictions] == ["malware"] * 100 + ["clean"] * 250
