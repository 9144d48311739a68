"""Small parts of messages."""

import re
from collections.abc import Sequence

# Control codes, line separators, overrides of the writing direction, and the bytes of a name that is not UTF-8.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def quoted(value: object) -> str:
    """A user's text, short enough for a message."""
    return repr(shortened(str(value)))


def shortened(text: str) -> str:
    return text if len(text) <= 80 else text[:77] + "..."


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(map(quoted, names[:5])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def one_line(text: str) -> str:
    """Writes each such character as its escape, so that no name can forge a line or hide one."""
    return _UNSAFE.sub(lambda match: repr(match[0])[1:-1], text)
