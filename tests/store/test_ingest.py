from datetime import UTC, datetime

import numpy as np
import pytest
from databases import database_url  # noqa: F401
from sqlalchemy import select
from weeks import FEATURES, week

from driftgate.errors import InputError
from driftgate.store import blocks, features, samples, schema
from driftgate.tables import limits
from driftgate.tables.choices import Choices
from driftgate.workflows.intake.imports import list_imports, withdraw
from driftgate.workflows.intake.ingest import IngestOptions, ingest
from driftgate.workflows.status import status


def stored(stream, ids):
    with stream.read() as tx:
        found = samples.by_id(tx, ids)
        return features.read(tx, np.array([found[name].key for name in ids]))


def test_samples_come_back_by_id_whatever_the_order_of_columns(stream):
    first, second = week(0), week(1, labeled=0.25)
    ingest(stream, first)
    done = ingest(stream, second[second.columns[::-1]])
    assert (done.rows, done.new, done.labeled, done.periods) == (200, 200, 50, ["2025-W03"])
    expected = [second[FEATURES].iloc[7], first[FEATURES].iloc[3]]
    assert (stored(stream, ["w1-7", "w0-3"]) == np.array(expected)).all()
    found = status(stream)
    assert (found.samples, found.labeled, found.features, found.periods) == (400, 250, 12, 2)


def test_values_too_fine_for_a_model_are_stored_exactly(stream):
    ingest(stream, week(0, rows=2).assign(f0=[2**40 + 1, 0.1]))
    with stream.read() as tx:
        assert features.exact_values(tx, 1)[:, 0].tolist() == [2**40 + 1, 0.1]


def test_the_same_file_again_adds_nothing_even_in_another_format(stream, tmp_path):
    week(0).to_parquet(tmp_path / "a.parquet")
    week(0).to_csv(tmp_path / "a.csv", index=False)
    assert ingest(stream, tmp_path / "a.parquet").new == 200
    again = ingest(stream, tmp_path / "a.csv")
    assert (again.new, again.import_id, len(list_imports(stream))) == (0, None, 1)


def test_a_known_id_with_other_features_is_refused_and_nothing_of_the_file_is_kept(stream, monkeypatch):
    ingest(stream, week(0))
    clash = week(1, classes=("clean", "adware"))
    clash.loc[199, "id"] = "w0-5"
    monkeypatch.setattr(limits, "CHUNK_CELLS", 600)
    with pytest.raises(InputError, match="'w0-5' already stands for"):
        ingest(stream, clash)
    found = status(stream)
    assert (found.samples, found.labeled, found.classes) == (200, 200, ["clean", "malware"])
    assert ingest(stream, week(1)).new == 200


def test_without_ids_identical_rows_are_all_kept_and_only_once(stream):
    rows = week(0).drop(columns=["id", "seen_at"]).iloc[[0, 0, 0, 1]]
    assert [ingest(stream, table).new for table in (rows, rows, rows.iloc[[0, 3]])] == [4, 0, 2]
    next_week = IngestOptions(seen_at=datetime(2025, 3, 1, tzinfo=UTC))
    assert ingest(stream, rows, next_week).new == 4


def test_a_missing_or_new_column_is_refused_by_name(stream):
    ingest(stream, week(0))
    with pytest.raises(InputError, match="'f3'"):
        ingest(stream, week(1).drop(columns="f3"))
    with pytest.raises(InputError, match=r"'extra'.*--add-features"):
        ingest(stream, week(1).assign(extra=2))
    ingest(stream, week(1).assign(extra=2), IngestOptions(add_features=True))
    assert np.array_equal(stored(stream, ["w0-0", "w1-0"])[:, -1], [np.nan, 2], equal_nan=True)
    assert ingest(stream, week(0).assign(extra=np.nan)).new == 0


def test_in_a_stream_of_counts_absent_means_zero(stream):
    ingest(stream, week(0), IngestOptions(absent_is_zero=True))
    ingest(stream, week(1).drop(columns="f0").assign(extra=2))
    old, new = stored(stream, ["w0-0", "w1-0"])
    assert (old[-1], new[0], new[-1]) == (0, 0, 2)


def test_a_column_that_starts_empty_is_a_feature_all_along(stream, tmp_path):
    week(0).assign(f0=None).to_csv(tmp_path / "first.csv", index=False)
    ingest(stream, tmp_path / "first.csv")
    ingest(stream, week(1).assign(f0=3))
    assert np.array_equal(stored(stream, ["w0-0", "w1-0"])[:, 0], [np.nan, 3], equal_nan=True)


def test_column_choices_are_remembered_and_typos_refused(stream):
    names = {"id": "sha256", "seen_at": "first_seen", "label": "verdict"}
    with pytest.raises(InputError, match=r"no column 'sha'.*--id-column"):
        ingest(stream, week(0).rename(columns=names), IngestOptions(Choices(id_column="sha")))
    choices = Choices(id_column="sha256", time_column="first_seen", label_column="verdict", ignore=("f0",))
    ingest(stream, week(0).rename(columns=names), IngestOptions(choices))
    later = ingest(stream, week(1).rename(columns=names).drop(columns="verdict"))
    assert (later.new, later.labeled, later.periods, len(later.layout.features)) == (200, 0, ["2025-W03"], 11)
    with pytest.raises(InputError, match="no column 'first_seen'"):
        ingest(stream, week(2).rename(columns=names).drop(columns="first_seen"))


def test_a_date_far_in_the_future_is_refused(stream):
    with pytest.raises(InputError, match="dated 2105-01-06"):
        ingest(stream, week(0).assign(seen_at="2105-01-06"))


def test_a_dry_run_counts_and_keeps_nothing(stream):
    assert ingest(stream, week(0), IngestOptions(dry_run=True)).new == 200
    found = status(stream)
    assert (found.samples, found.features, found.classes, list_imports(stream)) == (0, 0, [], [])


def test_a_withdrawn_first_import_leaves_the_stream_as_new(stream):
    done = ingest(stream, week(0).assign(mistake=1))
    withdraw(stream, done.import_id, "wrong columns")
    assert (status(stream).samples, status(stream).labeled) == (0, 0)
    assert ingest(stream, week(0)).new == 200
    assert [each.state for each in list_imports(stream)] == ["withdrawn", "visible"]
    assert (status(stream).features, status(stream).labeled) == (12, 200)


def test_streams_share_nothing(stream):
    other = stream.home.add_stream("other", "month", None)
    ingest(stream, week(0))
    ingest(other, week(0, rows=10).assign(f0=5, label="x"))
    assert (status(other).samples, status(other).classes, status(other).last_period) == (10, ["x"], "2025-01")
    assert (status(stream).samples, status(stream).classes) == (200, ["clean", "malware"])


def test_a_memory_too_large_for_one_value_is_read_partly_from_its_blocks(stream, monkeypatch):
    ingest(stream, week(0))
    monkeypatch.setattr(features, "MOST_REMEMBERED_BYTES", 3000)
    with stream.write() as tx:
        keys = features.keys_of(blocks.find(tx))[::-1]
        values = features.read(tx, keys)
        features.remember(tx, keys, values)
        assert 0 < len(tx.connection.scalar(select(schema.remembered_features.c.features))) <= 3000
        assert np.array_equal(features.read(tx, keys, remembered=True), values)
