"""Columns of cells as text, ids and labels."""

import ast
import json
import re
import shlex
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic_core import from_json

from driftgate.errors import InputError
from driftgate.phrases import listed, quoted
from driftgate.tables import limits
from driftgate.tables.choices import Choices, DecimalMark, MinusOne
from driftgate.tables.formulas import SPACES, unescape
from driftgate.tables.names import NO_FAMILY, class_key, is_placeholder

T = TypeVar("T")
LISTS = (list, tuple, set, frozenset, np.ndarray)

# "None" is not here, as it can be a class.
BLANKS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n", "?", "-"})
_WHOLE_NUMBER = re.compile(r"[-+]?(0|[1-9]\d*)(\.0+|,00?)?|-?\d\.\d+e[-+]\d\d")
_PLAIN_PYTHON_LIST = re.compile(r"\['[^'\\]*'(, '[^'\\]*')*\]")
_LONGEST_PYTHON = 2**18  # Its parser takes hundreds of times the room of the text.
_LONE_SURROGATE = re.compile(rb"(?i)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\(ud[89a-f]\w\w)")


_BAD_IDS = {
    "^$": "the id is empty. Fill it in, or remove the row.",
    r"[\x00-\x1f]": "the id {cell} holds a line break or a control character. Check the cell and its quotes.",
    r"^\d[.,]\d+E\+\d+$": "a spreadsheet has rounded the id to {cell}. Format the column as text.",
    "^(Total|TOTAL|Grand Total)$": "{cell} marks a row of totals, which is not a sample. Remove the row.",
}


@dataclass(frozen=True)
class Column:
    """Part of one column, which knows where it lies so that a message can point at a cell."""

    name: str
    cells: pa.Array
    first_row: int = 0

    def refusal(self, row: int, problem: str) -> InputError:
        return InputError(f"In data row {self.first_row + row + 1:,}, column {quoted(self.name)}, {problem}")

    def refuse_any(self, wrong: pa.Array, problem: str) -> None:
        if pc.any(wrong).as_py():
            row = pc.index(wrong, True).as_py()
            raise self.refusal(row, problem.format(cell=quoted(self.cells[row].as_py())))

    def parse_distinct(self, parse: Callable[[str], T]) -> tuple[list[T], NDArray[np.int32]]:
        """Each distinct text parsed once, and which of them each row has. A ValueError states the problem."""
        encoded = as_text(self.cells).dictionary_encode()
        codes = encoded.indices.to_numpy()
        parsed: list[T] = []
        try:
            for text in encoded.dictionary.to_pylist():
                parsed.append(parse(text))
        except ValueError as error:
            raise self.refusal(int(np.argmax(codes == len(parsed))), str(error)) from None
        return parsed, codes


def from_objects(values: Iterable[object], decimal: DecimalMark | None) -> pa.Array:
    """A typed column where the values agree on a type, and text otherwise."""
    may_nest = isinstance(values, list) or getattr(values, "dtype", None) == np.dtype(object)
    if may_nest and not (kinds := set(map(type, values))).isdisjoint((*LISTS, dict)):
        # Arrow must not infer a type: as a struct, objects would get a cell for every key of any of them.
        for item in (pa.string(), pa.float64()) if kinds <= {*LISTS, float, type(None)} else ():
            with suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
                return pa.array(list(values), pa.large_list(item), from_pandas=float in kinds)
        return _spell_all(values, decimal)
    try:
        cells = pa.array(values, from_pandas=True)
        # Arrow gives a list of dates the first one's type and zone, and pandas' periods only a number.
        listed_dates = isinstance(values, list) and pa.types.is_temporal(cells.type)
        if not listed_dates and not isinstance(cells.type, pa.BaseExtensionType):
            return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        pass
    return _spell_all(values, decimal)


