"""What goes in comes out, and damage never gets past as a crash."""

import gzip
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from driftgate.errors import InputError
from driftgate.tables.writing import write_table

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)
numbers = st.floats(-3e38, 3e38) | st.integers(-(10**6), 10**6).map(float) | st.just(np.nan)
matrices = arrays(float, st.tuples(st.integers(1, 6), st.integers(1, 4)), elements=numbers)
texts = st.text("ab0=+-@'\",;|<>{ éñЖ語", min_size=1, max_size=12).map(str.strip).filter(bool)


@seeded
@given(matrices, st.sampled_from([",.", ";,", "\t,", "\t.", "|."]), st.sampled_from(["utf-8", "utf-16"]))
def test_any_numbers_in_any_dialect_are_exact_or_asked_about(read, values, marks, encoding):
    frame = pd.DataFrame(values).add_prefix("f").rename_axis("id")
    content = frame.to_csv(sep=marks[0], decimal=marks[1]).encode(encoding)
    try:
        table = read(content)
    except InputError as error:
        assert "--decimal" in str(error)
        table = read(content, decimal=marks[1])
    np.testing.assert_array_equal(table.chunks[0].values, values)


@seeded
@given(
    st.data(), st.lists(st.sampled_from(["?", "u1", "i2", "i4", "f2", "f4", "f8"]), min_size=1, max_size=4)
)
def test_any_mix_of_types_keeps_its_values(read, data, types):
    columns = {
        f"f{n}": data.draw(arrays(kind, 3).filter(lambda a: not (abs(a * 1.0) > np.float64(3e38)).any()))
        for n, kind in enumerate(types)
    }
    expected = np.column_stack([cells.astype(float) for cells in columns.values()])
    for source in (pd.DataFrame(columns), pa.table(columns)):
        np.testing.assert_array_equal(read(source).chunks[0].values, expected)


@seeded
@given(st.lists(texts, min_size=1, max_size=6), texts)
def test_any_ids_and_names_survive_writing_and_reading(read, save, ids, name):
    write_table(path := save(""), [{"id": ids, name: np.arange(len(ids))}])
    table = read(path)
    assert (table.ids, table.layout.features) == (ids, (name,))


FRAME = pd.DataFrame({"id": ["a", "b"], "seen_at": "2026-01-05", "label": "x", "f": [1.5, 2], "note": "é"})
CSV = FRAME.to_csv(index=False).encode()
FILES = [
    CSV,
    gzip.compress(CSV, mtime=0),
    FRAME.to_parquet(),
    FRAME.to_json(orient="records", lines=True).encode(),
]


@settings(seeded, max_examples=300)
@given(st.sampled_from(FILES), st.integers(0, 999), st.integers(0, 3), st.binary(max_size=3))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(read, content, place, cut, inserted):
    at = len(content) * place // 1000
    with suppress(InputError):
        table = read(content[:at] + inserted + content[at + cut :])
        assert all(len(row) == len(table.layout.features) for row in table.rows)
