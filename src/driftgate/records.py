"""Small values that every layer shares. Importing this loads no numerical library."""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from typing import TYPE_CHECKING, Literal, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Matrix: TypeAlias = NDArray[np.float32]
    Floats: TypeAlias = NDArray[np.floating]
    Integers: TypeAlias = NDArray[np.int64]
    Mask: TypeAlias = NDArray[np.bool_]
else:
    Matrix = Floats = Integers = Mask = object

Decision = Literal["promoted", "rejected", "held"]
VersionState = Literal[
    "live", "on canary", "queued", "held", "rejected", "replaced", "rolled back", "withdrawn", "superseded"
]
Outcome = Literal["better", "worse", "unclear"]
StringKind = Literal["tokens", "category"]

BASELINE = "supervised"
SERVED = "served"
FROZEN = "frozen"
INCUMBENT = "incumbent"

STABLE = "stable"
CANARY = "canary"
QUEUED = "queued"
"""Points to the version that takes `canary` next. It is not published."""

ABSENT = -1
"""Stands for a class where there is no label or no verdict."""

_DIGEST_LENGTHS = (32, 40, 56, 64, 96, 128)  # MD5, SHA-1 and SHA-2
_HEX = re.compile("[0-9a-fA-F]+")


def is_digest(text: str) -> bool:
    return len(text) in _DIGEST_LENGTHS and _HEX.fullmatch(text) is not None


def id_key(sample_id: str) -> str:
    """A hex digest is one id in either case. Any other id matches only as it is written."""
    return sample_id.lower() if is_digest(sample_id) else sample_id


class Sampling(IntEnum):
    """How a label was chosen. Memories store the numbers."""

    WHOLE = 0
    """Its period is labeled whole."""
    DECLARED = 1
    """Its source is one of `random_sources`."""
    RANDOM = 2
    """The queue drew it at random, with a known chance."""
    DELIBERATE = 3
    """The queue chose it as a hard case."""
    QUESTION = 4
    """The gate asked for it, to settle a held version."""
    REPORTED = 5
    """Any other way, as with a customer's report or a feed of one class."""


@dataclass(frozen=True)
class Classes:
    """A stream's classes, in the order of a model's outputs. With no clean class, none is malicious."""

    names: tuple[str, ...]
    clean: str | None = None
    grey: tuple[str, ...] = ()

    @property
    def malicious(self) -> tuple[str, ...]:
        if self.clean not in self.names:
            return ()
        return tuple(name for name in self.names if name != self.clean and name not in self.grey)

    @property
    def malicious_indices(self) -> list[int]:
        malicious = set(self.malicious)
        return [index for index, name in enumerate(self.names) if name in malicious]

    @property
    def clean_index(self) -> int | None:
        return self.names.index(self.clean) if self.clean in self.names else None


@dataclass(frozen=True)
class StringColumn:
    """A column that gives each sample a set of strings."""

    kind: StringKind
    """How a cell of text is read: as strings parted by spaces, or as one string. A list is read as it is."""
    optional: bool = False
    """Whether records leave the key out when they have none, so that a whole table may lack it."""


@dataclass(frozen=True)
class Label:
    """What one source says that a sample is."""

    sample_id: str
    name: str
    """The class. Empty where only a family is named."""
    source: str | None = None
    known_at: datetime | None = None
    family: str | None = None
    hashes: tuple[str, ...] = ()
    """Other digests by which the sample may be known."""


@dataclass(frozen=True)
class Override:
    """A person's verdict on one sample id, which beats the model's."""

    sample_id: str
    name: str
    reason: str
    expires_at: datetime | None = None


@dataclass(frozen=True)
class Comparison:
    """One model's detection rate minus another's, with its 95% interval. With no clean class, its accuracy."""

    model: str
    against: str
    outcome: Outcome
    difference: float
    low: float
    high: float
    labels: int
    disagreements: int
    """How many of the labels are on rows where the two differ. Only those tell them apart."""
    false_alarms: float | None = None
    """The difference in the false-alarm rate. None if `difference` is of accuracy."""

    @property
    def in_points(self) -> str:
        if self.low == self.high == 0:
            return "the same verdicts"
        measure = "accuracy" if self.false_alarms is None else "detection"
        bounds = f"95% interval {100 * self.low:+.1f} to {100 * self.high:+.1f}"
        said = f"{100 * self.difference:+.1f} points of {measure} ({bounds})"
        return (
            said
            if self.false_alarms is None
            else f"{said} and {100 * self.false_alarms:+z.2f} points of false alarms"
        )
