"""Describes the groups of new rows that are unlike the earlier traffic."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

import numpy as np

from driftgate.drift.novelty import Cluster
from driftgate.drift.report import Group, Ids, Mark
from driftgate.drift.space import Pair, mean
from driftgate.records import Matrix

EXAMPLES = 5
MARKS = 5
FEWEST_LIKES = 2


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
