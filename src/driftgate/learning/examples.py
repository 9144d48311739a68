"""Labeled rows as training sees them: repeats counted once, later labels and rare classes drawn more often."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftgate.learning.lesson import Labeled
from driftgate.recipe import Recipe
from driftgate.records import Floats, Integers

HALF_SHARE_AT = 80
RARE_BELOW = 100
SURPLUS_LABELS = 8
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
    def of(cls, labeled: Labeled, recipe: Recipe, clean: int | None = None) -> Self:
        """clean: the clean class, if there is one"""
        _, group = np.unique(labeled.digests, return_inverse=True)
        order = np.lexsort((labeled.ages, labeled.is_initial, -labeled.trust))
        pairs = (group * (labeled.classes.max() + 1) + labeled.classes)[order]
        _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
        rows = order[first]
        votes = np.bincount(pair, labeled.trust[order]) / np.bincount(group, labeled.trust)[group[rows]]
        weights = labeled.trust[rows] * votes

        ages = labeled.ages[rows] - labeled.ages.min()
        later = weights * ~labeled.is_initial[rows] * 0.5 ** (ages / recipe.half_life)
        classes, is_reported = labeled.classes[rows], labeled.is_reported[rows]
        sides = classes if clean is None else (classes != clean).astype(np.int64)
        counts = np.bincount(sides, ~is_reported) + 1
        odds = counts / np.maximum(counts.sum() - counts, 1)
        later *= _discounts(sides, later * is_reported, np.maximum(1, MOST_IMBALANCE * odds))
        if clean is not None:
            later *= _discounts(sides, later, MOST_IMBALANCE * np.maximum(1, odds))
        # A few dozen hard cases must not fill half of every batch, which raises false alarms.
        chances = later * recipe.recent_share / (later.sum() + HALF_SHARE_AT)
        chances += weights / weights.sum() * (1 - chances.sum())
        chances *= np.sqrt(1 + RARE_BELOW / np.bincount(classes)[classes])
        return cls(rows, classes, weights, chances / chances.sum())


def _discounts(sides: Integers, weights: Floats, most_odds: Floats) -> Floats:
    """sides, weights: [examples]; most_odds: [sides] -> [examples], factors

    Recent labels of one side alone, from a feed or in an outbreak, would teach that whatever is recent is on that
    side. So a side's weight counts only as far as the other sides keep up with it.
    """
    total = np.bincount(sides, weights)
    allowed = SURPLUS_LABELS + most_odds * (total.sum() - total)
    return np.where(weights > 0, (allowed / np.maximum(total, allowed))[sides], 1)
