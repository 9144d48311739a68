"""CSV and its relatives. Every cell is read as text, so that nothing is retyped on the way in."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from driftgate.errors import InputError
from driftgate.phrases import quoted
from driftgate.tables import limits
from driftgate.tables.cells import Column
from driftgate.tables.choices import Choices
from driftgate.tables.content import Content, blocks_of, check_unpacked, spool
from driftgate.tables.formats.dialect import FIRST_LINES, LONG_ROW, first_lines, first_rows, sniff
from driftgate.tables.formulas import SPACES
from driftgate.tables.grid import Grid, check_width, find_header

_RAGGED = re.compile(r"Row #(\d+): Expected (\d+) columns, got (\d+): (.*)", re.DOTALL)
_PADDING_LINES = 1000
_BLANKS = SPACES + "\x1a"  # DOS ends a file with this.
_RUN = 10
"""Fewer blank lines than this may be part of a quoted cell, and cost little."""


class DelimitedGrid(Grid):
    format = "csv"
    delimiter: str

    def __init__(self, content: Content, choices: Choices) -> None:
        self._content = content
        lines = first_lines(content)
        self.delimiter = sniff(lines)
        check_width(max((line.count(self.delimiter) + 1 for line in lines if '"' not in line), default=0))
        rows, ends = first_rows(lines, self.delimiter)
        if not rows:
            if len(lines) == FIRST_LINES:
                raise InputError(f"Its first {FIRST_LINES:,} lines are empty. Begin with the header.")
            super().__init__(())
            return
        header = find_header(rows, choices)
        for row in rows[: header + 1]:
            for position, cell in enumerate(row):
                if holds_rows(cell, position, len(row), self.delimiter):
                    raise InputError(f"In the header or above it, {stray_quote_problem(cell)}")
        self._may_be_padded = True
        self._start = len("".join(lines[: ends[header]]).encode())
        self._header = rows[header]
        # The header and the rows may disagree about a delimiter at the end of the line.
        width = mode(map(len, rows[header + 1 :] or [self._header]))
        if width > len(self._header) and not any("".join(row[len(self._header) :]) for row in rows[header:]):
            self._header += [""] * (width - len(self._header))
        elif not any(self._header[width:]):
            del self._header[width:]
        self._has_rows = len(rows) > header + 1 or len(lines) > ends[-1]
        super().__init__(self._header)

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for batch in self._checked_rows(self.columns):
            yield batch.select([self.positions[column] for column in columns])

    def parts(
        self, others: Sequence[str], features: Sequence[str], absent_is_zero: bool
    ) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch]]:
        """A feature with a stray quote is refused as no number, so features are spared the search."""
        left, right = ([self.positions[column] for column in part] for part in (others, features))
        for batch in self._checked_rows(self.positions.keys() - features):
            yield batch.select(left), batch.select(right)

    def has_more_rows_than(self, most: int) -> bool:
        """Gzipped text is judged by its lines, blank ones too, which are far quicker to count than to parse."""
        if not self._content.gzipped:
            may_have = self._content.path.stat().st_size > most * len(self.columns)
            return may_have and super().has_more_rows_than(most)
        with self._content.open() as stream:
            lines = accumulate(max(block.count(b"\n"), block.count(b"\r")) for block in blocks_of(stream))
            return any(count > most + FIRST_LINES for count in lines)

    def _checked_rows(self, searched: Iterable[str]) -> Iterator[pa.RecordBatch]:
        if not (self.columns and self._has_rows):
            return
        positions, first_row = sorted(self.positions[column] for column in searched), 0
        for batch in self._rows():
            yield batch
            # Afterwards, so that a glance at the first rows does not pay for it.
            for position in positions:
                column = Column(self.columns[position], batch.column(position), first_row)
                refuse_stray_quote(column, position, len(self.columns), self.delimiter)
            first_row += batch.num_rows

    def _rows(self) -> Iterator[pa.RecordBatch]:
        """Arrow calls Python for each blank line. Where those are many, it goes on in a copy without them."""
        done = 0
        try:
            for batch in self._parse():
                done += batch.num_rows
                yield batch
        except PaddedError:
            self._content = without_padding(self._content, self._start, self.delimiter)
            self._start, self._may_be_padded = 0, False
            for batch in self._parse():
                if done < batch.num_rows:
                    yield batch[done:]
                done = max(0, done - batch.num_rows)

    def _parse(self) -> Iterator[pa.RecordBatch]:
        # Arrow pays for each column in each block, so wide tables get larger blocks.
        block = limits.ROW_BYTES * (4 if len(self.columns) > 4000 else 1)
        reading = arrow_csv.ReadOptions(column_names=self.columns, block_size=block, use_threads=False)
        parsing = _parse_options(self.delimiter, self._may_be_padded)
        as_text = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(self.columns, pa.string()), null_values=[""], strings_can_be_null=True
        )
        stream, unpacked = self._content.open(), 0
        stream.read(self._start)
        try:
            for batch in arrow_csv.open_csv(stream, reading, parsing, as_text):
                check_unpacked(unpacked := unpacked + batch.get_total_buffer_size())
                if (batch := self._data_rows(batch)).num_rows:
                    yield batch
        except pa.ArrowInvalid as error:
            raise self._explained(error) from None

    def _explained(self, error: pa.ArrowInvalid) -> Exception:
        if ragged := _RAGGED.search(str(error)):
            row, expected, found, text = ragged.groups()
            # Arrow shortens a long row, and marks that with dots.
            if self._may_be_padded and is_blank(text.removesuffix(" ..."), self.delimiter):
                return PaddedError()
            fix = "Close any quote that is left open" if '"' in text else "Complete or remove the row"
            return InputError(
                f"The header has {expected} cells but data row {int(row):,} has {found}: {quoted(text)}. "
                f"{fix}, and quote any cell that holds {self.delimiter!r}."
            )
        if "invalid UTF8" in str(error):
            return UnicodeError()
        return InputError(LONG_ROW) if "straddl" in str(error) else error

    def _data_rows(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Without empty rows, and without the header where joining files has repeated it."""
        empty = repeated = np.ones(batch.num_rows, bool)
        for position, name in enumerate(self._header):
            cells = pc.utf8_trim(batch.column(position).fill_null(""), SPACES)
            empty = empty & pc.equal(cells, "").to_numpy(zero_copy_only=False)
            repeated = repeated & pc.equal(cells, name.strip(SPACES)).to_numpy(zero_copy_only=False)
            if not (empty.any() or repeated.any()):
                return batch
        return batch.filter(pa.array(~(empty | repeated)))


