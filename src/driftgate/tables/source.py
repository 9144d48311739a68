"""Opens a table under the caps on its cost, and names it in whatever goes wrong. `formats/` picks its reader."""

import errno
import os
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import pyarrow as pa

from driftgate.errors import InputError
from driftgate.phrases import counted
from driftgate.tables import limits
from driftgate.tables.cells import as_text
from driftgate.tables.choices import Choices
from driftgate.tables.content import Content, blocks_of, spool
from driftgate.tables.formats import ember, is_plain_text, reader_for
from driftgate.tables.formats.json_rows import RecordGrid
from driftgate.tables.formats.typed import ArrowGrid, FrameGrid
from driftgate.tables.grid import Grid
from driftgate.tables.isolation import isolated
from driftgate.tables.limits import Allowance

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "Path | pd.DataFrame | pa.Table | list[dict[str, Any]]"
Opened: TypeAlias = "Content | pd.DataFrame | pa.Table | list[dict[str, Any]]"
T = TypeVar("T")
STANDARD_STREAM = Path("-")
_BYTES_PER_TEXT = 32


def source_name(source: Source) -> str:
    if isinstance(source, Path):
        return "standard input" if source == STANDARD_STREAM else printable(source)
    return "the table"


def printable(path: Path | str) -> str:
    """A name that is not UTF-8 could be neither shown nor stored."""
    return os.fsencode(path).decode(errors="backslashreplace")


def parse(
    parser: Callable[..., Iterator[T]], source: Source, name: str, *rest: Any
) -> Generator[T, None, None]:
    """Runs `parser(opened, allowance, *rest)`. Every table is read through here, so that none escapes the caps."""
    with reading(name):
        yield from _parsed(parser, source, *rest)


def _parsed(parser: Callable[..., Iterator[T]], source: Source, *rest: Any) -> Iterator[T]:
    if not isinstance(source, Path):
        yield from parser(source, limits.UNLIMITED, *rest)
        return
    content = _rereadable(source)
    allowance = Allowance(content.size)
    if allowance.input_bytes <= limits.UNISOLATED_BYTES and is_plain_text(content):
        yield from parser(content, allowance, *rest)
    else:
        yield from isolated(allowance, parser, content, allowance, *rest)


def open_grid(source: Source, choices: Choices) -> Grid:
    """A whole table as text, held in memory. Call it within `reading`."""
    [table] = _parsed(_whole_text, source, choices)
    return ArrowGrid(table)


def _whole_text(opened: Opened, allowance: Allowance, choices: Choices) -> Iterator[pa.Table]:
    grid, batches, held = grid_of(opened, allowance, choices), [], 0
    schema = pa.schema([(name, pa.string()) for name in grid.columns])
    for batch in grid.batches(grid.columns) if grid.columns else ():
        batches.append(pa.record_batch([as_text(cells).cast(pa.string()) for cells in batch.columns], schema))
        held += batches[-1].nbytes + _BYTES_PER_TEXT * batch.num_rows * batch.num_columns
        if held > allowance.label_bytes // 2:  # The caller makes a copy.
            raise allowance.refusal(f"Its text takes over {limits.size(allowance.label_bytes)} of memory")
    yield pa.Table.from_batches(batches, schema)


def grid_of(opened: Opened, allowance: Allowance, choices: Choices) -> Grid:
    return within_limits(ember.recognised(_grid(opened, allowance, choices)), opened, allowance)


def within_limits(grid: Grid, opened: Opened, allowance: Allowance) -> Grid:
    width = max(len(grid.columns), allowance.known_features)
    if isinstance(opened, Content) and grid.has_more_rows_than(most := allowance.rows(width)):
        raise allowance.refusal(f"It makes over {most:,} rows of {counted(width, 'column')}")
    return grid


def _grid(opened: Opened, allowance: Allowance, choices: Choices) -> Grid:
    if isinstance(opened, Content):
        return reader_for(opened, allowance, choices)
    if isinstance(opened, pa.Table):
        return ArrowGrid(opened)
    if isinstance(opened, list):
        return RecordGrid(lambda: opened, allowance, choices)
    if not hasattr(opened, "columns") or not hasattr(opened, "iloc"):
        raise InputError(
            f"Pass a path, a pandas frame, an Arrow table or a list of dictionaries, not {type(opened).__name__}."
        )
    return FrameGrid(opened, choices)


@contextmanager
def repeatable(source: Source, name: str) -> Iterator[Source]:
    """For a table that is parsed more than once, which standard input or a pipe could not be."""
    if not isinstance(source, Path) or (source != STANDARD_STREAM and not source.is_fifo()):
        yield source
        return
    with reading(name):
        content = _rereadable(source)
    yield content.path


def _rereadable(path: Path) -> Content:
    """Under a name that another process can open, which /dev/stdin is not."""
    if path == STANDARD_STREAM:
        return spool(blocks_of(sys.stdin.buffer))
    if path.is_dir():
        return Content(path.resolve())
    with path.open("rb") as file:
        return Content(real) if (real := path.resolve()).is_file() else spool(blocks_of(file))


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns any fault of a table into one message that begins with its name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except FileNotFoundError:
        raise InputError(f"{name}: There is no such file. Check the path.") from None
    except PermissionError:
        raise InputError(f"{name}: This user may not read it. Check its permissions.") from None
    except UnicodeError:
        raise InputError(
            f"{name}: Part of its text cannot be decoded. Name its encoding, as in --encoding cp1252, "
            "or save it as UTF-8."
        ) from None
    except (OSError, OverflowError, pa.ArrowException) as error:
        # EINVAL comes of seeking to where a damaged archive says that a part begins.
        if getattr(error, "errno", None) not in (None, errno.EINVAL) or isinstance(error, MemoryError):
            raise  # The machine's fault, such as a full disk, and not the table's.
        cause = ascii(str(error).strip().partition("\n")[0].rstrip(".")[:200])[1:-1]
        raise InputError(f"{name}: It is damaged or cut short ({cause}). Copy or export it again.") from None
