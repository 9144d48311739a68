"""One table, saved in every way, reads the same; what cannot be read says why."""

import bz2
import gzip
import io
import json
import lzma
import sys
import tempfile
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import zstandard

from driftgate.errors import InputError
from driftgate.tables import limits

CLEAN = """\
id,seen_at,label,size,entropy,signed,vendor
007,2026-03-02,benign,12345,6.25,true,Müller
1e5,2026-03-14,malware,512,,false,Señor Café
c9d0,2026-12-31,,1500,-0.125,true,
"""
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
HEADER, *LINES = CLEAN.splitlines(keepends=True)
FRAME = pd.read_csv(io.StringIO(CLEAN), dtype={"id": str}, parse_dates=["seen_at"])
JSON_LINES = FRAME.to_json(orient="records", lines=True, date_format="iso", force_ascii=False)
CELLS = [list(FRAME.columns), *FRAME.astype(object).where(FRAME.notna(), None).to_numpy().tolist()]


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "thousands with points": SEMICOLONS.replace("12345", "12.345"),
    "thousands with commas": CLEAN.replace("12345", '"12,345"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "byte-order mark before a quote": CLEAN.replace("id", '"id"').encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows-1252": SEMICOLONS.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "title": "Weekly export, lab 3\nMade: 2026-12-31\n\n" + SEMICOLONS,
    "padded title": "Weekly export,,,,,,\n,,,,,,\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "empty rows": HEADER + "\n,,,,,,\n  \n".join(LINES) + "\n\n",
    "joined files": HEADER + HEADER.join(LINES),
    "loose header": CLEAN.replace("id,seen_at,label", "ID,Seen At,Label "),
    "spaces": CLEAN.replace(",", ", "),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters below the header": HEADER + "".join(LINES).replace("\n", ",\n"),
    "pandas index": FRAME.to_csv(),
    "pandas index twice": pd.read_csv(io.StringIO(FRAME.to_csv()), dtype=str).to_csv(),
    "NA": CLEAN.replace("512,,", "512,NA,").replace("31,,", "31,N/A,"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip of utf-16": gzip.compress(CLEAN.encode("utf-16")),
    "parquet": FRAME.to_parquet(),
    "parquet with an index": FRAME.set_axis([7, 3, 5]).to_parquet(),
    "gzip of parquet": gzip.compress(FRAME.to_parquet()),
    "json lines": JSON_LINES,
    "json lines from windows": JSON_LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
    "json array": FRAME.to_json(orient="records", date_format="iso", indent=2),
    "xlsx": workbook(samples=CELLS),
    "xlsx with a title and notes": workbook(notes=[["Read me"]], samples=[["Export"], [], *CELLS]),
    "frame": FRAME,
    "frame indexed by id": FRAME.set_index("id"),
    "frame of nullable types": FRAME.convert_dtypes(),
    "frame of objects": FRAME.astype(object),
    "frame of categories": FRAME.astype("category"),
    "arrow": pa.Table.from_pandas(FRAME),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_reads_the_same(read, form):
    table = read(SAVED[form])
    assert table.layout.features == ("size", "entropy", "signed")
    assert table.ids == ["007", "1e5", "c9d0"]
    assert table.times == ["2026-03-02T00:00:00", "2026-03-14T00:00:00", "2026-12-31T00:00:00"]
    assert table.labels == ["benign", "malware", None]
    assert table.rows == [[12345, 6.25, 1], [512, None, 0], [1500, -0.125, 1]]
    assert table.metadata == {"vendor": ["Müller", "Señor Café", None]}
    assert table.chunks[0].values.dtype == np.float32
    assert table.chunks[0].values.flags.c_contiguous


def test_standard_input_is_read_and_leaves_no_file(read, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAVED["gzip"])))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert read(Path("-")).ids == ["007", "1e5", "c9d0"]
    assert not list(tmp_path.iterdir())


EMPTY = ["", "\n \n", "\ufeff", HEADER, HEADER.strip(), "id,other\n", "[]", FRAME[:0], pd.DataFrame()]


@pytest.mark.parametrize("source", [*EMPTY, FRAME[:0].to_parquet(), workbook()], ids=range(len(EMPTY) + 2))
@pytest.mark.parametrize("known", [(), ("size",)])
def test_an_empty_table_has_no_chunks(read, source, known):
    table = read(source, known)
    assert (table.chunks, table.layout.features) == ([], known)


