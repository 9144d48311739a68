"""What one cycle learns from: which labels are kept, and how often each is drawn."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftgate.metrics import places_in_groups
from driftgate.recipe import Recipe
from driftgate.records import Classes, Floats, Integers, Mask, Matrix

HALF_SHARE_AT = 80
RARE_BELOW = 100
SURPLUS_LABELS = 8
MOST_IMBALANCE = 2
EASY_LABELS = 80
SURE_WEIGHT = 10
HARD_KEPT = 10
KEPT_ERROR, HARD_ERROR, SURE_ERROR = 0.05, 0.2, 0.9


@dataclass(frozen=True)
class Labeled:
    """Labeled rows, repeats included."""

    features: Matrix
    """[rows, features], raw, with NaN for a missing value"""
    classes: Integers
    """[rows], indices into the training set's classes"""
    trust: Floats
    """[rows], in (0, 1]: the weight of the label's source"""
    ages: Integers
    """[rows], periods before the newest period"""
    is_new: Mask
    """[rows], whether the parent trunk has never seen this label"""
    is_initial: Mask
    """[rows], whether the label was there at the stream's first cycle"""
    digests: Integers
    """[rows], equal for rows with equal features"""
    is_reported: Mask
    """[rows], whether the label came after the first cycle, unasked, and is no fair sample of the traffic"""
    errors: Floats
    """[rows], the probability that the version then live gave to the other classes"""


@dataclass(frozen=True)
class Unlabeled:
    """Rows of the recent periods, repeats included. There may be none."""

    features: Matrix
    digests: Integers
    ages: Integers
    teacher: "Matrix | None" = None
    """[rows, classes], the live version's probabilities; None at a cold start"""


@dataclass(frozen=True)
class TrainingSet:
    """Classes are only ever appended to, from one cycle to the next."""

    feature_names: tuple[str, ...]
    classes: Classes
    labeled: Labeled
    unlabeled: Unlabeled
    parent_features: tuple[str, ...] = ()
    """Those of the parent version. Needed only if some have been dropped or moved."""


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
        later *= _by_difficulty(ages, labeled.errors[rows], labeled.is_initial[rows])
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


def _by_difficulty(ages: Integers, errors: Floats, is_initial: Mask) -> Floats:
    """[examples] -> [examples], factors

    Where a period brings many labels, the easy ones would drown the few that teach something, so together they count
    as a few dozen. A label against a sure verdict may be wrong, so it counts for less than a near miss.
    """
    easy = np.minimum(1, EASY_LABELS / np.maximum(1, np.bincount(ages, ~is_initial)))[ages]
    hard = np.where(
        errors > SURE_ERROR, np.minimum(1, SURE_WEIGHT * easy), np.minimum(1, errors / HARD_ERROR)
    )
    return np.asarray(np.maximum(easy, hard))


def _discounts(sides: Integers, weights: Floats, most_odds: Floats) -> Floats:
    """sides, weights: [examples]; most_odds: [sides] -> [examples], factors

    Recent labels of one side alone, from a feed or in an outbreak, would teach that whatever is recent is on that
    side. So a side's weight counts only as far as the other sides keep up with it.
    """
    total = np.bincount(sides, weights)
    allowed = SURPLUS_LABELS + most_odds * (total.sum() - total)
    return np.where(weights > 0, (allowed / np.maximum(total, allowed))[sides], 1)


def choose_memory(
    classes: Integers, ages: Integers, digests: Integers, trust: Floats, errors: Floats, limit: int
) -> Integers:
    """Sorted indices of at most `limit` rows. All arguments are [rows].

    Needless copies go first. Then the largest group of one class and one age loses rows, so a rare class or
    an old family outlasts any flood of newer labels. Ages are grouped by their order of magnitude.
    A group keeps its hard cases longest, and they count for a tenth of a row each.
    """
    if len(classes) <= limit:
        return np.arange(len(classes))
    # Ordered by digest, a group loses the same rows in every cycle, and not a fresh random share each time.
    is_hard = errors > KEPT_ERROR
    order = np.lexsort((ages, digests, ~is_hard, -trust))
    classes, ages, digests = classes[order], ages[order], digests[order]
    is_copy = (places_in_groups(digests) > 0) & ~_is_disputed(digests, classes)
    era = np.log2(1 + np.maximum(ages, 0)).astype(np.int64)
    place = places_in_groups((classes * 64 + era) * 2 + is_copy)
    return np.sort(order[np.lexsort((ages, place / np.where(is_hard[order], HARD_KEPT, 1), is_copy))[:limit]])


def _is_disputed(digests: Integers, classes: Integers) -> Mask:
    """Rows whose copies carry other labels. Those copies are votes, and worth keeping."""
    _, first, group = np.unique(digests, return_index=True, return_inverse=True)
    return np.isin(group, group[classes != classes[first][group]])
