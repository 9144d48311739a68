"""The feature tests beside scipy, and the whole report beside Evidently, on 10,000 x 540 synthetic rows.

    python benchmarks/drift_speed.py [the peers' Python]

Times are CPU seconds on one thread, and leave out importing on both sides.
"""

import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from drift_calibration import FEATURES, Population, trained
from scipy import stats

from driftgate.drift.features import compare_features
from driftgate.reports.report_page import report_html
from driftgate.workflows.reporting.observe import observe
from driftgate.workflows.reporting.views import view_report

ROWS = 10_000
HERE = Path(__file__).parent


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def feature_tests(name, before, after):
    def with_scipy():
        return stats.false_discovery_control(stats.ks_2samp(before, after, method="asymp").pvalue)

    ours = min(seconds(lambda: compare_features(before, after)) for _ in range(5))
    theirs = min(seconds(with_scipy) for _ in range(3))
    print(f"feature tests, {name}: {ours:.3f} s; scipy {theirs:.2f} s; {theirs / ours:.1f} times faster")


def report(population, before, after, peers_python):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        page = folder / "report.html"
        with trained(population, population.draw(ROWS)) as weeks:
            weeks.add(before)
            weeks.store(after)

            def score_and_report():
                observe(weeks.stream)
                page.write_text(report_html(view_report(weeks.stream)), "utf-8")

            ours = seconds(score_and_report)
        for rows, file in ((before, "before.parquet"), (after, "after.parquet")):
            pd.DataFrame(rows, columns=[f"f{n}" for n in range(FEATURES)]).to_parquet(folder / file)
        files = [folder / file for file in ("before.parquet", "after.parquet", "evidently.html")]
        command = [peers_python, HERE / "drift_evidently.py", *files]
        theirs = json.loads(subprocess.check_output(command, env=os.environ | {"DO_NOT_TRACK": "1"}))
        print(
            f"report: {ours:.2f} s, {page.stat().st_size / 1e6:.2f} MB; "
            f"Evidently {theirs['seconds']:.1f} s, {theirs['bytes'] / 1e6:.1f} MB; "
            f"{theirs['seconds'] / ours:.0f} times faster"
        )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    population = Population(0)
    before, after = population.draw(ROWS), population.draw(ROWS, shifted=range(0, FEATURES, 54))
    feature_tests("mixed", before, after)
    feature_tests("all continuous", *population.random.standard_normal((2, ROWS, FEATURES), np.float32))
    report(population, before, after, sys.argv[1] if sys.argv[1:] else HERE.parent / ".venv-peers/bin/python")
