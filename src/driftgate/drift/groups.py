"""Describes the groups of new rows that are unlike anything the model learned from."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from driftgate.drift.novelty import find_clusters
from driftgate.drift.report import Group, Ids, Mark
from driftgate.drift.space import Pair, mean
from driftgate.records import Matrix

EXAMPLES = 5
MARKS = 5


def describe_groups(
    pair: Pair, names: Sequence[str], ids: Ids, called: Sequence[str | None], previous: Matrix
) -> tuple[Group, ...]:
    """called: for each row of `pair.after`. previous: [rows, features], of the previous period."""
    clusters = find_clusters(pair.old_points, pair.new_points)
    if not clusters:
        return ()
    previous_points, usual = pair.space.place(previous), pair.old_points.mean(axis=0)
    groups = []
    for cluster in clusters:
        members = cluster.members
        contrast = np.abs(pair.new_points[members].mean(axis=0) - usual)
        marking = [
            column for column in np.argsort(-contrast)[:MARKS] if contrast[column] > contrast.max() / 3
        ]
        groups.append(
            Group(
                rows=len(members),
                share=len(members) / len(pair.after),
                share_before=float(cluster.holds(previous_points).mean()) if len(previous) else 0.0,
                examples=ids(members[:EXAMPLES]),
                marks=tuple(
                    Mark(names[column], mean(pair.after[members, column]), mean(pair.before[:, column]))
                    for column in marking
                ),
                called=Counter(called[row] for row in members).most_common(1)[0][0],
            )
        )
    return tuple(groups)
