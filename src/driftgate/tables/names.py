"""When two names are the same name. Importing this loads no numerical library."""

import re
import unicodedata
from collections.abc import Sequence

from driftgate.errors import InputError
from driftgate.phrases import listed

_SEPARATORS = str.maketrans("", "", " _-")
CLEAN_NAMES = ("clean", "benign", "goodware")
MALICIOUS_NAMES = ("malware", "malicious", "mal", "bad", "badware", "evil", "infected", "virus", "threat")
"""Labels that say no more than that a sample is malicious."""
NO_FAMILY = "SINGLETON:"
"""AVClass puts this before the hash of a sample whose family it did not find."""
_HASH_COLUMN = re.compile(r"(file|sample)?((md5|sha1|sha256|sha512)(hash|sum)?|hash)")
_PLACEHOLDER = re.compile(
    r"""
    (un|non|no|not|notyet|to|tobe)
        (known?|label+(ed)?|class(ified)?|categori[sz]ed|assigned|defined|determined|decided|specified|set|sure
        |identified|review(ed)?|verified|checked|analy[sz]ed|triaged|rated|tagged|verdict|available|applicable|do)
    | (pending|awaiting|needs?|in|under|for|missing|unknown)(review|analysis|triage|label+(ing)?|verdict|progress)
    | pending | tb[acd] | unk | none | nil | na | nan | null | missing | empty | blank | undef | unclear | uncertain
    | inconclusive | indeterminate | dontknow | skip(ped)? | queued | waiting
    """,
    re.VERBOSE,
)


def class_key(name: str) -> str:
    """Equal for `Malware` and `malware `."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_placeholder(label: str) -> bool:
    """Whether it is a usual way to say that a row has no label, such as `unknown`, `T.B.D.` or `??`."""
    letters = re.sub(r"[\W_]", "", class_key(label))
    return bool(_PLACEHOLDER.fullmatch(letters) or re.fullmatch(r"[-–—_.?\s]+", label))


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


def hash_columns(columns: Sequence[str]) -> list[str]:
    """Those that hold a digest of the sample itself, such as `md5` and `sha256_hash`, the strongest first."""
    found = [column for column in columns if _HASH_COLUMN.fullmatch(column_key(column))]
    return sorted(
        found,
        key=lambda column: int("0" + re.sub(r"\D", "", column.lower().replace("md5", ""))),
        reverse=True,
    )
