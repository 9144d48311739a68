"""Which of a stream's many strings a report looks at, and which of them have spread."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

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
) -> tuple[RisenString, ...]:
    """The vocabulary names the pair's last columns. used: the strings that the live version takes"""
    first = pair.after.shape[1] - len(vocabulary)
    before, now = (side[:, first:].mean(axis=0, dtype=np.float64) for side in (pair.before, pair.after))
    order = np.argsort(-share_effect(before, now), kind="stable").tolist()
    risen = [place for place in order if now[place] > before[place] and vocabulary[place] in drifted]
    return tuple(
        RisenString(vocabulary[place], float(before[place]), float(now[place]), vocabulary[place] in used)
        for place in risen[:SHOWN]
    )
