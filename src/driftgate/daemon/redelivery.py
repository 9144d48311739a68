"""Lets a whole file replace the part of it that a broken transfer left in the inbox.

Text that stops inside its last cell cannot be told from text that only lacks a final line break, so it is stored.
Its import is named with its length and digest, by which a later file that begins with the same bytes is known.
"""

import gzip
import re
import zlib
from pathlib import Path

import xxhash

from driftgate.daemon import inbox
from driftgate.store import imports
from driftgate.workflows.home import Stream

_UNENDED = re.compile(r" \(no final line break; ([\d,]+) bytes; ([0-9a-f]{16})\)$")


def import_name(path: Path) -> str:
    if not inbox.may_be_cut_unnoticed(path):
        return path.name
    size = path.stat().st_size
    digest, _ = _beginnings(path, {size})[size]
    return f"{path.name} (no final line break; {size:,} bytes; {digest})"


def cut_imports(stream: Stream, path: Path) -> tuple[int, ...]:
    """The imports of a beginning of this file that stopped inside a line."""
    with stream.read() as tx:
        named = imports.find(tx, imports.VISIBLE)
    unended = {
        each.id: (int(found[1].replace(",", "")), found[2])
        for each in named
        if (found := _UNENDED.search(each.name))
    }
    try:
        beginnings = _beginnings(path, {length for length, _ in unended.values()})
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return ()  # Reading it will give the reason.
    return tuple(
        number for number, (length, digest) in unended.items() if beginnings[length] == (digest, True)
    )


def _beginnings(path: Path, lengths: set[int]) -> dict[int, tuple[str, bool]]:
    """For each length, the digest of that much of the text, and whether the line goes on there."""
    hasher, found = xxhash.xxh3_64(), {}
    with path.open("rb") as raw:
        text = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        for length in sorted(lengths):
            while block := text.read(min(2**20, length - text.tell())):
                hasher.update(block)
            following = text.peek(4)[:4].lstrip(b"\0")[:1]
            found[length] = hasher.hexdigest(), following not in (b"", b"\r", b"\n")
    return found
