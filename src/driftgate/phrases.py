"""Small parts of messages."""

from collections.abc import Sequence


def quoted(value: object) -> str:
    """A user's text, short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 80 else text[:77] + "...")


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(map(quoted, names[:5])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def install_extra(name: str) -> str:
    return f"Install the `{name}` extra: in your clone of driftgate, run `pip install -c constraints.txt '.[{name}]'`."
