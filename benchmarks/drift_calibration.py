"""How often reports raise false alarms, and how often they find what was planted. All rows are synthetic.

python benchmarks/drift_calibration.py [quiet] [planted] [clusters] [relabeled] [slices]
"""

import logging
import sys
import tempfile
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from driftgate.drift.alarms import ringing
from driftgate.drift.features import compare_features
from driftgate.drift.novelty import find_clusters
from driftgate.drift.sampling import MOST_ROWS, one_copy_each
from driftgate.drift.space import Pair
from driftgate.workflows.admin.setup import init
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.reporting.observe import observe
from driftgate.workflows.reporting.views import view_report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from synthetic_rows import Population, digests, named_slices

FEATURES = 540
STREAMS = 2
QUIET = ((500, "none", 100), (500, "bursts", 100), (10_000, "none", 50), (10_000, "bursts", 10))
"""Rows, repeats and periods."""
CLUSTERS = ((20, 3), (10, 3))
"""How many features mark the cluster, and by how many standard deviations."""
SEEDS = 200
CLUSTER_SEEDS = 40
RELABELED = 10
LABELS = 100
DRAWS = {"none": "draw", "bursts": "bursts"}


class Weeks:
    """A stream through the real ingest, cycle and report. Five continuous features decide the label."""

    def __init__(self, stream, population):
        self.stream, self.population, self.week = stream, population, 0

    def add(self, rows, **labelling):
        self.store(rows, **labelling)
        observe(self.stream)
        return view_report(self.stream).report

    def store(self, rows, labels=LABELS, deciding=slice(-5, None)):
        score = (rows / self.population.deviations)[:, deciding].sum(axis=1)
        names = np.where(np.arange(len(rows)) < labels, np.where(score > 1, "malware", "clean"), "")
        table = pd.DataFrame(rows, columns=[f"f{n}" for n in range(FEATURES)])
        seen_at = str(date(2026, 1, 5) + timedelta(weeks=self.week))
        ingest(self.stream, pd.concat([table, pd.DataFrame({"label": names, "seen_at": seen_at})], axis=1))
        self.week += 1


@contextmanager
def trained(population, first_rows):
    with tempfile.TemporaryDirectory() as folder:
        weeks = Weeks(init(Path(folder)), population)
        weeks.add(first_rows, labels=2000)
        run_cycle(weeks.stream)
        yield weeks
        weeks.stream.home.database.close()


def quiet():
    """The model of each stream's first week stays live throughout."""
    print("rows | repeats | periods | alarms | alarms with no history | features a period")
    for index, (rows, repeats, periods) in enumerate(QUIET):
        reports = []
        for seed in range(STREAMS):
            population = Population(100 * index + seed)
            draw = getattr(population, DRAWS[repeats])
            with trained(population, draw(rows)) as weeks:
                reports += [weeks.add(draw(rows)) for _ in range(periods // STREAMS)]
        alarms = sum(bool(report.alarms) for report in reports)
        unmuted = sum(bool(ringing(report.signals, [])) for report in reports)
        flagged = np.mean([len(report.drifted_features) for report in reports])
        print(rows, repeats, len(reports), alarms, unmuted, f"{flagged:.3f}", sep=" | ")


def planted():
    for repeats, how in DRAWS.items():
        named = 0
        for seed in range(SEEDS):
            population = Population(1000 + seed)
            draw = getattr(population, how)
            before, shifted = draw(2000), population.random.choice(FEATURES, 10, replace=False)
            drifted = compare_features(*_distinct(before, draw(2000, shifted))[:2]).drifted
            named += drifted[shifted].sum() >= 9 and drifted.sum() - drifted[shifted].sum() <= 1
        print(f"repeats {repeats}: at least 9 of 10 named, and at most 1 other, in {named} of {SEEDS} seeds")


def clusters():
    for repeats, how in DRAWS.items():
        found = np.zeros(len(CLUSTERS), int)
        for seed in range(CLUSTER_SEEDS):
            population = Population(3000 + seed)
            before, rest = (getattr(population, how)(rows) for rows in (2000, 1960))
            for index, (marks, by) in enumerate(CLUSTERS):
                cluster = population.draw(40, population.random.choice(FEATURES, marks, replace=False), by)
                found[index] += _is_found(before, cluster, rest)
        print(f"repeats {repeats}: clusters {CLUSTERS} found in {found} of {CLUSTER_SEEDS} seeds")


def relabeled():
    """Other features come to decide the label, while the rows stay as they were."""
    rang = 0
    for seed in range(RELABELED):
        population = Population(2000 + seed)
        with trained(population, population.draw(2000)) as weeks:
            weeks.add(population.draw(2000))
            report = weeks.add(population.draw(2000), deciding=slice(-10, -5))
            rang += "errors" in [finding.signal for finding in report.alarms]
    print(f"{LABELS} labels that changed meaning: an alarm in {rang} of {RELABELED} streams")


def _is_found(before, cluster, rest):
    """Whether one group holds 80% of the cluster, and is 80% made of it."""
    old, new, rows = _distinct(before, np.vstack([cluster, rest]))
    pair = Pair.of(old, new)
    groups = [rows[each.members] < len(cluster) for each in find_clusters(pair.old_points, pair.new_points)]
    return any(inside.sum() >= 0.8 * max(len(cluster), len(inside)) for inside in groups)


def slices():
    rng = np.random.default_rng(1)
    for hard, random in ((40, 10), (300, 300), (0, 4000)):
        falsely = sum(bool(named_slices(rng, hard, random)) for _ in range(1000))
        found = [
            sum(
                any(
                    (each.column, each.value) == ("8", "0")
                    for each in named_slices(rng, hard, random, evasive)
                )
                for _ in range(200)
            )
            for evasive in (0.15, 0.6)
        ]
        print(
            f"{hard} hard cases and {random} random labels: {falsely} of 1,000 falsely, {found} of 200 rightly"
        )


def _distinct(before, after):
    old, new = one_copy_each(digests(before), digests(after), MOST_ROWS)
    return before[old], after[new], new


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    parts = {
        "quiet": quiet,
        "planted": planted,
        "clusters": clusters,
        "relabeled": relabeled,
        "slices": slices,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
