"""What unlabeled rows add to the baseline, for each share of the rows that has a label."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations, count
from math import comb

import numpy as np
import pandas as pd
from scipy import stats

from driftgate.records import BASELINE, Floats
from driftgate.reports.wording import UNDEFINED, number, percent, points
from driftgate.studies.dataset import Dataset
from driftgate.studies.design import Design, TemporalSplit, keep_labels, label_count
from driftgate.studies.figures import boxes, share_name
from driftgate.studies.findings import Findings, Table
from driftgate.studies.runner import Runner
from driftgate.studies.trial import FIGURES, LABELED_ONLY, as_frame, trial

LEVEL = 0.05


def label_ratio(runner: Runner, data: Dataset, design: Design, ratios: Sequence[float]) -> Findings:
    split, recipe = TemporalSplit(data, design), design.recipe
    methods = (*design.with_baseline, *([LABELED_ONLY] if recipe.epochs else []))
    kept = {
        ratio: keep_labels(split.training.labels, ratio, design.runs, design.seed) for ratio in sorted(ratios)
    }
    trials = {
        (ratio, method): partial(trial, split.training, runs, [split.test], method, recipe, design.seed)
        for ratio, runs in kept.items()
        for method in methods
    }
    scores = as_frame(runner.run(trials), ["ratio", "method"], [split.span])
    accuracy = scores.pivot(index=["ratio", "run"], columns="method", values="accuracy")[list(methods)]
    tested = {ratio: pairwise(accuracy.loc[ratio, list(design.with_baseline)]) for ratio in kept}
    tests = pd.concat(tested, names=["ratio"]).reset_index("ratio")

    results = scores.groupby(["ratio", "method"], sort=False)[list(FIGURES)].mean().reset_index()
    results.insert(1, "labels", [label_count(split.training.labels, ratio) for ratio in results["ratio"]])
    results["gain"] = results["accuracy"] - results.groupby("ratio")["accuracy"].transform("first")
    return Findings(
        "label-ratio",
        _headline(tests, results, design),
        f"{split.describe()} Tested on {len(split.test.labels):,} other rows of those periods.",
        results,
        [*(_gains(results, methods, figure) for figure in FIGURES), _tests(tests)],
        [
            boxes(f"Accuracy with {share_name(ratio)} labeled", dict(accuracy.loc[ratio].items()))
            for ratio in kept
        ],
        {"runs": scores, "tests": tests},
        has_small_charts=True,
    )


def _headline(tests: pd.DataFrame, results: pd.DataFrame, design: Design) -> str:
    if design.runs < (needed := fewest_runs(len(design.with_baseline))):
        return f"There are too few runs for any difference to be significant. That takes --runs {needed}."
    wins = tests[(tests["first"] == BASELINE) & (tests["winner"] == tests["second"])]
    if wins.empty:
        return "No method is significantly more accurate than the baseline at any ratio."
    best = wins.iloc[wins["difference"].argmax()]
    macro_f1 = results[results["ratio"] == best["ratio"]].set_index("method")["macro_f1"]
    return (
        f"The largest significant gain is {points(best['difference'])} points, "
        f"by {best['winner']} with {share_name(best['ratio'])} of the rows labeled. "
        f"In macro-F1 it is {points(macro_f1[best['winner']] - macro_f1[BASELINE])}."
    )


def _gains(results: pd.DataFrame, methods: Sequence[str], figure: str) -> Table:
    rows = []
    for (ratio, labels), part in results.groupby(["ratio", "labels"]):
        baseline, *others = part[figure]
        rows.append(
            (
                share_name(ratio),
                f"{labels:,}",
                percent(baseline),
                *(points(other - baseline) for other in others),
            )
        )
    note = (
        f"The baseline takes as many steps as the methods. {LABELED_ONLY} is the baseline of the authors' code, "
        "whose epochs pass over the labeled rows alone."
    )
    title = f"The baseline's {FIGURES[figure]}, and the others' gain in points"
    return Table(
        title,
        ("labeled", "labels", *methods),
        rows,
        note if LABELED_ONLY in methods and figure == "accuracy" else "",
    )


def _tests(tests: pd.DataFrame) -> Table:
    rows = [
        (
            share_name(ratio),
            number(part["friedman_p"].iloc[0]) if part["friedman_p"].notna().all() else UNDEFINED,
            *(f"{row.winner or 'unclear'} (p {row.holm_p:.2g})" for row in part.itertuples()),
        )
        for ratio, part in tests.groupby("ratio")
    ]
    pairs = dict.fromkeys(tests["first"] + " or " + tests["second"])
    note = "Friedman's test over the runs, then Wilcoxon's on each pair with Holm's correction, at 5%."
    return Table("Which is more accurate", ("labeled", "Friedman p", *pairs), rows, note)


def fewest_runs(methods: int) -> int:
    """With fewer, even a method that wins every run is not significant."""
    return next(runs for runs in count(1) if comb(methods, 2) * 2 / 2**runs < LEVEL)


def friedman(scores: pd.DataFrame) -> float | None:
    """scores: [runs, methods] -> p. It takes three methods, and a run in which they are not all tied."""
    if scores.shape[1] < 3 or scores.nunique(axis=1).max() == 1:
        return None
    return float(stats.friedmanchisquare(*scores.to_numpy().T).pvalue)


def holm(p_values: Floats) -> Floats:
    """[tests] -> the same, corrected for their number"""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.asarray(np.minimum(stepped, 1)[np.argsort(order)])


def pairwise(scores: pd.DataFrame) -> pd.DataFrame:
    """scores: [runs, methods] -> a row for each pair. `winner` is empty unless both tests agree on one."""
    pairs = pd.DataFrame(combinations(scores.columns, 2), columns=["first", "second"])
    differences = [(scores[second] - scores[first]).round(12) for first, second in pairs.to_numpy()]
    overall = friedman(scores)
    pairs["difference"] = [runs.mean() for runs in differences]
    pairs["friedman_p"] = overall
    pairs["holm_p"] = holm(
        np.array([stats.wilcoxon(runs).pvalue if runs.any() else 1 for runs in differences])
    )
    # The ranks decide the direction: one collapsed run can turn the mean against them.
    leader = pairs["second"].where([_signed_ranks(runs) > 0 for runs in differences], pairs["first"])
    pairs["winner"] = leader.where((pairs["holm_p"] < LEVEL) & (overall is None or overall < LEVEL), "")
    return pairs


def _signed_ranks(differences: pd.Series) -> float:
    untied = differences[differences != 0]
    return float((np.sign(untied) * untied.abs().rank()).sum())
