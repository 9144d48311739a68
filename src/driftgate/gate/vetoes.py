"""Checks that no later label can overrule."""

import numpy as np

from driftgate.card import Check
from driftgate.records import Classes, Floats, Integers, Mask

EXPORT_TOLERANCE = 1e-3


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
