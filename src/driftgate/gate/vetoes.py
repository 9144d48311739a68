"""Checks that no later label can overrule."""

import numpy as np

from driftgate.card import Check
from driftgate.records import Classes, Floats, Integers, Mask

EXPORT_TOLERANCE = 1e-3
FEWEST_ROWS = 30
# A stale baseline can miss two thirds of the malware, so an arm that keeps up may flag several times as much.
MOST_GROWTH = 4.0
MOST_EXTRA_SHARE = 0.1
MOST_SHRINKAGE = 0.5
MOST_MIX_CHANGE = 0.3
COLLAPSED_ABOVE = 0.99
NOISE_DEVIATIONS = 3.0


def veto(name: str, fails: bool, new: float | None, live: float | None, text: str) -> Check:
    return Check(name, "failed" if fails else "passed", new, live, text)


def check_export(trained: Floats, exported: Floats) -> Check:
    """Both are [rows, classes], probabilities."""
    gap = float(np.abs(trained - exported).max())
    if np.isnan(gap):
        return veto("export", True, None, None, "Its probabilities are not finite.")
    text = f"Its exported model differs from the trained one by up to {gap:.3f} in probability."
    return veto("export", gap > EXPORT_TOLERANCE, gap, None, text)


def check_collapse(new: Integers, live: "Integers | None", classes: Classes) -> Check:
    """Both are [rows of every class that it was trained on]. The figure is the commonest verdict's share."""
    counts = np.bincount(new)
    share, live_share = counts.max() / len(new), None if live is None else np.bincount(live).max() / len(live)
    name = classes.names[counts.argmax()]
    text = f"It calls {share:.0%} of its own training samples {name}."
    if share == 1:
        text = f"It calls every sample {name}, even those that it was taught are not."
    return veto("collapse", share == 1, float(share), live_share and float(live_share), text)


def check_protected(flagged: Mask, live_flagged: Mask, limit: float) -> Check:
    """Both are [protected rows]."""
    count = int((flagged & ~live_flagged).sum())
    text = f"It newly flags {count} of the {len(flagged)} protected clean samples (`protected_limit` is {limit:g})."
    return veto(
        "protected set", count > limit * len(flagged), float(flagged.mean()), float(live_flagged.mean()), text
    )


def check_distance(arm: Integers, baseline: Integers, classes: Classes) -> Check:
    """Both are [recent rows]. The figure is the share on which they differ."""
    objections, differ = departures(arm, baseline, classes), float((arm != baseline).mean())
    text = " ".join(objections) or f"It differs from the baseline on {differ:.1%} of recent samples."
    return veto("distance from the baseline", bool(objections), differ, None, text)


def departures(arm_predictions: Integers, baseline_predictions: Integers, classes: Classes) -> list[str]:
    """Why the arm must not go live; empty if nothing speaks against it. Both are [recent rows]."""
    rows = len(arm_predictions)
    if rows < FEWEST_ROWS:
        return []
    arm, baseline = (
        np.bincount(predictions, minlength=len(classes.names))
        for predictions in (arm_predictions, baseline_predictions)
    )
    top = int(arm.argmax())
    if arm[top] >= COLLAPSED_ABOVE * rows and _exceeds(rows - baseline[top], 4 * (rows - arm[top])):
        return [
            f"It has collapsed: it calls {arm[top] / rows:.1%} of recent rows {classes.names[top]}, "
            f"and the baseline {baseline[top] / rows:.1%}."
        ]
    reasons = []
    flagged, usual = arm[classes.malicious_indices].sum(), baseline[classes.malicious_indices].sum()
    most = min(MOST_GROWTH * usual, usual + MOST_EXTRA_SHARE * rows)
    if _exceeds(flagged, most) or _exceeds(MOST_SHRINKAGE * usual, flagged):
        reasons.append(f"It flags {flagged / rows:.1%} of recent rows, and the baseline {usual / rows:.1%}.")
    moved = np.abs(arm - baseline).sum() / 2
    if _exceeds(moved, MOST_MIX_CHANGE * rows):
        gainer = int((arm - baseline).argmax())
        reasons.append(
            f"Its class mix is far from the baseline's: it calls {arm[gainer] / rows:.1%} of recent rows "
            f"{classes.names[gainer]}, and the baseline {baseline[gainer] / rows:.1%}."
        )
    return reasons


def _exceeds(count: float, limit: float) -> bool:
    """By more than a count of this size varies by chance, so that a thin period vetoes nothing."""
    return bool(count - limit > NOISE_DEVIATIONS * np.sqrt(max(count, limit, 1) / 2))
