"""Checks the text and the times that people give to the registry, by any way in."""

import re
from datetime import UTC, datetime

from driftgate.errors import InputError

LONGEST_TEXT = 10_000
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def checked_text(text: str | None, what: str, longest: int = LONGEST_TEXT) -> str:
    """Without the space around it."""
    text = (text or "").strip()
    if len(text) > longest:
        raise InputError(f"The {what} has {len(text):,} characters. Keep it to {longest:,}.")
    if _UNSTORABLE.search(text):
        raise InputError(f"The {what} holds a NUL or a byte that is not text. Take it out.")
    return text


def reason_or_by_hand(reason: str | None) -> str:
    return checked_text(reason, "reason") or "by hand"


def in_utc(moment: datetime) -> datetime:
    """A time with no offset is in UTC."""
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise InputError(f"{moment} is outside the years 1 to 9999. Give a time inside them.") from None
