"""What is measured and stored of a period, as plain values. `reports/report_page.py` says what is shown."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from driftgate.estimate import Estimate
from driftgate.metrics import Quality
from driftgate.phrases import quoted
from driftgate.records import Comparison, Integers

Kind = Literal["binary", "count", "continuous"]
Signal = Literal[
    "extractor", "fall", "false alarms", "errors", "worse", "outbreak", "mix", "confidence", "features"
]
Ids = Callable[[Integers], tuple[str, ...]]
"""Looks up the ids of a few rows, by position."""

ONLINE = "online"


@dataclass(frozen=True)
class Histogram:
    bins: tuple[str, ...]
    before: tuple[float, ...]
    after: tuple[float, ...]


@dataclass(frozen=True)
class MovedFeature:
    name: str
    kind: Kind
    effect: float
    q_value: float
    reliance: float | None
    """How much probability moves between classes, on average, when the feature goes from low to high."""
    mean_before: float | None
    mean_after: float | None
    blank_before: float
    blank_after: float
    histogram: Histogram


@dataclass(frozen=True)
class RisenString:
    name: str
    share_before: float
    share_now: float
    is_used: bool
    """Whether the version that scored these rows takes it as a feature."""

    @property
    def is_new(self) -> bool:
        return self.share_now >= max(0.05, 10 * self.share_before)

    @property
    def in_words(self) -> str:
        digits = 0 if self.share_now >= 0.05 else 1
        return f"{quoted(self.name)} rose from {self.share_before:.{digits}%} to {self.share_now:.{digits}%}"


@dataclass(frozen=True)
class Shift:
    """This period's features against those of earlier `periods`. Rows are counted without repeats."""

    periods: tuple[str, ...]
    rows_before: int
    rows_after: int
    drifted: tuple[str, ...]
    """The most important first."""
    top: tuple[MovedFeature, ...]
    strength: float
    separation: float
    """How often a classifier ranks a new row as newer than an old one; 0.5 is chance."""
    separation_p: float
    risen: tuple[RisenString, ...] = ()
    """Of the drifted features, the strings that have spread most."""


@dataclass(frozen=True)
class Mark:
    feature: str
    mean_inside: float | None
    mean_before: float | None


@dataclass(frozen=True)
class Group:
    """Similar rows that had almost no counterpart in the periods that the model learned from."""

    rows: int
    share: float
    share_before: float
    """In the previous period."""
    examples: tuple[str, ...]
    marks: tuple[Mark, ...]
    called: str | None
    """The class that the live model gave most of them."""
    labeled_as: str | None
    """The class of older labeled samples that are like them, if an old family has returned."""

    @property
    def is_new(self) -> bool:
        """Whether it is news. A returning family that the live model still knows is not."""
        is_known = self.labeled_as is not None and self.labeled_as == self.called
        return self.share > 3 * self.share_before and not is_known


@dataclass(frozen=True)
class Repeat:
    sample_id: str
    copies: int
    unfamiliar: bool


@dataclass(frozen=True)
class Behaviour:
    """What the live model said of one period's rows."""

    mix: dict[str, float]
    flagged: float | None
    confidence: float
    unfamiliar: float

    @property
    def commonest(self) -> list[str]:
        return sorted(self.mix, key=lambda name: -self.mix[name])


@dataclass(frozen=True)
class Predictions:
    now: Behaviour
    before: Behaviour | None
    mix_shift: float
    """The largest significant change in a class's share, as Cohen's h; 0 if there is none."""
    confidence_drop: float
    """0 unless it is significant."""
    detectors: tuple[str, ...]
    disagreement: dict[str, float]
    """For each other model, the share of rows where it differs from the live one."""


@dataclass(frozen=True)
class Columns:
    new: tuple[str, ...] = ()
    empty: tuple[str, ...] = ()
    constant: tuple[str, ...] = ()


@dataclass(frozen=True)
class Traffic:
    """All that can be said without labels."""

    rows: int
    distinct: int = 0
    rows_before: int | None = None
    version: int | None = None
    columns: Columns = Columns()
    most_repeated: Repeat | None = None
    predictions: Predictions | None = None
    since_previous: Shift | None = None
    since_learned: Shift | None = None
    groups: tuple[Group, ...] = ()


@dataclass(frozen=True)
class Samples:
    count: int
    examples: tuple[str, ...]


@dataclass(frozen=True)
class Contrast:
    comparison: Comparison
    newly_missed: Samples
    """Malware that the other model caught; with no clean class, any row that only the other got right."""
    newly_flagged: Samples
    """Clean rows that the other model passed."""


@dataclass(frozen=True)
class Cell:
    actual: str
    predicted: str
    labels: int


@dataclass(frozen=True)
class Part:
    labels: int
    quality: Quality