def parse_json(text: bytes | bytearray) -> Any:
    """Half a surrogate pair, which is how Python writes a byte that is no UTF-8, is kept as its escape."""
    try:
        return from_json(text, cache_strings="keys")
    except ValueError:
        if not any(found[2] for found in _LONE_SURROGATE.finditer(text)):
            raise
        return from_json(_LONE_SURROGATE.sub(lambda found: found[1] or b"\\\\" + found[2].lower(), text))


def written_out(cell: str) -> Any:
    """The list or object that a cell spells, as JSON or as pandas saves it. None if it spells neither."""
    if not cell.startswith(("[", "{")):
        return None
    if _PLAIN_PYTHON_LIST.fullmatch(cell):
        return cell[2:-2].split("', '")
    with suppress(ValueError):
        return parse_json(cell.encode())
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        # Only what Python itself wrote: it would read numpy's ['a' 'b'] as ['ab'].
        if len(cell) <= _LONGEST_PYTHON and repr(found := ast.literal_eval(cell)) == cell:
            return found
    return None


def _spell_all(values: Iterable[object], decimal: DecimalMark | None) -> pa.Array:
    return pa.array(
        [_spell(value, decimal).encode(errors="backslashreplace") for value in values], pa.string()
    )


def _spell(value: object, decimal: DecimalMark | None = None) -> str:
    if isinstance(value, float):
        return "" if value != value else str(value).removesuffix(".0").replace(".", decimal or ".")
    if isinstance(value, bytes):
        return value.decode() if value.isascii() and value.decode().isprintable() else value.hex()
    if isinstance(value, (*LISTS, dict)):
        return json.dumps(value, default=_for_json, ensure_ascii=False)
    return "" if repr(value) in ("None", "<NA>", "NaT") else str(value)


def _for_json(value: object) -> object:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and not pa.types.is_map(
        kind
    )


def decoded(cells: pa.Array) -> pa.Array:
    """Without a dictionary, in which one long text can stand for any number of cells."""
    if not isinstance(cells, pa.DictionaryArray):
        return cells
    if cells.type.value_type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        lengths = pc.binary_length(cells.dictionary).take(cells.indices)
        if (pc.sum(lengths).as_py() or 0) > limits.DECODED_BYTES:
            raise InputError(
                f"One of its columns repeats so long a text that {len(cells):,} rows hold over "
                f"{limits.size(limits.DECODED_BYTES)}. Shorten the text, or remove the column."
            )
    return cells.dictionary_decode()


def as_text(cells: pa.Array) -> pa.Array:
    """Trimmed text, in which a missing cell is empty."""
    cells = decoded(cells)
    if pa.types.is_integer(cells.type):
        cells = cells.cast(pa.string())
    elif cells.type not in (pa.string(), pa.large_string()):
        cells = pa.array([_spell(value) for value in cells.to_pylist()], pa.string())
    return pc.utf8_trim(cells.fill_null("") if cells.null_count else cells, SPACES)


def parse_metadata(column: Column) -> list[str | None]:
    if column.cells.null_count == len(column.cells):
        return [None] * len(column.cells)
    text = unescape(as_text(column.cells))
    too_long = pc.greater(pc.binary_length(text), limits.CELL_BYTES)
    limit = limits.size(limits.CELL_BYTES)
    column.refuse_any(too_long, f"the text is over the limit of {limit}. Leave the column out with --ignore.")
    return [cell or None for cell in text.to_pylist()]


def parse_ids(column: Column, needed: "pa.Array | bool" = True) -> list[str]:
    """Ids are text and stay as they are written: 007 is not 7, and 1e5 is not 100000."""
    if pa.types.is_floating(column.cells.type):
        exact = 2.0 ** (24 if column.cells.type == pa.float32() else 53)
        rounded = pc.greater(pc.abs(column.cells.cast(pa.float64())), exact)
        column.refuse_any(rounded, "the id {cell} has lost digits as a number. Store ids as text.")
    ids = unescape(as_text(column.cells))
    if pc.match_substring_regex(ids, "|".join(_BAD_IDS)).true_count:
        for pattern, problem in _BAD_IDS.items():
            column.refuse_any(pc.and_(needed, pc.match_substring_regex(ids, pattern)), problem)
    too_long = pc.greater(pc.utf8_length(ids), limits.NAME_CHARACTERS)
    column.refuse_any(too_long, f"the id is over the limit of {limits.NAME_CHARACTERS} characters.")
    return list(ids.to_pylist())


