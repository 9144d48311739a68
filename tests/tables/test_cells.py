"""Numbers, dates, ids and labels, as they are really written."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from driftgate.errors import InputError
from driftgate.periods import Calendar
from driftgate.tables.names import class_key


def column(name, *cells):
    return f"{name}\tx\n" + "".join(f"{cell}\t1\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1e3", "+2", "−3", ".5", " 4 "], [1000, 2, -3, 0.5, 4]),
        (["TRUE", "false"], [1, 0]),
        (["1", "NA", "null", "None", "?", "#N/A", "NaN"], [1, *[None] * 6]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "0.5", "12,34,567"], [1234, 0.5, 1234567]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1 234", "1'234"], [1234, 1234]),
        (["16777217"], [16777217]),
    ],
)
def test_numbers(read, cells, values):
    assert [row[0] for row in read(column("n", *cells)).rows] == values


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("high", "'high' is not a number"),
        ("5%", "'5%' is not a number"),
        ("inf", "the value is infinity"),
        ("-Infinity", "the value is infinity"),
        ("1e39", "1e.39 is too large"),
        ("2,5", "'2,5' does not fit the decimal mark"),
    ],
)
def test_one_bad_cell_is_refused_by_file_row_and_column(read, cell, cause):
    with pytest.raises(InputError, match=rf"week\.csv: In data row 2, column 'n', {cause}"):
        read(column("n", "1.5", cell, "2.5"))


@pytest.mark.parametrize("cells", [[1.0, np.inf], np.float32([1, np.inf]), [1, "high"]])
def test_a_bad_cell_in_a_frame_is_refused_too(read, cells):
    with pytest.raises(InputError, match="In data row 2, column 'n'"):
        read(pd.DataFrame({"n": cells}))


def test_amounts_are_refused_but_addresses_and_versions_are_text(read):
    with pytest.raises(InputError, match="not a number"):
        read(column("n", "$5", "$6"))
    assert read(column("n", "10.0.0.1", "1.2.3", "12")).layout.metadata == ("n",)


@pytest.mark.parametrize(("text", "mark"), [('a,b\n"1,234",1\n', ","), ("a;b\n1.234;1\n", ".")])
def test_a_number_that_reads_two_ways_asks(read, text, mark):
    with pytest.raises(InputError, match="--decimal"):
        read(text)
    assert read(text, decimal=mark).rows == [[1.234, 1]]
    assert read(text, decimal=".,".replace(mark, "")).rows == [[1234, 1]]


@pytest.mark.parametrize(
    "text",
    [
        *["2026-12-31", "2026/12/31", "20261231", "31.12.2026", "31.12.26", "31/12/2026", "12/31/26"],
        *["Dec 31, 2026", "31 December 2026", "31-Dec-26", "12/31/2026 12:00 AM", "2026-12-31 00:00:00 UTC"],
        *["2026-12-30T16:00-08:00", "2026-12-31T00:00:00.000Z", "Thu, 31 Dec 2026 01:00:00 +0100"],
        "Thu Dec 31 2026 02:00:00 GMT+0200 (Eastern European Standard Time)",
        *["1798675200", "1798675200.0", "1798675200000", "1798675200000000000", "46387"],
    ],
)
def test_dates_name_the_same_instant(read, text):
    assert read(column("seen_at", text)).times == ["2026-12-31T00:00:00"]


def test_typed_dates_are_converted_to_utc(read):
    moment = pd.Timestamp("2026-12-30T16:00-08:00")
    for cell in (moment, moment.as_unit("ns"), 1798675200, 1798675200.0, moment.astimezone(UTC).date()):
        assert read(pd.DataFrame({"seen_at": [cell], "x": 1})).times == ["2026-12-31T00:00:00"]


def test_dates_fall_in_their_iso_weeks(read):
    weeks = Calendar("week")
    times = read(column("seen_at", "2026-03-01T23:30-08:00", "2021-01-03", "2024-12-30")).times
    names = [weeks.name(weeks.number(datetime.fromisoformat(time + "Z"))) for time in times]
    assert names == ["2026-W10", "2020-W53", "2025-W01"]


def test_day_and_month_are_settled_by_another_date_or_by_the_flag(read):
    with pytest.raises(InputError, match=r"row 1, column 'seen_at', '03/04/2026'.*--date-order"):
        read(column("seen_at", "03/04/2026"))
    assert read(column("seen_at", "03/04/2026"), date_order="mdy").times[0].startswith("2026-03-04")
    assert read(column("seen_at", "03/04/2026", "13/04/2026")).times[0].startswith("2026-04-03")
    assert read(column("seen_at", "03/04/2026", "04/13/2026")).times[0].startswith("2026-03-04")


@pytest.mark.parametrize(
    "text",
    ["", "soon", "2026", "7", "March 3", "03 04 2026", "04/13/2026", "2026-02-30", "2026-01-05 10:00 CST"],
)
def test_what_is_no_certain_date_is_refused(read, text):
    with pytest.raises(InputError, match="row 2, column 'seen_at'"):
        read(column("seen_at", "13/04/2026", text))


@pytest.mark.parametrize(
    ("name", "day"),
    [
        ("feed_2026-03-02.csv", "2026-03-02"),
        ("20260302120000.csv.gz", "2026-03-02"),
        ("2026-W10.csv", "2026-03-02"),
        ("2026-03.csv", "2026-03-01"),
        ("2021-W53.csv", None),
        ("2026-03-02_to_2026-03-08.csv", None),
        ("9f20260302ab.csv", None),
    ],
)
def test_a_date_in_the_name(read, save, name, day):
    found = read(save("x\n1\n", name)).layout.date_in_name
    assert found == (day and datetime.fromisoformat(day + "T00:00Z"))


def test_labels_keep_their_spelling_but_numbers_have_one(read):
    cells = ["101", "007", " cat ", "1", "1.0", "1.000000000000000000e+00", "n/a", "?", ""]
    assert read(column("label", *cells)).labels == ["101", "007", "cat", "1", "1", "1", None, None, None]
    lines = '{"label": 101, "x": 1}\n{"label": "007", "x": 1}\n{"label": 1.0, "x": 1}\n'
    assert read(lines).labels == ["101", "007", "1"]
    assert read(pd.DataFrame({"label": [1.0, None], "x": 1})).labels == ["1", None]
    assert class_key("Malware ") == class_key("malware") != class_key("adware")


def test_minus_one_asks_unless_chosen(read):
    text = column("label", "1", "-1.0")
    with pytest.raises(InputError, match=r"row 2.*--minus-one"):
        read(text)
    assert read(text, minus_one="class").labels == ["1", "-1"]
    assert read(text, minus_one="unlabeled").labels == ["1", None]


def test_ids_stay_as_written(read):
    ids = ["007", "7", "1e5", "1.0", "NA", "12345678901234567890123", "<b>x</b>"]
    assert read(column("id", *ids)).ids == ids
    assert read(pd.DataFrame({"id": [2**62 + 1], "x": 1})).ids == [str(2**62 + 1)]
    assert read(pd.DataFrame({"id": [7.0], "x": 1})).ids == ["7"]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("", "empty"), ("1.23457E+11", "rounded"), (2.0**60, "lost digits"), ("Total", "totals")],
)
def test_a_damaged_id_is_refused(read, cell, cause):
    with pytest.raises(InputError, match=rf"row 1, column 'id', .*{cause}"):
        read(pd.DataFrame({"id": [cell], "x": 1}))
