"""Marks a version on a labeled table, beside another version or the incumbent. Stores nothing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from driftgate.client.scorer import Scorer
from driftgate.drift import evaluation
from driftgate.drift.evaluation import Evaluation, Figures, Marks, Rival, SliceFigures
from driftgate.drift.report import WorseSlice
from driftgate.drift.sampling import one_copy_each
from driftgate.drift.slices import Slicing, worse_slices
from driftgate.errors import InputError
from driftgate.metrics import GREY
from driftgate.phrases import counted, listed, quoted
from driftgate.records import ABSENT, INCUMBENT, STABLE, Floats, Integers, Mask
from driftgate.store import codec, memory, samples, strings, versions
from driftgate.tables.choices import Choices
from driftgate.tables.columns import read_numbers, read_text
from driftgate.tables.layout import Layout
from driftgate.tables.names import CLEAN_NAMES, MALICIOUS_NAMES, class_key, find_column, is_placeholder
from driftgate.tables.source import Source, repeatable, source_name
from driftgate.tables.writing import table_output, write_table
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.intake.ingest import choices_of
from driftgate.workflows.registry.catalogue import ModelName, ancestors, resolve
from driftgate.workflows.snapshot.incumbent import PROBABILITY_THRESHOLD
from driftgate.workflows.snapshot.models import load_bundle

MOST_NAMES = 100_000
FLIPS_AT_ONCE = 50_000
CHANGES = {(1, 1): "caught", (1, 0): "missed", (0, 1): "false alarm", (0, 0): "cleared"}
"""By the true verdict and the evaluated version's."""


@dataclass(frozen=True)
class EvaluateOptions:
    model: ModelName = STABLE
    against: ModelName | None = None
    by: str | None = None
    choices: Choices = field(default_factory=Choices)


class _Meanings:
    """The true verdict that a name stands for in a stream. A name that it lacks is a new class, as in an ingest."""

    def __init__(self, tx: Snapshot) -> None:
        classes = tx.classes
        self.names, self.has_clean = classes.names, bool(classes.malicious)
        self._known = {class_key(name): place for place, name in enumerate(classes.names)}
        self._other = len(classes.names)
        if self.has_clean:
            usual = dict.fromkeys(CLEAN_NAMES, 0) | dict.fromkeys(MALICIOUS_NAMES, 1)
            self._known = usual | dict.fromkeys(self._known, 1)
            self._known |= dict.fromkeys(map(class_key, tx.settings.grey_classes), GREY)
            self._known[class_key(str(classes.clean))], self._other = 0, 1

    def truth(self, named: Slicing) -> Integers:
        found = [self._known.get(class_key(name), self._other) if name else ABSENT for name in named.values]
        return np.array(found, np.int64)[named.codes]

    def verdicts(self, named: Slicing) -> Integers:
        found = self.truth(named)
        return np.where(found == GREY, 0, found)

    def unknown(self, names: Iterable[str | None]) -> list[str]:
        return [name for name in names if name and class_key(name) not in self._known]


@dataclass(frozen=True)
class _Version:
    scorer: Scorer
    learned_digests: Integers
    learned_ids: frozenset[str]
    """Only for a version that takes other features than the stream stores, since its digests differ."""


@dataclass(frozen=True)
class _Answers:
    """What one model said. Each array is [rows]."""

    model: str
    names: Slicing
    verdicts: Integers
    """ABSENT where it said nothing"""
    scores: Floats | None = None
    threshold: float | None = None
    is_learned: Mask | None = None


@dataclass(frozen=True)
class _Rows:
    layout: Layout
    ids: pa.ChunkedArray
    """Empty unless the flips are wanted."""
    labels: Slicing
    digests: Integers


def evaluate(
    stream: Stream, source: Source, options: EvaluateOptions, flips: Path | None = None
) -> Evaluation:
    """flips: a table to write, of every row on which the two verdicts differ"""
    output = flips and table_output(flips, "flips")
    table = ScoredTable(stream, source, options, source_name(source), with_flips=bool(output))
    if output:
        write_table(output, table.flips())
    return table.evaluation()


