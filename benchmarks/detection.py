"""Measures detection through the production replay, and prints the tables of docs/detection.md.

python benchmarks/detection.py                  # everything; finished runs are kept and skipped
python benchmarks/detection.py headline --jobs 4
python benchmarks/detection.py budget-50 --apigraph FOLDER_OF_NPZ_FILES
"""

import argparse
import json
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pandas as pd
from detection_runs import DATA, EARLY_END, FIGURES, GROUPS, Run, from_published, measure

BEST_PUBLISHED = {10: 84.5, 50: 90.6, 200: 92.7, 400: 93.5}
"""F1 by budget, from the authors' result files: CKLD's at 50, and otherwise HCC's (Chen, Ding and Wagner)"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help=f"groups ({', '.join(GROUPS)}) or single runs")
    parser.add_argument("--apigraph", type=Path, help="APIGraph as published: a folder of npz files")
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results" / "detection")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=10, help="at most this many for a run; 0 only prints")
    parser.add_argument("--plot", type=Path, help="write the headline plot here")
    options = parser.parse_args()

    named = GROUPS | {run.name: [run] for runs in GROUPS.values() for run in runs}
    if unknown := set(options.names) - set(named):
        parser.error(f"there is no {', '.join(unknown)}; choose from {', '.join(named)}")
    runs = [run for name in options.names or GROUPS for run in named[name]]
    options.results.mkdir(parents=True, exist_ok=True)
    files = {run.data: DATA / f"{run.data}.parquet" for run in runs}
    if options.apigraph:
        files["apigraph"] = options.results / "apigraph.parquet"
        from_published(options.apigraph, files["apigraph"])

    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        jobs = [
            pool.submit(run_once, run, seed, files[run.data], options.results)
            for seed in range(options.seeds)
            for run in runs
            if seed < run.seeds
        ]
        for job in jobs:
            job.result()
    for run in runs:
        show(run, options.results)
    if options.plot:
        plot(options.results, options.plot)


def run_once(run: Run, seed: int, file: Path, results: Path) -> None:
    target = results / f"{run.name}.{seed}.json"
    if not target.exists():
        result, rows = measure(run, seed, file)
        np.savez_compressed(target.with_suffix(".npz"), **rows)
        target.with_suffix(".part").write_text(json.dumps(result))
        target.with_suffix(".part").replace(target)
        print(f"{run.name}, seed {seed}: {result['cpu_seconds']:.0f} s of CPU", flush=True)


def load(name: str, results: Path) -> tuple[pd.DataFrame, list[dict]]:
    """A row for each seed, period and model, in percent; and each seed's whole result."""
    found = [json.loads(file.read_text()) for file in sorted(results.glob(f"{name}.*.json"))]
    rows = [row | {"seed": seed} for seed, result in enumerate(found) for row in result["periods"]]
    periods = pd.DataFrame(rows, columns=["seed", "period", "model", *FIGURES])
    periods[list(FIGURES)] = 100 * periods[list(FIGURES)].astype(float)
    return periods, found


def show(run: Run, results: Path) -> None:
    periods, found = load(run.name, results)
    if not found:
        return
    score = "f1" if periods.f1.notna().any() else "accuracy"
    by_seed = periods.groupby(["model", "seed"])[score].mean().unstack()
    by_model = periods.groupby("model")
    table = {score: by_seed.mean(axis=1), "lowest seed": by_seed.min(axis=1), "highest": by_seed.max(axis=1)}
    table["std error"] = by_seed.sem(axis=1)
    table["served minus"] = (by_seed.loc["served"] - by_seed).mean(axis=1)
    table["its std error"] = (by_seed.loc["served"] - by_seed).sem(axis=1)
    table |= {"missed": by_model.missed.mean(), "false alarms": by_model.false_alarms.mean()}
    table["worst period"] = by_model.false_alarms.max()
    if run.data == "apigraph":
        table["f1 to 2014"] = periods[periods.period <= EARLY_END].groupby("model").f1.mean()
        later = periods[periods.period > EARLY_END].groupby("model")
        table |= {"f1 from 2015": later.f1.mean(), "false alarms from 2015": later.false_alarms.mean()}
    decisions = pd.DataFrame([result["decisions"] for result in found]).sum().astype(int).to_dict()
    calibration = 100 * sum(result["calibration_error"] for result in found) / len(found)
    print(f"\n{run.name}: {len(found)} seeds, calibration error {calibration:.2f}%, {decisions}")
    if attacks := [each for result in found for each in result["attacks"]]:
        strict = np.mean([result["detection_at_0.1%"] for result in found])
        shares = (100 * pd.DataFrame(attacks).mean()).round(1).to_dict()
        print(f"detection at 0.1% false alarms: {100 * strict:.1f}; of the malware: {shares}")
    print(pd.DataFrame(table).dropna(axis=1, how="all").round(2).to_string(index_names=False))


def plot(results: Path, target: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.8), layout="constrained")
    by_budget, by_month = figure.subplots(1, 2, width_ratios=(1, 2))
    served = {run.plan.budget: load(run.name, results)[0] for run in GROUPS["headline"][:-1]}
    served = {n: rows for n, rows in served.items() if len(rows)}
    means = {n: rows[rows.model == "served"].f1.mean() for n, rows in served.items() if n}
    by_budget.plot(list(means), list(means.values()), "o-", label="driftgate")
    by_budget.plot(
        list(BEST_PUBLISHED), list(BEST_PUBLISHED.values()), "s--", color="grey", label="best published"
    )
    by_budget.set(xscale="log", xlabel="labels a month", ylabel="F1 (%), mean of 72 months")
    by_budget.set_xticks(list(BEST_PUBLISHED), map(str, BEST_PUBLISHED))
    by_budget.legend()
    lines = [(f"{n} labels a month", rows[rows.model == "served"]) for n, rows in reversed(served.items())]
    for label, rows in [*lines, ("never updated", served[0][served[0].model == "frozen"])]:
        monthly = rows.groupby("period").f1.mean().rolling(3, center=True, min_periods=1).mean()
        by_month.plot(pd.to_datetime(monthly.index), monthly, label=label)
    by_month.set(ylabel="F1 (%), three-month average")
    by_month.legend(ncols=5, loc="lower center", bbox_to_anchor=(0.5, 1), fontsize="small", frameon=False)
    figure.savefig(target, dpi=100)


if __name__ == "__main__":
    main()
