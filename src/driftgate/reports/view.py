"""A report with what has happened around it: the gate's decisions, and the periods before."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from driftgate.drift.alarms import against_baseline
from driftgate.drift.report import Report, Shift, Summary
from driftgate.estimate import FEWEST_ROWS
from driftgate.records import Comparison, Decision, VersionState

if TYPE_CHECKING:
    from driftgate.drift.slices import Slices


@dataclass(frozen=True)
class Decided:
    version: int
    arm: str
    decision: Decision
    reasons: tuple[str, ...]
    state: VersionState
    """Where it stands now."""


@dataclass(frozen=True)
class Trend:
    summaries: tuple[Summary, ...]
    """The oldest first."""
    promotions: tuple[str, ...]
    """Periods whose cycle promoted a version."""


@dataclass(frozen=True)
class ReportView:
    report: Report
    revision: int
    written_at: datetime
    decisions: tuple[Decided, ...]
    trend: Trend
    sliced: "Slices | None" = None
    """By the column that was asked for."""

    @property
    def comparison(self) -> Comparison | None:
        return against_baseline(self.report.performance) if self.report.performance else None

    @property
    def document(self) -> dict[str, object]:
        """What scripts get as JSON."""
        return {
            "period": self.report.period,
            "alarm": bool(self.report.alarms),
            "estimate": self.report.estimate,
            "drifted_features": self.report.drifted_features,
            "comparison": self.comparison,
            **vars(self.report),
            "decisions": self.decisions,
            "revision": self.revision,
            "written_at": self.written_at,
            **(vars(self.sliced) if self.sliced else {}),
        }

    @property
    def shifts(self) -> list[tuple[str, Shift]]:
        """With their titles. When the model learned from the previous period alone, they are one."""
        previous, learned = self.report.traffic.since_previous, self.report.traffic.since_learned
        titled = {"Since the previous period": previous, "Since the version then live was trained": learned}
        shifts = [(title, shift) for title, shift in titled.items() if shift]
        return shifts[:1] if previous == learned else shifts

    @property
    def state(self) -> tuple[str, str]:
        """A word or two for the verdict, and their tone."""
        if self.report.alarms:
            return "alarm", "bad"
        if self.decisions and self.decisions[-1].state in ("held", "rejected"):
            return f"version {self.decisions[-1].state}", "warn"
        if self.report.over_limit:
            return "over the limit", "warn"
        if self.report.worse_slices or self.report.families.missed:
            return "weak spot", "warn"
        if self.report.traffic.rows < FEWEST_ROWS:
            return "too little data", "plain"
        return "no alarm", "good" if self.report.performance else "plain"
