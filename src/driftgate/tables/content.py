"""A file's bytes, unpacked, in a form that can be read more than once."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa

from driftgate.errors import InputError
from driftgate.tables import limits


class Content:
    def __init__(self, path: Path) -> None:
        self.path, self.is_folder, self.gzipped = path, path.is_dir(), False
        if not self.is_folder:
            with path.open("rb") as file:
                self.gzipped = file.read(2) == b"\x1f\x8b"

    @property
    def size(self) -> int:
        return sum(each.stat().st_size for each in (files_in(self.path) if self.is_folder else [self.path]))

    def open(self) -> pa.NativeFile:
        return pa.input_stream(pa.OSFile(bytes(self.path)), compression="gzip" if self.gzipped else None)

    def head(self, count: int) -> bytes:
        with self.open() as stream:
            return bytes(stream.read(count))

    def seekable(self) -> "Content":
        if not self.gzipped:
            return self
        with self.open() as stream:
            return spool(blocks_of(stream))


def files_in(folder: Path) -> list[Path]:
    return [
        path
        for parent, _, names in os.walk(folder)
        for name in names
        if (path := Path(parent, name)).is_file()
    ]


def blocks_of(stream: IO[bytes]) -> Iterator[bytes]:
    unpacked = 0
    while block := stream.read(2**20):
        check_unpacked(unpacked := unpacked + len(block))
        yield block


def spool(blocks: Iterable[bytes]) -> Content:
    """Copies them to a temporary file, which lasts as long as the result."""
    handle, name = tempfile.mkstemp(prefix="driftgate-")
    path = Path(name)
    try:
        with os.fdopen(handle, "wb") as copy:
            copy.writelines(blocks)
    except BaseException:
        path.unlink()
        raise
    content = Content(path)
    weakref.finalize(content, path.unlink, missing_ok=True)
    return content


def check_unpacked(count: int, limit: int | None = None) -> None:
    limit = limit or limits.UNPACKED_BYTES
    if count > limit:
        raise InputError(f"Unpacked, it is over this format's limit of {limits.size(limit)}. Split it up.")
