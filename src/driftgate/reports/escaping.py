"""Keeps users' text from giving orders to a terminal."""

import re

# Control codes, line separators, overrides of the writing direction, and the bytes of a name that is not UTF-8.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(text: str) -> str:
    """Writes each such character as its escape, so that no name can forge a line or hide one."""
    return _UNSAFE.sub(lambda match: repr(match[0])[1:-1], text)
