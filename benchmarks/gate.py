"""Runs the gate's simulator, and prints the figures of docs/detection.md. A failure prints its seed.

python benchmarks/gate.py [--first 0] [--histories 200] [--jobs 2] [--light] [--log]
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import logging
import sys
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from detection_runs import DATA
from simulation.compose import LIGHT, compose
from simulation.stories import STORIES


def run(seed, settings):
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as scratch:
        history = compose(seed, Path(scratch) / "home", data=DATA if DATA.is_dir() else None, **settings)
        try:
            history.run()
        except Exception:
            history.faults.append(f"It crashed in week {history.number}. {traceback.format_exc()}")
    ordinary, told = history.ordinary_decisions(), {name for week in history.weeks for name in week.stories}
    counts = Counter(
        {
            f"histories of {history.kind}": 1,
            "versions that the gate let through": history.promotions,
            "ordinary weeks": len(ordinary),
            "ordinary weeks whose version was held or rejected": sum(each != "promoted" for each in ordinary),
            "lasting changes": sum(STORIES[name].is_lasting for name in told & STORIES.keys()),
            "lasting changes that were not followed in time": len(history.changes_missed),
            **{
                f"histories in which {what}": any(word in fault for fault in history.faults)
                for word, what in FAULTS.items()
            },
        }
    )
    return seed, history.kind, counts, history.faults + history.changes_missed, history.log()


FAULTS = {
    " replaced ": "a much worse version replaced the live one",
    " slid from ": "a run of versions slid that far",
    "No version went live": "updates did not resume in three weeks",
    "crashed": "the service crashed",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--histories", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument(
        "--log", action="store_true", help="print every history week by week, not only failing ones"
    )
    parser.add_argument("--light", action="store_true", help="train smaller models, several times as fast")
    given, total = parser.parse_args(), Counter()
    seeds = range(given.first, given.first + given.histories)
    with ProcessPoolExecutor(given.jobs) as pool:
        for seed, kind, counts, faults, log in pool.map(run, seeds, repeat(LIGHT if given.light else {})):
            total.update(counts)
            print(f"Seed {seed}, {kind}: {' '.join(faults) or 'no fault'}", flush=True)
            if faults or given.log:
                print(log, flush=True)
    for name, count in sorted(total.items()):
        print(f"{count:6,}  {name}")
    sys.exit(any(total[f"histories in which {what}"] for what in FAULTS.values()))
