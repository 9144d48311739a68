"""Adds and removes YARA rules. A change is recorded and published at once."""

from collections.abc import Sequence
from pathlib import Path

from driftgate.binaries.limits import require_extra
from driftgate.binaries.walking import shown
from driftgate.errors import InputError, NotFoundError
from driftgate.store import history, overrides
from driftgate.workflows.home import Stream
from driftgate.workflows.release.publish import publish_change
from driftgate.workflows.validation import reason_or_by_hand

LARGEST_MB = 8


def add_rules(stream: Stream, files: Sequence[Path], reason: str | None) -> list[str]:
    """All or none. Each file is named by its stem, and replaces the rules of that name."""
    require_extra()
    from driftgate.binaries.rules import compile_rules

    sources = {shown(Path(file.stem)): _source(file) for file in files}
    if len(sources) < len(files):
        raise InputError("Two of the files have the same name, so one would replace the other. Rename one.")
    for name, source in sources.items():
        if not any(True for _ in compile_rules({name: source})):
            raise InputError(
                f"There is no rule in {name!r}. To take rules away, use `driftgate rules remove`."
            )
    with stream.write() as tx:
        for name, source in sources.items():
            overrides.put_rule(tx, name, source)
            history.add(tx, _event(stream, f"Added {name}", reason))
    publish_change(stream.home, "The rules are added.")
    return list(sources)


def list_rules(stream: Stream) -> dict[str, str]:
    with stream.read() as tx:
        return overrides.all_rules(tx)


def remove_rules(stream: Stream, name: str, reason: str | None) -> None:
    with stream.write() as tx:
        if not overrides.remove_rule(tx, name):
            raise NotFoundError(f"There are no rules named {name!r}. `driftgate rules list` shows the names.")
        history.add(tx, _event(stream, f"Removed {name}", reason))
    publish_change(stream.home, "The rules are removed.")


def _source(file: Path) -> str:
    if file.stat().st_size > LARGEST_MB * 2**20:
        raise InputError(f"{file} is larger than {LARGEST_MB} MB. Split it.")
    try:
        return file.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Give the rules' source, not a compiled file.") from None


def _event(stream: Stream, what: str, reason: str | None) -> history.Event:
    return history.Event(stream.now(), stream.home.actor, "rule", f"{what}: {reason_or_by_hand(reason)}")
