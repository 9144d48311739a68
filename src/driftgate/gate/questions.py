"""What the gate asks about a version that it holds, and what it makes of the answers."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from driftgate.card import Check, Policy
from driftgate.gate.agreement import CHECK_NAME, REPORTS
from driftgate.gate.flips import LEEWAY, estimate_harm
from driftgate.gate.intervals import share_bounds
from driftgate.gate.reference import (
    ERRORS,
    FALSE_ALARMS,
    MISSES,
    Paired,
    goes_against_reference,
    is_of_the_reference,
    limits,
)
from driftgate.metrics import GREY, places_in_groups
from driftgate.records import Classes, Integers

MOST_QUESTIONS = 24
CONTROL_SHARE = 0.25
FEWEST_ANSWERS = 5
CAUTION = 0.25
CLEAR_GAIN = 0.15
"""A live version with this many more false alarms catches malware by flagging nearly anything."""


def choose_questions(
    new: Integers, live: Integers, count: int, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """Random flips, and as controls a few rows on which both versions agree. new, live: [rows], verdicts.

    The controls tell labels that bear a version out from labels that are all wrong, or all of one class.
    """

    def in_turn(rows: Integers, groups: Integers) -> Integers:
        rows = rng.permutation(rows)
        return rows[np.argsort(places_in_groups(groups[rows]), kind="stable")]

    count = min(count, MOST_QUESTIONS)
    # Each direction needs its own sample where there are two verdicts. Among many, the flips are one group.
    direction = new if max(new.max(initial=0), live.max(initial=0)) <= 1 else np.zeros_like(new)
    flips = in_turn(np.flatnonzero(new != live), direction)[: count - int(CONTROL_SHARE * count)]
    controls = in_turn(np.flatnonzero(new == live), new)[: int(CONTROL_SHARE * count) if len(flips) else 0]
    return flips, controls


@dataclass(frozen=True)
class Answer:
    outcome: Literal["confirmed", "refuted", "open"]
    text: str


def settle(
    objections: list[Check], traffic: Paired, later: Paired, classes: Classes, policy: Policy
) -> Answer:
    """later: fair labels, and answers to the gate's questions, that came after the held version was trained"""
    flips = later[later.new != later.live]
    count, lost = len(flips.truth), int((flips.live == flips.truth).sum())
    won = int(((flips.new == flips.truth) | (flips.truth == GREY)).sum())
    text = f"Where it differs from the live version, later labels side with it {won:,} times, and against it {lost:,}."
    if len(later.truth) < FEWEST_ANSWERS or not _has_skill(later, classes):
        return Answer("open", text)
    harms, allowed = estimate_harm(traffic, flips, CAUTION), limits(classes, policy)
    # The reference has spoken against it already, so the traffic then gets less leeway.
    leeway = 1 / LEEWAY if any(map(is_of_the_reference, objections)) else LEEWAY
    is_harmless = not any(harms[kind].exceeds(leeway * limit) for kind, limit in allowed.items())
    is_harmless &= count >= min(FEWEST_ANSWERS, harms[ERRORS].flips // 4)
    gain = -harms[FALSE_ALARMS].rise - max(0, harms[MISSES].rise) if classes.malicious else 0
    # To overrule trusted labels, or the live version's sure verdicts, being harmless is not enough.
    must_win = goes_against_reference(objections, allowed) or any(
        each.name in (CHECK_NAME, REPORTS) for each in objections
    )
    has_won = share_bounds(won, won + lost)[0] > 0.5
    if (is_harmless and (has_won or not must_win)) or (gain >= CLEAR_GAIN and has_won):
        return Answer("confirmed", text)
    return Answer("refuted" if count >= FEWEST_ANSWERS and lost >= won else "open", text)


def _has_skill(later: Paired, classes: Classes) -> bool:
    """Whether the labels mostly bear out the verdicts that both versions give. If not, the labels are in doubt."""
    agreed = later[(later.new == later.live) & (later.truth != GREY)]
    is_right = agreed.new == agreed.truth
    if classes.malicious:
        return all(is_right[agreed.new == verdict].mean() >= 0.5 for verdict in np.unique(agreed.new))
    return not len(is_right) or bool(is_right.mean() > 1 / len(classes.names))
