"""Stores a table of samples, whole or not at all."""

import shlex
from dataclasses import dataclass, field
from typing import Any

from driftgate.errors import InputError
from driftgate.phrases import listed, quoted
from driftgate.store import streams
from driftgate.tables.choices import OF_LABELS, Choices, IngestFlags
from driftgate.tables.layout import find_within
from driftgate.tables.names import class_key, is_placeholder
from driftgate.tables.samples import Layout, SampleTable, read_samples
from driftgate.tables.source import Source, source_name
from driftgate.workflows.home import Stream
from driftgate.workflows.intake.sample_writer import SampleWriter
from driftgate.workflows.intake.staging import Staging, staging
from driftgate.workflows.validation import in_utc

MOST_HINTS = 8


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
        likely = list(self.layout.likely_strings.items())[:MOST_HINTS]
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
                writer.write(chunk)
            if options.dry_run:
                raise _DryRunError
    except _DryRunError:
        pass
    is_kept = not options.dry_run and staged.adds_anything
    return Ingested(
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
    choices = choices_of(profile, options.choices)
    absent_is_zero = profile.absent_is_zero or options.absent_is_zero
    table = read_samples(
        source,
        choices,
        profile.features,
        known_strings=profile.string_columns,
        name=staged.name,
        add_features=options.add_features,
        absent_is_zero=absent_is_zero,
    )
    staged.families.keep_classes(choices.keep_class)
    _require_columns(staged.name, options, choices, table.layout)
    staged.profile_changes = {
        "features": list(table.layout.features),
        "choices": choices_to_remember(profile, options.choices),
        "string_columns": streams.stored_form(table.layout.string_columns),
        "absent_is_zero": table.layout.absent_is_zero,
        "extractor": profile.extractor,
    }
    return table


def _require_columns(name: str, options: IngestOptions, choices: Choices, layout: Layout) -> None:
    """A later file may lack its labels, but not a column that was just named, nor its ids or times."""
    typed, is_dated = options.choices, options.seen_at or layout.date_in_name
    needed = [
        ("--id-column", choices.id_column, layout.id_column and not typed.id_column),
        (
            "--time-column or --seen-at",
            choices.time_column,
            (layout.time_column or is_dated) and not typed.time_column,
        ),
        ("--label-column", typed.label_column, False),
        ("--family-column", typed.family_column, False),
        ("--incumbent-column", typed.incumbent_column, False),
        *(("--ignore", column, False) for column in typed.ignore),
    ]
    for flag, column, is_replaced in needed:
        if layout.columns and column and not is_replaced and not find_within(column, layout.columns):
            raise InputError(f"{name} has no column {column!r}, only {listed(layout.columns)}. Check {flag}.")
