"""xlsx workbooks."""

import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from driftgate.errors import InputError
from driftgate.phrases import listed
from driftgate.tables import limits
from driftgate.tables.cells import from_objects
from driftgate.tables.choices import Choices
from driftgate.tables.content import Content, check_unpacked
from driftgate.tables.grid import HEADER_WITHIN_ROWS, Grid, find_header, names_a_role
from driftgate.tables.names import find_column

_CELL_WITH_CONTENT = re.compile(rb"""\sr=["']([A-Za-z]{1,7})(\d{1,10})["'][^>]{0,200}(?<!/)>""")


class WorkbookGrid(Grid):
    format = "xlsx"

    def __init__(self, content: Content, choices: Choices) -> None:
        self._decimal = choices.decimal
        rows = _choose_sheet(_read_sheets(content), choices)
        header = find_header(_head(rows), choices) if rows else 0
        self._rows = rows[header + 1 :]
        super().__init__(_head(rows)[header] if rows else ())

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        positions, step = [self.positions[column] for column in columns], limits.chunk_rows(len(columns))
        for start in range(0, len(self._rows), step):
            rows = self._rows[start : start + step]
            cells = [[None if row[n] == "" else row[n] for row in rows] for n in positions]
            yield pa.record_batch(
                [from_objects(column, self._decimal) for column in cells], names=list(columns)
            )


def _read_sheets(content: Content) -> dict[str, list[list[Any]]]:
    """The rows that hold anything, of each visible sheet that has some."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        workbook = CalamineWorkbook.from_filelike(_checked_copy(content))
        names = [
            sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
        ]
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in names
        }
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, CalamineError):
        raise InputError(
            "It is a zip archive, but not a whole xlsx workbook. Unzip it, or save the workbook again."
        ) from None
    return {
        name: [row for row in rows if any(str(cell).strip() for cell in row)] for name, rows in sheets.items()
    }


def _checked_copy(content: Content) -> io.BytesIO:
    """The workbook with its error cells, such as #DIV/0!, as text. calamine would read them as empty."""
    with zipfile.ZipFile(content.path) as archive, zipfile.ZipFile(saved := io.BytesIO(), "w") as copy:
        check_unpacked(sum(member.file_size for member in archive.infolist()), limits.UNSTREAMED_BYTES)
        for member in archive.infolist():
            with archive.open(member) as packed:
                part = packed.read(member.file_size)
            _check_span(part)
            copy.writestr(member.filename, part.replace(b' t="e"', b' t="str"'))
    saved.seek(0)
    return saved


def _check_span(sheet: bytes) -> None:
    """calamine sets aside room for every cell up to the farthest, and ends the process if there is none."""
    letters, numbers = set(), set()
    for place in _CELL_WITH_CONTENT.finditer(sheet):
        letters.add(place[1])
        numbers.add(place[2])
    rows, columns = max(map(int, numbers), default=0), max(map(_column_number, letters), default=0)
    if rows * columns > limits.WORKBOOK_CELLS:
        raise InputError(
            f"A sheet spans {rows:,} rows and {columns:,} columns, and the limit is "
            f"{limits.WORKBOOK_CELLS:,} cells. Clear any stray cells, or save it as CSV."
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _choose_sheet(sheets: dict[str, list[list[Any]]], choices: Choices) -> list[list[Any]]:
    if choices.sheet and (chosen := find_column(choices.sheet, list(sheets))):
        return sheets[chosen]
    filled = [name for name, rows in sheets.items() if rows]
    if choices.sheet and len(filled) > 1:
        raise InputError(f"There is no sheet {choices.sheet!r}. Give --sheet one of {listed(filled)}.")
    likely = [
        name for name in filled if any(names_a_role(row, choices) for row in _head(sheets[name]))
    ] or filled
    if len(likely) > 1:
        raise InputError(f"The sheets {listed(likely)} each hold a table. Choose one with --sheet.")
    return sheets[likely[0]] if likely else []


def _head(rows: list[list[Any]]) -> list[list[str]]:
    return [
        [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]
        for row in rows[:HEADER_WITHIN_ROWS]
    ]
