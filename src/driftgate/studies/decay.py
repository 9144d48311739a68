"""How models that are never updated fare in later periods, with and without newer unlabeled rows."""

from dataclasses import astuple
from functools import partial

import numpy as np
import pandas as pd

from driftgate.records import BASELINE
from driftgate.reports.charts import Chart
from driftgate.reports.wording import UNDEFINED, percent, points
from driftgate.studies import figures
from driftgate.studies.dataset import Dataset
from driftgate.studies.design import Design, TemporalSplit, keep_labels, span_of
from driftgate.studies.findings import Findings, Table
from driftgate.studies.runner import Runner
from driftgate.studies.trial import FIGURES, LabeledRows, Runs, as_frame, trial

MOVING_AVERAGE = 5
STRETCHES = 6
QUARTILES = {"lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75}
SAME, NEWER = "same", "newer"


def decay(runner: Runner, data: Dataset, design: Design, ratio: float) -> Findings:
    split, recipe, seed = TemporalSplit(data, design, later_needed=2), design.recipe, design.seed
    names = [data.period_name(period) for period in split.later]
    tests = [split.drawn_from(period, design.rows // 2) for period in split.later[:, None]]
    runs = keep_labels(split.training.labels, ratio, design.runs, seed)
    # Periods that supply the newer rows test no model that learned from them.
    newer = min(design.periods, len(names) // 2)
    newer_rows = split.drawn_from(split.later[:newer], int((~runs.known[0]).sum()))
    renewed = _renewed(split.training, runs, newer_rows)
    trials = {
        (method, SAME): partial(trial, split.training, runs, tests, method, recipe, seed)
        for method in design.with_baseline
    } | {
        (method, NEWER): partial(trial, *renewed, tests[newer:], method, recipe, seed)
        for method in design.with_baseline[1:]
    }
    scores = as_frame(runner.run(trials), ["method", "unlabeled"], names)
    by_model = scores.pivot(index=["tested_on", "run"], columns=["method", "unlabeled"], values=list(FIGURES))
    results = _quartiles(scores)
    return Findings(
        "decay",
        _headline(by_model.dropna()),
        f"{split.describe()} {runs.known[0].sum():,} rows are labeled. Newer unlabeled rows come from "
        f"{span_of(names[:newer])}. Tested on up to {design.rows // 2:,} rows of each later period.",
        results,
        [_table(by_model[figure], title, names, newer) for figure, title in FIGURES.items()],
        [_chart(results, names, unlabeled) for unlabeled in (SAME, NEWER)],
        {"runs": scores},
    )


def _renewed(training: LabeledRows, runs: Runs, newer: LabeledRows) -> tuple[LabeledRows, Runs]:
    """The same labels and number of rows, with newer rows in the place of unlabeled ones."""
    rows, count = runs.rows.copy(), len(newer.labels)
    rows[:, rows.shape[1] - count :] = len(training.labels) + np.arange(count)
    blind = LabeledRows(newer.features, np.zeros_like(newer.labels), newer.digests)
    joined = LabeledRows(*map(np.concatenate, zip(astuple(training), astuple(blind), strict=True)))
    return joined, Runs(rows, runs.known)


def _quartiles(scores: pd.DataFrame) -> pd.DataFrame:
    grouped = scores.groupby(["method", "unlabeled", "tested_on"], sort=False)
    results = pd.DataFrame({name: grouped["accuracy"].quantile(share) for name, share in QUARTILES.items()})
    by_model = results.groupby(level=["method", "unlabeled"])
    averaged = by_model.transform(lambda values: values.rolling(MOVING_AVERAGE, min_periods=1).mean())
    return results.join(averaged.add_suffix("_averaged")).reset_index(names=["method", "unlabeled", "period"])


def _headline(scores: pd.DataFrame) -> str:
    """scores: [periods and runs, figures and models], of the periods that tested them all"""
    accuracy, macro_f1 = (scores[figure].mean() for figure in FIGURES)
    gains, f1_gains = (means - means[BASELINE, SAME] for means in (accuracy, macro_f1))

    def best(unlabeled: str) -> str:
        model = gains.drop(BASELINE, level="method").xs(unlabeled, level="unlabeled").idxmax(), unlabeled
        return f"{points(gains[model])} points ({model[0]}; {points(f1_gains[model])} in macro-F1)"

    return (
        f"Over {span_of(list(scores.index.unique('tested_on')))} the baseline's accuracy averages "
        f"{percent(accuracy[BASELINE, SAME])}. Beside it, the most accurate method has {best(SAME)}, "
        f"and with newer unlabeled rows {best(NEWER)}."
    )


def _table(scores: pd.DataFrame, title: str, names: list[str], newer: int) -> Table:
    rest = np.array_split(np.array(names[newer:]), min(STRETCHES, len(names) - newer))
    rows = []
    for stretch in (names[:newer], *map(list, rest)):
        baseline, *others = scores.loc[stretch].mean()
        gains = (UNDEFINED if np.isnan(other) else points(other - baseline) for other in others)
        rows.append((span_of(stretch), percent(baseline), *gains))
    models = (method if unlabeled == SAME else f"{method}, newer rows" for method, unlabeled in scores)
    return Table(f"The baseline's mean {title}, and the others' gain in points", ("periods", *models), rows)


def _chart(results: pd.DataFrame, names: list[str], unlabeled: str) -> Chart:
    shown = results[(results["unlabeled"] == unlabeled) | (results["method"] == BASELINE)]
    columns = [f"{name}_averaged" for name in QUARTILES]
    series = {method: part[columns].to_numpy().T for method, part in shown.groupby("method", sort=False)}
    rows = "of the labels' own periods" if unlabeled == SAME else "of newer periods"
    title = f"Unlabeled rows {rows}: quartiles of accuracy, averaged over {MOVING_AVERAGE} periods"
    return figures.quartiles(title, names, series)