class ScoredTable:
    """Holds a few numbers for each row, and none of the features."""

    def __init__(
        self, stream: Stream, source: Source, options: EvaluateOptions, name: str, *, with_flips: bool = False
    ) -> None:
        self.name, self.now, self.notes = name, stream.now(), list[str]()
        self.typed = options.choices
        wants_incumbent = str(options.against).strip().lower() == INCUMBENT
        with stream.read() as tx:
            self.meanings, self.choices = _Meanings(tx), choices_of(tx.profile, options.choices)
            version = _load(tx, options.model)
            other = None if options.against is None or wants_incumbent else _load(tx, options.against)
        self.version, self.has_clean = version.scorer.version, self.meanings.has_clean
        needs_incumbent = bool(
            options.choices.incumbent_column or wants_incumbent or (with_flips and not other)
        )
        if needs_incumbent and not self.choices.incumbent_column:
            raise InputError(
                "There is nothing to compare with. Name another version with --against, "
                "or your existing model's column with --incumbent-column."
            )
        with repeatable(source, name) as self.source:
            self.rows, self.ours = self._score(version, with_ids=with_flips)
            self.truth = self._truth()
            self.against = self._score(other, with_ids=False)[1] if other else None
            self.incumbent = self._incumbent(is_needed=needs_incumbent)
            self.by = self._slicing(options.by) if options.by else None

    def evaluation(self) -> Evaluation:
        ours, is_labeled = self.ours, self.truth != ABSENT
        assert ours.is_learned is not None
        found, is_new = self._marks(ours, is_labeled), is_labeled & ~ours.is_learned
        learned, unlabeled = int((is_labeled & ~is_new).sum()), int((~is_labeled).sum())
        slices, worse = self._slices(is_labeled) if self.by else ((), ())
        return Evaluation(
            **vars(found),
            version=self.version,
            table=self.name,
            unlabeled=unlabeled,
            learned=learned,
            without_learned=self._figures(is_new) if learned and is_new.any() else None,
            against=self._rival(self.against) if self.against else None,
            incumbent=self._rival(self.incumbent) if self.incumbent else None,
            by=self.by[0] if self.by else None,
            slices=slices,
            worse_slices=worse,
            notes=(*self._on_learned(is_labeled), *self.notes, *_on_rates(found)),
        )

    def flips(self) -> Iterator[dict[str, Any]]:
        """Against the other version if there is one, and otherwise against the incumbent."""
        ours, theirs = self.ours, self.against or self.incumbent
        assert theirs
        flipped = np.flatnonzero((theirs.verdicts != ABSENT) & (theirs.verdicts != ours.verdicts))
        for rows in np.split(flipped, range(FLIPS_AT_ONCE, len(flipped), FLIPS_AT_ONCE)):
            truth, called = self.truth[rows], ours.verdicts[rows]
            cases = [truth < 0, truth == called, truth == theirs.verdicts[rows]]
            batch = {
                "id": self.rows.ids.take(rows),
                "label": _cells(self.rows.labels[rows]),
                "prediction": _cells(ours.names[rows]),
                "against": _cells(theirs.names[rows]),
                "right": _cells(
                    Slicing([None, ours.model, theirs.model, "neither"], np.select(cases, range(3), 3))
                ),
            }
            if ours.scores is not None:
                changes = map(CHANGES.get, zip(truth.tolist(), called.tolist(), strict=True))
                batch |= {"change": list(changes), "score": ours.scores[rows]}
            if theirs.scores is not None:
                batch["against_score"] = theirs.scores[rows]
            yield batch

    def _score(self, version: _Version, *, with_ids: bool) -> tuple[_Rows, _Answers]:
        scorer, choices = version.scorer, self.choices
        others = {choices.time_column, "seen_at", choices.incumbent_column} - {*scorer.manifest.features}
        unread = filter(None, others)  # A bad date spoils nothing here, and the incumbent is read apart.
        choices = choices.model_copy(update={"ignore": (*choices.ignore, *unread)})
        table = scorer.open_table(self.source, choices, name=self.name, with_labels=True)
        table.require(self.typed)
        if table.layout.columns and not table.layout.label_column:
            raise InputError(
                f"{self.name} has no column {choices.label_column or 'label'!r}, only "
                f"{listed(table.layout.columns)}. Name its labels with --label-column."
            )
        classes = scorer.manifest.classes
        places = {name: place for place, name in enumerate(classes)}
        is_malicious = self.meanings.truth(Slicing(classes, np.arange(len(classes)))) == 1
        ids, parts = list[pa.Array](), list[tuple[Integers, Floats, Integers, Mask]]()

        def labels() -> Iterator[Iterable[str | None]]:
            held = 0
            for chunk in table.chunks():
                said = scorer.score_chunk(table, chunk, self.now)
                of_numbers = codec.digests(chunk.values, 0 if scorer.manifest.absent_is_zero else np.nan)
                exact, digests = strings.digests(of_numbers, chunk.strings)
                is_learned = np.isin(exact, version.learned_digests)
                if chunk.ids and version.learned_ids:
                    is_learned |= [each in version.learned_ids for each in chunk.ids]
                called = np.array([places[name] for name in said.predictions])
                malice = said.probabilities.sum(axis=1, dtype=float, where=is_malicious)
                parts.append((called, malice, digests, is_learned))
                if with_ids:
                    ids.append(pa.array(said.ids, pa.large_string()))
                    held += ids[-1].nbytes
                table.allowance.check_held(chunk.first_row + len(called), characters=held)
                yield chunk.labels or ()

        labeled = Slicing.of(str(table.layout.label_column), labels(), MOST_NAMES)
        if not any(labeled.values):
            raise InputError(
                f"{self.name} has no labeled row. To score rows without labels, use `driftgate score`."
            )
        called, scores, digests, is_learned = map(np.concatenate, zip(*parts, strict=True))
        names = Slicing(classes, called)
        return _Rows(table.layout, pa.chunked_array(ids, pa.large_string()), labeled, digests), _Answers(
            model=f"version {scorer.version}",
            names=names,
            verdicts=self.meanings.verdicts(names),
            scores=scores if self.has_clean else None,
            threshold=scorer.manifest.threshold if self.has_clean else None,
            is_learned=is_learned,
        )

    def _truth(self) -> Integers:
        labels = self.rows.labels
        if unknown := self.meanings.unknown(labels.values):
            is_all = len(unknown) == len(list(filter(None, labels.values)))
            if {"0", "false"} & set(map(class_key, unknown)) if self.has_clean else is_all:
                raise InputError(
                    f"{self.name} has the labels {listed(unknown)}, and the stream's classes are "
                    f"{listed(self.meanings.names)}. Write the labels as the stream does."
                )
            count = "malicious" if self.has_clean else "errors"
            self.notes.append(f"The stream has no class {listed(unknown)}. Those rows count as {count}.")
        return self.meanings.truth(labels)

    def _incumbent(self, *, is_needed: bool) -> _Answers | None:
        columns, named = self.rows.layout.columns, self.choices.incumbent_column
        if not (column := named and find_column(named, columns)):
            if is_needed:
                raise InputError(
                    f"{self.name} has no column {named!r}, only {listed(columns)}. Check --incumbent-column."
                )
            return None
        scores = read_numbers(self.source, self.choices, column, self.name) if self.has_clean else None
        if scores is not None:
            levels = np.unique(scores[~np.isnan(scores)])[: len(self.meanings.names) + 1].tolist()
            if self.meanings.unknown(f"{level:g}" for level in levels):
                return self._from_scores(column, scores, is_needed=is_needed)
        names = Slicing.of(column, read_text(self.source, self.choices, column, self.name), MOST_NAMES)
        said = replace(names, values=[_verdict_in(name, self.choices) for name in names.values])
        if (unknown := self.meanings.unknown(said.values)) and self.has_clean:
            self.notes.append(f"Where the incumbent says {listed(unknown)}, it is taken to flag the row.")
        return _Answers(INCUMBENT, names, self.meanings.verdicts(said))

    def _from_scores(self, column: str, scores: Floats, *, is_needed: bool) -> _Answers | None:
        """Scores on an unknown scale get the threshold that matches the version's false alarms."""
        is_scored = ~np.isnan(scores)
        given, is_clean = scores[is_scored], is_scored & (self.truth == 0)
        if ((given >= 0) & (given <= 1)).all():
            threshold = PROBABILITY_THRESHOLD
        elif is_clean.any():
            passed = evaluation.threshold_for(
                np.sort(scores[is_clean]), int(self.ours.verdicts[is_clean].sum())
            )
            threshold = float(scores[scores > passed].min(initial=np.inf))
            self.notes.append(
                f"The incumbent is taken to flag a score of {threshold:.6g} or more, which gives it at most as "
                f"many false alarms here as {self.ours.model}."
            )
        else:
            problem = f"No clean row has a score in {quoted(column)}, so no threshold can be set on it."
            if is_needed:
                raise InputError(f"{self.name}: {problem} Add clean rows, or give the incumbent's verdicts.")
            self.notes.append(problem)
            return None
        called = np.where(is_scored, scores >= threshold, ABSENT)
        answers = _Answers(INCUMBENT, Slicing(["not flagged", "flagged"], called), called)
        return (
            answers if np.isin(given, (0, 1)).all() else replace(answers, scores=scores, threshold=threshold)
        )

    def _slicing(self, name: str) -> tuple[str, Slicing]:
        layout, is_family = self.rows.layout, class_key(name) == "family"
        if column := (is_family and layout.family_column) or find_column(name, layout.columns):
            cells = read_text(
                self.source, self.choices, column, self.name, is_family=column == layout.family_column
            )
            return column, Slicing.of(column, cells)
        if is_family:
            return "family", self.rows.labels
        others = layout.metadata or layout.columns
        raise InputError(f"{self.name} has no column {quoted(name)}. It has {listed(others)}. Check --by.")

    def _figures(self, rows: Integers | Mask) -> Figures:
        return evaluation.figures(self.truth[rows], self.ours.verdicts[rows], self.has_clean)

    def _marks(self, answers: _Answers, rows: Mask) -> Marks:
        scores = None if answers.scores is None else answers.scores[rows]
        truth, called = self.truth[rows], answers.verdicts[rows]
        return evaluation.marks(answers.model, answers.threshold, truth, called, scores, self.has_clean)

    def _rival(self, theirs: _Answers) -> Rival:
        has_answer, ours = theirs.verdicts != ABSENT, self.ours.verdicts
        rows = has_answer & (self.truth != ABSENT)
        return Rival(
            **vars(self._marks(theirs, rows)),
            differences=evaluation.differences(
                self.truth[rows], ours[rows], theirs.verdicts[rows], self.has_clean
            ),
            flips=int((has_answer & (ours != theirs.verdicts)).sum()),
        )

    def _slices(self, is_labeled: Mask) -> tuple[tuple[SliceFigures, ...], tuple[WorseSlice, ...]]:
        assert self.by
        (column, slicing), labeled = self.by, np.flatnonzero(is_labeled)
        slices = tuple(
            SliceFigures(**vars(self._figures(labeled[rows])), value=value)
            for value, rows in slicing[labeled].slices()
        )
        digests = self.rows.digests[labeled]
        rows = labeled[one_copy_each(digests[:0], digests, len(digests))[1]]
        truth, called = self.truth[rows], self.ours.verdicts[rows]
        return slices, worse_slices(
            {column: slicing[rows]}, truth, called, np.zeros_like(rows), self.has_clean
        )

    def _on_learned(self, is_labeled: Mask) -> Iterator[str]:
        for answers in filter(None, (self.ours, self.against)):
            if answers.is_learned is not None and (count := int(answers.is_learned[is_labeled].sum())):
                yield (
                    f"{answers.model.capitalize()} learned from {count:,} of these "
                    f"{counted(int(is_labeled.sum()), 'labeled row')}, so its figures flatter it."
                )


