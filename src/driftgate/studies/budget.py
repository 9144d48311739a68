"""What each number of labels a period buys: a replay of the stream for each."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from driftgate.config import Settings
from driftgate.errors import InputError
from driftgate.records import BASELINE, FROZEN, SERVED, Floats, Integers
from driftgate.reports.charts import timeline
from driftgate.reports.wording import UNDEFINED, model_name, percent
from driftgate.studies.dataset import Dataset
from driftgate.studies.findings import Findings, Table
from driftgate.studies.runner import Runner
from driftgate.tables.choices import Choices
from driftgate.tables.writing import write_table
from driftgate.workflows.replay.run import ReplayPlan, replay
from driftgate.workflows.replay.scoring import FIGURES

MODELS = (SERVED, BASELINE, FROZEN)
TITLES = {
    "f1": "F1",
    "missed": "missed",
    "false_alarms": "false alarms",
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
}
CLOSE_ENOUGH = 0.01


def budget(
    runner: Runner,
    data: Dataset,
    plan: ReplayPlan,
    budgets: Sequence[int],
    runs: int,
    most_rows: int | None,
    seed: int,
) -> Findings:
    """Only labeled rows are replayed, since only they can be picked and marked."""
    periods = _periods(data, plan, most_rows, seed)
    rows = np.concatenate(periods)
    # The table lacks the ignored features already, and a whole replay is one worker's task.
    settings = data.stream.settings.model_copy(update={"ignored_features": (), "dask_scheduler": None})
    plan = replace(
        plan,
        period=data.stream.calendar.unit,
        clean_label=data.classes.clean,
        choices=Choices(minus_one="class", keep_class=data.classes.names),
    )
    with TemporaryDirectory(prefix="driftgate-study-") as scratch:
        write_table(file := Path(scratch) / "rows.parquet", _batches(data, periods))
        table = file.read_bytes()
    trials = {
        (count, run): partial(
            _trial, table, replace(plan, budget=count), settings.model_copy(update={"seed": seed + run})
        )
        for count in sorted(budgets)
        for run in range(runs)
    }
    found = runner.run(trials)
    scores = pd.DataFrame(
        [
            (*key, model, *figures)
            for key, result in found.items()
            for model, figures in zip(MODELS, result, strict=True)
        ],
        columns=["budget", "run", "model", *FIGURES],
    )
    setup = (
        f"{data.name}: {len(rows):,} labeled rows in {len(periods)} periods, of which {plan.initial} start the model; "
        f"picks: {plan.select}; preset {settings.preset}; means over the periods and {runs} runs; seed {seed}."
    )
    return _findings(scores, setup, FIGURES[:3] if data.classes.malicious else FIGURES[3:])


def _periods(data: Dataset, plan: ReplayPlan, most_rows: int | None, seed: int) -> list[Integers]:
    """The rows of each period."""
    periods, rng = np.unique(data.periods), np.random.default_rng(seed)
    if plan.until:
        periods = periods[periods <= data.stream.calendar.parse(plan.until)]
    if len(periods) <= plan.initial:
        raise InputError(
            f"This study needs a period after the {plan.initial} that start the model, but {data.name} has labels "
            f"in {len(periods)}. Check --initial, --until, --period and --time-column."
        )
    return [
        np.sort(rng.permutation(np.flatnonzero(data.periods == period))[:most_rows]) for period in periods
    ]


def _batches(data: Dataset, periods: list[Integers]) -> Iterator[dict[str, Any]]:
    for rows in periods:
        start = data.stream.calendar.start(int(data.periods[rows[0]]))
        yield {
            "id": rows.astype(str),
            "seen_at": [start] * len(rows),
            "label": np.array(data.classes.names)[data.labels[rows]],
            **{f"feature {place}": column for place, column in enumerate(data.features(rows).T)},
        }


def _trial(table: bytes, plan: ReplayPlan, settings: Settings) -> Floats:
    """table: Parquet, which travels to a worker on any machine -> [MODELS, FIGURES], NaN where undefined"""
    # The alarms of a replay are simulated.
    logging.getLogger("driftgate.workflows.reporting.write").setLevel(logging.ERROR)
    with TemporaryDirectory(prefix="driftgate-study-") as scratch:
        (file := Path(scratch) / "rows.parquet").write_bytes(table)
        summary = replay(file, plan, settings).summary()
    return np.array([[summary[model][name] for name in FIGURES] for model in MODELS], float)


def _findings(scores: pd.DataFrame, setup: str, figures: Sequence[str]) -> Findings:
    means = scores.groupby(["model", "budget"], sort=False)[list(FIGURES)].mean()
    main = figures[0]
    if means[main].isna().all():
        raise InputError(
            "No later period has a malicious label, so there is nothing to detect. Check --until."
        )
    served = means.loc[SERVED, main]
    enough = served.index[served >= served.max() - CLOSE_ENOUGH][0]
    columns = {TITLES[name]: means.loc[SERVED, name] for name in figures}
    columns |= {f"{TITLES[main]}, {model_name(model)}": means.loc[model, main] for model in MODELS[1:]}
    rows = [
        (f"{count:,}", *(UNDEFINED if np.isnan(value) else percent(value, 2) for value in values))
        for count, values in pd.DataFrame(columns).iterrows()
    ]
    lines = {model_name(model): list(means.loc[model, main]) for model in MODELS}
    return Findings(
        "budget",
        f"{enough:,} labels a period give {percent(served[enough])} {TITLES[main]}. No smaller budget that was "
        f"tried comes within a point of the best, {percent(served.max())}.",
        setup,
        means.reset_index(),
        [Table("The live version", ("labels a period", *columns), rows)],
        [timeline(f"Mean {TITLES[main]}, by labels a period", [row[0] for row in rows], lines)],
        {"runs": scores},
    )
