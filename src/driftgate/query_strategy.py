"""Which rows an analyst should label next, and why."""

from dataclasses import dataclass

import numpy as np

from driftgate.distances import squared_distances
from driftgate.metrics import sureness
from driftgate.records import Classes, Floats, Integers, Matrix

RANDOM_SHARE = 0.25
DISAGREEMENT_SHARE = 0.4
ERROR_SPREADS = np.array([0.5, 0.5, 0.4, 0.25, 0.1])
"""About sqrt(e(1 - e)) in each band of confidence. Drawing in proportion narrows an estimate most (Neyman)."""
SHORTLIST = 1000
MOST_LABELED = 3000
NOVELTY_WEIGHT = 0.05
BANDWIDTH = 0.1
WIDESPREAD_DOUBT = (0.15, 0.35)
"""Between these mean uncertainties, picks go from the most doubtful rows to a cover of all the doubtful ones."""


@dataclass(frozen=True)
class Candidates:
    """The unlabeled rows of the newest periods, repeats included."""

    features: Matrix
    """[rows, features], raw"""
    digests: Integers
    classes: Classes
    probabilities: Matrix
    """[rows, classes], of the live version"""
    predictions: Integers
    """[arms, rows], of each arm of the last cycle"""
    unfamiliarity: Floats
    """[rows]"""
    labeled_features: Matrix
    """[labeled rows, features], the live version's memory"""
    labeled_digests: Integers


@dataclass(frozen=True)
class Pick:
    index: int
    reason: str
    probability: float
    """The chance that this row had of being picked: 1 for a deliberate pick"""


def pick(candidates: Candidates, count: int, seed: int) -> list[Pick]:
    """Deliberate picks, the most useful first, then a share drawn at random from all the other rows."""
    rng = np.random.default_rng(seed)
    count = min(count, len(candidates.digests))
    if count <= 0:
        return []
    deliberate = _deliberate(candidates, count - max(1, round(count * RANDOM_SHARE)), rng)
    rest = np.setdiff1d(np.arange(len(candidates.digests)), [chosen.index for chosen in deliberate])
    return deliberate + _at_random(candidates, rest, count - len(deliberate), rng)


def _deliberate(candidates: Candidates, count: int, rng: np.random.Generator) -> list[Pick]:
    """Greedy coverage: each pick covers the most uncertainty that is left, on itself and on rows like it."""
    digests, rows, copies = np.unique(candidates.digests, return_index=True, return_counts=True)
    unknown = ~np.isin(digests, candidates.labeled_digests)
    rows, copies = rows[unknown], copies[unknown]
    if not len(rows) or not count:
        return []
    uncertainty = _uncertainty(candidates.probabilities[rows])
    spread = float(np.interp(uncertainty.mean(), WIDESPREAD_DOUBT, (0, 1)))
    priority = copies * (uncertainty + NOVELTY_WEIGHT * rng.random(len(rows)))
    short = np.argsort(-priority, kind="stable")[: max(SHORTLIST, count)]
    rows, copies, uncertainty = rows[short], copies[short], uncertainty[short]

    reach = int(uncertainty.sum() / count)
    similarity, novelty = _similarity(
        candidates.features[rows], candidates.labeled_features, reach, spread, rng
    )
    uncovered = (copies * (uncertainty + NOVELTY_WEIGHT * novelty) + 1e-9).astype(np.float32)
    picks: list[Pick] = []
    taken = np.zeros(len(rows), bool)
    for _ in range(min(count, len(rows))):
        best = int(np.where(taken, -1, similarity @ uncovered).argmax())
        taken[best] = True
        uncovered *= 1 - similarity[best]
        similar = int(copies[similarity[best] > 0.5].sum() - copies[best])
        is_uncertain = uncertainty[best] >= NOVELTY_WEIGHT * novelty[best]
        picks.append(
            Pick(int(rows[best]), _reason(candidates, rows[best], is_uncertain, copies[best], similar), 1.0)
        )
    return picks


def _uncertainty(probabilities: Floats) -> Floats:
    """[rows, classes] -> [rows], 1 less the margin: from 0 for a sure prediction to 1 for a tie"""
    ordered = np.sort(probabilities, axis=1)
    return np.asarray(1 - ordered[:, -1] + ordered[:, -2])


def _similarity(
    features: Matrix, labeled: Matrix, reach: int, spread: float, rng: np.random.Generator
) -> tuple[Matrix, Floats]:
    """How alike the rows are, [rows, rows], and how unlike every labeled row each is, [rows]. Both 0 to 1.

    reach: how many neighbours each pick must stand for, to cover them all; spread: from 0 to 1, how far to aim at that
    """
    labeled = labeled[rng.permutation(len(labeled))[:MOST_LABELED]]
    among, to_labeled = squared_distances(features, labeled, rng)
    nearest = to_labeled.min(axis=1, initial=among.max())
    reach = min(reach, len(among) - 1)
    to_reach = np.partition(among[:: max(1, len(among) // 200)], reach, axis=1)[:, reach]
    bandwidth = max(BANDWIDTH * np.median(nearest), spread * np.median(to_reach)) + 1e-6
    similarity = np.exp(-np.minimum(among / bandwidth, 30))
    np.fill_diagonal(similarity, 1)
    return similarity, nearest / (nearest + np.median(nearest) + 1e-6)


def _reason(candidates: Candidates, row: int, is_uncertain: bool, copies: int, similar: int) -> str:
    probabilities = candidates.probabilities[row]
    guess = f"{candidates.classes.names[probabilities.argmax()]} at {probabilities.max():.0%}"
    parts = [
        f"the model is unsure ({guess})" if is_uncertain else f"few labeled rows are like it (guess: {guess})"
    ]
    if candidates.unfamiliarity[row] > 1:
        parts.append("it is unlike anything that the model learned from")
    if copies > 1:
        parts.append(f"{copies} rows have these very features")
    if similar:
        parts.append(f"{similar} more {'is' if similar == 1 else 'are'} much like it")
    return "; ".join(parts)


def _at_random(candidates: Candidates, rows: Integers, count: int, rng: np.random.Generator) -> list[Pick]:
    """Systematic sampling in a random order, which has a fixed size and exact inclusion probabilities."""
    rows = rng.permutation(rows)
    disputed = (candidates.predictions[:, rows] != candidates.predictions[:1, rows]).any(axis=0)
    sizes = ERROR_SPREADS[sureness(candidates.probabilities[rows].max(axis=1))]
    chances = _in_proportion(sizes, count)
    draws = min(DISAGREEMENT_SHARE * count, disputed.sum())
    if draws > chances[disputed].sum():
        chances[disputed], chances[~disputed] = (
            draws / disputed.sum(),
            _in_proportion(sizes[~disputed], count - draws),
        )
    order = np.argsort(~disputed, kind="stable")
    marks = np.searchsorted(np.cumsum(chances[order]), rng.random() + np.arange(count), side="right")
    reasons = (
        "drawn at random, to measure the model fairly",
        "drawn at random from rows where the arms disagree",
    )
    return [
        Pick(int(rows[place]), reasons[int(disputed[place])], float(chances[place]))
        for place in order[np.minimum(marks, len(rows) - 1)]
    ]


def _in_proportion(sizes: Floats, count: float) -> Floats:
    """Chances that sum to `count`. They are even if that is what keeps every one below 1."""
    chances = count * sizes / sizes.sum()
    return np.asarray(chances if chances.max() < 1 else np.full(len(sizes), count / len(sizes)))
