"""Cells as numbers: which columns hold them, how they are written, and their values."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftgate.records import Floats
from driftgate.tables.cells import BLANKS, Column, as_text
from driftgate.tables.choices import DecimalMark
from driftgate.tables.names import quoted

_MISSING = sorted(BLANKS | {"none", "-nan"})
_PLAIN = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_GAP = "'’ \u00a0\u202f"
_GROUPED = {
    ".": rf"^[-+]?[1-9]\d{{0,2}}((,\d\d)*,\d{{3}}|([,{_GAP}]\d{{3}})+)(\.\d*)?$",
    ",": rf"^[-+]?[1-9]\d{{0,2}}([.{_GAP}]\d{{3}})+(,\d*)?$",
}
# Wider than what is read, so that a column of "5%" or "$5" is refused and does not pass for text.
_NUMBER_LIKE = rf"^\(?[-+]?[$€£]?\s?-?(\d+|\d{{1,3}}(,\d\d)*([.,{_GAP}]\d{{3}})+)?([.,]\d*)?(e[-+]?\d+)?[\s{_GAP}]?[%$€£)-]?$"
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def is_numeric(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(
        types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind) or types.is_decimal(kind)
    )


def _tidy(text: pa.Array) -> pa.Array:
    """In lower case, with null for what is missing and digits for true and false."""
    text = pc.utf8_lower(text)
    text = pc.if_else(pc.is_in(text, pa.array(_MISSING)), None, text)
    for word, spelling in (("true", "1"), ("false", "0"), ("\u2212", "-"), ("∞", "inf")):
        text = pc.replace_substring(text, word, spelling)
    return text


def count_numbers(cells: pa.Array) -> tuple[int, int]:
    """How many cells look like numbers, and how many hold anything."""
    if is_numeric(cells.type):
        return (len(cells) - cells.null_count,) * 2
    if cells.type == pa.string():
        with suppress(pa.ArrowInvalid):
            return (len(cells) - cells.cast(pa.float64()).null_count,) * 2
    text = _tidy(as_text(cells)).drop_null()
    return pc.match_substring_regex(text, f"{_PLAIN}|{_NUMBER_LIKE}").true_count, len(text)


def find_decimal(batch: pa.RecordBatch, delimiter: str | None) -> DecimalMark | None:
    """The decimal mark that most of these cells use, or None if no cell can be read only one way."""
    columns = [cells[:1000] for cells in batch.columns if not is_numeric(cells.type)]
    if not columns:
        return None
    text = as_text(_joined(columns))
    text = text.filter(pc.match_substring_regex(text, "[.,]"))
    telling = text.filter(pc.invert(pc.match_substring_regex(text, _EITHER_WAY)))
    points, commas = (
        pc.match_substring_regex(
            telling, rf"^[-+−]?\d*[{mark}]\d+([eE][-+]?\d+)?$|{_GROUPED[mark]}"
        ).true_count
        for mark in ".,"
    )
    return None if points == commas else "." if points > commas else ","


def _joined(columns: Sequence[pa.Array]) -> pa.Array:
    """Columns end to end, so that one call deals with all of them."""
    return pa.concat_arrays([c if c.type == pa.string() else as_text(c).cast(pa.string()) for c in columns])


def parse_numbers(
    cells: pa.RecordBatch | NDArray[Any], names: Sequence[str], first_row: int, decimal: DecimalMark | None
) -> Floats:
    """[rows, features], C-contiguous, float32 where that is exact, with NaN for what is missing."""
    values = cells if isinstance(cells, np.ndarray) else _by_column(cells, first_row, decimal).T
    if values.dtype.kind == "f" and values.size:
        _refuse_infinity(values, names, first_row)
    if values.dtype.itemsize > 2 and values.dtype != np.float32:
        values = values.astype(np.float64, copy=False)
        narrow = values.astype(np.float32)
        values = narrow if ((narrow == values) | (narrow != narrow)).all() else values
    # Strips that fit the cache are turned several times faster than the whole.
    result = np.empty(values.shape, np.float64 if values.dtype == np.float64 else np.float32)
    for start in range(0, len(values), 256):
        result[start : start + 256] = values[start : start + 256]
    return result


def _refuse_infinity(values: Floats, names: Sequence[str], first_row: int) -> None:
    lowest, highest = float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))
    if max(-lowest, highest) > _FLOAT32_MAX:
        row, feature = np.argwhere(np.abs(values) > np.float64(_FLOAT32_MAX))[0].tolist()
        value = values[row, feature]
        problem = f"{value} is infinite" if np.isinf(value) else f"{value} is beyond float32 (3.4e38)"
        raise Column(names[feature], None, first_row).refusal(
            row, f"{problem}. Cap it, or leave the cell empty."
        )


def _by_column(batch: pa.RecordBatch, first_row: int, decimal: DecimalMark | None) -> NDArray[Any]:
    """[features, rows]"""
    kinds = batch.schema.types
    if (
        all(pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64()) for kind in set(kinds))
        and kinds
    ):
        with suppress(pa.ArrowTypeError):  # It has nulls.
            if len(set(kinds)) == 1:
                return np.asarray(batch.to_tensor(row_major=False)).T
    columns = batch.columns
    numeric = {kind for kind in set(kinds) if is_numeric(kind)}
    values = np.empty((len(columns), batch.num_rows))
    text = [n for n, kind in enumerate(kinds) if kind not in numeric]
    for n, kind in enumerate(kinds):
        if kind in numeric:
            values[n] = columns[n].cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if text:
        parsed, wrong = _from_text(_joined([columns[n] for n in text]), decimal)
        if wrong is not None:
            row, n = np.argwhere(wrong.reshape(len(text), -1).T)[0].tolist()
            column = Column(batch.schema.names[text[n]], columns[text[n]], first_row)
            raise column.refusal(row, _why_not_a_number(str(column.cells[row].as_py()), decimal))
        values[text] = parsed.reshape(len(text), -1)
    return values


def _from_text(text: pa.Array, decimal: DecimalMark | None) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """The values, or else which cells are not numbers."""
    if decimal != ",":
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.float64()).to_numpy(zero_copy_only=False), None
    text = _tidy(as_text(text))
    if decimal:
        ungrouped = pc.replace_substring_regex(text, f"[{',' if decimal == '.' else '.'}{_GAP}]", "")
        text = pc.if_else(pc.match_substring_regex(text, _GROUPED[decimal]), ungrouped, text)
    if decimal == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "!"), ",", ".")
    try:
        return text.cast(pa.float64()).to_numpy(zero_copy_only=False), None
    except pa.ArrowInvalid:
        wrong = pc.invert(pc.match_substring_regex(text, _PLAIN)).fill_null(False)
        return np.empty(0), wrong.to_numpy(zero_copy_only=False)


def _why_not_a_number(cell: str, decimal: DecimalMark | None) -> str:
    if cell.strip(" +-").replace(",", "").replace(".", "").isdigit():
        doubt = f"does not fit the decimal mark {decimal!r}" if decimal else "can be read in two ways"
        return f"{quoted(cell)} {doubt}. Correct the cell, or name the mark with --decimal . or --decimal ,"
    return (
        f"{quoted(cell)} is not a number. Correct or empty the cell, or leave the column out with --ignore."
    )
