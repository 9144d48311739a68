"""Saves the labels that a person has just chosen. One in doubt is handed back, and holds up no other."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from driftgate.errors import InputError
from driftgate.phrases import counted, listed, quoted
from driftgate.records import Label
from driftgate.reports.wording import person
from driftgate.store import families, imports, labels, samples, schema
from driftgate.tables.cells import parse_family, parse_label
from driftgate.tables.choices import Choices
from driftgate.tables.limits import NAME_CHARACTERS
from driftgate.tables.names import class_key
from driftgate.workflows.home import Snapshot, Stream, class_roles
from driftgate.workflows.intake.families import FamilyWriter
from driftgate.workflows.intake.ingest import choices_of
from driftgate.workflows.intake.labels import LabelsImported, add_labels
from driftgate.workflows.intake.staging import WAIT_SECONDS
from driftgate.workflows.leases import lease
from driftgate.workflows.validation import checked_text


@dataclass(frozen=True)
class Answer:
    sample_id: str
    name: str
    family: str = ""
    seen: int | None = None
    """The sample's `last_import` when the person looked. None overrules whatever came since."""


@dataclass(frozen=True)
class Doubt:
    answer: Answer
    why: str
    is_new_class: bool = False
    rival: str | None = None
    """The class or the family that someone else gave it meanwhile."""
    own: str | None = None
    """What would take its place. The answer has now seen the rival, so sent again it overrules that."""


@dataclass
class Saved:
    imported: list[LabelsImported] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)

    @property
    def in_words(self) -> str:
        new, named, repeated, outranked = (
            sum(getattr(each, name) for each in self.imported)
            for name in ("new", "families", "repeated", "outranked")
        )
        classes = [name for each in self.imported for name in each.new_classes]
        said = {
            f"Saved {counted(new, 'label')} for the next cycle.": new,
            f"Named the family of {counted(named, 'sample')}.": named,
            f"{counted(repeated, 'sample')} had that label already.": repeated,
            f"A more trusted source outranks {outranked:,} of them.": outranked,
            f"New classes: {listed(classes)}.": classes,
        }
        return " ".join(sentence for sentence, applies in said.items() if applies) or "Nothing was saved."


def save_answers(stream: Stream, answers: Sequence[Answer], new_classes: Collection[str] = ()) -> Saved:
    """new_classes: those that the person has confirmed"""
    saved, batches = Saved(), defaultdict[str, list[tuple[Answer, Label]]](list)
    # Held from the look at the stored labels to the write, so that of two people one always hears of the other.
    with lease(stream, "labelling", WAIT_SECONDS):
        with stream.read() as tx:
            reader = _Reader(tx, new_classes)
            for answer in answers:
                found = reader.read(answer)
                if isinstance(found, Doubt):
                    saved.doubts.append(found)
                else:  # An import is refused whole, and only a new class can cause that.
                    batches[reader.new_key(found.name)].append((answer, found))
        for batch in batches.values():
            try:
                given = [label for _, label in batch]
                saved.imported.append(add_labels(stream, given, name="the dashboard", by_hand=True))
            except InputError as error:
                saved.doubts += [Doubt(answer, str(error)) for answer, _ in batch]
    return saved


def last_import(stream: Stream, sample_id: str) -> int:
    """The newest that gave the sample a label or a family, or 0."""
    with stream.read() as tx:
        found = samples.by_id(tx, [sample_id]).get(sample_id)
        return _last_import(_last_said(tx, found.id)) if found else 0


def _last_said(tx: Snapshot, sample_id: str) -> list[labels.StoredLabel | None]:
    """Its newest label, and its newest family."""
    found = (labels.history(tx, [sample_id], of=table) for table in (schema.labels, schema.families))
    return [each[sample_id][-1] if each else None for each in found]


def _last_import(said: list[labels.StoredLabel | None]) -> int:
    return max(each.import_id if each else 0 for each in said)


class _Reader:
    def __init__(self, tx: Snapshot, new_classes: Collection[str]) -> None:
        self.tx, self.confirmed = tx, set(map(class_key, new_classes))
        self.classes = {class_key(name): name for name in tx.profile.labeled_classes}
        self.choices = choices_of(tx.profile, Choices())
        # Beside a plain malicious class, a known family stands for that class.
        self.families = set(map(class_key, families.names(tx) if FamilyWriter(tx, 0).malware else ()))

    def new_key(self, name: str) -> str:
        """Empty unless it would be a new class."""
        key = class_key(name)
        return "" if key in self.classes or key in self.families else key

    def read(self, answer: Answer) -> Label | Doubt:
        try:
            label = self._label(answer)
        except InputError as error:
            return Doubt(answer, str(error))
        if (key := self.new_key(label.name)) and key not in self.confirmed:
            return Doubt(answer, self._about_new_class(label.name), is_new_class=True)
        said = _last_said(self.tx, label.sample_id)
        for did, own, last in zip(
            ("labeled it", "named its family"), (label.name, label.family), said, strict=True
        ):
            is_unseen = last and answer.seen is not None and last.import_id > answer.seen
            if own and last and is_unseen and class_key(last.name) != class_key(own):
                who = person(imports.actors(self.tx, [last.import_id])[last.import_id])
                why = f"While you worked, {who} {did} {last.name}. You chose {own}."
                return Doubt(replace(answer, seen=_last_import(said)), why, rival=last.name, own=own)
        return label

    def _label(self, answer: Answer) -> Label:
        sample_id = checked_text(answer.sample_id, "id")
        name = checked_text(answer.name, "label", NAME_CHARACTERS)
        family = checked_text(answer.family, "family", NAME_CHARACTERS)
        if not (found := samples.by_id(self.tx, [sample_id]).get(sample_id)):
            raise InputError("The stream has no such sample. Its import may have been withdrawn.")
        if self.new_key(name):
            name = parse_label(name, self.choices)
        return Label(found.id, name, family=parse_family(family) if family else None)

    def _about_new_class(self, name: str) -> str:
        profile, said = self.tx.profile, f"This stream has no class {quoted(name)}."
        if close := difflib.get_close_matches(class_key(name), self.classes, 1):
            said += f" Did you mean {self.classes[close[0]]}?"
        roles = class_roles(
            [*self.classes.values(), name], profile.clean_label, self.tx.settings.grey_classes
        )
        return f"{said} As a new class, it would count as malicious." if name in roles.malicious else said