def _load(tx: Snapshot, model: ModelName) -> _Version:
    """Without overrides, since it is the version that is marked."""
    number = resolve(tx, model)
    scorer = Scorer(load_bundle(tx, versions.get(tx, number)), number)
    keys = digests = np.zeros(0, np.int64)
    # A memory is bounded, so the version may know rows that only an earlier one remembers.
    for each in (number, *ancestors(tx, number)):
        learned = memory.of_version(tx, versions.get(tx, each)).learned
        is_new = ~np.isin(learned.keys, keys)
        keys, digests = np.append(keys, learned.keys[is_new]), np.append(digests, learned.digests[is_new])
    numbers, profile = list(scorer.manifest.numbers), tx.profile
    is_as_stored = numbers == profile.numbers[: len(numbers)]
    is_as_stored &= scorer.manifest.string_columns.keys() == profile.string_columns.keys()
    if is_as_stored and not profile.string_columns:
        return _Version(scorer, digests, frozenset())
    found = list(samples.by_key(tx, keys.tolist()).values())
    digests = np.append(digests, np.array(samples.exact_digests(tx, found), np.int64))
    return _Version(scorer, digests, frozenset(() if is_as_stored else (each.id for each in found)))


def _verdict_in(cell: str | None, choices: Choices) -> str | None:
    if not cell or choices.means_unlabeled(cell):
        return None
    return None if is_placeholder(cell) and cell not in choices.keep_class else cell.removesuffix(".0")


def _cells(column: Slicing) -> list[str | None]:
    return [column.values[code] for code in column.codes.tolist()]


def _on_rates(found: Marks) -> Iterator[str]:
    low = {point.limit: point.low for point in found.curve}
    for limit in evaluation.LIMITS if found.roc_auc is not None else ():
        if not low.get(limit) and (found.clean or 0) < (needed := round(4 / limit)):
            can = "give no lower bound on" if limit in low else "cannot show"
            yield (
                f"{counted(found.clean or 0, 'clean row')} {can} the detection at {limit * 100:g}% false alarms. "
                f"That takes about {needed:,}."
            )
