"""Opens a table, whose format is found from its content, and names it in whatever goes wrong."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import pyarrow as pa

from driftgate.errors import InputError
from driftgate.tables.choices import Choices
from driftgate.tables.content import Content, blocks_of, spool
from driftgate.tables.decoding import as_utf8
from driftgate.tables.delimited import DelimitedGrid
from driftgate.tables.grid import Grid
from driftgate.tables.json_rows import BOM, JsonGrid
from driftgate.tables.typed import ArrowGrid, FrameGrid, ParquetGrid
from driftgate.tables.workbook import WorkbookGrid

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "Path | pd.DataFrame | pa.Table"
STANDARD_STREAM = Path("-")


def source_name(source: Source) -> str:
    if isinstance(source, Path):
        return "standard input" if source == STANDARD_STREAM else str(source)
    return "the table"


def open_grid(source: Source, choices: Choices) -> Grid:
    if isinstance(source, pa.Table):
        return ArrowGrid(source)
    if not isinstance(source, Path):
        if not hasattr(source, "columns") or not hasattr(source, "iloc"):
            raise InputError(f"Pass a path, a pandas frame or an Arrow table, not {type(source).__name__}.")
        return FrameGrid(source, choices)
    content = _rereadable(source)
    magic = content.head(4)
    if magic == b"PAR1":
        return ParquetGrid(content)
    if magic == b"PK\x03\x04":
        return WorkbookGrid(content, choices)
    content, encoding = as_utf8(content, choices.encoding)
    start = content.head(4096).removeprefix(BOM)
    is_array = re.match(rb"\s*\[\s*[{\]]", start) is not None
    if is_array or re.search(rb'^[ \t]*\{\s*["}]', start, re.MULTILINE):
        return JsonGrid(content, encoding, choices, is_array=is_array)
    return DelimitedGrid(content, encoding, choices)


def _rereadable(path: Path) -> Content:
    if path == STANDARD_STREAM:
        return spool(blocks_of(sys.stdin.buffer))
    with path.open("rb") as file:
        return Content(path) if path.is_file() else spool(blocks_of(file))


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns any fault of a table into one message that begins with its name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except FileNotFoundError:
        raise InputError(f"{name}: There is no such file. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{name}: It is a folder. Name the files in it.") from None
    except PermissionError:
        raise InputError(f"{name}: This user may not read it. Check its permissions.") from None
    except UnicodeError:
        raise InputError(
            f"{name}: Part of its text cannot be decoded. Name its encoding, as in --encoding cp1252, "
            "or save it as UTF-8."
        ) from None
    except (OSError, OverflowError, pa.ArrowException) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise  # The machine's fault, such as a full disk, and not the table's.
        cause = str(error).strip().splitlines()[0].rstrip(".")
        raise InputError(f"{name}: It is damaged or cut short ({cause}). Copy or export it again.") from None
