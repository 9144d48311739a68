"""One history: weeks go through the real service, and every version that goes live is marked."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from driftgate.config import Settings
from driftgate.periods import Calendar
from driftgate.records import STABLE, Label
from driftgate.store import alarms, history, versions
from driftgate.workflows.admin.setup import scratch_stream
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.intake.labels import add_labels
from driftgate.workflows.intake.queue import offer
from driftgate.workflows.release.channel_changes import GATE
from driftgate.workflows.snapshot.models import load_model
from simulation.worlds import CLEAN, Rows

WEEKS = Calendar("week")
FIRST_WEEK = WEEKS.number(datetime(2020, 1, 6, tzinfo=UTC))
MOST_LOST, MOST_FALSE_ALARMS_ADDED = 0.10, 0.02
RECOVERY_WEEKS = 3


@dataclass
class Week:
    """What happens in one week. As it stands, an ordinary one. Stories change it."""

    stories: list[str] = field(default_factory=list)
    volume: float = 1.0
    queue: list[int] = field(default_factory=lambda: [50])
    """The size of each call of the queue."""
    is_whole: bool = False
    delay: int = 0
    before: list[Callable] = field(default_factory=list)
    after: list[Callable] = field(default_factory=list)
    extra: list[Callable] = field(default_factory=list)
    """Each gives further rows, and the labels that are reported with them, if any."""
    extractor: list[Callable] = field(default_factory=list)
    analyst: list[Callable] = field(default_factory=list)
    """Each turns the right labels into those that are sent. None is a label that is not."""


@dataclass(frozen=True)
class Marks:
    detection: float
    """Accuracy, where no class is clean."""
    false_alarms: float

    def is_much_worse_than(self, other):
        lost, added = other.detection - self.detection, self.false_alarms - other.false_alarms
        return lost >= MOST_LOST or added >= MOST_FALSE_ALARMS_ADDED

    def __str__(self):
        return f"{self.detection:.1%} at {self.false_alarms:.2%} false alarms"


class History:
    def __init__(self, home, world, seed, weeks=20, initial=2000, **settings):
        self.world, self.seed, self.rng, self.initial = world, seed, np.random.default_rng([seed, 1]), initial
        self.weeks = [Week() for _ in range(weeks + 1)]
        self.time = WEEKS.start(FIRST_WEEK)
        self.stream = scratch_stream(
            home, Settings(seed=seed % 2**31, **settings), lambda: self.time, "week", None
        )
        self.number, self.truth, self.due, self.sent, self.imports = 0, {}, {}, {}, {}
        self.extractor = []
        """Changes to the extractor that last, and so belong to the truth."""
        self.run_of_versions, self.models, self.moves_seen, self.promotions = [], {}, 0, 0
        self.results, self.marks, self.promoted_in, self.faults, self.changes_missed = {}, {}, set(), [], []

    def run(self):
        try:
            self.send(rows := self.world.draw(self.initial), rows.labels)
            self._cycle()
            for week in self.weeks[1:]:
                self.number += 1
                self._week(week)
        finally:
            self.stream.home.database.close()
        self.faults += [
            f"No version went live in the three weeks after week {week}." for week in self._stalls()
        ]
        return self

    def send(self, rows, labels=None, week=None, name="traffic"):
        """Ingests rows, and gives their ids."""
        ids = [f"sample-{len(self.truth) + row}" for row in range(len(rows.labels))]
        self.truth |= zip(ids, rows.labels, strict=True)
        frame = pd.DataFrame(self._extracted(rows, self.weeks[self.number].extractor)).add_prefix("f")
        seen_at = WEEKS.start(FIRST_WEEK + (self.number if week is None else week))
        frame = frame.assign(id=ids, seen_at=seen_at, label=labels)
        if ids:
            self.imports[self.number, name] = ingest(self.stream, frame).import_id, frame
        return ids

    def label(self, ids, names, source="analyst"):
        given = [Label(key, name, source, self.time) for key, name in zip(ids, names, strict=True) if name]
        return add_labels(self.stream, given).import_id if given else None

    def verdicts(self, rows, version=None):
        model, names = self._model(version or self.live)
        return names[model.predict(self._extracted(rows)).predictions]

    def mark(self, version=None, rows=None):
        rows = rows or self.world.marked()
        said, is_malicious = self.verdicts(rows, version), rows.labels != CLEAN
        if not self.world.has_clean:
            return Marks(float((said == rows.labels).mean()), 0.0)
        return Marks(
            float((said[is_malicious] != CLEAN).mean()), float((said[~is_malicious] != CLEAN).mean())
        )

    def the_truth_changes(self):
        """A version from before a real change is no measure for those after it."""
        self.run_of_versions = self.run_of_versions[-1:]

    def change_settings(self, **settings):
        home = self.stream.home
        self.stream = replace(
            self.stream, home=replace(home, settings=home.settings.model_copy(update=settings))
        )

    def alarms(self):
        with self.stream.read() as tx:
            return [(each.period - FIRST_WEEK, each.kind, each.message) for each in alarms.find(tx)]

    def newest(self):
        with self.stream.read() as tx:
            return versions.get(tx, versions.newest_number(tx))

    @property
    def live(self):
        with self.stream.read() as tx:
            return history.head(tx, STABLE)

    def ordinary_decisions(self):
        """Of the weeks that no story touches, nor has lately."""
        return [
            result.decision
            for number, result in self.results.items()
            if number
            and not any(week.stories for week in self.weeks[max(0, number - RECOVERY_WEEKS) : number + 1])
        ]

    def log(self):
        lines = []
        for number, result in self.results.items():
            is_plain = result.decision == "promoted" and len(result.reasons) == 1
            lines.append(
                f"week {number} {self.weeks[number].stories}: version {result.version} {result.decision}, "
                f"live {self.marks[number]}. {'' if is_plain else ' '.join(result.reasons)}"
            )
        return "\n".join(lines)

    def _week(self, week):
        self.time = WEEKS.last_instant(FIRST_WEEK + self.number)
        self.world.next_week()
        for act in week.before:
            act()
        ids = self.send(self.world.draw(round(week.volume * self.world.rows)))
        for place, draw in enumerate(week.extra):
            self.send(*draw(), name=f"extra {place}")
        if not week.is_whole:
            ids = [each.id for count in week.queue for each in offer(self.stream, count)]
        names = np.array([self.truth[key] for key in ids], object)
        for answer in week.analyst:
            names = answer(names)
        self.sent[self.number] = ids
        if week.analyst and 0 < week.delay < len(self.weeks) - self.number:
            self.weeks[self.number + week.delay].stories.append("bad labels that come late")
        self.due.setdefault(self.number + week.delay, []).append((ids, names))
        for batch in self.due.pop(self.number, []):
            self.imports[self.number, "labels"] = self.label(*batch), None
        self._cycle()
        for act in week.after:
            act()
        self._mark_moves()
        self.marks[self.number] = self.mark()

    def _cycle(self):
        self.time = WEEKS.start(FIRST_WEEK + self.number + 1)
        self.results[self.number] = run_cycle(self.stream, ended_only=True)
        self._mark_moves()
        self.marks[self.number] = self.mark() if self.number == 0 else None

    def _mark_moves(self):
        with self.stream.read() as tx:
            moves = history.events(tx, STABLE)[self.moves_seen :]
        for move in moves:
            self.moves_seen += 1
            if move.actor != GATE:
                self.run_of_versions = [move.version]
                continue
            self.promoted_in.add(self.number)
            self.promotions += 1
            rows = self.world.marked()
            new = self.mark(move.version, rows)
            for earlier in reversed(self.run_of_versions):
                if new.is_much_worse_than(old := self.mark(earlier, rows)):
                    how = "replaced" if earlier == self.run_of_versions[-1] else "slid from"
                    self.faults.append(
                        f"In week {self.number}, version {move.version} ({new}) {how} {earlier} ({old})."
                    )
                    break
            self.run_of_versions.append(move.version)

    def _stalls(self):
        is_bad = [bool(week.stories) for week in self.weeks]
        return [
            number
            for number in range(len(self.weeks) - RECOVERY_WEEKS)
            if not any(is_bad[number + 1 : number + 1 + RECOVERY_WEEKS])
            and self.promoted_in.isdisjoint(range(number + 1, number + 1 + RECOVERY_WEEKS))
        ]

    def _extracted(self, rows: Rows, faults=()):
        values = rows.values.copy()
        for change in (*self.extractor, *faults):
            values = change(values)
        return values

    def _model(self, version):
        if version not in self.models:
            with self.stream.read() as tx:
                profile = tx.profile
                self.models[version] = load_model(tx, version), np.array(profile.classes, object)
        return self.models[version]
