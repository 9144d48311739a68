"""A file's bytes, unpacked and decoded, in a form that can be read more than once."""

import tempfile
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import pyarrow as pa

from driftgate.errors import InputError
from driftgate.tables import limits

_SAMPLE_BYTES = 2**20
# Among all code pages, a few accents in a table of numbers are too little to go on.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


@dataclass(frozen=True)
class Content:
    path: Path
    gzipped: bool = False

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
    content = Content(Path(name))
    weakref.finalize(content, content.path.unlink, missing_ok=True)
    with open(handle, "wb") as copy:
        while block := stream.read(2**20):
            copy.write(block)
            check_unpacked(copy.tell())
    return content


def unpacked(content: Content) -> Content:
    if content.head(2) != b"\x1f\x8b":
        return content
    inner = Content(content.path, gzipped=True)
    weakref.finalize(inner, id, content)  # Holds on to a temporary file.
    return inner


def check_unpacked(count: int, limit: int | None = None) -> None:
    limit = limit or limits.UNPACKED_BYTES
    if count > limit:
        raise InputError(
            f"Unpacked, it is over this format's limit of {limits.size(limit)}. Split it, or save it as Parquet."
        )


def as_utf8(content: Content, encoding: str | None) -> tuple[Content, str]:
    """The text in UTF-8, and the encoding that it was in."""
    try:
        b"a".decode(encoding := encoding or _detect_encoding(content), "ignore")
        if encoding in ("ascii", "utf-8"):
            return content, "utf-8"
        with content.open() as stream:
            return spool(pa.transcoding_input_stream(stream, encoding, "utf-8")), encoding
    except LookupError:
        raise InputError(
            f"There is no encoding {encoding!r}. Give --encoding a name such as cp1252."
        ) from None


def _detect_encoding(content: Content) -> str:
    from charset_normalizer import from_bytes

    sample = content.head(_SAMPLE_BYTES)
    while len(sample) > _SAMPLE_BYTES - 4096 and not sample[-1:].isascii():
        sample = sample[:-4]  # Do not end inside a character.
    match = from_bytes(sample, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise InputError(
            "It is not a table in a known format (CSV, TSV, JSON Lines, Parquet or xlsx, perhaps gzipped). "
            "If it is text, name its encoding with --encoding, or save it as UTF-8."
        )
    return match.encoding.replace("_", "-")
