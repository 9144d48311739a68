"""Neither quotes nor blank lines make a CSV file lose a row."""

import pytest

from driftgate.errors import InputError
from driftgate.tables import limits
from driftgate.tables.choices import Choices
from driftgate.tables.formats import delimited
from driftgate.tables.labels import read_labels

STRAY_QUOTES = {
    "two in the last column": 'id,x,note\na,1,"big\nb,2,fine\nc,3,"small\nd,4,fine\n',
    "two in a middle column": 'id,note,x\na,"big,1\nb,"small,2\nc,fine,3\n',
    "two in the first column": 'note,id,x\n"big,a,1\n"small,b,2\n',
    "closed by an inch mark": 'id,note,x\na,"big,1\nb,fine,2\nc,3.5",3\n',
    "closed by a quoted cell": 'id,x,note\na,1,"big\nb,2,"fine"\n',
    "ditto marks": 'id,note,x\na,",1\nb,",2\n',
    "open above a ragged row": 'id,x,note\na,1,"big\nb,2,fine\nc,3\n',
    "with spaces after the commas": 'note, id, x\n"big, a, 1\n"small, b, 2\n',
}


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("ignore", [(), ("note",)])
@pytest.mark.parametrize("case", STRAY_QUOTES)
def test_a_stray_quote_is_refused_by_row_and_column(read, case, ignore, ending):
    with pytest.raises(InputError, match=r"row 1, column 'note', the quote before .* is never closed"):
        read(STRAY_QUOTES[case].replace("\n", ending), ignore=ignore)


@pytest.mark.parametrize("top", ['id,x,"note\n', '"Weekly export\nid,x,note\n'])
def test_a_stray_quote_at_the_top_does_not_leave_an_empty_table(read, top):
    with pytest.raises(InputError, match="header or above it, the quote"):
        read(top + "a,1,fine\n")


def test_a_stray_quote_in_a_comment_loses_no_labels(save):
    with pytest.raises(InputError, match="row 2, column 'comment', the quote"):
        read_labels(save('id,label,comment\na,bad,\nb,bad,"odd\nc,good,"fine\nd,bad,\n'), Choices())


@pytest.mark.parametrize("note", ["one\ntwo", "seen in\nOslo, Lima, Bern", "a\n \nb"])
def test_a_quoted_cell_may_span_lines(read, note):
    assert read(f'x,y,note\n1,2,"{note}"\n').metadata == {"note": [note]}


def test_a_quote_inside_a_cell_is_text(read):
    assert read('x,note\n1,3.5" disk\n2,5" disk\n').metadata == {"note": ['3.5" disk', '5" disk']}


@pytest.mark.parametrize("blank", [" \n", "\t \r\n", "\u00a0\r", ",\n", " " * 150 + "\n"], ids=range(5))
def test_long_runs_of_blank_lines_are_not_skipped_one_by_one(read, monkeypatch, blank):
    monkeypatch.setattr(limits, "ROW_BYTES", 2**12)  # So that rows are given out before the run is met.
    monkeypatch.setattr(limits, "UNISOLATED_BYTES", 2**30)  # So that it is read in this process.
    looked_at, is_blank = [], delimited.is_blank
    monkeypatch.setattr(delimited, "is_blank", lambda *line: looked_at.append(line) or is_blank(*line))
    rows = [f'r{n},{n},"a\n \nb"\n' for n in range(900)]
    table = read("Export\nid,x,note\n" + "".join(rows[:800]) + blank * 20_000 + "".join(rows[800:]))
    assert table.ids == [f"r{n}" for n in range(900)]
    assert set(table.metadata["note"]) == {"a\n \nb"}
    assert len(looked_at) < 2000


def test_json_lines_are_counted_across_blank_ones(read):
    with pytest.raises(InputError, match="Line 200,002 is not valid JSON"):
        read('{"x": 1}\n' + " \n" * 200_000 + "{oops\n")


def test_a_stray_quote_in_a_feature_is_refused(read):
    with pytest.raises(InputError, match="row 2, column 'x'"):
        read('id,x\na,1\nb,"2\nc,"3\nd,4\n')
