"""Stores the inbox's complete files, as samples or as labels."""

import logging
from contextlib import suppress
from pathlib import Path

from driftgate.daemon import inbox
from driftgate.daemon.failures import cause_of
from driftgate.errors import DriftgateError, InputError
from driftgate.store import alarms, streams
from driftgate.store.jobs import INBOX
from driftgate.tables.choices import Choices
from driftgate.tables.layout import find_contents, find_roles
from driftgate.tables.names import find_column
from driftgate.tables.source import open_grid, reading
from driftgate.workflows.home import Stream
from driftgate.workflows.ingest import choices_of, ingest
from driftgate.workflows.labels import import_labels
from driftgate.workflows.leases import lease

log = logging.getLogger(__name__)


def unload_inbox(stream: Stream) -> None:
    """A file leaves only once it is stored, and storing it again adds nothing, so a crash loses none."""
    with lease(stream, INBOX, 0):
        for path in inbox.complete_files(stream):
            with suppress(FileNotFoundError):  # it was taken back
                _unload(stream, path)


def _unload(stream: Stream, path: Path) -> None:
    fields, changed_at = {"stream": stream.name, "job": INBOX, "file": path.name}, path.stat().st_ctime_ns
    refusal = None
    try:
        log.info("%s", _store(stream, path), extra=fields)
    except InputError as error:
        refusal = str(error)
    except (DriftgateError, OSError, MemoryError):
        raise  # The fault of the database or the machine, and not the file's.
    except Exception as error:
        refusal = f"{path.name}: {cause_of(error)}"  # or this file would block all those behind it
    if path.stat().st_ctime_ns != changed_at:
        log.warning("The file changed while it was read, and will be read again.", extra=fields)
    elif refusal:
        log.error("%s", refusal, extra=fields)
        _refuse(stream, path, refusal)
    else:
        inbox.move_aside(stream, path, inbox.DONE)


def _store(stream: Stream, path: Path) -> str:
    if path.is_symlink():
        raise InputError(f"{path.name}: It is a link, which could lead anywhere. Put the file itself here.")
    if _holds_only_labels(stream, path):
        labels = import_labels(stream, path, name=path.name)
        return f"Stored {labels.new:,} new labels of {labels.rows:,}."
    samples = ingest(stream, path, name=path.name)
    return (
        f"Stored {samples.new:,} new samples of {samples.rows:,}." if samples.rows else "The file is empty."
    )


def _holds_only_labels(stream: Stream, path: Path) -> bool:
    """Ids and labels, and no features. Text beside them, such as the queue's reasons, does not matter."""
    with stream.read() as tx:
        profile = streams.profile(tx)
    with reading(path.name):
        choices = choices_of(profile, Choices())
        grid = open_grid(path, choices)
        roles = find_roles(grid.columns, choices)
        if not (roles.id and roles.label):
            return False
        contents = find_contents(grid, roles, profile.features)
        of_labels = {find_column(name, grid.columns) for name in ("source", "known_at")}
        return not contents.known and set(contents.numeric) <= of_labels


def _refuse(stream: Stream, path: Path, reason: str) -> None:
    now, folder = stream.now(), f"inbox/{inbox.REFUSED}/{stream.name}"
    with stream.write() as tx:
        message = f"{reason} The file is in {folder}, with any others that were refused."
        alarms.ring(tx, stream.calendar.number(now), "file refused", message, now)
    moved = inbox.move_aside(stream, path, inbox.REFUSED)
    note = moved.with_name(f"{moved.name[:200]}.reason.txt")
    note.unlink(missing_ok=True)
    note.write_text(reason + "\n", "utf-8", "backslashreplace")
