"""Keeps text such as `=1+1` from running as a formula when a CSV file is opened in a spreadsheet.

Such text is written behind an apostrophe. Text that looks escaped gets one more, so reading can undo it.
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = r"'*[=+\-@\t\r]"
_ESCAPED = f"^'({_FORMULA})"
_ESCAPED_NAME = re.compile(_ESCAPED)
# Spaces, with the invisible ones that come from pasting and from joining files.
SPACES = " \t\r\n\u00a0\u202f\u3000\u200b\ufeff"


def escape(cells: pa.Array) -> pa.Array:
    """A negative whole number, such as the class -1, is harmless and stays as it is."""
    escaped = pc.replace_substring_regex(cells, f"^({_FORMULA})", r"'\1")
    return pc.if_else(pc.match_substring_regex(cells, r"^-\d+$"), cells, escaped)


def unescape(cells: pa.Array) -> pa.Array:
    if pc.any(pc.starts_with(cells, "'")).as_py():
        return pc.replace_substring_regex(cells, _ESCAPED, r"\1")
    return cells


def unescape_name(name: str) -> str:
    name = name.strip(SPACES)
    return _ESCAPED_NAME.sub(r"\1", name) if name.startswith("'") else name
