"""The model card: what a version was made from, and what the gate found. It is stored and published as JSON."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, model_validator

from driftgate.records import Comparison

CARD_FORMAT = 2
DEFAULT_FALSE_ALARM_LIMIT = 0.01
Result = Literal["passed", "needs labels", "needs a person", "failed"]


@dataclass(frozen=True)
class Check:
    name: str
    result: Result
    new: float | None
    """The check's figure for this version, as a share."""
    live: float | None
    """The same figure for the version that was live, if it has one."""
    text: str
    """What was found, in whole sentences."""


@dataclass(frozen=True)
class Window:
    first: str
    last: str


@dataclass(frozen=True)
class FalseAlarms:
    threshold: float
    clean_rows: int
    certified: float | None
    """The rate on those rows is at most this, with 95% confidence."""
    over_limit: float | None = None
    """The rate on fairly sampled clean rows, if it is clearly above the limit."""
    expected: float | None = None
    """The rate that this threshold would have given in recent periods, by their estimates."""
    cost: float | None = None
    """The detection that it gives up beside a threshold of a half. Negative if it gains some."""


@dataclass(frozen=True)
class Evasion:
    disguise: str
    caught: int
    escaped: int
    """Of the caught ones, those that are missed in at least one try."""


@dataclass(frozen=True)
class Policy:
    """The settings that shape a version's verdicts or its checks, but not its training."""

    false_alarm_limit: float = DEFAULT_FALSE_ALARM_LIMIT
    protected_limit: float = 0
    newly_missed_limit: float = 0.05
    evasion_limit: float | None = None
    clean_label: str | None = None
    grey_classes: tuple[str, ...] = ()
    threshold: float | None = None

    @property
    def rule(self) -> tuple[object, ...]:
        """All that says which samples are to be flagged."""
        return self.clean_label, self.grey_classes, self.threshold, self.false_alarm_limit


@dataclass(frozen=True)
class Change:
    """A real change in the stream. Labels from before `period` count only while the live version remembers them."""

    period: int
    version: int
    """The version that followed the change."""
    replaced: int | None
    """The version that was live before it."""


class ModelCard(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = CARD_FORMAT
    version: int
    parent: int | None
    cold_start_because: str | None
    window: Window
    features: int
    labels: dict[str, int]
    new_labels: int
    held_out: int
    unlabeled: int
    false_alarms: FalseAlarms | None
    comparisons: list[Comparison]
    preset: str
    settings: dict[str, Any]
    ignored_features: list[str]
    seed: int
    libraries: dict[str, str]
    training: dict[str, bool | int | float]
    giveaways: list[str]
    evasion: list[Evasion]
    policy: Policy = Policy()
    checks: list[Check] = []
    slide: dict[str, float] = {}
    """For each kind of error, how far it has risen on the reference over this version and those before it."""
    quarantined: list[int] = []
    change: Change | None = None
    chosen_settings: list[str] = []
    """Those of `settings` that a person had set."""

    @model_validator(mode="before")
    @classmethod
    def _read_format_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        if "void_before" not in stored:
            return stored
        first_valid = max(stored["void_before"].values(), default=None)
        change = first_valid and Change(first_valid, stored["version"], None)
        return {**stored, "format": 1, "change": change}

    @property
    def objections(self) -> list[Check]:
        return [check for check in self.checks if check.result != "passed"]

    @property
    def threshold_in_words(self) -> str | None:
        if not (found := self.false_alarms):
            return None
        limit = f"{100 * self.policy.false_alarm_limit:g}%"
        threshold = self.policy.threshold or round(found.threshold, 3)
        said = f"It flags a sample whose probability of malice is above {threshold}"
        said += (
            ", as the setting `threshold` says."
            if self.policy.threshold
            else f", for a false-alarm limit of {limit}."
        )
        if found.cost is not None and abs(found.cost) >= 0.0005:
            verb = "costs" if found.cost > 0 else "gains"
            said += f" Beside 0.5, that {verb} about {100 * abs(found.cost):.1f} points of detection."
        rate = max(found.over_limit or 0, found.expected or 0)
        if rate > self.policy.false_alarm_limit:
            said += f" Recent samples suggest {rate:.2%} false alarms, which is above the limit"
            said += "." if self.policy.threshold else ", but a higher threshold would miss too much malware."
        return said

    @property
    def needs_labels(self) -> bool:
        """Whether labels alone could let it through."""
        return {check.result for check in self.objections} == {"needs labels"}
