"""Takes labels in, and gives them back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from driftgate.errors import InputError, NotFoundError
from driftgate.records import Label, id_key
from driftgate.store import blocks, families, labels, samples, streams
from driftgate.store.database import VALUES_PER_QUERY, batches
from driftgate.tables.cells import parse_family, parse_label
from driftgate.tables.choices import Choices
from driftgate.tables.labels import read_labels
from driftgate.tables.names import class_key, is_placeholder
from driftgate.tables.source import Source, source_name
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.intake.ingest import choices_of, choices_to_remember
from driftgate.workflows.intake.staging import staging

ANALYST = "analyst"
CLOCK_SKEW = timedelta(days=1)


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
    families: int
    """Samples whose family it named."""
    new_families: list[str]
    families_of_clean: int
    """Of those samples, the ones that are labeled clean, and stay so."""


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
    return add_labels(stream, read_labels(table, reading, name=name, typed=choices), source, name, choices)


def set_label(
    stream: Stream, sample_id: str, name: str, source: str = ANALYST, family: str | None = None
) -> LabelsImported:
    """One label or family, or both, which also undoes an earlier correction."""
    if not (name.strip() or family):
        raise InputError("The label is empty. Name a class.")
    with stream.read() as tx:
        if not samples.by_id(tx, [sample_id]):
            raise NotFoundError(
                f"There is no sample {sample_id!r}. `labels import` takes labels that come early."
            )
    label = Label(sample_id, name.strip(), family=parse_family(family) if family else None)
    return add_labels(stream, [label], source, "labels set", by_hand=True)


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
    with staging(stream, name) as staged:
        answers = _lasting(choices or Choices(), staged.profile)
        staged.profile_changes["choices"] = choices_to_remember(staged.profile, answers)
        classes = _class_names(given, staged.profile, answers)
        staged.families.keep_classes(choices_of(staged.profile, answers).keep_class)
        for batch in batches(given) if len(given) > VALUES_PER_QUERY else ():
            with stream.read() as tx:  # A late row may show that the names in the first ones are families.
                matched, known = _matched(tx, batch)
                staged.families.notice(tx, matched, labels.history(tx, list(known)))
        for batch in batches(given):
            sourced = [replace(each, name=classes[each.name], source=each.source or source) for each in batch]
            with staged.lease.write() as tx:
                matched, known = _matched(tx, sourced)
                earlier = labels.history(tx, list({each.sample_id for each in matched}), staged_too=True)
                unlabeled = known.keys() - earlier.keys()
                added = staged.add_labels(tx, matched, known, earlier, by_hand=by_hand)
            staged.newly_labeled += len(unlabeled & earlier.keys())
            staged.labels.waiting += len(added - known.keys())
    return LabelsImported(
        name=name,
        import_id=staged.import_id if staged.adds_anything else None,
        rows=sum(bool(label.name) for label in given),
        **vars(staged.labels),
        new_classes=staged.new_classes,
        families=staged.families.named,
        new_families=sorted(staged.families.new_names),
        families_of_clean=staged.families.on_clean,
    )


def _matched(tx: Snapshot, given: Sequence[Label]) -> tuple[list[Label], dict[str, samples.Sample]]:
    """The labels under their samples' own ids, each with the key that led there, and those samples."""
    found = samples.by_id(tx, list({key for each in given for key in (each.sample_id, *each.hashes)}))
    matched = []
    for label in given:
        key = next((key for key in (label.sample_id, *label.hashes) if key in found), label.sample_id)
        matched.append(
            replace(label, sample_id=found[key].id if key in found else id_key(key), hashes=(key,))
        )
    return matched, {sample.id: sample for sample in found.values()}


def _lasting(choices: Choices, profile: streams.Profile) -> Choices:
    """Leaving a real class out of one table of labels must not drop it from all the samples to come."""
    real = {class_key(name) for name in profile.labeled_classes if not is_placeholder(name)}
    unlabeled = tuple(name for name in choices.unlabeled if class_key(name) not in real)
    return choices.of_labels.model_copy(update={"unlabeled": unlabeled})


def _class_names(given: Sequence[Label], profile: streams.Profile, answers: Choices) -> dict[str, str]:
    """By spelling. Refuses one that stands for no label, unless the stream has that class already."""
    choices, known = choices_of(profile, answers), set(map(class_key, profile.labeled_classes))
    spellings = dict.fromkeys(label.name for label in given)
    return {
        text: text if not text or class_key(text) in known else parse_label(text, choices)
        for text in spellings
    }


def export_labels(stream: Stream) -> Iterator[dict[str, list[Any]]]:
    """The winning label and family of every stored sample that has either, in columns that `import_labels` takes."""
    with stream.read() as tx:
        has_families, trust = bool(families.names(tx)), stream.settings.trust
        columns = ("id", "label", "source", "known_at", *["family"] * has_families)
        for block in blocks.find(tx):
            rows: dict[int, tuple[str | None, ...]] = {
                each.key: (each.sample_id, each.name, each.source, each.known_at.isoformat())
                for each in labels.of_blocks(tx, [block.id], trust)
            }
            named = families.of_blocks(tx, [block.id], trust) if has_families else {}
            unlabeled = samples.by_key(tx, list(named.keys() - rows.keys()))
            rows |= {key: (sample.id, None, None, None) for key, sample in unlabeled.items()}
            if rows:
                cells = zip(*((*rows[key], named.get(key)) for key in sorted(rows)), strict=True)
                yield dict(zip(columns, map(list, cells), strict=False))
        yield {name: [] for name in columns}
