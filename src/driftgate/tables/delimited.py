"""CSV and its relatives. Every cell is read as text, so that nothing is retyped on the way in."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from driftgate.errors import InputError
from driftgate.tables import limits
from driftgate.tables.choices import Choices
from driftgate.tables.content import NUL_BYTES, Content, check_unpacked
from driftgate.tables.formulas import SPACES
from driftgate.tables.grid import HEADER_WITHIN_ROWS, Grid, check_width, find_header
from driftgate.tables.names import quoted

# Where several fit, the comma comes last: it is also a decimal mark.
_DELIMITERS = "\t;|,"
_FIRST_LINES = 1000
_RAGGED = re.compile(r"Row #(\d+): Expected (\d+) columns, got (\d+): (.*)")
_LONG_ROW = (
    f"A row is over the limit of {limits.size(limits.ROW_BYTES)}. Look for a quote that is never closed."
)


class DelimitedGrid(Grid):
    format = "csv"
    delimiter: str

    def __init__(self, content: Content, encoding: str, choices: Choices) -> None:
        self._content, self.encoding = content, encoding
        lines = _first_lines(content)
        self.delimiter = _sniff(lines)
        check_width(max((line.count(self.delimiter) + 1 for line in lines if '"' not in line), default=0))
        rows, ends = _split(lines, self.delimiter)
        if not rows:
            if len(lines) == _FIRST_LINES:
                raise InputError(f"Its first {_FIRST_LINES:,} lines are empty. Begin with the header.")
            super().__init__(())
            return
        header = find_header(rows, choices)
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
        if not (self.columns and self._has_rows):
            return
        unpacked, last = 0, None
        for batch in self._parse():
            check_unpacked(unpacked := unpacked + batch.get_total_buffer_size())
            if (batch := self._data_rows(batch)).num_rows:
                last = batch.column(batch.num_columns - 1)[-1].as_py()
                yield batch.select([self.positions[column] for column in columns])
        # A quote that is left open in the last column swallows the rest of the file with no error.
        swallowed = (last or "").splitlines()[1:]
        if {line.count(self.delimiter) for line in swallowed if line} == {len(self.columns) - 1}:
            raise InputError(f"The quote before {quoted(last)} is never closed. Close or remove it.")

    def _parse(self) -> Iterator[pa.RecordBatch]:
        # Arrow pays for each column in each block, so wide tables get larger blocks.
        block = limits.ROW_BYTES * (4 if len(self.columns) > 4000 else 1)
        reading = arrow_csv.ReadOptions(column_names=self.columns, block_size=block, use_threads=False)
        as_text = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(self.columns, pa.string()), null_values=[""], strings_can_be_null=True
        )
        stream = self._content.open()
        stream.read(self._start)
        try:
            yield from arrow_csv.open_csv(stream, reading, _parse_options(self.delimiter), as_text)
        except pa.ArrowInvalid as error:
            if ragged := _RAGGED.search(str(error)):
                row, expected, found, text = ragged.groups()
                raise InputError(
                    f"The header has {expected} cells but data row {int(row):,} has {found}: {quoted(text)}. "
                    f"Complete or remove the row, and quote any cell that holds {self.delimiter!r}."
                ) from None
            if "invalid UTF8" in str(error):
                raise UnicodeError from error
            if "straddl" in str(error):
                raise InputError(_LONG_ROW) from None
            raise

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
def _parse_options(delimiter: str) -> arrow_csv.ParseOptions:
    """Kept for good: if one of Arrow's threads frees the callback while Python exits, the process aborts."""
    blank = SPACES + delimiter + "\x1a"
    return arrow_csv.ParseOptions(
        delimiter=delimiter,
        newlines_in_values=True,
        invalid_row_handler=lambda row: "error" if row.text.strip(blank) else "skip",
    )


def _first_lines(content: Content) -> list[str]:
    """Enough whole lines to find the delimiter and the header."""
    lines: list[str] = []
    room = 2 * limits.ROW_BYTES
    with io.TextIOWrapper(io.BufferedReader(content.open()), "utf-8", newline="") as text:
        while room > 0 and len(lines) < _FIRST_LINES and (line := text.readline(limits.ROW_BYTES)):
            if "\0" in line:
                raise InputError(NUL_BYTES)
            if len(line) == limits.ROW_BYTES:
                raise InputError(_LONG_ROW)
            lines.append(line)
            room -= len(line)
    return lines


def _sniff(lines: list[str]) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    # Without its quoted cells, as Sniffer takes quadratic time over quotes.
    bare = re.sub(r"\"[^\"]*\"|'", "x", "".join(lines[: 2 * HEADER_WITHIN_ROWS]))
    filled = [line for line in bare.splitlines() if line.strip()]
    for start in range(min(len(filled), HEADER_WITHIN_ROWS)):  # Steps past any title.
        with suppress(csv.Error):
            return str(sniffer.sniff("\n".join(filled[start : start + 5]), _DELIMITERS).delimiter)
    return ","


def _split(lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The first rows that hold anything, and the line on which each ends."""
    csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.ROW_BYTES))
    reader = csv.reader((line.removeprefix("\ufeff") for line in lines), delimiter=delimiter)
    filled = ((row, reader.line_num) for row in reader if "".join(row).strip(SPACES))
    found = list(islice(filled, HEADER_WITHIN_ROWS))
    if spaced := next((cell for row, _ in found for cell in row if cell.startswith(' "')), None):
        raise InputError(f"The space before the quote in {quoted(spaced)} cancels the quoting. Remove it.")
    return [row for row, _ in found], [end for _, end in found]
