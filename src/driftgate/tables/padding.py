"""Lines of CSV that hold nothing, and long runs of them."""

import re

from driftgate.tables.content import Content, blocks_of, spool
from driftgate.tables.formulas import SPACES

_BLANKS = SPACES + "\x1a"  # DOS ends a file with this.
_RUN = 10
"""Fewer blank lines than this may be part of a quoted cell, and cost little."""


class PaddedError(Exception):
    """The file may have too many blank lines to skip one at a time."""


def is_blank(line: str, delimiter: str) -> bool:
    return not line.strip(_BLANKS + delimiter)


def without_padding(content: Content, start: int, delimiter: str) -> Content:
    """A copy from byte `start` on, without its long runs of blank lines."""
    blanks = [blank.encode() for blank in _BLANKS + delimiter if blank not in "\r\n"]
    runs = re.compile(rb"[\r\n](?:(?:%b)*+(?:\r\n?|\n)){%d,}+" % (b"|".join(map(re.escape, blanks)), _RUN))
    with content.open() as stream:
        stream.read(start)
        return spool(runs.sub(b"\n", block) for block in blocks_of(stream))
