"""The replay loop: ingest a period, score it, reveal a budget of labels, run a cycle."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from driftgate.config import Settings
from driftgate.errors import InputError
from driftgate.metrics import malice
from driftgate.periods import Calendar, PeriodUnit
from driftgate.records import ABSENT, Classes, Label
from driftgate.store import blocks, samples
from driftgate.tables.choices import Choices
from driftgate.tables.names import class_key
from driftgate.tables.source import Source
from driftgate.workflows.admin.setup import scratch_stream
from driftgate.workflows.cycle.run import CycleResult, run_cycle
from driftgate.workflows.home import Stream, class_roles
from driftgate.workflows.intake.ingest import IngestOptions, ingest
from driftgate.workflows.intake.labels import add_labels
from driftgate.workflows.intake.queue import Selection, offer
from driftgate.workflows.replay.archive import Archive
from driftgate.workflows.replay.scoring import ScoredPeriod, model_names, summarise
from driftgate.workflows.snapshot.evidence import period_evidence


@dataclass(frozen=True)
class ReplayPlan:
    period: PeriodUnit = "week"
    initial: int = 1
    until: str | None = None
    budget: int = 50
    select: Selection = "queue"
    initial_labels: float = 1.0
    label_delay: int = 0
    clean_label: str | None = None
    choices: Choices = field(default_factory=Choices)
    keep: Path | None = None


@dataclass(frozen=True)
class ReplayedPeriod:
    """One period after those that started the model."""

    scored: ScoredPeriod | None
    revealed: int
    cycle: CycleResult
    periods_left: int


@dataclass
class Replayed:
    stream: Stream
    """Usable afterwards only if the plan keeps its home."""
    classes: Classes
    """Of the whole table, which may be more than any model met."""
    steps: list[ReplayedPeriod] = field(default_factory=list)
    revealed: dict[str, list[str]] = field(
        default_factory=lambda: {"id": [], "period": [], "revealed_in": []}
    )

    @property
    def periods(self) -> list[ScoredPeriod]:
        return [step.scored for step in self.steps if step.scored]

    def summary(self) -> dict[str, dict[str, Any]]:
        return {model: summarise(self.periods, model, self.classes) for model in model_names(self.periods)}

    def predictions(self) -> Iterator[dict[str, Any]]:
        names, models = np.array([*self.classes.names, None], object), model_names(self.periods)
        for each in self.periods:
            absent = np.full(len(each.ids), ABSENT)
            columns = {model: names[each.predictions.get(model, absent)] for model in models}
            scores = [None] * len(each.ids) if each.scores is None else each.scores
            yield {"id": each.ids, "period": [each.period] * len(each.ids), **columns, "score": scores}


def replay(
    source: Source, plan: ReplayPlan, settings: Settings, on_step: Callable[[Replayed], None] = lambda _: None
) -> Replayed:
    calendar = Calendar(plan.period)
    with TemporaryDirectory(prefix="driftgate-replay-") as scratch:
        last = calendar.parse(plan.until) if plan.until else None
        archive = Archive(source, plan.choices, calendar, last, Path(scratch))
        if len(archive.periods) <= plan.initial:
            raise InputError(
                f"The table has {len(archive.periods)} {plan.period}s with rows, and a replay needs more than the "
                f"{plan.initial} that start the model. Check --period, --initial and --until."
            )
        plan = replace(plan, clean_label=plan.clean_label or archive.layout.clean_label)
        run = _Run(archive, plan, settings, plan.keep or Path(scratch) / "home")
        try:
            later = run.start()
            for done, period in enumerate(later, 1):
                run.step(period, len(later) - done)
                on_step(run.result)
        finally:
            run.stream.home.database.close()
    if not run.result.periods:
        raise InputError(f"No version went live in time to score a period. {run.first_cycle.reasons[0]}")
    return run.result


class _Run:
    def __init__(self, archive: Archive, plan: ReplayPlan, settings: Settings, home: Path) -> None:
        self.archive, self.plan, self.calendar = archive, plan, Calendar(plan.period)
        self.time = self.calendar.start(next(iter(archive.periods)))
        self.stream = scratch_stream(home, settings, lambda: self.time, plan.period, plan.clean_label)
        spellings = dict.fromkeys(
            label for rows in archive.periods.values() for label in rows.labels if label
        )
        names = {class_key(name): name for name in reversed(spellings)}
        self.result = Replayed(
            self.stream, class_roles(sorted(names.values()), plan.clean_label, settings.grey_classes)
        )
        self.places = {class_key(name): place for place, name in enumerate(self.result.classes.names)}
        self.pending: dict[int, list[Label]] = {}

    def start(self) -> list[int]:
        """Trains the first model, and returns the periods that are left."""
        periods, seen = list(self.archive.periods), set[str]()
        rng = np.random.default_rng(self.stream.settings.seed)
        for used, period in enumerate(periods, 1):
            ids = self._ingest(period)
            chosen = np.sort(rng.permutation(len(ids))[: round(self.plan.initial_labels * len(ids))])
            self._ask(period, [ids[row] for row in chosen])
            seen |= {class_key(label.name) for label in self._reveal(period, period)}
            if used >= self.plan.initial and len(seen) > 1:
                break
        self.first_cycle = self._cycle(period)
        return periods[used:]

    def step(self, period: int, periods_left: int) -> None:
        self._ingest(period)
        if self.plan.budget:
            self._ask(
                period,
                [each.id for each in offer(self.stream, self.plan.budget, self.plan.select, periods=1)],
            )
        revealed = self._reveal(period - self.plan.label_delay, period)
        cycle = self._cycle(period)
        self.result.steps.append(ReplayedPeriod(self._scored(period), len(revealed), cycle, periods_left))

    def _ingest(self, period: int) -> list[str]:
        self.time = self.calendar.last_instant(period)
        ingest(
            self.stream,
            self.archive.frame(period),
            IngestOptions(self.archive.choices, absent_is_zero=self.archive.layout.absent_is_zero),
            self.calendar.name(period),
        )
        return list(dict.fromkeys(self.archive.periods[period].ids))

    def _labels(self, period: int) -> dict[str, str]:
        rows = self.archive.periods[period]
        return {sample_id: label for sample_id, label in zip(rows.ids, rows.labels, strict=True) if label}

    def _ask(self, period: int, ids: list[str]) -> None:
        known = self._labels(period)
        rows = self.archive.periods[period]
        # A family that is also the label is a class here, as the whole table's classes are scored.
        named = {
            each: family
            for each, family in zip(rows.ids, rows.families, strict=False)
            if family != known.get(each)
        }
        self.pending[period] = [
            Label(each, known[each], family=named.get(each)) for each in ids if each in known
        ]

    def _reveal(self, asked_up_to: int, now: int) -> list[Label]:
        due = [
            (period, label)
            for period in list(self.pending)
            if period <= asked_up_to
            for label in self.pending.pop(period)
        ]
        self.result.revealed["id"] += [label.sample_id for _, label in due]
        self.result.revealed["period"] += [self.calendar.name(period) for period, _ in due]
        self.result.revealed["revealed_in"] += [self.calendar.name(now)] * len(due)
        labels = [label for _, label in due]
        if labels:
            add_labels(self.stream, labels, name=f"labels revealed in {self.calendar.name(now)}")
        return labels

    def _cycle(self, period: int) -> CycleResult:
        self.time = self.calendar.start(period + 1)
        return run_cycle(self.stream, ended_only=True)

    def _scored(self, period: int) -> ScoredPeriod | None:
        with self.stream.read() as tx:
            profile, classes = tx.profile, tx.classes
            evidence = period_evidence(tx, period)
            ids = [
                each.id
                for block in blocks.in_periods(tx, period, period)
                for each in samples.of_block(tx, block.id)
            ]
        if evidence is None:
            return None
        known = self._labels(period)
        places = {name: self.places[class_key(name)] for name in set(known.values())}
        truth = np.array([places[known[name]] if name in known else ABSENT for name in ids])
        in_table = np.array([*(self.places[class_key(name)] for name in profile.classes), ABSENT])
        predictions = {model: in_table[predicted] for model, predicted in evidence.predictions.items()}
        scores = malice(evidence.probabilities, classes) if classes.malicious else None
        return ScoredPeriod(self.calendar.name(period), ids, truth, predictions, scores)