@dataclass(frozen=True)
class Performance:
    """How predictions fared that were made before the labels were known."""

    labels: int
    is_estimate: bool
    """Whether `quality` speaks of all rows. Otherwise it speaks of the labeled ones alone."""
    quality: dict[str, Quality]
    contrasts: tuple[Contrast, ...]
    confusion: tuple[Cell, ...]
    """Of the live model, unweighted, without the empty cells."""
    new_rows: Part
    repeats: Part
    errors: int
    expected_errors: float
    """The number expected from the live model's confidence."""
    excess_errors: float
    """A lower bound on the share of errors beyond those, with repeats counted once."""
    detectors: tuple[str, ...]
    overconfidence: float = 0.0
    """That share as it was observed."""


@dataclass(frozen=True)
class Labels:
    count: int = 0
    median_delay_days: float | None = None
    conflicting: Samples = Samples(0, ())
    """Samples whose features equal those of a sample with another label."""
    giveaway: tuple[str, ...] = ()
    """Features that leak the label."""


@dataclass(frozen=True)
class WorseSlice:
    """Rows that share a value, and have clearly more errors of one kind. It counts labels, without repeats."""

    column: str
    value: str | None
    kind: str
    """`missed` or `false_alarms`, or `errors` with no clean class"""
    errors: int
    labels: int
    other_errors: int
    other_labels: int
    q_value: float = 1

    @property
    def in_words(self) -> str:
        verb, rows = {
            "missed": ("missed", "rows labeled malicious"),
            "false_alarms": ("flagged", "rows labeled clean"),
            "errors": ("was wrong on", "labeled rows"),
        }[self.kind]
        return (
            f"Where {self.column} is {quoted(self.value) if self.value else 'blank'}, the model {verb} "
            f"{self.errors:,} of {self.labels:,} {rows}, against {self.other_errors:,} of "
            f"{self.other_labels:,} elsewhere."
        )


@dataclass(frozen=True)
class Family:
    """The samples that are known to be of it, leaving out any that are labeled clean."""

    name: str
    rows: int
    caught: int
    hard_cases: int
    """How many of the rows the queue picked as such."""


@dataclass(frozen=True)
class Families:
    count: int = 0
    new: tuple[str, ...] = ()
    missed: tuple[str, ...] = ()
    detection: tuple[Family, ...] = ()
    """Of many families, the missed, the new and then the largest."""


@dataclass(frozen=True)
class Finding:
    signal: Signal
    what: str
    action: str


@dataclass(frozen=True)
class Report:
    stream: str
    period: str
    unit: str
    traffic: Traffic
    labels: Labels
    performance: Performance | None
    signals: dict[Signal, float]
    alarms: tuple[Finding, ...]
    verdict: str
    action: str
    worse_slices: tuple[WorseSlice, ...] = ()
    families: Families = Families()
    estimate: Estimate | None = None
    over_limit: str | None = None
    """That false alarms are above the limit, and why."""

    @property
    def drifted_features(self) -> tuple[str, ...]:
        """Those that moved since the model learned, or since the previous period."""
        shifts = (self.traffic.since_learned, self.traffic.since_previous)
        return tuple(dict.fromkeys(name for shift in shifts if shift for name in shift.drifted))

    @property
    def summary(self) -> "Summary":
        predictions, performance = self.traffic.predictions, self.performance
        shift = self.traffic.since_previous or self.traffic.since_learned
        quality = performance.quality if performance else {}
        return Summary(
            period=self.period,
            rows=self.traffic.rows,
            labels=self.labels.count,
            errors=performance.errors if performance else None,
            is_estimate=bool(performance and performance.is_estimate),
            version=self.traffic.version,
            moved=len(shift.drifted) if shift else None,
            flagged=predictions.now.flagged if predictions else None,
            unfamiliar=predictions.now.unfamiliar if predictions else None,
            accuracy={model: found.accuracy for model, found in quality.items()},
            f1={model: found.f1 for model, found in quality.items()},
            signals=self.signals,
            alarms=tuple(finding.signal for finding in self.alarms),
            verdict=self.verdict,
            overconfidence=performance.overconfidence if performance else None,
            estimate=self.estimate,
        )


@dataclass(frozen=True)
class Summary:
    """What lists, charts over time and later alarms need of a report."""

    period: str
    rows: int
    labels: int
    errors: int | None
    is_estimate: bool
    version: int | None
    moved: int | None
    """Features that moved since the previous period."""
    flagged: float | None
    unfamiliar: float | None
    accuracy: dict[str, float | None]
    f1: dict[str, float | None]
    signals: dict[Signal, float]
    alarms: tuple[Signal, ...]
    verdict: str
    overconfidence: float | None = None
    estimate: Estimate | None = None
