"""Takes labels in, and gives them back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from driftgate.errors import InputError, NotFoundError
from driftgate.records import Label
from driftgate.store import blocks, labels, samples, streams
from driftgate.store.database import batches
from driftgate.tables.cells import parse_label
from driftgate.tables.choices import Choices
from driftgate.tables.labels import read_labels
from driftgate.tables.names import class_key, is_placeholder
from driftgate.tables.source import Source, source_name
from driftgate.workflows.home import Stream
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
