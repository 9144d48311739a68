"""Tables in which each cell has a type of its own: JSON and workbooks."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray
from pydantic_core import from_json

from driftgate.errors import InputError
from driftgate.tables import limits
from driftgate.tables.cells import from_objects
from driftgate.tables.choices import Choices
from driftgate.tables.content import Content, check_unpacked
from driftgate.tables.grid import HEADER_WITHIN_ROWS, Grid, check_width, find_header, names_a_role
from driftgate.tables.names import find_column, listed

BOM = b"\xef\xbb\xbf"
_OBJECT_COST = 8  # Python objects take several times the room of Arrow's cells, so batches are smaller.


class JsonGrid(Grid):
    """One object a line, or one array of objects. The columns are all the keys that any of them has."""

    def __init__(self, content: Content, encoding: str, choices: Choices, *, is_array: bool) -> None:
        self._content, self.encoding, self._decimal = content, encoding, choices.decimal
        self.format = "json" if is_array else "jsonl"
        keys: dict[str, object] = {}
        for record in self._records():
            keys.update(record)
            check_width(len(keys))
        self._keys = list(keys)
        super().__init__(self._keys)

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for records in self._groups():
            yield self._batch(records, columns, None)

    def parts(
        self, others: Sequence[str], features: Sequence[str], absent_is_zero: bool
    ) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch | NDArray[Any]]]:
        for records in self._groups():
            yield (
                self._batch(records, others, None),
                self._batch(records, features, 0 if absent_is_zero else None),
            )

    def _batch(
        self, records: list[dict[str, object]], columns: Sequence[str], absent: int | None
    ) -> pa.RecordBatch:
        keys = [self._keys[self.positions[column]] for column in columns]
        cells = [from_objects([record.get(key, absent) for record in records], self._decimal) for key in keys]
        return pa.record_batch(cells, names=list(columns))

    def _groups(self) -> Iterator[list[dict[str, object]]]:
        records = self._records()
        while group := list(islice(records, limits.chunk_rows(_OBJECT_COST * len(self.columns)))):
            yield group

    def _records(self) -> Iterator[dict[str, object]]:
        for row, record in enumerate(self._array() if self.format == "json" else self._lines(), 1):
            if not isinstance(record, dict):
                raise InputError(
                    f'Data row {row:,} is not a JSON object. Write rows like {{"id": "a", "size": 1}}.'
                )
            yield record

    def _array(self) -> Iterator[object]:
        with self._content.open() as stream:
            text = bytearray()
            while block := stream.read(2**20):
                text += block
                check_unpacked(len(text), limits.UNSTREAMED_BYTES)
        try:
            yield from from_json(text.removeprefix(BOM))
        except ValueError as error:
            raise InputError(f"It is not valid JSON ({error}). Correct it, or export it again.") from None

    def _lines(self) -> Iterator[object]:
        unpacked = 0
        with io.BufferedReader(self._content.open(), 2**20) as stream:
            for number, line in enumerate(iter(partial(stream.readline, limits.ROW_BYTES), b""), 1):
                check_unpacked(unpacked := unpacked + len(line))
                if len(line) == limits.ROW_BYTES:
                    limit = limits.size(limits.ROW_BYTES)
                    raise InputError(
                        f"Line {number:,} is over the limit of {limit}. Write one object a line."
                    )
                try:
                    if line := line.removeprefix(BOM).strip():
                        yield from_json(line)
                except ValueError as error:
                    cause = str(error).replace("line 1 ", "")
                    raise InputError(
                        f"Line {number:,} is not valid JSON ({cause}). Write one whole object a line."
                    ) from None


class WorkbookGrid(Grid):
    format = "xlsx"

    def __init__(self, content: Content, choices: Choices) -> None:
        self._decimal = choices.decimal
        rows = _choose_sheet(_read_sheets(content.seekable()), choices)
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
        with zipfile.ZipFile(content.path) as archive:
            check_unpacked(sum(member.file_size for member in archive.infolist()), limits.UNSTREAMED_BYTES)
        with content.path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        names = [
            sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
        ]
        sheets = {name: workbook.get_sheet_by_name(name).to_python() for name in names}
    except (zipfile.BadZipFile, CalamineError):
        raise InputError(
            "It is a zip archive, but not a whole xlsx workbook. Unzip it, or save the workbook again."
        ) from None
    return {
        name: [row for row in rows if any(str(cell).strip() for cell in row)] for name, rows in sheets.items()
    }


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
