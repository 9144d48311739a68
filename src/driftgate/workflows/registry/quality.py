"""How each version fared while it was live: what it said of new rows, against the labels that came later."""

import operator
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Self

from driftgate.errors import InputError
from driftgate.phrases import quoted
from driftgate.records import SERVED, Floats, Integers
from driftgate.store import versions
from driftgate.workflows.home import Snapshot

SHARES = ("accuracy", "macro_f1", "f1", "missed", "false_alarms")
METRICS = (*SHARES, "labels")
RELATIONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


@dataclass(frozen=True)
class ServedQuality:
    """A figure that the labels leave undefined is None."""

    labels: int
    is_estimate: bool
    """Whether the figures speak of all rows that the version served. Otherwise, of the labeled ones alone."""
    accuracy: float | None
    macro_f1: float | None
    f1: float | None
    missed: float | None
    false_alarms: float | None


@dataclass(frozen=True)
class Bound:
    metric: str
    relation: str
    value: float

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(\w{1,20})([<>]=?)(\d{0,12}\.?\d{1,12})(%?)", "".join(text.lower().split()))
        if not match or match[1] not in METRICS:
            raise InputError(
                f"{quoted(text)} is no bound on a metric. Write it in quotes, like 'f1>=0.9' or "
                f"'false_alarms<1%', with one of: {', '.join(METRICS)}."
            )
        value = float(match[3]) / (100 if match[4] else 1)
        if match[1] in SHARES and value > 1:
            raise InputError(f"{match[1]} is a share, never above 1. Write it like 0.9 or 90%.")
        return cls(match[1], match[2], value)

    def holds_for(self, quality: ServedQuality | None) -> bool:
        found = getattr(quality, self.metric) if quality else None
        return found is not None and bool(RELATIONS[self.relation](found, self.value))


def measure(tx: Snapshot, number: int | None = None) -> dict[int, ServedQuality]:
    """By version, row by row, since several may serve one period. With a number, only that one."""
    # Imported here, so that listing versions loads no numerical library.
    import numpy as np

    from driftgate.metrics import confusion, quality, speak_for_all
    from driftgate.workflows.snapshot.evidence import period_evidence

    rows = Counter[int]()
    parts: dict[int, list[tuple[Integers, Integers, Floats]]] = defaultdict(list)
    for period in versions.periods_served(tx, number):
        if not (evidence := period_evidence(tx, period)):
            continue
        called = evidence.predictions[SERVED][evidence.labeled]
        for version in [number] if number else np.unique(evidence.versions).tolist():
            served = evidence.versions == version
            rows[version] += int(served.sum())
            if (own := served[evidence.labeled]).any():
                parts[version].append((evidence.truth[own], called[own], evidence.weights[own]))
    found, classes = {}, tx.classes
    for version, by_period in parts.items():
        truth, called, weights = (np.concatenate(column) for column in zip(*by_period, strict=True))
        is_estimate = speak_for_all(weights, rows[version])
        figures = quality(
            confusion(truth, called, len(classes.names), weights if is_estimate else None), classes
        )
        found[version] = ServedQuality(len(truth), is_estimate, *(getattr(figures, name) for name in SHARES))
    return found
