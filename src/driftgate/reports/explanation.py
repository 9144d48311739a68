"""All that is known of one sample, as plain values."""

from dataclasses import dataclass
from datetime import datetime

from driftgate.records import Override


@dataclass(frozen=True)
class Verdict:
    version: int
    prediction: str
    probabilities: dict[str, float]
    unfamiliar: bool
    served: bool
    """Whether it was given when the sample came. Otherwise it was worked out just now."""


@dataclass(frozen=True)
class Reason:
    feature: str
    value: float | None
    usual_otherwise: float | None
    """Its mean in the labeled samples of other classes that the sample was set against."""
    contribution: float
    """In log-odds; above 0, it speaks for the verdict."""


@dataclass(frozen=True)
class LabelEvent:
    label: str
    source: str
    known_at: datetime
    stands: bool
    by: str
    """Who stored it."""


@dataclass(frozen=True)
class Neighbour:
    id: str
    label: str
    period: str
    similarity: float
    differing_features: int


@dataclass(frozen=True)
class Explanation:
    id: str
    period: str
    seen_at: datetime
    metadata: dict[str, str]
    verdict: Verdict | None
    live_verdict: Verdict | None
    """What the live version says, if that is another one."""
    override: Override | None
    reasons: tuple[Reason, ...]
    labels: tuple[LabelEvent, ...]
    neighbours: tuple[Neighbour, ...]
    family: str | None = None
    strings: int = 0
    unused_strings: int = 0
    """How many of its strings are features of neither version."""
    unused_examples: tuple[str, ...] = ()
