"""The first lines of a CSV file, and the delimiter and rows that they show."""

import csv
import io
import re
from contextlib import suppress
from itertools import islice

from driftgate.errors import InputError
from driftgate.phrases import quoted
from driftgate.tables import limits
from driftgate.tables.content import Content
from driftgate.tables.decoding import NUL_BYTES
from driftgate.tables.formulas import SPACES
from driftgate.tables.grid import HEADER_WITHIN_ROWS

# Where several fit, the comma comes last: it is also a decimal mark.
_DELIMITERS = "\t;|,"
FIRST_LINES = 1000
LONG_ROW = (
    f"A row is over the limit of {limits.size(limits.ROW_BYTES)}. Look for a quote that is never closed."
)


def first_lines(content: Content) -> list[str]:
    """Enough whole lines to find the delimiter and the header."""
    lines: list[str] = []
    room = 2 * limits.ROW_BYTES
    with io.TextIOWrapper(io.BufferedReader(content.open()), "utf-8", newline="") as text:
        while room > 0 and len(lines) < FIRST_LINES and (line := text.readline(limits.ROW_BYTES)):
            if "\0" in line:
                raise InputError(NUL_BYTES)
            if len(line) == limits.ROW_BYTES:
                raise InputError(LONG_ROW)
            lines.append(line)
            room -= len(line)
    return lines


def sniff(lines: list[str]) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    # Without its quoted cells, as Sniffer takes quadratic time over quotes.
    bare = re.sub(r"\"[^\"]*\"|'", "x", "".join(lines[: 2 * HEADER_WITHIN_ROWS]))
    filled = [line for line in bare.splitlines() if line.strip()]
    for start in range(min(len(filled), HEADER_WITHIN_ROWS)):  # Steps past any title.
        with suppress(csv.Error):
            return str(sniffer.sniff("\n".join(filled[start : start + 5]), _DELIMITERS).delimiter)
    return ","


def first_rows(lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The first rows that hold anything, and the line on which each ends."""
    csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.ROW_BYTES))
    reader = csv.reader((line.removeprefix("\ufeff") for line in lines), delimiter=delimiter)
    filled = ((row, reader.line_num) for row in reader if "".join(row).strip(SPACES))
    found = list(islice(filled, HEADER_WITHIN_ROWS))
    if spaced := next((cell for row, _ in found for cell in row if cell.startswith(' "')), None):
        raise InputError(f"The space before the quote in {quoted(spaced)} cancels the quoting. Remove it.")
    return [row for row, _ in found], [end for _, end in found]
