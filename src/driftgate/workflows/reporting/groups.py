"""Every sample of a report's drift group.

A report finds its groups in a sample of the period, and stores a few examples of each. The search is repeatable,
so it is run again here, and the group's boundary is then laid over all of the period's rows.
"""

from dataclasses import dataclass

import numpy as np

from driftgate.drift.novelty import find_clusters, owner_of
from driftgate.drift.report import Report
from driftgate.drift.sampling import one_copy_each, row_limit
from driftgate.drift.space import Pair
from driftgate.errors import ConflictError, InputError, NotFoundError
from driftgate.phrases import counted
from driftgate.records import Integers
from driftgate.store import samples
from driftgate.store.picks import Offer
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.intake.queue import Selection, offer, offer_from
from driftgate.workflows.reporting.rows import Rows, read_features, sample_ids, traffic_blocks
from driftgate.workflows.reporting.traffic import watching
from driftgate.workflows.reporting.views import view_report


@dataclass(frozen=True)
class GroupMembers:
    period: str
    group: int
    ids: tuple[str, ...]
    """The most typical first. Repeats of one row are all there."""


def group_members(stream: Stream, group: int, period: str | None = None) -> GroupMembers:
    """group: its number in the report, from 1"""
    report = view_report(stream, period).report
    with stream.read() as tx:
        return GroupMembers(report.period, group, sample_ids(tx, _keys(tx, report, group)))


def offer_samples(
    stream: Stream, count: int, select: Selection, group: int | None = None, period: str | None = None
) -> list[Offer]:
    """The queue's own picks, or else some of a group."""
    if group is None:
        if period:
            raise InputError("A period says which report's group is meant. Name the group too, with --group.")
        return offer(stream, count, select)
    if select != "queue":
        raise InputError("A group is no fair sample of the traffic. Give --group or --select, but not both.")
    report = view_report(stream, period).report
    with stream.read() as tx:
        keys = _keys(tx, report, group)
    reason = f"it is in group {group} of the drift report of {report.period}"
    return offer_from(stream, stream.calendar.parse(report.period), keys, count, reason)


def _keys(tx: Snapshot, report: Report, group: int) -> Integers:
    traffic = report.traffic
    shift = traffic.since_learned or traffic.since_previous
    if not (shift and 1 <= group <= len(traffic.groups)):
        raise NotFoundError(
            f"The report of {report.period} has {counted(len(traffic.groups), 'group')}, and no group {group}. "
            "`driftgate drift show` numbers them."
        )
    previous = list(map(tx.calendar.parse, traffic.since_previous.periods if traffic.since_previous else ()))
    tx = watching(tx, tx.calendar.parse(report.period), previous, traffic.version)
    old, now = (
        Rows.of(tx, traffic_blocks(tx, *map(tx.calendar.parse, names)))
        for names in (shift.periods, [report.period])
    )
    before, after = one_copy_each(old.digests, now.digests, max(shift.rows_before, shift.rows_after))
    examples = [sample.key for sample in samples.by_id(tx, traffic.groups[group - 1].examples).values()]
    *sides, typical = read_features(tx, old.keys[before], now.keys[after], np.array(examples, np.int64))
    clusters, held = [], []
    if all(map(len, sides)):
        pair = Pair.of(*sides)
        clusters = find_clusters(pair.old_points, pair.new_points)
        # Rows that came since may have changed the order of the groups, so it is known by its examples.
        points = pair.space.place(typical)
        owners = owner_of(points, clusters)
        held = [((owners == place).sum(), place == group - 1) for place in range(len(clusters))]
    if not held or max(held)[0] <= len(examples) / 2:
        raise ConflictError(
            f"Group {group} of {report.period} cannot be found again, since samples have come or gone after "
            "its report was written. `driftgate drift report` brings the reports up to date."
        )
    place, step = held.index(max(held)), 2 * row_limit(sides[0].shape[1])
    closeness = []
    for start in range(0, len(now), step):
        points = pair.space.place(read_features(tx, now.keys[start : start + step])[0])
        is_own = owner_of(points, clusters) == place
        closeness.append(np.where(is_own, points @ clusters[place].direction, -np.inf))
    joined = np.concatenate(closeness)
    return now.keys[np.argsort(-joined, kind="stable")[: np.isfinite(joined).sum()]]
