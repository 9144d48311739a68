"""Reads a file of the inbox as samples or as labels, also a refused one with the flags that it needs."""

from pathlib import Path

from driftgate.errors import InputError
from driftgate.phrases import counted
from driftgate.store import inbox_files
from driftgate.store.inbox_files import Delivery, Outcome
from driftgate.tables.choices import Choices
from driftgate.tables.labels import holds_only_labels
from driftgate.tables.source import printable
from driftgate.workflows.home import Stream
from driftgate.workflows.intake.inbox_state import refusal, refused_path
from driftgate.workflows.intake.ingest import Ingested, IngestOptions, choices_of, ingest
from driftgate.workflows.intake.labels import LabelsImported, import_labels

LONGEST_REASON = 2000
Result = tuple[Outcome | None, str]
"""No outcome means that it was stored, with nothing for a person to check."""


def is_of_labels(stream: Stream, path: Path, name: str, given: Choices) -> bool:
    if path.is_symlink() or (path.is_dir() and any(each.is_symlink() for each in path.rglob("*"))):
        raise InputError(f"{name}: It is a link, which could lead anywhere. Put the file itself here.")
    with stream.read() as tx:
        profile = tx.profile
    # A category is kept as metadata too, so the queue's file brings it back beside the labels.
    sets = [n for n, each in profile.string_columns.items() if each.kind == "tokens" or not profile.features]
    return holds_only_labels(path, choices_of(profile, given), [*profile.features, *sets], name)


def result_of(done: Ingested | LabelsImported) -> Result:
    if isinstance(done, LabelsImported):
        rows, noun, notes = done.rows or done.families, "new label", []
    else:
        rows, noun, notes = done.rows, "new sample", list(filter(None, [done.assumption, *done.notes]))
    if not (rows or done.import_id):
        return "empty", "The file is empty, or none of its labels is filled in."
    said = " ".join([f"Stored {counted(done.new, noun)} of {done.rows:,}.", *notes])
    return "stored" if notes else None if done.import_id else "nothing new", said


def storable(reason: str) -> str:
    """It may quote the file, and a database takes neither NUL nor half of a character."""
    return reason[:LONGEST_REASON].replace("\0", "\\0").encode(errors="backslashreplace").decode()


def record(stream: Stream, name: str, result: Result, kept_at: Path) -> None:
    outcome, message = result
    with stream.write() as tx:
        if outcome:
            inbox_files.put(tx, Delivery(name, stream.now(), outcome, message, printable(kept_at.name)))
        else:
            inbox_files.forget(tx, name)


def read_again(stream: Stream, name: str, options: IngestOptions) -> str:
    """Of a refused file. The stream remembers the flags as it does those of `ingest`."""
    path = refused_path(stream, refusal(stream, name).kept_as)
    try:
        result = result_of(
            import_labels(stream, path, choices=options.choices, name=name)
            if is_of_labels(stream, path, name, options.choices)
            else ingest(stream, path, options, name)
        )
    except InputError as error:
        if options == IngestOptions():  # The file or the stream may have changed since it was refused.
            record(stream, name, ("refused", storable(str(error))), path)
        raise
    record(stream, name, result, path)
    return result[1]
