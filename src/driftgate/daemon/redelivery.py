"""Lets a whole file replace the part of it that a broken transfer left in the inbox.

Text that stops inside its last cell cannot be told from text that only lacks a final line break, so it is stored.
Its import is named with its length and digest, by which a later file that begins with the same bytes is known.
"""

import re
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
    return f"{path.name} (no final line break; {size:,} bytes; {_digests(path, [size])[size]})"


def cut_imports(stream: Stream, path: Path) -> tuple[int, ...]:
    """The imports of a beginning of this file that stopped inside a line."""
    with stream.read() as tx:
        named = imports.find(tx, imports.VISIBLE)
    unended = {
        each.id: (int(found[1].replace(",", "")), found[2])
        for each in named
        if (found := _UNENDED.search(each.name))
    }
    lengths = [length for length, _ in unended.values() if _line_goes_on(path, length)]
    digests = _digests(path, lengths)
    return tuple(number for number, (length, digest) in unended.items() if digests.get(length) == digest)


def _line_goes_on(path: Path, at: int) -> bool:
    with path.open("rb") as file:
        file.seek(at)
        return file.read(4).lstrip(b"\0")[:1] not in (b"", b"\r", b"\n")


def _digests(path: Path, lengths: list[int]) -> dict[int, str]:
    """Of the file's beginnings of these lengths, in one pass."""
    hasher, digests = xxhash.xxh3_64(), {}
    with path.open("rb") as file:
        for length in sorted(lengths):
            while block := file.read(min(2**20, length - file.tell())):
                hasher.update(block)
            digests[length] = hasher.hexdigest()
    return digests
