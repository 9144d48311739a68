"""When two names are the same name. Importing this loads no numerical library."""

import unicodedata
from collections.abc import Sequence

from driftgate.errors import InputError
from driftgate.phrases import listed

_SEPARATORS = str.maketrans("", "", " _-")


def class_key(name: str) -> str:
    """Equal for `Malware` and `malware `."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def column_key(name: str) -> str:
    """Equal for `Seen At`, `seenAt` and `seen_at`."""
    return class_key(name).translate(_SEPARATORS)


def find_column(name: str, columns: Sequence[str]) -> str | None:
    """The column called `name`, or else the one that differs from it only in case and spacing."""
    if name in columns:
        return name
    key = column_key(name)
    # The first test is a cheap sieve for tables with thousands of columns.
    alike = [c for c in columns if c[:1].casefold() == key[:1] and column_key(c) == key]
    if len(alike) > 1:
        raise InputError(f"The columns {listed(alike)} could each be {name!r}. Rename or remove one.")
    return alike[0] if alike else None
