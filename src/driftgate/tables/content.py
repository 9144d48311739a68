"""A file's bytes, unpacked and decoded, in a form that can be read more than once."""

import codecs
import os
import re
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO

import pyarrow as pa

from driftgate.errors import InputError
from driftgate.tables import limits

_SAMPLE_BYTES = 2**20
NUL_BYTES = (
    "It holds NUL bytes, so it is damaged or is not a table in a known format. "
    "Export it again as CSV, TSV, JSON Lines, Parquet or xlsx."
)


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
    if encoding == "utf-8":
        return content, "utf-8"
    with content.open() as stream:
        return spool(pa.transcoding_input_stream(stream, encoding, "utf-8")), encoding


def _detect_encoding(content: Content, chosen: str | None) -> str:
    """Text that is plainly Unicode overrules `chosen`, so one flag serves a mixed set of files."""
    sample = content.head(_SAMPLE_BYTES)
    wide = b"\0" in sample
    # charset-normalizer can prefer a code page even to valid UTF-8, when a table has few words.
    with suppress(UnicodeDecodeError):
        codecs.getincrementaldecoder("utf-8")().decode(sample, final=len(sample) < _SAMPLE_BYTES)
        if not wide and not (chosen and sample.isascii()):
            return "utf-8"
    if chosen and not wide:
        try:
            "".encode(chosen)
        except LookupError:
            raise InputError(
                f"There is no encoding {chosen!r}. Give --encoding a name like cp1252."
            ) from None
        return chosen
    from charset_normalizer import from_bytes

    # A few accents among numbers cannot tell code pages apart, so only the commonest is assumed.
    # Its words never have four accents in a row, as those of other scripts would seem to.
    likely = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"] if wide else ["cp1252"]
    match = from_bytes(sample, cp_isolation=likely, threshold=0.5 if wide else 10).best()
    if match and (wide or not re.search(rb"[\x80-\xff]{4}", sample)):
        return match.encoding.replace("_", "-")
    raise InputError(NUL_BYTES if wide else "Its encoding is unclear. Give --encoding, or save it as UTF-8.")
