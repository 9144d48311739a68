"""Whether the labels that were asked for agree with what the live version is sure of.

Reports name the model's mistakes, so they contradict it by their nature. They only have to agree with each other.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from driftgate.card import Check, Result
from driftgate.gate.evidence import FAIR
from driftgate.gate.intervals import share_bounds
from driftgate.records import Classes, Integers, Mask, Matrix

CHECK_NAME = "sure verdicts contradicted"
REPORTS = "reports contradicted"
FEWEST_SCATTERED = 15
SURE = 0.9
FEWEST_KNOWN = 60
"""A version that learned a class from fewer labels is often wrong about it, however sure it is."""
FEWEST_CONTRADICTED = 5
FEWEST_FAIR = 3
MOST_CONTRADICTED = 1 / 3
FEWEST_ONE_SIDED = 20
ONE_SIDED = 0.9
GROUP_SHARE = 0.01
NEIGHBOURS, NEARBY = 5, 1.6


@dataclass(frozen=True)
class AskedLabels:
    """Labels that the live version has not learned from. Each array is [labels]."""

    periods: Integers
    sampling: Integers
    truth: Integers
    live: Integers
    is_sure: Mask
    """The live version knows the label's class, is confident, and finds the row familiar."""

    @property
    def is_contradicted(self) -> Mask:
        return np.asarray(self.is_sure & (self.truth != self.live))


def contradicting_periods(labels: AskedLabels, *, is_strict: bool = False) -> list[int]:
    """Those whose labels contradict clearly more than half of the sure verdicts.

    is_strict: also those whose fair labels contradict a quarter of them, or clearly more than a seventh
    """

    def contradicts(own: Mask) -> bool:
        count, sure = int((labels.is_contradicted & own).sum()), int((labels.is_sure & own).sum())
        if count >= FEWEST_CONTRADICTED and share_bounds(count, sure)[0] > 1 / 2:
            return True
        own = own & np.isin(labels.sampling, FAIR)
        count, sure = int((labels.is_contradicted & own).sum()), int((labels.is_sure & own).sum())
        return (
            is_strict and count >= FEWEST_FAIR and (count >= sure / 4 or share_bounds(count, sure)[0] > 1 / 7)
        )

    periods = np.unique(labels.periods[labels.is_contradicted]).tolist()
    return [period for period in periods if contradicts(labels.periods == period)]


def check_agreement(labels: AskedLabels, classes: Classes, name: Callable[[int], str]) -> list[Check]:
    """name: gives a period's name. The figure is the share of sure verdicts that the labels contradict."""
    if not labels.is_sure.any():
        return []
    # Malware is a small part of the traffic, so even a new family contradicts few of the fair labels.
    periods = contradicting_periods(labels, is_strict=bool(classes.malicious))
    own = np.isin(labels.periods, periods) if periods else labels.is_sure
    contradicted, sure = int(labels.is_contradicted[own].sum()), int(labels.is_sure[own].sum())
    which = f"labels of {', '.join(map(name, periods[-5:]))}" if periods else "new labels"
    text = f"The {which} contradict {contradicted:,} of {sure:,} verdicts that the live version is sure of."
    result: Result = "needs labels" if periods else "passed"
    return [Check(CHECK_NAME, result, None, contradicted / sure, text)]


def check_reports(is_like_others: Mask) -> Check:
    """is_like_others: [reports against sure verdicts], whether each is nearest to another new label

    A real mistake of a sure model concerns a group of like samples. Wrong labels lie scattered among trusted ones.
    """
    alone, count = int((~is_like_others).sum()), len(is_like_others)
    text = (
        f"Of {count:,} reports against verdicts that the live version is sure of, {alone:,} lie among trusted "
        "labels that say otherwise."
    )
    result: Result = "needs labels" if alone >= max(FEWEST_SCATTERED, count / 2) else "passed"
    return Check(REPORTS, result, None, alone / count, text)


def may_vouch(labels: AskedLabels, live_checks: Sequence[Check]) -> Mask:
    """The labels that may explain the flips that they caused: [labels].

    A period's may not if they are nearly all of one class, or if its fair ones contradict many sure verdicts. In a
    stream that is changing fast, "many" is more than the labels behind the live version contradicted.
    """
    most = max([MOST_CONTRADICTED, *(check.live or 0 for check in live_checks if check.name == CHECK_NAME)])
    found = np.zeros(len(labels.truth), bool)
    is_fair = np.isin(labels.sampling, FAIR)
    for period in np.unique(labels.periods):
        own = labels.periods == period
        hard = labels.truth[own & ~is_fair]  # a fair sample may well be nearly all clean
        is_one_sided = len(hard) >= FEWEST_ONE_SIDED and np.bincount(hard).max() >= ONE_SIDED * len(hard)
        is_one_sided |= own.sum() >= FEWEST_ONE_SIDED and len(np.unique(labels.truth[own])) < 2
        contradicted, sure = (
            (labels.is_contradicted & own & is_fair).sum(),
            (labels.is_sure & own & is_fair).sum(),
        )
        found[own] = not is_one_sided and contradicted <= most * sure
    return found


def latest_if_at_odds(labels: AskedLabels) -> Mask:
    """The fair labels of the last period, if they contradict many sure verdicts: [labels]"""
    own = np.isin(labels.sampling, FAIR) & (labels.periods == labels.periods.max(initial=0))
    return np.asarray(
        own & ((labels.is_contradicted & own).sum() >= max(FEWEST_CONTRADICTED, GROUP_SHARE * own.sum()))
    )


def outvoted(among: Matrix, to_recent: Matrix, differs: Mask, is_against: Mask) -> Mask:
    """Old labels in whose very place the recent labels say otherwise: [old]

    among: [old, old] and to_recent: [old, recent], squared distances
    differs: [recent], whether the label gives another verdict than the old ones
    is_against: [recent], whether the live version gave that row the old verdict, which beyond a boundary it would not
    """
    nearest = np.argsort(to_recent, axis=1)[:, :NEIGHBOURS]
    reach = NEARBY * np.sort(among, axis=1)[:, NEIGHBOURS]
    is_near = np.take_along_axis(to_recent, nearest, axis=1) <= reach[:, None]
    votes, errors = ((is_near & each[nearest]).sum(axis=1) for each in (differs, is_against))
    return np.asarray((votes >= NEIGHBOURS - 1) & (errors >= 2))
