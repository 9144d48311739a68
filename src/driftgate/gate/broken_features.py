"""Tells a period from a broken extractor: many features go blank, constant or far out of scale at once."""

from dataclasses import dataclass

import numpy as np

from driftgate.records import Floats, Integers, Matrix
from driftgate.string_sets import StringSets

FEWEST_ROWS = 30
BROKEN_ROWS = 0.3
BROKEN_FEATURES = 0.15
FEWEST_FEATURES = 3
FEWEST_VARIED = 15
CONSTANT_BELOW = 0.02
SCALE_FACTOR = 20
COMMON_SHARE = 0.1
FEWEST_COMMON = 10


@dataclass(frozen=True)
class StringSummary:
    """One period's strings of one column. Single strings come and go with their families, and are not judged."""

    filled: float
    """The share of the distinct rows that have any."""
    common: frozenset[str]
    present: frozenset[str]

    @classmethod
    def of(cls, strings: StringSets, column: str) -> "StringSummary":
        shares = strings.counts() * strings.are_of(column) / len(strings)
        common, present = (
            frozenset(strings.names.filter(shares >= least).to_pylist())
            for least in (COMMON_SHARE, COMMON_SHARE / 10)
        )
        return cls(float(strings.filled(column).mean()), common, present)

    def symptom(self, before: "StringSummary") -> str | None:
        if before.filled >= 0.5 and self.filled < before.filled / 4:
            return "blank"
        is_renamed = len(before.common & self.present) <= CONSTANT_BELOW * len(before.common)
        return "over to other strings" if is_renamed and len(before.common) >= FEWEST_COMMON else None


@dataclass(frozen=True)
class FeatureSummary:
    """One period's features. Each array is [features]."""

    rows: int
    distinct: int
    blank: Floats
    zero: Floats
    """The share of the distinct rows that hold 0."""
    median: Floats
    varied: Floats
    """The share of the distinct rows whose value is not the median."""
    spread: Floats
    """How far those values lie from the median, at their 80th percentile."""
    strings: tuple[StringSummary, ...] = ()

    @property
    def has_content(self) -> bool:
        return bool(self.varied.any()) or any(each.filled for each in self.strings)

    @classmethod
    def of(cls, rows: Matrix, digests: Integers) -> "FeatureSummary":
        """rows: [rows, features], a random sample. Copies count once, so that a flood of them breaks nothing."""
        distinct = np.unique(digests, return_index=True)[1]
        values = np.sort(rows[distinct if len(distinct) >= FEWEST_ROWS else slice(None)].T.copy(), axis=1)
        filled = (~np.isnan(values)).sum(axis=1)
        median = np.take_along_axis(values, (filled // 2)[:, None] % len(values.T), 1)
        with np.errstate(over="ignore"):
            offsets = np.sort(np.nan_to_num(np.abs(values - median)), axis=1)
        varied = (offsets > 0).sum(axis=1)
        spread = np.take_along_axis(offsets, -1 - (varied // 5)[:, None], 1)
        blank, zero = np.isnan(rows).mean(axis=0), (values == 0).mean(axis=1)
        return cls(
            len(rows),
            len(values.T),
            blank,
            zero,
            median[:, 0].astype(float),
            varied / len(values.T),
            spread[:, 0].astype(float),
        )


def symptoms(before: FeatureSummary, now: FeatureSummary) -> dict[str, Integers]:
    """The features with each symptom. The columns of strings count on from the numbers, and one is enough."""
    found = _of_numbers(before, now)
    for place, (old, new) in enumerate(zip(before.strings, now.strings, strict=True), len(now.blank)):
        if symptom := new.symptom(old):
            found[symptom] = np.append(found.get(symptom, np.zeros(0, np.int64)), place)
    return found


def _of_numbers(before: FeatureSummary, now: FeatureSummary) -> dict[str, Integers]:
    """Empty unless enough of the features that used to vary have a symptom."""
    is_watched = before.varied * min(before.distinct, now.distinct) >= FEWEST_VARIED
    is_blank = now.blank - before.blank >= BROKEN_ROWS
    # A measure that is hardly ever exactly 0 can be seen to stick there in a part of the rows.
    is_stuck = (before.varied > 0.9) & (before.zero < 0.05) & (now.zero >= BROKEN_ROWS)
    is_constant = ~is_blank & (is_stuck | (now.varied <= CONSTANT_BELOW * before.varied))
    has_grown = np.fmax(now.spread, np.abs(now.median - before.median)) > SCALE_FACTOR * before.spread
    is_off_scale = ~is_blank & ~is_constant & (has_grown | (SCALE_FACTOR * now.spread < before.spread))
    found = {"blank": is_blank, "constant": is_constant, "far out of scale": is_off_scale}
    broken, watched = int((is_watched & (is_blank | is_constant | is_off_scale)).sum()), int(is_watched.sum())
    if not broken or broken < max(min(FEWEST_FEATURES, watched), BROKEN_FEATURES * watched):
        return {}
    return {
        name: np.flatnonzero(which & is_watched)
        for name, which in found.items()
        if (which & is_watched).any()
    }
