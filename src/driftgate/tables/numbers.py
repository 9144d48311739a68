"""Cells as numbers: which columns hold them, how they are written, and their values."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftgate.errors import InputError
from driftgate.phrases import quoted
from driftgate.records import Floats, Integers
from driftgate.tables.cells import BLANKS, Column, as_text, decoded
from driftgate.tables.choices import DecimalMark

_MISSING = sorted(BLANKS | {"none", "-nan"})
_WORDS = {"true": "1", "false": "0", "−": "-", "∞": "inf"}
_PLAIN = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_GAPS = "'’ \u00a0\u202f"
_GROUPED = rf"^[-+]?[1-9]\d{{0,2}}((,\d\d)*,\d{{3}}|([,{_GAPS}]\d{{3}})+)(\.\d*)?$"
# Wider than what is read, so that a column of "5%" or "$5" is refused and does not pass for text.
_NUMBER_LIKE = (
    rf"^\(?[-+]?[$€£]? ?-?(\d+|\d{{1,3}}(,\d\d)*([.,{_GAPS}]\d{{3}})+)"
    rf"([.,]\d*)?(e[-+]?\d+)?[{_GAPS}]?[%$€£)-]?$"
)
_EITHER_WAY = r"^[-+−]?[1-9]\d{0,2}[.,]\d{3}$"
_SWAP_MARKS = bytes.maketrans(b",.", b".,")
_NAME_THE_MARK = "name the decimal mark with --decimal '.' or --decimal ','"
_CELLS_AT_ONCE = 500_000
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def is_numeric(kind: pa.DataType) -> bool:
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(kind) for test in tests)


def numeric_columns(names: Sequence[str], schema: pa.Schema) -> set[str]:
    kinds = schema.types
    numeric = set(filter(is_numeric, set(kinds)))
    return {name for name, kind in zip(names, kinds, strict=True) if kind in numeric}


def count_numbers(batch: pa.RecordBatch) -> tuple[Integers, Integers]:
    """[columns], twice: how many cells look like numbers, and how many hold anything."""
    cells = _end_to_end(batch.columns).dictionary_encode(null_encoding="encode")
    distinct = _tidy(cells.dictionary)
    numbers = pc.match_substring_regex(distinct, f"{_PLAIN}|{_NUMBER_LIKE}").fill_null(False)

    def per_column(flags: pa.Array) -> Integers:
        return np.asarray(np.asarray(flags.take(cells.indices)).reshape(batch.num_columns, -1).sum(axis=1))

    return per_column(numbers), per_column(distinct.is_valid())


def find_decimal(batch: pa.RecordBatch, delimiter: str | None) -> DecimalMark | None:
    """The mark that most of these cells use, or None if no cell can be read in one way only."""
    columns = [cells for cells in batch.columns if cells.type in (pa.string(), pa.large_string())]
    text = _end_to_end(columns)
    text = text.filter(pc.or_(pc.match_substring(text, "."), pc.match_substring(text, ",")))
    text = _tidy(text[:: len(text) // 5000 + 1]).drop_null()
    either_way = pc.match_substring_regex(text, _EITHER_WAY)
    telling = text.filter(pc.invert(either_way))
    points, commas = (
        pc.match_substring_regex(cells, f"{_PLAIN}|{_GROUPED}").true_count
        for cells in (telling, _swap_marks(telling))
    )
    if points != commas:
        return "." if points > commas else ","
    if delimiter == ";" and either_way.true_count:  # Where semicolons are usual, 1.234 is over a thousand.
        cell = text.filter(either_way)[0].as_py()
        raise InputError(f"The number {cell} can be read in two ways, so {_NAME_THE_MARK}.")
    return None


def parse_numbers(
    cells: pa.RecordBatch | NDArray[Any], names: Sequence[str], first_row: int, decimal: DecimalMark | None
) -> NDArray[Any]:
    """[rows, features], C-contiguous, float32 or narrower where that is exact, with NaN for what is missing."""
    values = cells if isinstance(cells, np.ndarray) else _matrix(cells, first_row, decimal)
    if values.dtype.kind == "f":
        _refuse_infinity(values, names, first_row)
    if np.can_cast(values.dtype, np.float32):
        return np.ascontiguousarray(values)
    narrow = values.astype(np.float32)
    exact = ((narrow == values) | np.isnan(narrow)).all()
    return np.ascontiguousarray(narrow) if exact else np.ascontiguousarray(values, np.float64)


def _refuse_infinity(values: Floats, names: Sequence[str], first_row: int) -> None:
    lowest, highest = float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))
    if max(-lowest, highest) > _FLOAT32_MAX:
        row, feature = np.argwhere(np.abs(values) > np.float64(_FLOAT32_MAX))[0].tolist()
        value = values[row, feature]
        problem = f"the value is infinity ({value})" if np.isinf(value) else f"{value} is too large"
        fix = "Features must lie within ±3.4e38, so cap it or leave the cell empty."
        raise Column(names[feature], None, first_row).refusal(row, f"{problem}. {fix}")


def _matrix(batch: pa.RecordBatch, first_row: int, decimal: DecimalMark | None) -> NDArray[Any]:
    """[rows, features], laid out by column."""
    kinds = set(batch.schema.types)
    if len(kinds) == 1:
        with suppress(pa.ArrowTypeError):  # Raised for nulls, and for any type but integers and floats.
            return np.asarray(batch.to_tensor(row_major=False))
    columns = list(map(decoded, batch.columns))
    numeric = set(filter(is_numeric, {cells.type for cells in columns}))
    small = {pa.float32(), pa.bool_(), pa.int8(), pa.uint8(), pa.int16(), pa.uint16()}
    values = np.empty((len(columns), batch.num_rows), np.float32 if kinds <= small else np.float64)
    written = []
    for n, cells in enumerate(columns):
        if cells.type in numeric:
            values[n] = cells.to_numpy(zero_copy_only=False)
        else:
            written.append(n)
    step = max(1, _CELLS_AT_ONCE // batch.num_rows)
    for group in (written[start : start + step] for start in range(0, len(written), step)):
        text = _end_to_end([columns[n] for n in group])
        try:
            values[group] = _from_text(text, decimal).reshape(len(group), -1)
        except pa.ArrowInvalid:
            readable = pc.match_substring_regex(_respell(text, decimal), _PLAIN).fill_null(True)
            row, n = np.argwhere(~np.asarray(readable).reshape(len(group), -1).T)[0].tolist()
            column = Column(batch.schema.names[group[n]], columns[group[n]], first_row)
            raise column.refusal(row, _not_a_number(str(column.cells[row].as_py()), decimal)) from None
    return values.T


def _from_text(text: pa.Array, decimal: DecimalMark | None) -> NDArray[np.float64]:
    with suppress(pa.ArrowInvalid):
        return np.asarray((_swap_marks(text) if decimal == "," else text).cast(pa.float64()))
    cells = text.dictionary_encode()
    return np.asarray(_respell(cells.dictionary, decimal).cast(pa.float64()).take(cells.indices))


def _respell(text: pa.Array, decimal: DecimalMark | None) -> pa.Array:
    """As Arrow reads numbers. Commas group thousands only once the decimal mark is known."""
    text = _tidy(_swap_marks(text) if decimal == "," else text)
    grouped = pc.match_substring_regex(text, _GROUPED).fill_null(False)
    plain = pc.replace_substring_regex(text.filter(grouped), f"[{',' if decimal else ''}{_GAPS}]", "")
    return pc.replace_with_mask(text, grouped, plain)


def _tidy(text: pa.Array) -> pa.Array:
    """Trimmed and in lower case, with null for what is missing and digits for true and false."""
    text = pc.ascii_lower(as_text(text))
    text = pc.if_else(pc.is_in(text, pa.array(_MISSING)), None, text)
    for word, spelling in _WORDS.items():
        text = pc.replace_substring_regex(text, f"^{word}{'$' if word.isalpha() else ''}", spelling)
    return text


def _swap_marks(text: pa.Array) -> pa.Array:
    """1.234,5 becomes 1,234.5. No cell changes length, so it takes one pass over the bytes."""
    valid, offsets, characters = text.buffers()
    swapped = pa.py_buffer(bytes(characters or b"").translate(_SWAP_MARKS))
    return pa.Array.from_buffers(text.type, len(text), [valid, offsets, swapped], offset=text.offset)


def _end_to_end(columns: Sequence[pa.Array]) -> pa.Array:
    """Columns as one array of text, so that one call deals with them all."""
    string = pa.string()
    texts = [cells if cells.type == string else as_text(cells).cast(string) for cells in columns]
    return pa.concat_arrays(texts or [pa.array([], string)])


def _not_a_number(cell: str, decimal: DecimalMark | None) -> str:
    if cell.strip().lstrip("+-").replace(",", "").replace(".", "").isdigit() and cell.isascii():
        doubt = f"does not fit the decimal mark {decimal!r}" if decimal else "has no certain decimal mark"
        return f"{quoted(cell)} {doubt}. Correct the cell, or {_NAME_THE_MARK}."
    return f"{quoted(cell)} is not a number. Correct or empty the cell, or drop the column with --ignore."
