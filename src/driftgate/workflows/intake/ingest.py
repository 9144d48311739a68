"""Stores a table of samples, whole or not at all."""

import shlex
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, get_args

import numpy as np

from driftgate.errors import InputError
from driftgate.phrases import counted, listed, quoted
from driftgate.records import StringColumn, StringKind
from driftgate.reports.wording import some_names
from driftgate.store import blocks, features, imports, streams
from driftgate.tables.choices import OF_LABELS, Choices, IngestFlags, Rescan
from driftgate.tables.names import class_key, find_column, is_placeholder
from driftgate.tables.samples import Layout, SampleTable, read_samples
from driftgate.tables.source import Source, source_name
from driftgate.workflows.home import Stream
from driftgate.workflows.intake.advice import likely_label_column
from driftgate.workflows.intake.sample_writer import SampleWriter
from driftgate.workflows.intake.staging import Staging, staging
from driftgate.workflows.snapshot.incumbent import unknown_verdicts
from driftgate.workflows.validation import in_utc

MOST_HINTS = 8
MOST_VERDICTS = 10_000


@dataclass(frozen=True)
class IngestOptions(IngestFlags):
    choices: Choices = field(default_factory=Choices)
    """Laid over those that the stream remembers, and remembered in turn."""
    replacing: tuple[int, ...] = ()
    """For a dry run: imports that will be withdrawn first, so that their ids are free."""


@dataclass(frozen=True)
class Ingested:
    name: str
    import_id: int | None
    rows: int
    new: int
    labeled: int
    """Rows of the table that carry a label."""
    corrected: int
    outranked: int
    periods: list[str]
    layout: Layout
    families: int
    """Samples whose family it named."""
    rescanned: int
    """Rows whose id was known with other features."""
    likely_label_column: str | None
    """In a stream that has no labels yet, if the table has no column of labels."""
    notes: list[str]
    """What a person should check."""

    @property
    def assumption(self) -> str | None:
        """For a person to check, if the table's code page was assumed."""
        return self.layout.assumed_word and (
            f"Its text is not Unicode, and was read as Windows-1252, as in {quoted(self.layout.assumed_word)}. "
            "If that is garbled, withdraw the import, and ingest the file with --encoding."
        )

    @property
    def unused_text(self) -> str | None:
        """The flags that would make features of the text that looks as if it could be."""
        likely = [each for each in self.layout.likely_strings.items() if each[0] != self.likely_label_column][
            :MOST_HINTS
        ]
        if not likely:
            return None
        flags = " ".join(f"--{kind} {shlex.quote(column)}" for column, kind in likely)
        again = f"withdraw import {self.import_id} and ingest it with" if self.import_id else "pass"
        return f"To learn from text that is known before labeling, {again} {flags}"


class _DryRunError(Exception):
    """Unwinds a dry run, so that it meets every check of a real one and keeps nothing."""


def ingest(
    stream: Stream, source: Source, options: IngestOptions | None = None, name: str | None = None
) -> Ingested:
    options = options or IngestOptions()
    name = name or source_name(source)
    label_column, verdicts = None, set[str]()
    try:
        with staging(stream, name) as staged:
            table = _open(staged, source, options)
            stated_time = in_utc(options.seen_at) if options.seen_at else table.layout.date_in_name
            writer = SampleWriter(
                staged,
                stated_time,
                options.source,
                options.protected,
                options.replacing,
                table.layout.family_column,
            )
            for chunk in table.chunks():
                if not (
                    chunk.first_row
                    or table.layout.label_column
                    or staged.profile.labeled
                    or options.protected
                ):
                    label_column = likely_label_column(table.layout, chunk)
                verdicts.update(
                    filter(None, (chunk.incumbent or ()) if len(verdicts) < MOST_VERDICTS else ())
                )
                writer.write(chunk)
            if options.dry_run:
                raise _DryRunError
    except _DryRunError:
        pass
    is_kept = not options.dry_run and staged.adds_anything
    notes = []
    if label_column:
        again = (
            f"run `driftgate imports withdraw {staged.import_id}`, and ingest it again with"
            if is_kept
            else "pass"
        )
        notes.append(
            f"It has no column `label`, and {quoted(label_column)} looks like the labels. If it is, {again} "
            f"--label-column {shlex.quote(label_column)}"
        )
    if unknown := verdicts and _unknown_verdicts(stream, verdicts):
        notes.append(
            f"These of the incumbent's verdicts are no class of the stream, and are not compared: {listed(unknown)}."
        )
    if options.seen_at and table.layout.time_column:
        notes.append(f"--seen-at is not used, since {quoted(table.layout.time_column)} dates the rows.")
    if staged.rescanned:
        outcome = (
            "The new ones replace the stored ones" if staged.takes_rescans else "The stored ones are kept"
        )
        notes.append(f"{counted(staged.rescanned, 'known id')} came with other features. {outcome}.")
    return Ingested(
        rescanned=staged.rescanned,
        likely_label_column=label_column,
        notes=notes,
        name=name,
        import_id=staged.import_id if is_kept else None,
        rows=writer.rows,
        new=staged.samples,
        labeled=writer.labeled,
        corrected=staged.labels.corrected,
        outranked=staged.labels.outranked,
        periods=[stream.calendar.name(period) for period in sorted(staged.periods)],
        layout=table.layout,
        families=staged.families.named,
    )


def choices_of(profile: streams.Profile, given: Choices) -> Choices:
    """How the stream reads a table. A label that is one of its classes already is not asked about."""
    choices = _laid_over(profile, given)
    classes = filter(is_placeholder, [*profile.labeled_classes, profile.clean_label or ""])
    return choices.model_copy(update={"keep_class": (*choices.keep_class, *classes)})


