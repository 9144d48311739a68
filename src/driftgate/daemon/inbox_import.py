"""Stores the inbox's complete files, as samples or as labels. No file can keep the others waiting for long.

Text that stops inside its last cell cannot be told from text that only lacks a final line break, so it is stored.
Its import is named with its length and digest, by which a later file that begins with the same bytes is known.
"""

import gzip
import logging
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash

from driftgate.daemon import inbox
from driftgate.daemon.failures import cause_of
from driftgate.errors import ConflictError, DriftgateError, InputError
from driftgate.store import alarms, imports, jobs
from driftgate.store.jobs import INBOX, Job
from driftgate.tables.choices import Choices
from driftgate.tables.labels import read_labels
from driftgate.tables.source import printable
from driftgate.workflows.home import Stream
from driftgate.workflows.intake.imports import withdraw
from driftgate.workflows.intake.inbox_reading import Result, is_of_labels, record, result_of, storable
from driftgate.workflows.intake.inbox_state import DONE, REFUSED, flags_named, way_out
from driftgate.workflows.intake.ingest import IngestOptions, choices_of, ingest
from driftgate.workflows.intake.labels import import_labels
from driftgate.workflows.leases import lease

MOST_TRIES = 3
MARK = ".reading."
log = logging.getLogger(__name__)
_UNENDED = re.compile(r" \(no final line break; ([\d,]+) bytes; ([0-9a-f]{16})\)$")


def import_inbox(stream: Stream) -> None:
    """A file leaves only once it is stored, and storing it again adds nothing, so a crash loses none.

    What looks like a fault of the database or the machine ends the job, which keeps the files in order. Once that
    has happened a few times, later files are tried too. If one of those goes in, the fault was the file's.
    """
    with lease(stream, INBOX, 0):
        with stream.read() as tx:
            job = jobs.get(tx, INBOX)
        failed: dict[Path, Exception] = {}
        for path in inbox.complete_files(stream):
            try:
                is_stored = _import_file(stream, path, job)
            except ConflictError:
                raise  # Another import is running.
            except (DriftgateError, OSError, MemoryError) as error:
                if isinstance(error, FileNotFoundError) and not path.exists():
                    continue  # It was taken back.
                if job.failures < MOST_TRIES:
                    raise
                failed[path] = error
            else:
                if is_stored:
                    failed = _refuse_failed(stream, failed)
        for mark in stream.home.inbox.glob(f"{MARK}{stream.name}.*"):
            mark.unlink()  # Its file was changed or taken back.
        for failure in failed.values():
            raise failure


def _refuse_failed(stream: Stream, failed: dict[Path, Exception]) -> dict[Path, Exception]:
    """Returns those that cannot even be moved."""
    left = dict(failed)
    for path, error in failed.items():
        with suppress(OSError):
            cause = f"It failed again and again, while a later file was stored. {cause_of(error)}"
            _refuse(stream, path, f"{printable(path.name)}: {cause}")
            del left[path]
    return left


def _import_file(stream: Stream, path: Path, job: Job) -> bool:
    """Whether it was stored."""
    name, changed_at, refusal = printable(path.name), path.lstat().st_ctime_ns, None
    try:
        with _counting_deaths(stream, path, job):
            result = _store(stream, path)
            log.info("%s", result[1], extra=_fields(stream, path))
    except InputError as error:
        refusal = str(error)
    except (DriftgateError, OSError, MemoryError):
        raise
    except Exception as error:
        refusal = f"{name}: {cause_of(error)}"
    if path.lstat().st_ctime_ns != changed_at:
        log.warning(
            "The file changed while it was read, and will be read again.", extra=_fields(stream, path)
        )
    elif refusal:
        _refuse(stream, path, refusal)
    else:
        record(stream, name, result, inbox.move_aside(stream, path, DONE))
    return refusal is None


