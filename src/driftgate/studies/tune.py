"""The paper's search, one setting at a time. One later period chooses, and the next one checks the choice.

It goes by macro-F1: where one class is large, accuracy would choose settings that never predict the others.
"""

from collections.abc import Mapping
from functools import partial

import pandas as pd
import tomlkit

from driftgate.recipe import Recipe
from driftgate.reports.charts import timeline
from driftgate.reports.wording import percent, points
from driftgate.studies.dataset import Dataset
from driftgate.studies.design import Design, TemporalSplit, keep_labels
from driftgate.studies.findings import Findings, Table
from driftgate.studies.runner import Runner, Trial
from driftgate.studies.trial import as_frame, trial

WEIGHTS = (0.1, 1, 2, 5, 10, 15, 20, 30, 50)
GRIDS = {
    "pseudo_label_weight": ("pseudo-label", WEIGHTS),
    "confidence": ("pseudo-label", (0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)),
    "consistency_weight": ("pi-model", WEIGHTS),
    "noise": ("pi-model", (0.01, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5)),
}
"""For each setting, the method that it is tried on, and its values."""
PAPER_START = {"pseudo_label_weight": 30.0, "confidence": 0.9, "consistency_weight": 30.0, "noise": 0.1}


def tune(runner: Runner, data: Dataset, design: Design, ratio: float) -> Findings:
    split, preset = TemporalSplit(data, design, later_needed=2), design.recipe
    choosing, checking = names = [data.period_name(period) for period in split.later[:2]]
    tests = [split.drawn_from(period, design.rows // 2) for period in split.later[:2, None]]
    runs = keep_labels(split.training.labels, ratio, design.runs, design.seed)

    def tried(method: str, recipe: Recipe, changes: Mapping[str, float]) -> Trial:
        return partial(
            trial, split.training, runs, tests, method, recipe.model_copy(update=changes), design.seed
        )

    start = PAPER_START if design.preset == "paper" else {name: getattr(preset, name) for name in GRIDS}
    search = {
        (setting, value): tried(method, preset, start | {setting: value})
        for setting, (method, values) in GRIDS.items()
        for value in sorted(map(float, {*values, start[setting]}))
    }
    scores = as_frame(runner.run(search), ["setting", "value"], names)
    means = (
        scores[scores["tested_on"] == choosing].groupby(["setting", "value"], sort=False)["macro_f1"].mean()
    )
    best = {setting: _best(means[setting], start[setting]) for setting in GRIDS}

    finals = {
        (settings, method): tried(method, preset, changes)
        for settings, changes in (("preset", {}), ("tuned", best))
        for method in design.with_baseline
    }
    checks = as_frame(runner.run(finals), ["settings", "method"], names)
    final = checks.pivot_table("macro_f1", ["settings", "method"], "tested_on", sort=False)
    results = means.reset_index()
    results["chosen"] = results["value"] == results["setting"].map(best)
    arms = {settings: final.loc[settings, choosing].idxmax() for settings in ("preset", "tuned")}
    gain = final.loc[("tuned", arms["tuned"]), checking] - final.loc[("preset", arms["preset"]), checking]
    return Findings(
        "tune",
        f"In {checking}, which had no part in the choice, tuned {arms['tuned']} has {points(gain)} points "
        f"of macro-F1 beside the preset's {arms['preset']}.{'' if gain > 0 else ' Keep the preset.'}",
        f"{split.describe()} {runs.known[0].sum():,} rows are labeled. Chosen by macro-F1 in {choosing}.",
        results,
        [_table(final)],
        [
            timeline(name, [f"{v:g}" for v in means[name].index], {GRIDS[name][0]: list(means[name])})
            for name in GRIDS
        ],
        {"runs": scores, "checks": checks},
        _settings(design, arms["tuned"], best),
    )


def _best(scores: pd.Series, start: float) -> float:
    """A tie is no reason to move."""
    return float(scores.idxmax() if scores.max() > scores[start] else start)


def _table(final: pd.DataFrame) -> Table:
    rows = [(f"{method}, {settings}", *map(percent, row)) for (settings, method), row in final.iterrows()]
    choosing, checking = final.columns
    return Table("Macro-F1", ("method", f"{choosing} (chooses)", f"{checking} (checks)"), rows)


def _settings(design: Design, arm: str, best: Mapping[str, float]) -> str:
    recipe = design.recipe
    lengths = (
        recipe.model_dump(include={"epochs", "ramp_up_epochs", "ramp_down_epochs"}) if design.epochs else {}
    )
    # Inline, so that it can be pasted anywhere without taking the lines below it into a table.
    training = tomlkit.inline_table()
    training.update({**best, **lengths})
    arms = list(design.with_baseline)
    return tomlkit.dumps({"preset": design.preset, "arms": arms, "default_arm": arm, "training": training})
