"""Slices, which are the rows that share one value of a column, and the test for those that fare worse."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
from scipy.stats import false_discovery_control, hypergeom

from driftgate.drift.evaluation import Figures, error_kinds
from driftgate.drift.report import Families, WorseSlice
from driftgate.errors import InputError
from driftgate.estimate import Rates
from driftgate.phrases import listed, quoted
from driftgate.records import Integers, Mask

FALSE_DISCOVERY_RATE = 0.01
ODDS_RATIO = 2
FEWEST_ROWS = 5
FEWEST_ERRORS = 3
MOST_NAMED = 5
MOST_VALUES = 10_000
VALUE_CHARACTERS = 256


@dataclass(frozen=True)
class Slicing:
    """One column, as its distinct values and which of them each row has. None stands for a blank."""

    values: Sequence[str | None]
    codes: Integers
    """[rows]"""

    @classmethod
    def of(cls, column: str, parts: Iterable[Iterable[str | None]], most: int = MOST_VALUES) -> Self:
        places: dict[str | None, int] = {}
        codes = [np.zeros(0, np.int64)]
        for cells in parts:
            found = (places.setdefault(cell and cell[:VALUE_CHARACTERS], len(places)) for cell in cells)
            codes.append(np.fromiter(found, np.int64))
            if len(places) > most:
                raise InputError(
                    f"The column {quoted(column)} has over {most:,} different values. Name one with fewer."
                )
        return cls(list(places), np.concatenate(codes))

    def __getitem__(self, rows: Integers | Mask) -> Self:
        return type(self)(self.values, self.codes[rows])

    def slices(self) -> Iterator[tuple[str | None, Integers]]:
        """Each value that some row has, with its rows. The commonest comes first."""
        counts = np.bincount(self.codes)
        rows = np.split(np.argsort(self.codes, kind="stable"), np.cumsum(counts))
        return (
            (self.values[code], rows[code]) for code in np.argsort(-counts, kind="stable") if counts[code]
        )


@dataclass(frozen=True)
class PeriodSlice:
    value: str | None
    rows: int
    flagged: float | None
    unfamiliar: float
    on_labels: Figures
    """Of its labeled rows alone, however they were chosen."""
    estimate: Rates | None = None
    """Of all its rows, for the largest slices of a period that has an estimate."""


@dataclass(frozen=True)
class Slices:
    by: str
    is_whole: bool
    """Whether the period is labeled whole, so that figures on its labels are figures of its traffic."""
    slices: tuple[PeriodSlice, ...]
    """The largest first."""


def with_findings(
    verdict: str, action: str, worse: Sequence[WorseSlice], families: Families
) -> tuple[str, str]:
    """A report's verdict and next action, with what its slices add to them."""
    findings = [each.in_words for each in worse[:1] if each.value not in families.missed]
    if families.missed:
        findings.append(
            f"It is missing the famil{'ies' if families.missed[1:] else 'y'} {listed(families.missed)}."
        )
    if not findings:
        return verdict, action
    column = worse[0].column if worse else "family"
    advice = f"See `driftgate drift show --by {shlex.quote(column)}`, and label more of the samples that it gets wrong."
    return " ".join([verdict, *findings]), advice if action.startswith("Nothing") else action


def worse_slices(
    columns: Mapping[str, Slicing], truth: Integers, called: Integers, strata: Integers, has_clean: bool
) -> tuple[WorseSlice, ...]:
    """Those with clearly more misses or more false alarms than the other rows, the surest first.

    Each array is [labels], without repeats. strata: how each label was chosen.

    It is Fisher's exact test within each class and each stratum. So a slice is not worse for holding more
    malware, nor for having more of its labels picked as hard cases.
    """
    tests, suspects = 0, list[tuple[float, WorseSlice]]()
    for kind, rows in error_kinds(truth, has_clean).items():
        is_wrong, stratum = (truth != called)[rows], np.unique(strata[rows], return_inverse=True)[1]
        for column, slicing in columns.items() if is_wrong.any() else ():
            shape = len(slicing.values), int(stratum.max()) + 1
            cells = np.ravel_multi_index((slicing.codes[rows], stratum), shape)
            labels, errors = (
                np.bincount(each, minlength=shape[0] * shape[1]).reshape(shape)
                for each in (cells, cells[is_wrong])
            )
            all_labels, all_errors = labels.sum(axis=0), errors.sum(axis=0)
            n, wrong = labels.sum(axis=1), errors.sum(axis=1)
            rest, rest_wrong = n.sum() - n, wrong.sum() - wrong
            is_tested = (n >= FEWEST_ROWS) & (rest >= FEWEST_ROWS)
            tests += int(is_tested.sum())
            is_large = wrong * (rest - rest_wrong) >= ODDS_RATIO * rest_wrong * (n - wrong)
            for code in np.flatnonzero(is_tested & is_large & (wrong >= FEWEST_ERRORS)).tolist():
                chance = _chance_of(int(wrong[code]), labels[code], all_errors, all_labels)
                counts = (int(each[code]) for each in (wrong, n, rest_wrong, rest))
                suspects.append((chance, WorseSlice(column, slicing.values[code], kind, *counts)))
    suspects.sort(key=lambda suspect: suspect[0])
    # A slice whose excess is small counts as a test that found nothing.
    chances = [suspect[0] for suspect in suspects] + [1.0] * (tests - len(suspects))
    q_values = false_discovery_control(chances, method="bh") if suspects else []
    return tuple(
        replace(found, q_value=float(q_value))
        for (_, found), q_value in zip(suspects[:MOST_NAMED], q_values, strict=False)
        if q_value <= FALSE_DISCOVERY_RATE
    )


def _chance_of(seen: int, labels: Integers, all_errors: Integers, all_labels: Integers) -> float:
    """That so many errors fall on a slice's labels, if each stratum's fall at random. Each array is [strata]."""
    by_stratum = (
        hypergeom.pmf(np.arange(min(drawn, errors) + 1), total, errors, drawn)
        for drawn, errors, total in zip(labels, all_errors, all_labels, strict=True)
    )
    return min(1.0, float(reduce(np.convolve, by_stratum)[seen:].sum()))
