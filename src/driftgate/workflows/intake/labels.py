"""Takes labels in, gives them back, and spares an analyst's file that holds work which the stream lacks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from driftgate.errors import InputError, NotFoundError
from driftgate.phrases import counted, quoted
from driftgate.records import Label
from driftgate.store import blocks, imports, labels, picks, samples, streams
from driftgate.store.database import Transaction, batches
from driftgate.store.picks import Offer
from driftgate.tables.cells import Column, parse_label, parse_metadata
from driftgate.tables.choices import Choices
from driftgate.tables.grid import is_nameless
from driftgate.tables.labels import read_labels
from driftgate.tables.names import class_key, column_key, is_placeholder
from driftgate.tables.source import Source, open_grid, reading, source_name
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.intake.ingest import choices_of, choices_to_remember
from driftgate.workflows.intake.staging import staging

ANALYST = "analyst"
CLOCK_SKEW = timedelta(days=1)
STORED_COLUMNS = tuple(map(column_key, ("id", "label", "source", "known_at")))


@dataclass(frozen=True)
class LabelsImported:
    name: str
    import_id: int | None
    rows: int
    new: int
    corrected: int
    outranked: int
    repeated: int
    waiting: int
    """Labels whose sample has not arrived yet."""
    new_classes: list[str]


def import_labels(
    stream: Stream,
    table: Source,
    source: str = ANALYST,
    choices: Choices | None = None,
    name: str | None = None,
) -> LabelsImported:
    name = name or source_name(table)
    with stream.read() as tx:
        reading = choices_of(tx.profile, choices or Choices())
    return add_labels(stream, read_labels(table, reading, name=name), source, name, choices)


def set_label(stream: Stream, sample_id: str, name: str, source: str = ANALYST) -> LabelsImported:
    """One label, which also undoes an earlier correction."""
    if not name.strip():
        raise InputError("The label is empty. Name a class.")
    with stream.read() as tx:
        if not samples.by_id(tx, [sample_id]):
            raise NotFoundError(
                f"There is no sample {sample_id!r}. `labels import` takes labels that come early."
            )
    return add_labels(stream, [Label(sample_id, name.strip())], source, "labels set", by_hand=True)


def add_labels(
    stream: Stream,
    given: Sequence[Label],
    source: str = ANALYST,
    name: str = "labels",
    choices: Choices | None = None,
    *,
    by_hand: bool = False,
) -> LabelsImported:
    """Every label that comes without its sample passes here. The stream remembers what `choices` say of labels."""
    latest = stream.now() + CLOCK_SKEW
    if early := next((label for label in given if label.known_at and label.known_at > latest), None):
        raise InputError(
            f"{name}: the label of {early.sample_id!r} is known at {early.known_at}, in the future."
        )
    waiting = 0
    with staging(stream, name) as staged:
        answers = _lasting(choices or Choices(), staged.profile)
        staged.profile_changes["choices"] = choices_to_remember(staged.profile, answers)
        classes = _class_names(given, staged.profile, answers)
        for batch in batches(given):
            ids = list({label.sample_id for label in batch})
            with staged.lease.write() as tx:
                known, earlier = samples.by_id(tx, ids), labels.history(tx, ids, staged_too=True)
                staged.newly_labeled += len(known.keys() - earlier.keys())
                sourced = [
                    replace(each, name=classes[each.name], source=each.source or source) for each in batch
                ]
                added = staged.add_labels(tx, sourced, earlier, by_hand=by_hand)
            staged.periods |= {known[label.sample_id].period for label in added if label.sample_id in known}
            waiting += sum(label.sample_id not in known for label in added)
    return LabelsImported(
        name=name,
        import_id=staged.import_id if staged.labels.new else None,
        rows=len(given),
        **vars(staged.labels),
        waiting=waiting,
        new_classes=staged.new_classes,
    )


def _lasting(choices: Choices, profile: streams.Profile) -> Choices:
    """Leaving a real class out of one table of labels must not drop it from all the samples to come."""
    real = {class_key(name) for name in profile.labeled_classes if not is_placeholder(name)}
    unlabeled = tuple(name for name in choices.unlabeled if class_key(name) not in real)
    return choices.of_labels.model_copy(update={"unlabeled": unlabeled})


def _class_names(given: Sequence[Label], profile: streams.Profile, answers: Choices) -> dict[str, str]:
    """By spelling. Refuses one that stands for no label, unless the stream has that class already."""
    choices, known = choices_of(profile, answers), set(map(class_key, profile.labeled_classes))
    spellings = dict.fromkeys(label.name for label in given)
    return {text: text if class_key(text) in known else parse_label(text, choices) for text in spellings}


def export_labels(stream: Stream) -> Iterator[dict[str, list[Any]]]:
    """The winning label of every stored sample, in columns that `import_labels` takes."""
    with stream.read() as tx:
        found = (labels.of_blocks(tx, [block.id], stream.settings.trust) for block in blocks.find(tx))
        for truths in (*filter(None, found), []):
            yield {
                "id": [truth.sample_id for truth in truths],
                "label": [truth.name for truth in truths],
                "source": [truth.source for truth in truths],
                "known_at": [truth.known_at.isoformat() for truth in truths],
            }


def unsaved_work(stream: Stream, file: Path) -> str | None:
    """What would be lost with the file, in words. Whatever cannot be accounted for counts as work."""
    with stream.read() as tx:
        # The columns are those that we wrote, whatever the stream's own files call theirs.
        choices = choices_of(tx.profile, Choices()).of_labels
        try:
            given, cells = read_labels(file, choices), _cells(file, choices)
        except InputError as error:
            return f"It cannot be read as labels, so it may hold someone's work. {error}"
        if count := _count_unimported(tx, given, datetime.fromtimestamp(file.stat().st_mtime, UTC)):
            return (
                f"It has {counted(count, 'label')} that nobody has imported; "
                f"`driftgate labels import {file}` does that."
            )
        if note := _title(file, cells) or _first_note(tx, cells, {label.sample_id for label in given}):
            return f"It has text that an import does not store, such as {quoted(note)}."
    return None


@contextmanager
def delivering(stream: Stream, offered: list[Offer]) -> Iterator[None]:
    """Takes the offers back if they cannot be written after all, as on a full disk."""
    try:
        yield
    except BaseException:
        with stream.write() as tx:
            picks.take_back(tx, [each.id for each in offered])
        raise


def _cells(file: Path, choices: Choices) -> dict[str, list[str | None]]:
    with reading(file.name):
        grid = open_grid(file, choices)
        cells: dict[str, list[str | None]] = {name: [] for name in grid.columns}
        for batch in grid.batches(grid.columns) if grid.columns else ():
            for name in grid.columns:
                cells[name] += parse_metadata(Column(name, batch.column(name), len(cells[name])))
    return cells


def _count_unimported(tx: Snapshot, given: list[Label], saved_at: datetime) -> int:
    """A label that has lost to another counts too if the file is the newer, since it may undo that correction."""
    history = labels.history(tx, [label.sample_id for label in given])
    since = {each.id for each in imports.finished(tx) if each.at >= saved_at}

    def is_imported(label: Label) -> bool:
        known = history.get(label.sample_id, [])
        if known and since.isdisjoint(old.import_id for old in known):
            known = [max(known, key=lambda old: labels.rank(old, tx.settings.trust))]
        return any(
            class_key(old.name) == class_key(label.name) and label.source in (None, old.source)
            for old in known
        )

    return sum(not is_imported(label) for label in given)


def _title(file: Path, columns: Iterable[str]) -> str | None:
    """A line above the header, which reading skips. Only letters are compared, so no encoding matters."""
    with file.open("rb") as content:
        line = next(iter(content.read(2**16).splitlines()), b"").decode("ascii", "ignore").replace("\0", "")
    header = "".join(name for name in columns if not is_nameless(name))
    is_header = re.findall("[A-Za-z]", line) == re.findall("[A-Za-z]", header)
    return None if is_header or line.startswith("PAR1") else line


def _first_note(tx: Transaction, cells: dict[str, list[str | None]], labeled: set[str]) -> str | None:
    """A cell that is neither a label's, nor a sample's id, nor the reason that the queue gave."""
    ids = next((column for name, column in cells.items() if column_key(name) == "id"), [])
    named = list(filter(None, ids))
    known, reasons = labeled | samples.by_id(tx, named).keys(), picks.reasons(tx, named)
    notes = [name for name in named if name not in known and name not in reasons]
    for name, column in cells.items():
        if column_key(name) not in STORED_COLUMNS:
            pairs = zip(ids, column, strict=False)
            notes += [cell for sample_id, cell in pairs if cell and cell != reasons.get(sample_id or "")]
    return next(iter(notes), None)
