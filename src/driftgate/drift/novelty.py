"""Whether new rows can be told from old ones, and the groups of them that are unlike any old row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import mode

import numpy as np
from scipy.special import betainc, ndtr

from driftgate.drift.report import Group, Ids, Mark
from driftgate.drift.sampling import some_of
from driftgate.drift.space import Pair, mean
from driftgate.records import Floats, Integers, Mask, Matrix

SEEDS = 256
"""A group of 2% of the rows holds one of this many random seeds 99.4% of the time."""
ODD_SEEDS = 48
"""Rows with the most extreme values, for groups that only a few features mark."""
NEIGHBOURS = 16
SMALLEST_GROUP = 8
MOST_GROUPS = 5
CHANCE = 1e-7
"""For one neighbourhood. A few thousand are tried, which leaves under one false group in 1,000 periods."""
GROWTH = 10
"""How many times more common a group must be among new rows than among old ones."""
EXAMPLES = 5
MARKS = 5
FEWEST_LIKES = 2


@dataclass(frozen=True)
class Cluster:
    members: Integers
    """Positions among the new rows, the most typical first."""
    direction: Matrix
    """[features]"""
    edge: float

    def holds(self, points: Matrix) -> Mask:
        return points @ self.direction >= self.edge


def tell_apart(old: Matrix, new: Matrix) -> tuple[float, float]:
    """Fits a linear rule on half of each side and tests it on the rest -> ROC area, p-value.

    old, new: [rows, features], points of one Space.
    """
    direction = new[::2].mean(axis=0) - old[::2].mean(axis=0)
    old_scores, new_scores = np.sort(old[1::2] @ direction), new[1::2] @ direction
    n, m = len(old_scores), len(new_scores)
    wins = old_scores.searchsorted(new_scores, "left") + old_scores.searchsorted(new_scores, "right")
    area = float(wins.sum() / (2 * n * m))
    return area, float(ndtr((0.5 - area) / np.sqrt((n + m + 1) / (12 * n * m))))


def find_clusters(old: Matrix, new: Matrix) -> list[Cluster]:
    """Neighbourhoods that hold far more new rows than chance allows, the largest first.

    old, new: [rows, features], points of one Space, without repeated rows.
    """
    typical, odd = some_of(len(new), SEEDS), np.argsort(-np.einsum("ij,ij->i", *[new * new] * 2))[:ODD_SEEDS]
    seeds, directions = np.append(typical, odd), np.vstack([new[typical], _sharpen(new[odd], old, new)])
    to_old, to_new = directions @ old.T, directions @ new.T
    to_new[np.arange(len(seeds)), seeds] = -np.inf  # a seed is new by construction, so it is no evidence
    sizes, chances = _purest_neighbourhoods(to_old, to_new)
    taken = np.zeros(len(new), bool)
    clusters: list[Cluster] = []
    for best in np.argsort(chances):
        if chances[best] > CHANCE or len(clusters) == MOST_GROUPS:
            break
        members = np.append(np.argsort(-to_new[best])[: sizes[best]], seeds[best])
        if taken[members].mean() > 0.25:
            continue
        taken[members] = True
        cluster = _tighten(old, new, members)
        if len(cluster.members) >= max(SMALLEST_GROUP, len(members) / 2):
            taken[cluster.members] = True
            clusters.append(cluster)
    return _disjoint(clusters)


def _disjoint(clusters: Sequence[Cluster]) -> list[Cluster]:
    """A row belongs to the largest cluster that holds it. One that loses most of its rows was no group of its own."""
    kept: list[Cluster] = []
    for cluster in sorted(clusters, key=lambda cluster: -len(cluster.members)):
        own = cluster.members[~np.isin(cluster.members, [row for each in kept for row in each.members])]
        if len(own) >= max(SMALLEST_GROUP, len(cluster.members) / 2):
            kept.append(replace(cluster, members=own))
    return kept


def owner_of(points: Matrix, clusters: Sequence[Cluster]) -> Integers:
    """The place of the first cluster that holds each point, or -1: [rows, features] -> [rows]"""
    owners = np.full(len(points), -1)
    for place, cluster in reversed(list(enumerate(clusters))):
        owners[points @ cluster.direction > cluster.edge] = place
    return owners


def _sharpen(directions: Matrix, old: Matrix, new: Matrix) -> Matrix:
    """Keeps only the features that each direction's nearest rows share, since the rest is noise.

    It treats old and new rows alike, so counting them afterwards is still a fair test. [seeds, features] -> same
    """
    rows = np.vstack([old, new])
    for _ in range(2):
        nearest = np.argpartition(directions @ rows.T, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:]
        shared = rows[nearest].mean(axis=1)
        directions = np.where(np.abs(shared) >= np.abs(shared).max(axis=1, keepdims=True) / 2, shared, 0)
    return directions


def _purest_neighbourhoods(to_old: Floats, to_new: Floats) -> tuple[Integers, Floats]:
    """Grows a ball round each seed, stopping just short of its 1st, 2nd, 3rd, 5th... old neighbour.

    to_old, to_new: [seeds, rows], similarities -> new rows in the least likely ball, and its chance: [seeds]
    """
    old_rows, new_rows = to_old.shape[1], to_new.shape[1]
    allowed = np.array([count for count in (0, 1, 2, 4, 8, 16, 32) if count < old_rows])
    edges = np.sort(to_old, axis=1)[:, -1 - allowed]
    ordered = np.sort(to_new, axis=1)
    inside = new_rows - np.array(
        [row.searchsorted(at, "right") for row, at in zip(ordered, edges, strict=True)]
    )
    chances = betainc(np.maximum(inside, 1), allowed + 1, new_rows / (new_rows + old_rows))
    chances[(inside < SMALLEST_GROUP - 1) | (inside / new_rows < GROWTH * allowed / old_rows)] = 1
    best = np.arange(len(inside)), chances.argmin(axis=1)
    return inside[best], chances[best]


def _tighten(old: Matrix, new: Matrix, members: Integers) -> Cluster:
    """Moves from one noisy seed to the middle of its group, and draws the edge half-way to the old rows."""
    direction = new[members].mean(axis=0)
    to_old, to_new = old @ direction, new @ direction
    # When all rows have moved this way, their far tail is new too, but it is no group.
    others = np.delete(to_new, members)
    to_old += max(0, np.median(others) - np.median(to_old)) if len(others) else 0
    tolerated = len(members) * len(old) // (GROWTH * len(new))
    edge = max(float(np.sort(to_old)[-1 - tolerated]), float(np.median(to_new[members])) / 2)
    order = np.argsort(-to_new)
    return Cluster(order[to_new[order] > edge], direction, edge)


@dataclass(frozen=True)
class Surroundings:
    """Other rows in which to look for a group's likes. The matrices are [rows, features]."""

    previous: Matrix
    labeled: Matrix
    labels: Sequence[str]


