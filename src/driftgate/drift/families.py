"""Detection by family, among the samples whose family is known."""

from collections.abc import Container

import numpy as np

from driftgate.drift.report import Families, Family
from driftgate.drift.shares import share_at_least
from driftgate.drift.slices import FEWEST_ERRORS, Slicing
from driftgate.records import Integers, Mask

MOST_KEPT = 100
RISK = 0.05


def describe_families(
    named: Slicing,
    is_caught: Mask,
    is_hard: Mask,
    digests: Integers,
    known: Container[str],
    worse: Container[str | None],
) -> Families:
    """Each array is [rows]. is_hard: whether the queue picked it as a hard case

    known: the families of earlier periods. worse: those that are missed clearly more often than other malware
    """
    found, new, missed = [], [], []
    for name, rows in named.slices():
        if name is None:
            continue
        found.append(Family(name, len(rows), int(is_caught[rows].sum()), int(is_hard[rows].sum())))
        distinct = rows[np.unique(digests[rows], return_index=True)[1]]
        if name not in known:
            new.append(name)
        if name in worse or _is_mostly_missed(~is_caught[distinct], is_hard[distinct]):
            missed.append(name)
    ranks = dict.fromkeys(new, 1) | dict.fromkeys(missed, 0)
    kept = sorted(found, key=lambda each: ranks.get(each.name, 2))[:MOST_KEPT]
    return Families(len(found), tuple(new), tuple(missed), tuple(kept))


def _is_mostly_missed(is_missed: Mask, is_hard: Mask) -> bool:
    """Half of a family's hard cases may well be missed, so there it takes more than a majority."""
    others = is_missed[~is_hard]
    is_plain = others.sum() >= FEWEST_ERRORS and others.mean() > 0.5
    return bool(is_plain or share_at_least(int(is_missed.sum()), len(is_missed), RISK) > 0.5)
