"""Stores the inbox's complete files, as samples or as labels. No file can keep the others waiting for long."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from driftgate.daemon import inbox, redelivery
from driftgate.daemon.failures import cause_of
from driftgate.errors import ConflictError, DriftgateError, InputError
from driftgate.store import alarms, jobs, streams
from driftgate.store.jobs import INBOX, Job
from driftgate.tables.choices import Choices
from driftgate.tables.labels import holds_only_labels, read_labels
from driftgate.tables.source import printable
from driftgate.workflows.home import Stream
from driftgate.workflows.imports import withdraw
from driftgate.workflows.ingest import IngestOptions, choices_of, ingest
from driftgate.workflows.labels import import_labels
from driftgate.workflows.leases import lease

MOST_TRIES = 3
MARK = ".reading."
LONGEST_REASON = 2000
log = logging.getLogger(__name__)


def unload_inbox(stream: Stream) -> None:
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
                is_stored = _unload(stream, path, job)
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


def _unload(stream: Stream, path: Path, job: Job) -> bool:
    """Whether it was stored."""
    name, changed_at, refusal = printable(path.name), path.lstat().st_ctime_ns, None
    try:
        with _counting_deaths(stream, path, job):
            log.info("%s", _store(stream, path), extra=_fields(stream, path))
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
        inbox.move_aside(stream, path, inbox.DONE)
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


def _store(stream: Stream, path: Path) -> str:
    name = printable(path.name)
    if name != path.name:
        raise InputError(f"{name}: Its name is not UTF-8. Rename it, and put it in the inbox again.")
    if path.is_symlink():
        raise InputError(f"{name}: It is a link, which could lead anywhere. Put the file itself here.")
    with stream.read() as tx:
        profile = streams.profile(tx)
    choices = choices_of(profile, Choices())
    is_labels = holds_only_labels(path, choices, profile.features, name)
    cut_short = redelivery.cut_imports(stream, path)
    if cut_short and is_labels:  # First a trial, so that a bad file takes nothing away.
        read_labels(path, choices, name=name)
    elif cut_short:
        ingest(stream, path, IngestOptions(dry_run=True, replacing=cut_short), name)
    for number in cut_short:
        withdraw(stream, number, f"it was cut short, and {name} holds more of it")
    import_name = redelivery.import_name(path)
    try:
        return (
            _store_labels(stream, path, import_name)
            if is_labels
            else _store_samples(stream, path, import_name)
        )
    except InputError as error:
        raise InputError(str(error).replace(import_name, name)) from None


def _store_labels(stream: Stream, path: Path, name: str) -> str:
    labels = import_labels(stream, path, name=name)
    return f"Stored {labels.new:,} new labels of {labels.rows:,}."


def _store_samples(stream: Stream, path: Path, name: str) -> str:
    samples = ingest(stream, path, name=name)
    if not samples.rows:
        return "The file is empty."
    return f"Stored {samples.new:,} new samples of {samples.rows:,}. {samples.assumption or ''}".strip()


def _refuse(stream: Stream, path: Path, reason: str) -> None:
    # It may quote the file, and a database takes neither NUL nor half of a character.
    reason = reason[:LONGEST_REASON].replace("\0", "\\0").encode(errors="backslashreplace").decode()
    log.error("%s", reason, extra=_fields(stream, path))
    now, folder = stream.now(), f"inbox/{inbox.REFUSED}/{stream.name}"
    with stream.write() as tx:
        message = f"{reason} The file is in {folder}, with any others that were refused."
        alarms.ring(tx, stream.calendar.number(now), "file refused", message, now)
    inbox.reason_file(inbox.move_aside(stream, path, inbox.REFUSED)).write_text(reason + "\n", "utf-8")


def _fields(stream: Stream, path: Path) -> dict[str, str]:
    return {"stream": stream.name, "job": INBOX, "file": printable(path.name)}