@contextmanager
def _counting_deaths(stream: Stream, path: Path, job: Job) -> Iterator[None]:
    """Refuses a file during which the job's process keeps dying, or running out of time.

    A mark that names the file outlives only such a death. The daemon counts those among the job's failures,
    but not the ones that it causes by stopping.
    """
    status = path.lstat()
    mark = stream.home.inbox / f"{MARK}{stream.name}.{status.st_ino}-{status.st_ctime_ns}"
    failures_then = mark.read_text() if mark.exists() else ""
    try:
        if not failures_then.isdigit():
            mark.write_text(str(job.failures))
        elif job.failures - int(failures_then) >= MOST_TRIES:
            raise InputError(
                f"{printable(path.name)}: The job ended {MOST_TRIES} times while it read this file. {job.error}"
            )
        yield
    finally:
        mark.unlink(missing_ok=True)


def _store(stream: Stream, path: Path) -> Result:
    name = printable(path.name)
    if name != path.name:
        raise InputError(f"{name}: Its name is not UTF-8. Rename it, and put it in the inbox again.")
    is_labels = is_of_labels(stream, path, name, Choices())
    cut_short = () if path.is_dir() else cut_imports(stream, path)
    if cut_short and is_labels:  # First a trial, so that a bad file takes nothing away.
        with stream.read() as tx:
            choices = choices_of(tx.profile, Choices())
        read_labels(path, choices, name=name)
    elif cut_short:
        ingest(stream, path, IngestOptions(dry_run=True, replacing=cut_short), name)
    for number in cut_short:
        withdraw(stream, number, f"it was cut short, and {name} holds more of it")
    stored_as = import_name(path)
    try:
        return result_of((import_labels if is_labels else ingest)(stream, path, name=stored_as))
    except InputError as error:
        raise InputError(str(error).replace(stored_as, name)) from None


def _refuse(stream: Stream, path: Path, reason: str) -> None:
    reason = storable(reason)
    log.error("%s", reason, extra=_fields(stream, path))
    now, folder = stream.now(), f"inbox/{REFUSED}/{stream.name}"
    with stream.write() as tx:
        message = f"{reason} The file is in {folder}, with any others that were refused."
        if flags_named(reason):
            message += " A dropped file takes no flags: give them on the dashboard's Imports page, or to the command."
        alarms.ring(tx, stream.calendar.number(now), "file refused", message, now)
    moved = inbox.move_aside(stream, path, REFUSED)
    inbox.reason_file(moved).write_text(f"{reason}\n{way_out(stream, reason, moved)}\n", "utf-8")
    record(stream, printable(path.name), ("refused", reason), moved)


def _fields(stream: Stream, path: Path) -> dict[str, str]:
    return {"stream": stream.name, "job": INBOX, "file": printable(path.name)}


def import_name(path: Path) -> str:
    if not inbox.may_be_cut_unnoticed(path):
        return path.name
    size = path.stat().st_size
    digest, _ = _beginnings(path, {size})[size]
    return f"{path.name} (no final line break; {size:,} bytes; {digest})"


def cut_imports(stream: Stream, path: Path) -> tuple[int, ...]:
    """The imports of a beginning of this file that stopped inside a line."""
    with stream.read() as tx:
        named = imports.find(tx, imports.VISIBLE)
    unended = {
        each.id: (int(found[1].replace(",", "")), found[2])
        for each in named
        if (found := _UNENDED.search(each.name))
    }
    try:
        beginnings = _beginnings(path, {length for length, _ in unended.values()})
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return ()  # Reading it will give the reason.
    return tuple(
        number for number, (length, digest) in unended.items() if beginnings[length] == (digest, True)
    )


def _beginnings(path: Path, lengths: set[int]) -> dict[int, tuple[str, bool]]:
    """For each length, the digest of that much of the text, and whether the line goes on there."""
    hasher, found = xxhash.xxh3_64(), {}
    with path.open("rb") as raw:
        text = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        for length in sorted(lengths):
            while block := text.read(min(2**20, length - text.tell())):
                hasher.update(block)
            following = text.peek(4)[:4].lstrip(b"\0")[:1]
            found[length] = hasher.hexdigest(), following not in (b"", b"\r", b"\n")
    return found
