"""A folder or a zip archive of files that each hold a sample, or a period's samples."""

import gzip
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from driftgate.errors import InputError
from driftgate.phrases import quoted
from driftgate.records import is_digest
from driftgate.tables import limits
from driftgate.tables.content import Content, check_unpacked, files_in
from driftgate.tables.dates import date_in_name
from driftgate.tables.names import CLEAN_NAMES, MALICIOUS_NAMES

STRINGS = pa.list_(pa.string())
_RECORDS_AT_ONCE = 64


@dataclass(frozen=True)
class Member:
    path: PurePosixPath
    """Within its folder. It is empty for a file that came alone."""
    name: str
    open: Callable[[], IO[bytes]]

    def read(self, count: int | None = None) -> bytes:
        with self.open() as packed:
            is_gzipped = self.path.suffix == ".gz"
            content = (gzip.GzipFile(fileobj=packed) if is_gzipped else packed).read(
                count or limits.UNSTREAMED_BYTES + 1
            )
        check_unpacked(len(content), limits.UNSTREAMED_BYTES)
        return content

    @property
    def said_by_path(self) -> dict[str, str | None]:
        """As in `2026-03/malware/...`. A date in the file's own name counts too, but digits in a digest do not."""
        parts = [part.lower() for part in reversed(self.path.parts)]
        date = next(
            filter(None, (date_in_name(part) for part in parts if not is_digest(part.partition(".")[0]))),
            None,
        )
        label = next((part for part in parts[1:] if part in (*CLEAN_NAMES, *MALICIOUS_NAMES)), None)
        return {"seen_at": date.isoformat() if date else None, "label": label}

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise type(error)(f"In {quoted(self.path)}: {error}" if self.path.name else str(error)) from None


def alone(content: Content, name: str) -> list[Member]:
    """A file that came by itself, and has been unpacked or decoded."""
    return [Member(PurePosixPath(), name, content.open)]


def members_of(content: Content) -> list[Member]:
    found: dict[str, Callable[[], IO[bytes]]]
    if content.is_folder:
        found = {
            path.relative_to(content.path).as_posix(): partial(_open_file, path)
            for path in files_in(content.path)
        }
    else:
        archive = zipfile.ZipFile(content.path)
        found = {name: partial(archive.open, name) for name in archive.namelist() if not name.endswith("/")}
    paths = {PurePosixPath(name): opener for name, opener in sorted(found.items())}
    return [
        Member(path, path.name, opener)
        for path, opener in paths.items()
        if not any(part.startswith((".", "__MACOSX")) for part in path.parts)
    ]


def _open_file(path: Path) -> IO[bytes]:
    return path.open("rb")


def as_table(records: Iterable[dict[str, Any]], fields: dict[str, pa.DataType]) -> pa.Table:
    """Without the columns of single texts that no record fills, such as `label`."""
    schema, rows, batches = pa.schema(fields), iter(records), []
    while group := list(islice(rows, _RECORDS_AT_ONCE)):
        batches.append(pa.RecordBatch.from_pylist(group, schema))
    table = pa.Table.from_batches(batches, schema).combine_chunks()
    return table.drop_columns(
        [
            name
            for name, kind in fields.items()
            if kind == pa.string() and table[name].null_count == len(table)
        ]
    )
