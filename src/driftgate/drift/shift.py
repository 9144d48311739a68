"""Describes the features that moved: which matter most, and how each looked before and after."""

from collections.abc import Sequence

import numpy as np

from driftgate.drift.attribution import Model, reliance
from driftgate.drift.features import compare_features
from driftgate.drift.novelty import tell_apart
from driftgate.drift.report import Histogram, Kind, MovedFeature, Shift
from driftgate.drift.space import Pair, mean
from driftgate.records import Floats, Matrix

PROBED = 24
SHOWN = 10
BINS = 10


def describe_shift(pair: Pair, names: Sequence[str], periods: Sequence[str], model: Model | None) -> Shift:
    """Ranks by effect, and the largest effects again by effect times the model's reliance."""
    tests = compare_features(pair.before, pair.after)
    drifted = np.flatnonzero(tests.drifted)
    drifted = drifted[np.argsort(-tests.effects[drifted], kind="stable")]
    relied_on: dict[int, float] = {}
    if model and len(drifted):
        probed = drifted[:PROBED]
        relied = reliance(model, pair.after, probed, pair.before)
        relied_on = dict(zip(probed.tolist(), relied.tolist(), strict=True))
        # The added mean keeps a large shift in an ignored feature from sinking out of sight.
        importance = tests.effects[probed] * (relied + relied.mean())
        drifted[:PROBED] = probed[np.argsort(-importance, kind="stable")]
    top = []
    for column in drifted[:SHOWN].tolist():
        before, after = pair.before[:, column], pair.after[:, column]
        top.append(
            MovedFeature(
                name=names[column],
                kind=_kind(np.concatenate([before, after])),
                effect=float(tests.effects[column]),
                q_value=float(tests.q_values[column]),
                reliance=relied_on.get(column),
                mean_before=mean(before),
                mean_after=mean(after),
                blank_before=float(np.isnan(before).mean()),
                blank_after=float(np.isnan(after).mean()),
                histogram=_histogram(before, after),
            )
        )
    separation, separation_p = tell_apart(pair.old_points, pair.new_points)
    return Shift(
        periods=tuple(periods),
        rows_before=len(pair.before),
        rows_after=len(pair.after),
        drifted=tuple(names[column] for column in drifted.tolist()),
        top=tuple(top),
        strength=tests.strength,
        separation=separation,
        separation_p=separation_p,
    )


def _kind(values: Floats) -> Kind:
    filled = values[~np.isnan(values)]
    if np.isin(filled, (0, 1)).all():
        return "binary"
    return "count" if (filled == np.rint(filled)).all() else "continuous"


def _histogram(before: Matrix, after: Matrix) -> Histogram:
    """Bins are named by their lower edge, and the outer two take the outliers."""
    values = np.concatenate([before, after]).astype(np.float64)
    filled = values[~np.isnan(values)]
    edges = np.unique(filled)
    if len(edges) > BINS:
        low, high = np.quantile(filled, (0.01, 0.99))
        edges = np.linspace(low, high if high > low else edges[-1], BINS, endpoint=False)
        edges = np.unique(np.rint(edges)) if _kind(filled) == "count" else edges
    digits = next(digits for digits in range(3, 18) if len({f"{x:.{digits}g}" for x in edges}) == len(edges))
    bins = [f"{edge:.{digits}g}" for edge in edges] + ["blank"] * (len(filled) < len(values))

    def shares(side: Matrix) -> tuple[float, ...]:
        found = np.where(np.isnan(side), len(edges), edges[1:].searchsorted(side, "right"))
        return tuple((np.bincount(found, minlength=len(bins)) / len(side)).round(4).tolist())

    return Histogram(tuple(bins), shares(before), shares(after))
