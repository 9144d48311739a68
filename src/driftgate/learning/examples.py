"""Labeled rows as training sees them: repeats counted once, later labels and rare classes drawn more often."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftgate.learning.lesson import Labeled
from driftgate.recipe import Recipe
from driftgate.records import Floats, Integers, Mask

HALF_SHARE_AT = 80
RARE_BELOW = 100
SURPLUS_REPORTS = 8
MOST_IMBALANCE = 2


@dataclass(frozen=True)
class Examples:
    """One for each distinct pair of features and class. All are [examples]."""

    rows: Integers
    """Indices into the labeled rows"""
    classes: Integers
    weights: Floats
    """The best trust among the copies, times the share of the votes on these features that the class got"""
    chances: Floats
    """How likely a draw is to give this example; they sum to 1"""

    @classmethod
    def of(cls, labeled: Labeled, recipe: Recipe) -> Self:
        _, group = np.unique(labeled.digests, return_inverse=True)
        order = np.lexsort((labeled.ages, labeled.is_initial, -labeled.trust))
        pairs = (group * (labeled.classes.max() + 1) + labeled.classes)[order]
        _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
        rows = order[first]
        votes = np.bincount(pair, labeled.trust[order]) / np.bincount(group, labeled.trust)[group[rows]]
        weights = labeled.trust[rows] * votes

        ages = labeled.ages[rows] - labeled.ages.min()
        later = weights * ~labeled.is_initial[rows] * 0.5 ** (ages / recipe.half_life)
        later *= _report_discounts(labeled.classes[rows], labeled.is_reported[rows], later)
        # A few dozen hard cases must not fill half of every batch, which raises false alarms.
        chances = later * recipe.recent_share / (later.sum() + HALF_SHARE_AT)
        chances += weights / weights.sum() * (1 - chances.sum())
        classes = labeled.classes[rows]
        chances *= np.sqrt(1 + RARE_BELOW / np.bincount(classes)[classes])
        return cls(rows, classes, weights, chances / chances.sum())


def _report_discounts(classes: Integers, is_reported: Mask, recency: Floats) -> Floats:
    """All are [examples]. Reports of one class would teach that whatever is recent is of that class.

    So they count as recent labels only about as far as reports of the other classes keep up with them.
    """
    reported, usual = np.bincount(classes, recency * is_reported), np.bincount(classes, ~is_reported) + 1
    odds = usual / np.maximum(usual.sum() - usual, 1)
    allowed = SURPLUS_REPORTS + (reported.sum() - reported) * np.maximum(1, MOST_IMBALANCE * odds)
    return np.where(is_reported, (allowed / np.maximum(reported, allowed))[classes], 1)