def with_label_meanings(stream: Stream, given: Choices) -> Choices:
    """For a table whose columns are its own, but whose labels mean what they mean in the stream."""
    with stream.read() as tx:
        return given.model_copy(update=choices_of(tx.profile, given).model_dump(include=OF_LABELS))


def choices_to_remember(profile: streams.Profile, given: Choices) -> dict[str, Any]:
    choices = _laid_over(profile, given)
    return choices.model_dump(
        mode="json", exclude_defaults=True, exclude={"encoding", "sheet", "tokens", "category"}
    )


def _laid_over(profile: streams.Profile, given: Choices) -> Choices:
    known, kept = Choices.model_validate(profile.choices), set(map(class_key, given.keep_class))
    if both := [name for name in given.unlabeled if class_key(name) in kept]:
        raise InputError(f"{listed(both)} is given to both --unlabeled and --keep-class. Choose one.")
    lists = {
        "ignore": (*known.ignore, *given.ignore),
        "unlabeled": (*(name for name in known.unlabeled if class_key(name) not in kept), *given.unlabeled),
        "keep_class": (*known.keep_class, *given.keep_class),
    }
    merged = {field: tuple(dict.fromkeys(names)) for field, names in lists.items()}
    return known.model_copy(update=given.model_dump(exclude_defaults=True) | merged)


def _open(staged: Staging, source: Source, options: IngestOptions) -> SampleTable:
    profile = staged.profile
    if profile.features and options.absent_is_zero and not profile.absent_is_zero:
        raise InputError(
            "--absent-is-zero would change what stored rows mean. Give it with a stream's first file."
        )
    if options.rescan not in (None, *get_args(Rescan)):
        raise InputError(f"`rescan` is {quoted(options.rescan)}. Give one of {listed(get_args(Rescan))}.")
    _refuse_new_role(staged, options.choices)
    choices = choices_of(profile, options.choices)
    absent_is_zero = profile.absent_is_zero or options.absent_is_zero
    table = read_samples(
        source,
        choices,
        profile.features,
        known_strings=profile.string_columns | _vacant_features(staged, options.choices),
        name=staged.name,
        add_features=options.add_features,
        absent_is_zero=absent_is_zero,
    )
    staged.families.keep_classes(choices.keep_class)
    _require_columns(table, options, choices)
    staged.profile_changes = {
        "features": list(table.layout.features),
        "choices": choices_to_remember(profile, options.choices),
        "string_columns": streams.stored_form(table.layout.string_columns),
        "absent_is_zero": table.layout.absent_is_zero,
        "extractor": profile.extractor,
        "clean_label": profile.clean_label or (None if profile.classes else table.layout.clean_label),
        "rescan": options.rescan or profile.rescan,
    }
    return table


def _vacant_features(staged: Staging, typed: Choices) -> dict[str, StringColumn]:
    """The flagged columns that were taken for numbers only because they have always been empty."""
    profile = staged.profile
    flagged: dict[StringKind, tuple[str, ...]] = {"tokens": typed.tokens, "category": typed.category}
    vacant = {
        feature: StringColumn(kind, profile.absent_is_zero)
        for kind, names in flagged.items()
        for name in names
        if (feature := find_column(name, profile.features)) and feature not in profile.string_columns
    }
    if not vacant:
        return {}
    places = [profile.features.index(feature) for feature in vacant]
    with staged.lease.stream.read() as tx:
        is_vacant = np.ones(len(places), bool)
        for block in blocks.find(tx):
            values = features.read_block(tx, block)[:, places]
            is_vacant &= (np.isnan(values) | (profile.absent_is_zero & (values == 0))).all(axis=0)
    return dict(compress(vacant.items(), is_vacant))


def _require_columns(table: SampleTable, options: IngestOptions, choices: Choices) -> None:
    """A later file may lack its labels, but not a column that was just named, nor its ids or times."""
    layout = table.layout
    is_dated = layout.time_column or options.seen_at or layout.date_in_name
    table.require(options.choices)
    table.require(
        Choices(
            id_column=None if layout.id_column else choices.id_column,
            time_column=None if is_dated else choices.time_column,
        )
    )


def _refuse_new_role(staged: Staging, typed: Choices) -> None:
    """As when a first ingest took the labels for a feature. Going on would store each row twice."""
    profile, stream = staged.profile, staged.lease.stream
    for role, name in typed:
        is_new = role.endswith("_column") and name and name != profile.choices.get(role)
        feature = find_column(name, profile.features) if is_new else None
        if feature and feature not in stream.settings.ignored_features:
            with stream.read() as tx:
                before, place = imports.profiles_before(tx), profile.features.index(feature)
                numbers = [each.id for each in imports.find(tx, imports.VISIBLE) if each.samples]
            first = max(
                (each for each in numbers if before[each].get("features", place + 1) <= place), default=0
            )
            numbers = [each for each in numbers if each >= first] or [first]
            others = f", and then {some_names(list(map(str, numbers[1:])))}" if numbers[1:] else ""
            raise InputError(
                f"{staged.name}: {quoted(feature)} is a feature of this stream, so --{role.replace('_', '-')} cannot "
                f"name it. If that was a mistake, run `driftgate imports withdraw {numbers[0]}`{others}, and ingest "
                "again. Or list it in the setting `ignored_features`."
            )


def _unknown_verdicts(stream: Stream, given: set[str]) -> list[str]:
    with stream.read() as tx:
        return unknown_verdicts(given, tx.classes) if tx.profile.classes else []
