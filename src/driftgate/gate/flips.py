"""Flips: recent rows on which a new version's verdict is not the live one's. Many of them need an explanation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from driftgate.card import Check
from driftgate.gate.reference import ERRORS, FALSE_ALARMS, MISSES, Paired
from driftgate.records import ABSENT, Classes, Floats, Mask

CHECK_NAMES = {FALSE_ALARMS: "newly flagged", MISSES: "newly cleared", ERRORS: "changed verdicts"}
LEEWAY = 1.4
"""Flips are counted at their worst, so they may be this many times what the reference allows."""
UNUSUAL = 2
FEWEST_VERSIONS = 5
FEWEST_FLIPS = 6
RAISED = 0.6
JITTER = 1.5
"""In log-odds."""


@dataclass(frozen=True)
class Harm:
    """One kind of error, in rows of the traffic."""

    flips: int
    """Those that could be such an error."""
    added: float
    """The estimate of how many more of these errors the new version makes than the live one."""
    among: float
    """The rows on which such an error can be made."""

    @property
    def rise(self) -> float:
        return self.added / max(self.among, 1)

    def exceeds(self, limit: float) -> bool:
        return self.added >= FEWEST_FLIPS and self.rise > limit


def is_jitter(new: Floats, live: Floats, threshold: float) -> Mask:
    """Rows that both versions take for malware, and score nearly alike. Both are [rows], scores.

    A raised threshold runs through the thick of the malware, where many such rows cross it from version to version.
    The false-alarm limit and the reference watch over those.
    """
    moved = np.abs(logit(new.clip(0.01, 0.99)) - logit(live.clip(0.01, 0.99)))
    return np.asarray((np.minimum(new, live) > 0.5) & (threshold > RAISED) & (moved < JITTER))


def caution(classes: Classes) -> float:
    """For labels that the version has learned. Those that spoke against a flip have mostly undone it, and are gone."""
    return 3 if classes.malicious else 1


def estimate_harm(
    traffic: Paired, sample: Paired, caution: float, *, is_untaught: bool = False
) -> dict[str, Harm]:
    """For every kind of error, whether or not the stream has it.

    A flip with a label speaks for itself. The others are taken to be wrong as often as the flips in `sample`,
    after `caution` wrong ones are added to those. So with no sample, they all count as wrong.
    If the version has learned no new label, its flips are mostly chance, and half count as right besides.
    """

    def tally(in_traffic: Mask, in_sample: Mask) -> tuple[int, float, float]:
        """-> the flips, those on which the live version was right, and those on which the new one is"""
        rows, seen = traffic[in_traffic], sample[in_sample & (sample.truth != ABSENT)]
        each = (rows.truth == ABSENT).sum() / (len(seen.truth) + caution)
        lost = (rows.live == rows.truth).sum() + each * ((seen.live == seen.truth).sum() + caution)
        won = (rows.new == rows.truth).sum() + each * (
            (seen.new == seen.truth).sum() + caution * is_untaught / 2
        )
        return len(rows.truth), float(lost), float(won)

    changed, lost, won = tally(traffic.new != traffic.live, sample.new != sample.live)
    flagged, false_alarms, catches = tally(traffic.new > traffic.live, sample.new > sample.live)
    cleared, misses, pardons = tally(traffic.new < traffic.live, sample.new < sample.live)
    malicious = float(((traffic.new == 1) & (traffic.live == 1)).sum()) + catches + misses
    return {
        ERRORS: Harm(changed, lost - won, len(traffic.new)),
        FALSE_ALARMS: Harm(flagged, false_alarms - pardons, len(traffic.new) - malicious),
        MISSES: Harm(cleared, misses - catches, malicious),
    }


def usual_flips(earlier: Sequence[Sequence[Check]]) -> dict[str, float]:
    """By check, the median share that flipped in the versions that had these checks."""
    shares = {
        name: [c.new or 0 for checks in earlier for c in checks if c.name == name]
        for name in CHECK_NAMES.values()
    }
    return {name: float(np.median(found)) for name, found in shares.items() if len(found) >= FEWEST_VERSIONS}


def check_flips(
    harms: Sequence[Mapping[str, Harm]], allowed: Mapping[str, float], usual: Mapping[str, float]
) -> list[Check]:
    """harms: on each window of the traffic. A check shows the first that it objects to, or else the first."""
    checks = []
    for kind, limit in allowed.items():
        name = CHECK_NAMES[kind]
        most = max(LEEWAY * limit, UNUSUAL * usual.get(name, 0))
        too_many = [each[kind] for each in harms if each[kind].exceeds(most)]
        harm = too_many[0] if too_many else harms[0][kind]
        text = {
            FALSE_ALARMS: f"It flags {harm.flips:,} recent samples that the live version passes.",
            MISSES: f"It passes {harm.flips:,} recent samples that the live version flags.",
            ERRORS: f"It changes the verdict on {harm.flips:,} recent samples.",
        }[kind]
        if too_many:
            text += (
                f" Too few labels bear that out, so {kind} may rise by {100 * min(1, harm.rise):.1f} points."
            )
        share = min(1.0, harm.flips / max(harm.among, 1))
        checks.append(Check(name, "needs labels" if too_many else "passed", share, usual.get(name), text))
    return checks
