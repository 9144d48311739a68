import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from driftgate.errors import InputError
from driftgate.tables.choices import Choices
from driftgate.tables.labels import read_labels
from driftgate.tables.writing import table_output, write_table


def test_formulas_stay_text_and_ids_match_when_the_file_comes_back(tmp_path):
    path, ids = tmp_path / "queue.csv", ["=1+1", "+a", "-a", "@a", "'=a", "'a", "<b>x</b>", 'a,"b"']
    write_table(path, [{"id": ids, "label": [None] * len(ids), "=cmd": np.full(len(ids), -0.5)}])
    header, *rows = csv.reader(path.read_text().splitlines())
    assert header == ["id", "label", "'=cmd"]
    assert not any(row[0].startswith(tuple("=+-@")) for row in rows)
    assert {row[2] for row in rows} == {"-0.5"}

    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *([row[0], "malware", ""] for row in rows)])
    assert [label.sample_id for label in read_labels(path, Choices())] == ids


def test_standard_output_gets_plain_csv_with_one_header(capfd):
    write_table(Path("-"), [{"id": [], "p": []}, {"id": ["a"], "p": [0.5]}, {"id": ["-1"], "p": [np.nan]}])
    assert capfd.readouterr().out == "id,p\na,0.5\n-1,\n"


def test_parquet_takes_its_types_from_rows(tmp_path):
    path = tmp_path / "out.parquet"
    write_table(path, [{"a": [], "p": []}, {"a": [None], "p": [0.5]}, {"a": ["=x"], "p": [1.5]}])
    assert pd.read_parquet(path).fillna("").to_dict("list") == {"a": ["", "=x"], "p": [0.5, 1.5]}


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failure_leaves_the_old_file(tmp_path, name):
    def failing():
        yield {"a": [1]}
        raise InputError("bad row")

    write_table(table_output(path := tmp_path / name, "scores"), [{"a": [0]}])
    old = path.read_bytes()
    with pytest.raises(InputError, match="bad row"):
        write_table(table_output(path, "scores"), failing())
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], old)


@pytest.mark.parametrize(
    ("name", "cause"), [("out.xlsx", "CSV or Parquet"), ("no/out.csv", "cannot be written")]
)
def test_a_wrong_destination_is_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        write_table(tmp_path / name, [{"a": [1]}])
