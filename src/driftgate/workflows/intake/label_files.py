"""The files that go to analysts: what they hold, whether one has work that the stream lacks, and undelivered offers."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path

from driftgate.errors import InputError
from driftgate.phrases import counted, one_line, quoted
from driftgate.records import Label, id_key
from driftgate.store import blocks, families, imports, labels, picks, samples, schema
from driftgate.store.picks import Offer
from driftgate.tables.cells import Column, parse_metadata
from driftgate.tables.choices import Choices
from driftgate.tables.grid import is_nameless
from driftgate.tables.labels import read_labels
from driftgate.tables.names import class_key, column_key
from driftgate.tables.source import open_grid, reading
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.intake.ingest import choices_of

STORED_COLUMNS = tuple(map(column_key, ("id", "label", "source", "known_at", "family")))
LONGEST_DETAIL = 500


def to_fill_in(stream: Stream, offers: list[Offer]) -> dict[str, list[str | None]]:
    """The queue's file. It has a column for families if the stream has any."""
    ids, blank = [each.id for each in offers], [None] * len(offers)
    details, known_families = details_of(stream, offers)
    names = dict.fromkeys(name for each in details.values() for name in each)
    return {
        "id": [*ids],
        "label": [*blank],
        **({"family": [*blank]} if known_families else {}),
        "reason": [each.reason for each in offers],
        **{name: [details.get(each, {}).get(name) for each in ids] for name in names},
    }


def details_of(stream: Stream, offers: list[Offer]) -> tuple[dict[str, dict[str, str]], list[str]]:
    """What an analyst is shown: each sample's metadata, and the stream's families."""
    with stream.read() as tx:
        return _details(tx, [each.id for each in offers]), families.names(tx)


def _details(tx: Snapshot, ids: list[str]) -> dict[str, dict[str, str]]:
    """Each sample's metadata, under names that will not be read as a label's when the file comes back."""
    chosen = (name for role, name in tx.profile.choices.items() if role.endswith("_column"))
    taken = {*STORED_COLUMNS, "reason", *map(column_key, chosen)}
    found, of_block = samples.by_id(tx, ids), lru_cache(1)(partial(blocks.metadata, tx))
    return {
        sample_id: {
            f"sample.{name}" if column_key(name) in taken else name: _detail(cell)
            for name, cells in of_block(sample.key // imports.BLOCK_SPAN).items()
            if (cell := cells[sample.key % imports.BLOCK_SPAN])
        }
        for sample_id, sample in sorted(found.items(), key=lambda each: each[1].key)
    }


def _detail(cell: str) -> str:
    """On one line. With a NUL, or with lines that look like rows, the file would be refused when it comes back."""
    return one_line(cell[:LONGEST_DETAIL].strip())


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
    found = samples.by_id(tx, [label.sample_id for label in given])
    ids = {
        each.sample_id: found[each.sample_id].id if each.sample_id in found else id_key(each.sample_id)
        for each in given
    }
    verdicts, named = (
        labels.history(tx, list(ids.values()), of=table) for table in (schema.labels, schema.families)
    )
    since = {each.id for each in imports.finished(tx) if each.at >= saved_at}

    def is_among(known: list[labels.StoredLabel], name: str, source: str | None) -> bool:
        if known and since.isdisjoint(old.import_id for old in known):
            known = [max(known, key=lambda old: labels.rank(old, tx.settings.trust))]
        return any(class_key(old.name) == class_key(name) and source in (None, old.source) for old in known)

    def is_imported(label: Label) -> bool:
        of_verdict, of_family = (each.get(ids[label.sample_id], []) for each in (verdicts, named))
        has_name = is_among(of_verdict, label.name, label.source) or is_among(of_family, label.name, None)
        return (has_name or not label.name) and (not label.family or is_among(of_family, label.family, None))

    return sum(not is_imported(label) for label in given)


def _title(file: Path, columns: Iterable[str]) -> str | None:
    """A line above the header, which reading skips. Only letters are compared, so no encoding matters."""
    with file.open("rb") as content:
        line = next(iter(content.read(2**16).splitlines()), b"").decode("ascii", "ignore").replace("\0", "")
    header = "".join(name for name in columns if not is_nameless(name))
    is_header = re.findall("[A-Za-z]", line) == re.findall("[A-Za-z]", header)
    return None if is_header or line.startswith("PAR1") else line


def _first_note(tx: Snapshot, cells: dict[str, list[str | None]], labeled: set[str]) -> str | None:
    """A cell that is neither a label's, nor a sample's id, nor what the queue said of it."""
    ids = next((column for name, column in cells.items() if column_key(name) == "id"), [])
    named = list(filter(None, ids))
    known, reasons = labeled | samples.by_id(tx, named).keys(), picks.reasons(tx, named)
    details = _details(tx, list(reasons))
    notes = [name for name in named if name not in known and name not in reasons]
    for name, column in cells.items():
        if column_key(name) not in STORED_COLUMNS:
            pairs = zip(ids, column, strict=False)
            notes += [
                cell
                for sample_id, cell in pairs
                if cell
                and cell not in (reasons.get(sample_id or ""), details.get(sample_id or "", {}).get(name))
            ]
    return next(iter(notes), None)