BROKEN = {
    "cut short": gzip.compress(CLEAN.encode())[:-12],
    "damaged or cut short": FRAME.to_parquet()[:-30],
    "not a whole xlsx": workbook(samples=CELLS)[:-30],
    "It is damaged": workbook(samples=CELLS)[:-6] + b"\xff\xff\xff\x7f\0\0",  # where its directory begins
    "not a table": b"MZ\x90\x00" + bytes(range(256)) * 8,
    "compressed with bzip2, which is not read": bz2.compress(CLEAN.encode()),
    "compressed with xz": lzma.compress(CLEAN.encode()),
    "compressed with zstd": zstandard.compress(CLEAN.encode()),
    "gzipped twice": gzip.compress(gzip.compress(CLEAN.encode())),
    "Line 3 is not valid JSON": JSON_LINES[:-9],
    "row 4 is not a JSON object": JSON_LINES + "[1]\n",
    "header has 7 cells but data row 2 has 6": CLEAN.replace("512,,", "512,"),
    "header has 7 cells but data row 1 has 8": CLEAN.replace("Müller", "Müller, Inc."),
    "never closed": CLEAN.replace("Müller", '"Müller'),
    "More than one column is called 'size'": CLEAN.replace("entropy", "size"),
    "Add a header": "".join(LINES),
    "numbers but no name in '.column 4.'": CLEAN.replace("size", ""),
    "lines are empty": "\n" * 2000 + CLEAN,
    "space before the quote": CLEAN.replace("benign", ' "benign"'),
    "Line 1 is not valid JSON": "# Export\n" + JSON_LINES,
    "row 2, column 'x', '#DIV/0!' is not a number": workbook(errors=[["x"], [1], ["#DIV/0!"]]),
    "has no features": "id,label\na,benign\n",
    "--sheet": workbook(march=CELLS, april=CELLS),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_file_is_refused_with_its_name_and_cause(read, cause):
    with pytest.raises(InputError, match=rf"week\.csv: .*{cause}"):
        read(BROKEN[cause])


def test_a_wrong_path_is_refused(read, tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        read(tmp_path)


def test_a_sheet_can_be_chosen(read):
    assert read(workbook(march=CELLS, april=CELLS[:2]), sheet="April").ids == ["007"]


def test_a_workbook_may_mix_types_in_a_column(read):
    day = datetime.fromisoformat("2026-03-02T10:30")
    cells = [["id", "seen_at", "x"], [7, day.date(), 1.234], ["007", day, "NA"], [8, "2026-03-03", "2,5"]]
    table = read(workbook(mixed=cells), decimal=",")
    assert table.ids == ["7", "007", "8"]
    assert table.times == ["2026-03-02T00:00:00", "2026-03-02T10:30:00", "2026-03-03T00:00:00"]
    assert table.rows == [[1.234], [None], [2.5]]


def test_json_keys_may_come_and_go(read):
    lines = "\n".join(map(json.dumps, [{"mov": 3}, {"xor": 1, "mov": None}]))
    assert read(lines).rows == [[3, None], [None, 1]]
    assert read(lines, absent_is_zero=True).rows == [[3, 0], [None, 1]]


def test_nested_json_objects_become_columns(read):
    table = read(json.dumps({"id": "a", "pe": {"size": 3, "signer": "Acme"}, "tags": ["x"]}))
    assert (table.layout.features, table.rows) == (("pe.size",), [[3]])
    assert table.metadata == {"pe.signer": ["Acme"]} and table.strings == [{"tags=x"}]


def test_consecutive_ids_in_a_pandas_index_are_kept(read):
    frame = pd.DataFrame({"x": 1}, index=pd.RangeIndex(5, 8, name="id"))
    for source in (frame, frame.to_parquet(), pa.Table.from_pandas(frame)):
        assert read(source).ids == ["5", "6", "7"]


def test_input_past_a_limit_is_refused(read, monkeypatch):
    with pytest.raises(InputError, match="100,001 columns"):
        read(",".join(f"f{n}" for n in range(100_001)) + "\n")
    with pytest.raises(InputError, match="limit of 4 MB"):
        read(gzip.compress(b"x" * 20_000_000, 1))
    with pytest.raises(InputError, match="row 2, column 'note', the text is over the limit of 1 MB"):
        read(f"x,note\n1,short\n2,{'long ' * 250_000}\n")
    with pytest.raises(InputError, match="limit of 512 characters"):
        read(f"id,x\n{'a' * 513},1\n")
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ50000"] = "x", 1
    book.save(saved := io.BytesIO())
    with pytest.raises(InputError, match="50,000 rows and 702 columns"):
        read(saved.getvalue())
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 2**20)
    monkeypatch.setattr(limits, "UNISOLATED_BYTES", 2**30)  # So that it is read in this process.
    with pytest.raises(InputError, match="limit of 1 MB"):
        read("x,y\n" + "1,2\n" * 500_000)


def test_a_published_file_reads_as_pandas_reads_it(read, data_dir):
    path = data_dir / "clamp_pe_headers.csv"
    table, expected = read(path, label_column="class"), pd.read_csv(path)
    assert table.labels == expected.pop("class").astype(str).tolist()
    assert table.layout.features == tuple(expected.columns)
    np.testing.assert_array_equal(table.chunks[0].values, expected.to_numpy(float))
