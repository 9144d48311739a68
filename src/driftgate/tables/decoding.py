"""Bytes as text. Unicode is recognised, and other text is taken for Windows-1252 unless the user says."""

import re
from dataclasses import dataclass

import pyarrow as pa

from driftgate.errors import InputError
from driftgate.tables.content import Content, blocks_of, spool

NUL_BYTES = (
    "It holds NUL bytes, so it is damaged or is not a table in a known format. "
    "Export it again as CSV, TSV, JSON Lines, Parquet or xlsx."
)
EXAMINED_BYTES = 16 * 2**20
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_CODE_PAGE = "cp1252"


@dataclass(frozen=True)
class Text:
    content: Content
    """In UTF-8."""
    encoding: str
    """The one that it was in."""
    assumed_word: str | None = None
    """Where a code page was assumed, a word as it was read, by which a person can tell if that was right."""


def decode(content: Content, chosen: str | None) -> Text:
    """Text that is plainly Unicode overrules `chosen`, so one flag serves a mixed set of files."""
    import chardet

    try:
        "".encode(chosen or "utf-8")
    except (LookupError, ValueError):
        raise InputError(f"There is no encoding {chosen!r}. Give --encoding a name like cp1252.") from None
    head = content.head(EXAMINED_BYTES + 1)
    found = chardet.detect(
        head,
        max_bytes=EXAMINED_BYTES,
        include_encodings=("ascii", *_UNICODE, _CODE_PAGE),
        no_match_encoding=None,
        compat_names=False,
    )["encoding"]
    if not found and b"\0" in head:
        raise InputError(NUL_BYTES)
    is_assumed = found == _CODE_PAGE and not chosen
    encoding = found if found and (found in _UNICODE or is_assumed) else chosen or "utf-8"
    if encoding in ("utf-8", "utf-8-sig"):
        return Text(content, "utf-8")
    with content.open() as stream:
        copy = spool(blocks_of(pa.transcoding_input_stream(stream, encoding, "utf-8")))
    return Text(copy, encoding, _word_beyond_ascii(head) if is_assumed else None)


def _word_beyond_ascii(head: bytes) -> str | None:
    if not (byte := re.search(rb"[\x80-\xff]", head)):
        return None
    words = re.findall(rb"[\w\x80-\xff]+", head[max(0, byte.start() - 30) : byte.start() + 30])
    return str(next(word for word in words if not word.isascii()).decode(_CODE_PAGE, "replace"))