@cache
def _parse_options(delimiter: str, may_be_padded: bool) -> arrow_csv.ParseOptions:
    """Kept for good: if one of Arrow's threads frees the callback while Python exits, the process aborts."""

    def judge(row: arrow_csv.InvalidRow) -> str:
        # It can keep no count, but every long run of blank lines passes a round number.
        is_padding = may_be_padded and row.number % _PADDING_LINES == 0
        return "skip" if is_blank(row.text, delimiter) and not is_padding else "error"

    return arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=judge)


def refuse_stray_quote(column: Column, position: int, width: int, delimiter: str) -> None:
    text = bytes(column.cells.buffers()[2] or b"")  # Far quicker to search than the cells.
    if b"\n" in text or b"\r" in text:
        rows = pc.indices_nonzero(pc.match_substring(column.cells, delimiter))
        for row, cell in zip(rows.to_pylist(), column.cells.take(rows).to_pylist(), strict=True):
            if holds_rows(cell, position, width, delimiter):
                raise column.refusal(row, stray_quote_problem(cell))


def holds_rows(cell: str, position: int, width: int, delimiter: str) -> bool:
    """Whether its first line would complete its own row, and a later one would begin another."""
    first, *later = (line.count(delimiter) for line in cell.replace("\r", "\n").split("\n"))
    # Prose has a space after every comma. So may rows, but in those only the first cell can be quoted.
    is_prose = cell.count(delimiter) == (cell.count(f"{delimiter} ") if position else 0)
    return not is_prose and first >= width - 1 - position and any(count >= position for count in later)


def stray_quote_problem(cell: str) -> str:
    return (
        f"the quote before {quoted(cell)} is never closed on its line, and what follows looks like more rows. "
        "Close or remove the quote. If this is all one cell, save the table as xlsx or Parquet."
    )


class PaddedError(Exception):
    """The file may have too many blank lines to skip one at a time."""


def is_blank(line: str, delimiter: str) -> bool:
    return not line.strip(_BLANKS + delimiter)


def without_padding(content: Content, start: int, delimiter: str) -> Content:
    """A copy from byte `start` on, without its long runs of blank lines."""
    blanks = [blank.encode() for blank in _BLANKS + delimiter if blank not in "\r\n"]
    runs = re.compile(rb"[\r\n](?:(?:%b)*+(?:\r\n?|\n)){%d,}+" % (b"|".join(map(re.escape, blanks)), _RUN))
    with content.open() as stream:
        stream.read(start)
        return spool(runs.sub(b"\n", block) for block in blocks_of(stream))
