"""How each file of the inbox stands now, and why a refused one can go no further. Loads no numerical library."""

import os
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from driftgate.errors import NotFoundError
from driftgate.phrases import one_line, quoted
from driftgate.reports.wording import person
from driftgate.store import imports, inbox_files, schema
from driftgate.store.inbox_files import Delivery
from driftgate.tables.choices import Choices
from driftgate.workflows.home import DEFAULT_STREAM, Home, Snapshot, Stream

# No stream's name starts with an underscore.
DONE, REFUSED = "_done", "_refused"
UNFINISHED_PREFIXES = (".", "~$")
UNFINISHED_SUFFIXES = (".part", ".partial", ".filepart", ".crdownload", ".tmp", ".swp", "~")
FLAGS = (*Choices.model_fields, "seen_at", "add_features", "absent_is_zero", "rescan")
"""Those that can help a refused file in."""
MOST_FILES = 100


@dataclass(frozen=True)
class InboxFile:
    name: str
    state: str
    """`waiting`, `not read`, `refused`, `mended`, `removed`, `dismissed`, `empty`, `nothing new` or `stored`"""
    at: datetime
    message: str


def list_files(stream: Stream) -> list[InboxFile]:
    """Those that are not simply stored: the refused ones, those still in the inbox, and then the newest others."""
    present = _in_the_inbox(stream)
    with stream.read() as tx:
        once_refused, others = _once_refused(tx), inbox_files.newest(tx, MOST_FILES, refused=False)
    past = [*once_refused, *(InboxFile(each.name, each.outcome, each.at, each.message) for each in others)]
    past = [each for each in past if each.name not in {file.name for file in present}]
    past.sort(key=lambda each: each.at, reverse=True)
    return sorted([*present, *past], key=lambda each: each.state != "refused")


def still_refused(tx: Snapshot) -> list[InboxFile]:
    return [each for each in _once_refused(tx) if each.state == "refused"]


def refusal(stream: Stream, name: str) -> Delivery:
    with stream.read() as tx:
        for each in inbox_files.newest(tx, MOST_FILES, refused=True):
            if each.name == name and _state_of(tx, each).state == "refused":
                return each
    raise NotFoundError(f"{quoted(name)} is not among the refused files any more.")


def dismiss(stream: Stream, name: str) -> None:
    """The file stays where it is, and no longer asks for attention."""
    found = refusal(stream, name)
    with stream.write() as tx:
        message = (
            f"It was dismissed by {person(stream.home.actor)}, and is still in inbox/{REFUSED}/{stream.name}."
        )
        inbox_files.put(tx, replace(found, outcome="dismissed", message=message))


def refused_path(stream: Stream, kept_as: str) -> Path:
    return stream.home.inbox / REFUSED / stream.name / kept_as


def stray_folders(home: Home) -> list[Path]:
    known = {DONE, REFUSED, *(stream.name for stream in home.streams())}
    return sorted(path for path in home.inbox.glob("[!.]*/") if path.is_dir() and path.name not in known)


def folders_of(stream: Stream) -> list[Path]:
    inbox = stream.home.inbox
    return [inbox / stream.name, *([inbox] if stream.name == DEFAULT_STREAM else [])]


def is_unfinished(path: Path) -> bool:
    name = path.name.lower()
    return name.startswith(UNFINISHED_PREFIXES) or name.endswith(UNFINISHED_SUFFIXES)


def flags_named(message: str) -> list[str]:
    """The flags of `ingest` that a message speaks of, by their fields' names."""
    named = (flag.replace("-", "_") for flag in re.findall(r"(?<![\w-])--([a-z-]+)", message))
    return [name for name in dict.fromkeys(named) if name in FLAGS]


def way_out(stream: Stream, reason: str, path: Path) -> str:
    """What can be done about a refused file, which lies at `path`."""
    if not flags_named(reason):
        return "Mend it, and put it in the inbox again."
    other = "" if stream.name == DEFAULT_STREAM else f" --stream {stream.name}"
    return (
        "A dropped file takes no flags. Mend it and put it in the inbox again, or read it with the flag: on the "
        f"dashboard's Imports page, or with `driftgate ingest {one_line(shlex.quote(str(path)))}{other}`. "
        "For a table of labels, the command is `driftgate labels import`."
    )


def _once_refused(tx: Snapshot) -> list[InboxFile]:
    return [_state_of(tx, each) for each in inbox_files.newest(tx, MOST_FILES, refused=True)]


def _state_of(tx: Snapshot, refused: Delivery) -> InboxFile:
    """A person may have ingested the file by hand since, or taken it away."""
    named = schema.imports.c.name
    by_name = named == refused.name
    for name in (refused.name, refused.kept_as):
        by_name |= named.endswith(f"/{name}", autoescape=True)
    if later := imports.find(tx, imports.VISIBLE, schema.imports.c.at > refused.at, by_name):
        return InboxFile(refused.name, "mended", later[0].at, f"It went in as import {later[0].id}.")
    if not os.path.lexists(refused_path(tx.stream, refused.kept_as)):
        return InboxFile(refused.name, "removed", refused.at, "It was refused, and has been taken away.")
    return InboxFile(refused.name, "refused", refused.at, refused.message)


def _in_the_inbox(stream: Stream) -> list[InboxFile]:
    inbox, found = stream.home.inbox, []
    paths = [path for folder in folders_of(stream) for path in folder.glob("[!.]*")]
    own = [path for path in paths if path.parent != inbox or not os.path.isdir(path)]  # noqa: PTH112
    for path in [*stray_folders(stream.home), *own[:MOST_FILES]]:
        state, message = "waiting", "The daemon reads it once it has stopped changing."
        if path not in own:
            state = "not read"
            message = "No stream has this folder's name. Rename it, or make one with `driftgate init --stream NAME`."
        elif is_unfinished(path):
            state, message = "not read", "Its name marks it as unfinished. Rename it once it is whole."
        elif os.path.isdir(path):  # noqa: PTH112
            message = "A folder is read only if it holds a file for each sample. Tables must lie beside it."
        with suppress(FileNotFoundError):  # the daemon has just taken it
            at = datetime.fromtimestamp(path.lstat().st_ctime, UTC)
            found.append(InboxFile(one_line(path.name), state, at, message))
    return found
