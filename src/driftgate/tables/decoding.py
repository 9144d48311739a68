"""Bytes as text. Unicode and Windows-1252 are recognised; for another code page the user is asked."""

import re

import pyarrow as pa

from driftgate.errors import InputError
from driftgate.phrases import quoted
from driftgate.tables.content import Content, blocks_of, spool

NUL_BYTES = (
    "It holds NUL bytes, so it is damaged or is not a table in a known format. "
    "Export it again as CSV, TSV, JSON Lines, Parquet or xlsx."
)
_SAMPLE_BYTES = 2**20
_UNICODE = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp932", "cp949", "big5", "gb18030")
# A few accents fit many code pages about equally, and far more files are in Windows-1252 than in any other.
_CLEAR_LEAD = 4


def as_utf8(content: Content, chosen: str | None) -> tuple[Content, str]:
    """The text in UTF-8, and the encoding that it was in."""
    try:
        "".encode(chosen or "utf-8")
    except LookupError:
        raise InputError(f"There is no encoding {chosen!r}. Give --encoding a name like cp1252.") from None
    encoding = _encoding(content.head(_SAMPLE_BYTES), chosen)
    if encoding == "utf-8":
        return content, encoding
    with content.open() as stream:
        return spool(blocks_of(pa.transcoding_input_stream(stream, encoding, "utf-8"))), encoding


def _encoding(sample: bytes, chosen: str | None) -> str:
    """Text that is plainly Unicode overrules `chosen`, so one flag serves a mixed set of files."""
    is_wide = b"\0" in sample
    if not (evidence := sample if is_wide else _words_beyond_ascii(sample)):
        return chosen or "utf-8"
    from chardet import detect_all

    guesses = detect_all(
        evidence, ignore_threshold=True, compat_names=False, include_encodings=(*_UNICODE, *_CODE_PAGES)
    )
    best = guesses[0]["encoding"]
    if best in _UNICODE:
        return best
    if is_wide:
        raise InputError(NUL_BYTES)
    western = sum(guess["confidence"] for guess in guesses if guess["encoding"] == "cp1252")
    if chosen or western * _CLEAR_LEAD >= guesses[0]["confidence"]:
        return chosen or "cp1252"
    raise InputError(
        f"Its text is not UTF-8, and may be {best}, in which it holds "
        f"{quoted(evidence.split()[0].decode(best or 'cp1252', 'replace'))}. "
        "Name its encoding with --encoding, or save it as UTF-8."
    )


def _words_beyond_ascii(sample: bytes) -> bytes:
    """Each once. Among a table's ids and numbers, they would be too few to be noticed."""
    words = [] if sample.isascii() else re.split(rb"[\0-?]+", sample)
    whole = words[:-1] if len(sample) == _SAMPLE_BYTES else words
    return b"".join(b" %b " % word for word in dict.fromkeys(whole) if not word.isascii())
