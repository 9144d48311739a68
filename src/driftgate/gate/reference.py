"""Checks a new version beside the live one, on labels that were trusted before its cycle began."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from driftgate.card import Check, Policy, Result
from driftgate.gate.evidence import FAIR
from driftgate.gate.intervals import share_bounds
from driftgate.metrics import places_in_groups
from driftgate.records import Classes, Integers, Mask, Sampling

FALSE_ALARMS, MISSES, ERRORS = "false alarms", "misses", "errors"
SUFFIX = "on the reference"
MOST_NEW_FALSE_ALARMS = 0.01
LEARNED_WEIGHT = 1.4
"""Both versions have learned most of the reference, where a loss shows smaller than it is on new rows."""
SLIDE_LIMIT = 1.2
"""A run of versions may lose this many times what one version may."""
STALE_ABOVE = 1.5
SLIDE_KEPT = 0.98
FEWEST_ROWS_SLID = 8
DISPUTED_SHARE, FEWEST_LOST = 0.6, 4


@dataclass(frozen=True)
class Paired:
    """Two versions' verdicts on the same rows. Each array is [rows]; see `metrics.verdicts`."""

    new: Integers
    live: Integers
    truth: Integers
    """ABSENT where it is unknown"""

    def __getitem__(self, rows: Integers | Mask) -> "Paired":
        return Paired(self.new[rows], self.live[rows], self.truth[rows])


def choose_reference(
    classes: Integers, sampling: Integers, is_held_out: Mask, periods: Integers, digests: Integers, most: int
) -> Integers:
    """Indices of at most `most` distinct rows, shared evenly among the classes. All arguments are [labels].

    Held-out labels come first, then fair ones, then the newest. The queue's hard cases are left out, because
    any two versions differ on those.
    """
    order = np.lexsort((digests, -periods, ~np.isin(sampling, FAIR), ~is_held_out))
    order = order[~np.isin(sampling[order], (Sampling.DELIBERATE, Sampling.QUESTION))]
    order = order[np.sort(np.unique(digests[order], return_index=True)[1])]
    places = places_in_groups(classes[order])
    return np.sort(order[np.argsort(places, kind="stable")[:most]])


def limits(classes: Classes, policy: Policy) -> dict[str, float]:
    """How far one version may raise each kind of error that this stream has."""
    if not classes.malicious:
        return {ERRORS: policy.newly_missed_limit}
    return {
        FALSE_ALARMS: max(MOST_NEW_FALSE_ALARMS, policy.false_alarm_limit),
        MISSES: policy.newly_missed_limit,
    }


def check_reference(
    reference: Paired,
    is_held_out: Mask,
    allowed: Mapping[str, float],
    slide: Mapping[str, float],
    traffic: Paired,
    *,
    is_disputed: bool = False,
) -> tuple[list[Check], dict[str, float]]:
    """Also gives the new slide: a fading cumulative sum (CUSUM) of each kind's rises, never below zero.

    A model slowly forgets rows that it once knew by heart, which harms nobody. So a slide stops only a version
    whose verdicts on the traffic move the same way.

    is_disputed: many reports go against sure verdicts. If they are right, no trusted label need suffer, and if they
    are wrong, little of it shows on labels that the model knows by heart. So less is allowed.
    """
    more_flagged = int((traffic.new > traffic.live).sum() - (traffic.new < traffic.live).sum())
    leans = {FALSE_ALARMS: more_flagged > 0, MISSES: more_flagged < 0, ERRORS: True}
    checks, slid = [], {}
    for kind, limit in allowed.items():
        is_prone = _prone_to(kind, reference.truth)
        rows, weights = reference[is_prone], np.where(is_held_out[is_prone], 1, LEARNED_WEIGHT)
        count = len(rows.truth)
        if not count:
            continue
        new, live = rows.new != rows.truth, rows.live != rows.truth
        worse, better = int((new & ~live).sum()), int((live & ~new).sum())
        rise = float(weights @ new - weights @ live) / count
        slid[kind] = max(0.0, SLIDE_KEPT * slide.get(kind, 0) + rise)
        has_jumped = rise > limit and share_bounds(worse, worse + better)[0] > 0.5
        has_jumped |= is_disputed and rise > DISPUTED_SHARE * limit and worse - better >= FEWEST_LOST
        has_slid = (
            rise > 0 and leans[kind] and slid[kind] > max(SLIDE_LIMIT * limit, FEWEST_ROWS_SLID / count)
        )
        text = (
            f"It makes {new.sum():,} {kind} on {count:,} trusted labels, and the live version {live.sum():,}."
        )
        if has_slid and not has_jumped:
            text += f" Over the last versions, {kind} have risen by {100 * slid[kind]:.1f} points."
        result: Result = "needs labels" if has_jumped or has_slid else "passed"
        checks.append(Check(f"{kind} {SUFFIX}", result, float(new.mean()), float(live.mean()), text))
    return checks, slid


def check_reversal(reference: Paired, trusted: int) -> list[Check]:
    """A version that gets most of most classes wrong, where the live one is right, always waits for a person."""
    right = reference[reference.live == reference.truth]
    lost = [(right.new[right.truth == each] != each).mean() > 0.5 for each in np.unique(right.truth)]
    if sum(lost) <= len(lost) / 2:
        return []
    text = (
        f"It reverses {(right.new != right.truth).sum():,} of {len(right.truth):,} verdicts that trusted labels "
        "bear out. Either the labels have changed their meaning, or the new ones are wrong. Promoting it "
        f"discards most of the {trusted:,} labels that the live version knows."
    )
    return [
        Check(
            f"verdicts reversed {SUFFIX}", "needs a person", float((right.new != right.truth).mean()), 0, text
        )
    ]


def is_of_the_reference(check: Check) -> bool:
    return check.name.endswith(SUFFIX)


def goes_against_reference(checks: Sequence[Check], allowed: Mapping[str, float]) -> bool:
    """Whether a version errs so much more on the reference that, if it is right, those labels must be stale."""
    most = {f"{kind} {SUFFIX}": STALE_ABOVE * limit for kind, limit in allowed.items()}
    objections = [check for check in checks if check.result != "passed" and is_of_the_reference(check)]
    return any((check.new or 0) - (check.live or 0) > most.get(check.name, 0) for check in objections)


def _prone_to(kind: str, truth: Integers) -> Mask:
    return np.asarray(np.ones(len(truth), bool) if kind == ERRORS else truth == (kind == MISSES))
