"""A file's bytes, unpacked and decoded, in a form that can be read more than once."""

import os
import tempfile
import weakref
from pathlib import Path
from typing import IO

import pyarrow as pa

from driftgate.errors import InputError
from driftgate.tables import limits

_SAMPLE_BYTES = 2**20
# Among all code pages, a few accents in a table of numbers are too little to go on.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


class Content:
    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self.gzipped = file.read(2) == b"\x1f\x8b"

    def open(self) -> pa.NativeFile:
        return pa.input_stream(pa.OSFile(bytes(self.path)), compression="gzip" if self.gzipped else None)

    def head(self, count: int) -> bytes:
        with self.open() as stream:
            return bytes(stream.read(count))

    def seekable(self) -> "Content":
        if not self.gzipped:
            return self
        with self.open() as stream:
            return spool(stream)


def spool(stream: IO[bytes]) -> Content:
    """Copies a stream to a temporary file, which lasts as long as the result."""
    handle, name = tempfile.mkstemp(prefix="driftgate-")
    path = Path(name)
    try:
        with os.fdopen(handle, "wb") as copy:
            while block := stream.read(2**20):
                copy.write(block)
                check_unpacked(copy.tell())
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


def as_utf8(content: Content, chosen: str | None) -> tuple[Content, str]:
    """The text in UTF-8, and the encoding that it was in."""
    encoding = _detect_encoding(content, chosen)
    if encoding in ("ascii", "utf-8"):
        return content, "utf-8"
    with content.open() as stream:
        return spool(pa.transcoding_input_stream(stream, encoding, "utf-8")), encoding


def _detect_encoding(content: Content, chosen: str | None) -> str:
    from charset_normalizer import from_bytes

    sample = content.head(_SAMPLE_BYTES)
    while len(sample) > _SAMPLE_BYTES - 4096 and not sample[-1:].isascii():
        sample = sample[:-4]  # Do not end inside a character.
    match = from_bytes(sample, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    # A stream remembers its encoding, and a later file that is plainly Unicode must not be garbled by it.
    if chosen and not (match and (match.bom or (match.encoding == "utf_8" and not sample.isascii()))):
        try:
            "".encode(chosen)
        except LookupError:
            raise InputError(
                f"There is no encoding {chosen!r}. Give --encoding a name like cp1252."
            ) from None
        return chosen
    if match is None:
        raise InputError(
            "It is not a table in a known format (CSV, TSV, JSON Lines, Parquet or xlsx, perhaps gzipped). "
            "If it is text, name its encoding with --encoding, or save it as UTF-8."
        )
    return match.encoding.replace("_", "-")
