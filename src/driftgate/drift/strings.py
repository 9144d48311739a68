"""Which of a stream's many strings a report looks at, and which of them have spread."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from driftgate.drift.features import FALSE_DISCOVERIES, SMALLEST_EFFECT
from driftgate.drift.report import RisenString
from driftgate.drift.shares import share_effect, share_test
from driftgate.drift.space import Pair
from driftgate.string_sets import StringSets

ROWS_COUNTED = 4000
COMMONEST = 500
MOST_CHANGED = 200
FEWEST_ROWS = 8
SHOWN = 10


def notable_strings(
    strings: StringSets, old_rows: int, columns: Iterable[str], ignored: Collection[str]
) -> list[str]:
    """The commonest and the most changed, whether or not a model uses them. The earlier rows come first."""
    counts, before = strings.counts(), strings.counts(np.arange(len(strings)) < old_rows)
    for is_own in map(strings.are_of, columns if old_rows else ()):
        if not before[is_own].any():  # A column that has only begun to be filled would set every row apart.
            counts[is_own] = 0
    common = np.flatnonzero(counts > 1)
    tested = np.flatnonzero(counts >= FEWEST_ROWS)
    p_values = share_test(before[tested], old_rows, (counts - before)[tested], len(strings) - old_rows)
    return [
        *strings.named(common[np.argsort(-counts[common], kind="stable")], COMMONEST, ignored),
        *strings.named(tested[np.argsort(p_values, kind="stable")], MOST_CHANGED, ignored),
    ]


def risen_strings(
    pair: Pair, vocabulary: Sequence[str], drifted: Collection[str], used: Collection[str]
) -> list[RisenString]:
    """The vocabulary names the pair's last columns. used: the strings that the live version takes"""
    first = pair.after.shape[1] - len(vocabulary)
    before, now = (side[:, first:].mean(axis=0, dtype=np.float64) for side in (pair.before, pair.after))
    return [
        RisenString(name, float(before[place]), float(now[place]), name in used)
        for place, name in enumerate(vocabulary)
        if now[place] > before[place] and name in drifted
    ]


def risen_in_text(strings: StringSets, old_rows: int) -> list[RisenString]:
    """Of one column that is no feature. The earlier rows come first."""
    new_rows, before = len(strings) - old_rows, strings.counts(np.arange(len(strings)) < old_rows)
    now = strings.counts() - before
    if (
        now[before > 0].sum() < now.sum() / 10
    ):  # Such a column names the batch, or has only begun to be filled.
        return []
    is_sure = (
        share_test(before, old_rows, now, new_rows) * (before + now >= FEWEST_ROWS).sum() <= FALSE_DISCOVERIES
    )
    shares = before / old_rows, now / new_rows
    has_risen = (
        is_sure & (now >= FEWEST_ROWS) & (shares[1] > shares[0]) & (share_effect(*shares) >= SMALLEST_EFFECT)
    )
    return [
        RisenString(name, float(shares[0][code]), float(shares[1][code]), False)
        for code in np.flatnonzero(has_risen).tolist()
        for name in strings.named(np.array([code]), 1, ())
    ]


def steepest(risen: Sequence[RisenString]) -> tuple[RisenString, ...]:
    return tuple(
        sorted(risen, key=lambda each: -float(share_effect(each.share_before, each.share_now)))[:SHOWN]
    )
