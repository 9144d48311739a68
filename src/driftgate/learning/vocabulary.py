"""Chooses the strings that a version takes as features: a bounded number of the telling and the common ones."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from driftgate.records import Floats, Integers, Mask
from driftgate.string_sets import StringSets

FEWEST_ROWS = 2
NEWEST_LABELS = 500
HEAD_START = 1.5
"""A string that the parent has counts as this many times nearer the top, so that few come and go by chance."""
MOST_REPLACED = 0.25
"""Of a full vocabulary, in one cycle. The gate holds the strings of the old and the new version at once."""
TURNS = (1, 1, 1, 2)
"""Being merely common counts half."""


@dataclass(frozen=True)
class Usage:
    """The strings of the rows that a cycle learns from. The labeled rows come first."""

    strings: StringSets
    classes: Integers
    """[labeled rows]"""
    ages: Integers
    """[rows], periods before the newest"""


def choose_vocabulary(
    usage: Usage, size: int, recent_periods: int, inherited: Sequence[str], ignored: Collection[str]
) -> list[str]:
    """Four rankings take turns. The parent's strings that stay come first, in their order."""
    strings, labels = usage.strings, len(usage.classes)
    rows, is_newest, counts = np.arange(len(strings)), usage.ages == 0, strings.counts()
    last_labels = np.argsort(usage.ages[:labels], kind="stable")[:NEWEST_LABELS]
    has_risen = strings.counts(is_newest) * len(rows) > counts * is_newest.sum()
    scores = (
        _association(strings, rows[:labels], usage.classes),
        # A new family has few labels, and would lose among all of them to the old families' many strings.
        _association(strings, last_labels, usage.classes[last_labels]),
        _association(strings, rows, is_newest.astype(np.int64)) * has_risen,
        strings.counts(usage.ages < recent_periods) + counts / (len(rows) + 1),
    )
    is_inherited = strings.are_among(inherited)
    is_eligible = (counts >= FEWEST_ROWS) | is_inherited
    ranks = np.min(
        [turn * _ranks(score, is_eligible) for turn, score in zip(TURNS, scores, strict=True)], axis=0
    )
    order = np.argsort(ranks / np.where(is_inherited, HEAD_START, 1), kind="stable")
    room = max(math.ceil(MOST_REPLACED * size), size - int(is_inherited.sum()))
    entering = strings.named(order[(is_eligible & ~is_inherited)[order]], room, ignored)
    chosen = strings.named(order[(is_inherited | strings.are_among(entering))[order]], size, ignored)
    staying = set(chosen).intersection(inherited)
    return list(dict.fromkeys([*(name for name in inherited if name in staying), *chosen]))


def _association(strings: StringSets, rows: Integers, groups: Integers) -> Floats:
    """The G statistic of each string against the groups of these rows, or 0 where chance could explain it.

    rows, groups: [some rows] -> [distinct strings]
    """
    distinct = len(strings.names)
    if not len(rows):
        return np.zeros(distinct)
    has = np.ones(len(strings.codes), np.float32), strings.codes, strings.starts
    members = sparse.csr_array(
        (np.ones(len(rows), np.float32), (groups, rows)), (groups.max() + 1, len(strings))
    )
    seen = (members @ sparse.csr_array(has, (len(strings), distinct))).tocoo()
    totals = np.bincount(seen.col, seen.data, distinct)
    expected = totals[seen.col] * np.bincount(groups)[seen.row] / len(rows)
    statistic = 2 * np.bincount(seen.col, seen.data * np.log(seen.data / expected), distinct)
    return np.where(statistic > np.log(2 + (totals >= FEWEST_ROWS).sum()), statistic, 0)


def _ranks(scores: Floats, is_eligible: Mask) -> Floats:
    """From 1. A score of 0 has none."""
    ranked = np.flatnonzero(is_eligible & (scores > 0))
    ranks = np.full(len(scores), np.inf)
    ranks[ranked[np.argsort(-scores[ranked], kind="stable")]] = np.arange(1, len(ranked) + 1)
    return ranks
