"""How good a version was on all of a period's traffic, and how that is said. Loads no numerical library."""

from dataclasses import dataclass, field

LEVEL = 0.9
FEWEST_ROWS = 30
"""A period with fewer is not judged."""


@dataclass(frozen=True)
class Interval:
    """A share, with its 90% interval."""

    value: float
    low: float
    high: float

    @property
    def complement(self) -> "Interval":
        return Interval(1 - self.value, 1 - self.high, 1 - self.low)

    def in_words(self, digits: int = 0) -> str:
        """Such as `about 97% (94 to 99)`, with what must follow the figure left to the caller."""
        return f"{self.about(digits)}{self.bounds(digits)}"

    def about(self, digits: int = 0) -> str:
        return f"{self.value:.{digits + 1}%}" if self.low == self.high else f"about {self.value:.{digits}%}"

    def bounds(self, digits: int = 0) -> str:
        return (
            "" if self.low == self.high else f" ({100 * self.low:.{digits}f} to {100 * self.high:.{digits}f})"
        )


@dataclass(frozen=True)
class Rates:
    """With a clean class only flagging counts. Without one there is only `accuracy`."""

    f1: Interval | None
    missed: Interval | None
    false_alarms: Interval | None
    accuracy: Interval
    malicious: float | None = None
    """The share of the rows that is malware."""

    @property
    def has_clean(self) -> bool:
        return bool(self.missed or self.false_alarms)

    @property
    def headline(self) -> Interval | None:
        return self.f1 if self.has_clean else self.accuracy


@dataclass(frozen=True, kw_only=True)
class ServedRates(Rates):
    """On the rows of a period that some version served."""

    rows: int
    labels: int


@dataclass(frozen=True, kw_only=True)
class Estimate(ServedRates):
    version: int
    """The one that served most of the rows."""
    period: str
    is_provisional: bool
    """Until the period has labels, and a cycle has learned them."""
    judge: int | None
    """The later version that judged the rows in hindsight."""
    others: dict[str, Rates] = field(default_factory=dict)
    """The same for the baseline, the frozen first model and any other that scored every row."""
    by_version: dict[int, ServedRates] = field(default_factory=dict)
    """Where several versions served the period, the figures on the rows of each."""
    clean_class: str | None = None
    grey_classes: tuple[str, ...] = ()
    """The roles that the figures assume."""

    @property
    def in_words(self) -> str:
        *earlier, last = sorted(self.by_version) or [self.version]
        who = f"Versions {', '.join(map(str, earlier))} and {last}" if earlier else f"Version {last}"
        if caught := self.missed and self.missed.complement:
            said = f"caught {caught.about()} of the malware of {self.period}{caught.bounds()}"
            said += f", with {self.false_alarms.about(1)} false alarms" if self.false_alarms else ""
            said += self.false_alarms.bounds(1) if self.false_alarms else ""
        elif self.false_alarms:
            met = "met" if self.labels == self.rows else "probably met"
            said = f"{met} no malware in {self.period}, and had {self.false_alarms.in_words(1)} false alarms"
        else:
            said = f"{'were' if earlier else 'was'} right on {self.accuracy.about()} of the samples"
            said += f" of {self.period}{self.accuracy.bounds()}"
        awaited = "a cycle has learned its labels and passed the gate" if self.labels else "it has labels"
        caveat = f" That is provisional until {awaited}." if self.is_provisional else ""
        return f"{who} {said}.{caveat}"
