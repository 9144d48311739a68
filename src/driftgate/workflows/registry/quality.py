"""How each version fared while it was live: what it said of new rows, against the labels that came later."""

import operator
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field
from statistics import fmean
from typing import Self

from driftgate.errors import InputError
from driftgate.estimate import Estimate, Interval, ServedRates
from driftgate.phrases import quoted
from driftgate.records import SERVED, Floats, Integers
from driftgate.store import versions
from driftgate.workflows.home import Snapshot
from driftgate.workflows.snapshot.estimates import estimates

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
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    """At 90%, by figure, where the figures come from the periods' estimates."""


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
    """By version; with a number, only that one.

    Where a version's labels cannot speak for its rows, it pools the estimates of the periods that it served.
    """
    # Imported here, so that listing versions loads no numerical library.
    import numpy as np

    from driftgate.metrics import confusion, quality, speak_for_all
    from driftgate.workflows.snapshot.evidence import period_evidence

    rows = Counter[int]()
    parts: dict[int, list[tuple[Integers, Integers, Floats]]] = defaultdict(list)
    served_by = versions.periods_by_version(tx)
    counted = [version for version in served_by if number in (None, version)]
    for period in sorted({period for version in counted for period in served_by[version]}):
        if not (evidence := period_evidence(tx, period)):
            continue
        called = evidence.predictions[SERVED][evidence.labeled]
        for version in set(counted) & set(np.unique(evidence.versions).tolist()):
            served = evidence.versions == version
            rows[version] += int(served.sum())
            if (own := served[evidence.labeled]).any():
                parts[version].append((evidence.truth[own], called[own], evidence.weights[own]))
    found, classes = _estimated(estimates(tx).values(), number), tx.classes
    for version, by_period in parts.items():
        truth, called, weights = (np.concatenate(column) for column in zip(*by_period, strict=True))
        is_estimate = speak_for_all(weights, rows[version])
        if version in found and not is_estimate:
            continue
        figures = quality(
            confusion(truth, called, len(classes.names), weights if is_estimate else None), classes
        )
        found[version] = ServedQuality(len(truth), is_estimate, *(getattr(figures, name) for name in SHARES))
    return found


def _estimated(judged: Iterable[Estimate], number: int | None) -> dict[int, ServedQuality]:
    parts: dict[int, list[ServedRates]] = defaultdict(list)
    for period in judged:
        for version, part in (period.by_version or {period.version: period}).items():
            if period.labels and number in (None, version):
                parts[version].append(part)
    found = {}
    for version, own in parts.items():
        if any(each.labels < each.rows for each in own):
            rates = {name: _pooled(own, name) for name in SHARES}
            found[version] = ServedQuality(
                labels=sum(each.labels for each in own),
                is_estimate=True,
                intervals={name: (rate.low, rate.high) for name, rate in rates.items() if rate},
                **{name: rate.value if rate else None for name, rate in rates.items()},
            )
    return found


def _pooled(found: list[ServedRates], figure: str) -> Interval | None:
    """The weighted mean over the periods. So are the bounds, since the periods' errors may well go together."""
    known = [(_base(each, figure), rate) for each in found if (rate := getattr(each, figure, None))]
    rows, parts = [rows for rows, _ in known], zip(*(astuple(rate) for _, rate in known), strict=True)
    return Interval(*(fmean(part, rows) for part in parts)) if known else None


def _base(part: ServedRates, figure: str) -> float:
    """The count of which a figure is a share, so that a period with little malware says little of detection."""
    malware = part.rows * (part.malicious or 0)
    clean = part.rows - malware
    caught = malware * (1 - part.missed.value) if part.missed else 0
    flagged = caught + (clean * part.false_alarms.value if part.false_alarms else 0)
    return max(1, {"missed": malware, "false_alarms": clean, "f1": malware + flagged}.get(figure, part.rows))