def describe_groups(
    clusters: Sequence[Cluster],
    pair: Pair,
    names: Sequence[str],
    ids: Ids,
    called: Sequence[str | None],
    around: Surroundings,
) -> tuple[Group, ...]:
    """called: for each row of `pair.after`."""
    previous, labeled = pair.space.place(around.previous), pair.space.place(around.labeled)
    usual = pair.old_points.mean(axis=0)
    groups = []
    for cluster in clusters:
        members = cluster.members
        contrast = np.abs(pair.new_points[members].mean(axis=0) - usual)
        marking = [
            column for column in np.argsort(-contrast)[:MARKS] if contrast[column] > contrast.max() / 3
        ]
        typical = np.quantile(pair.new_points[members] @ cluster.direction, 0.25)
        likes = [
            around.labels[row] for row in np.flatnonzero(labeled @ cluster.direction >= typical).tolist()
        ]
        groups.append(
            Group(
                rows=len(members),
                share=len(members) / len(pair.after),
                share_before=float(cluster.holds(previous).mean()) if len(previous) else 0.0,
                examples=ids(members[:EXAMPLES]),
                marks=tuple(
                    Mark(names[column], mean(pair.after[members, column]), mean(pair.before[:, column]))
                    for column in marking
                ),
                called=mode(called[row] for row in members),
                labeled_as=mode(likes) if len(likes) >= FEWEST_LIKES else None,
            )
        )
    return tuple(groups)