def parse_labels(column: Column, choices: Choices) -> list[str | None]:
    """Verdicts that may become classes. As a class, `unknown` would count as malicious, so the user is asked."""
    labels, kept = parse_verdicts(column, choices), set(map(class_key, choices.keep_class))
    distinct = {class_key(name): name for name in dict.fromkeys(labels) if name}
    if doubtful := [name for key, name in distinct.items() if key not in kept and is_placeholder(name)]:
        flags = " ".join(f"--unlabeled {shlex.quote(name)}" for name in doubtful[:5])
        others = f" The same goes for {listed(doubtful[1:])}." if doubtful[1:] else ""
        raise column.refusal(
            labels.index(doubtful[0]),
            f"the label is {quoted(doubtful[0])}, which may mean unlabeled or be a class.{others} "
            f"Say which with {flags} or --keep-class {shlex.quote(doubtful[0])}.",
        )
    return labels


def parse_verdicts(column: Column, choices: Choices) -> list[str | None]:
    column = Column(column.name, unescape(as_text(column.cells)), column.first_row)
    names, codes = column.parse_distinct(lambda text: _class_name(text, choices.minus_one))
    names = [None if name is None or choices.means_unlabeled(name) else name for name in names]
    return [names[code] for code in codes.tolist()]


def parse_families(column: Column) -> list[str | None]:
    """Unlike a label, a family such as `unknown` or -1 can only mean that none is known."""
    names = parse_verdicts(column, Choices(minus_one="unlabeled"))
    absent = {name for name in set(names) if name and is_placeholder(name)}
    return [None if name in absent else name for name in names]


def parse_family(text: str) -> str:
    """One that was typed."""
    with suppress(ValueError):
        if (name := _class_name(text.strip(), None)) and not is_placeholder(name):
            return name
    raise InputError(f"{quoted(text)} names no family. Give a name on one line, or leave the family out.")


def parse_label(text: str, choices: Choices) -> str:
    """One that was typed. It is read as a table's would be, but must name a class."""
    try:
        name = _class_name(text, "class")
    except ValueError:
        raise InputError(
            f"{quoted(text)} is not a label: one line of at most {limits.NAME_CHARACTERS} characters."
        ) from None
    if name is None or choices.means_unlabeled(name):
        raise InputError(
            f"{quoted(text)} means unlabeled. Name a class, or leave the sample without a label."
        )
    if name == "-1" and choices.minus_one is None:
        flag = "--minus-one class"
    elif is_placeholder(name) and class_key(name) not in map(class_key, choices.keep_class):
        flag = f"--keep-class {shlex.quote(name)}"
    else:
        return name
    raise InputError(
        f"{quoted(name)} may mean unlabeled, and as a class it would count as malicious. Leave the sample "
        f"without a label. If it is a real class, import it once with `driftgate labels import FILE {flag}`."
    )


def _class_name(text: str, minus_one: MinusOne | None) -> str | None:
    if text.casefold() in BLANKS or text.startswith(NO_FAMILY):
        return None
    if len(text) > limits.NAME_CHARACTERS or re.search(r"[\x00-\x1f]", text):
        raise ValueError(
            f"{quoted(text)} is not a label: one line of at most {limits.NAME_CHARACTERS} characters. "
            "Check the cell and its quotes."
        )
    if _WHOLE_NUMBER.fullmatch(text) and (number := Decimal(text.replace(",", "."))) == int(number):
        text = str(int(number))
    if text == "-1" and minus_one is None:
        raise ValueError(
            "the label is -1, which means unlabeled in some data sets and is a class in others. "
            "Say which with --minus-one unlabeled or --minus-one class."
        )
    return text
