"""A small input that grows as it is read is refused, whatever its form, and the reader goes on."""

import gzip
import io
import json
import os
import sys
import tempfile
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import wild_parsers
from weeks import week

from driftgate.bundle import Bundle
from driftgate.errors import DriftgateError, InputError, VerificationError
from driftgate.tables import limits
from driftgate.tables.choices import Choices
from driftgate.tables.isolation import isolated
from driftgate.tables.labels import read_labels
from driftgate.tables.samples import read_samples

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The caps hold on Linux.")


@pytest.mark.parametrize(
    ("parser", "cause"),
    [
        (wild_parsers.swells, "over 300 MB of memory"),
        (wild_parsers.spins, "without a new row"),
        (wild_parsers.fills_the_disk, "unpacks to over 1 MB"),
        (wild_parsers.aborts, "damaged"),
    ],
)
def test_a_parser_that_runs_wild_costs_only_its_process(parser, cause, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(InputError, match=cause):
        list(isolated(wild_parsers.Tight(0), parser))
    assert not list(tmp_path.iterdir())


def test_a_child_is_used_again_and_its_death_is_not_blamed_on_the_input():
    [first], [second] = (isolated(limits.Allowance(0), wild_parsers.names_its_process) for _ in range(2))
    assert first == second != os.getpid()
    with pytest.raises(DriftgateError, match="short of memory") as raised:
        list(isolated(limits.Allowance(0), wild_parsers.is_killed))
    assert not isinstance(raised.value, InputError)


def parquet(table, **options):
    pq.write_table(table, saved := io.BytesIO(), compression="zstd", **options)
    return saved.getvalue()


def repeating(text, rows):
    note = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [text])
    return pa.table({"x": np.ones(rows), "note": note})


EXPANDING = {
    "over 880 MB of memory": lambda: parquet(repeating("a" * 400_000, 4000), store_schema=False),
    "repeats so long a text": lambda: repeating("a" * 2**21, 4000),
    "over 5,000,000 rows of 1 column": lambda: parquet(pa.table({"x": np.zeros(6_000_000, np.int8)})),
    "limit of 512 characters": lambda: json.dumps({"k" * 2**21: dict.fromkeys(map(str, range(90_000)), 1)}),
    "over 25,000 rows of 40,000 columns": lambda: "".join(f'{{"k{n}":1}}\n' for n in range(40_000)),
}


@pytest.mark.parametrize("cause", EXPANDING)
def test_an_expanding_table_is_refused_and_the_next_is_read(read, cause):
    with pytest.raises(InputError, match=cause):
        read(EXPANDING[cause]())
    assert read(gzip.compress(b"x\n1\n")).rows == [[1]]


def test_narrow_rows_count_at_the_width_of_their_stream(read):
    known = [f"f{n}" for n in range(50_000)]
    with pytest.raises(InputError, match="over 20,000 rows of 50,000 columns"):
        read("f0\n" + "1\n" * 20_001, known, absent_is_zero=True)


def test_chunks_stay_small_in_a_wide_stream_and_with_long_text(save):
    known = [f"f{n}" for n in range(10_000)]
    wide = read_samples(save("f0\n" + "1\n" * 2000), Choices(), known, absent_is_zero=True)
    assert [len(chunk.values) for chunk in wide.chunks()] == [799, 799, 402]
    wordy = read_samples(save(parquet(repeating("a" * 100_000, 400))), Choices())
    assert [(chunk.first_row, len(chunk.values)) for chunk in wordy.chunks()] == [(0, 200), (200, 200)]


def test_many_columns_of_short_text_are_read_a_slice_at_a_time(read, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_CHARACTERS", 200_000)
    table = read(
        pd.DataFrame({"x": range(2000)} | {f"t{n}": [f"r{row}" for row in range(2000)] for n in range(20)})
    )
    assert len(table.chunks) > 2 and table.rows == [[row] for row in range(2000)]
    assert table.metadata["t19"] == [f"r{row}" for row in range(2000)]


def test_in_a_stream_of_numbers_a_list_of_objects_is_text_as_it_was_written(read):
    sections = [{f"k{n}": 1} for n in range(3)]
    assert read(json.dumps({"x": 1, "sections": sections}), ["x"]).metadata == {
        "sections": [json.dumps(sections)]
    }


def test_labels_that_would_fill_memory_are_refused(save, monkeypatch):
    monkeypatch.setattr(limits.Allowance, "label_bytes", 10_000)
    with pytest.raises(InputError, match="Its labels take over"):
        read_labels(save("id,label\n" + "a,clean\n" * 100), Choices())


@pytest.mark.parametrize(
    ("manifest", "method", "cause"),
    [
        (b" " * 65, zipfile.ZIP_DEFLATED, "unpacks to more than 64 MB"),
        (b"[0,", zipfile.ZIP_DEFLATED, "too many values"),
        (b"", zipfile.ZIP_BZIP2, "another method"),
    ],
    ids=range(3),
)
def test_an_expanding_bundle_is_refused(manifest, method, cause):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method, compresslevel=1) as archive:
        archive.writestr("manifest.json", manifest * 2**20)
    with pytest.raises(VerificationError, match=cause):
        Bundle.unpack(packed.getvalue())


@pytest.mark.parametrize("command", [["replay"], ["study", "forest-vs-dnn", "--output", "out"]])
@pytest.mark.parametrize(("limit", "cause"), [("HELD_ROWS", "300 rows"), ("HELD_CELLS", "300 cells")])
def test_a_small_file_cannot_fill_memory_in_an_experiment(cli, tmp_path, monkeypatch, command, limit, cause):
    monkeypatch.setattr(limits, limit, 300)
    monkeypatch.chdir(tmp_path)
    pd.concat([week(0), week(1)]).to_csv("a.csv", index=False)
    assert f"a.csv: It has over {cause} to hold" in " ".join(cli(*command, "a.csv").err.split())
