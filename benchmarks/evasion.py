"""What monotone trees cost and gain on APIGraph, and how long the evasion check takes.

    python benchmarks/evasion.py [SEED]

Replays 2013 with 50 labels a month. The last version then meets the apps of January 2014, which it never saw.
"""

import os
import sys
import time
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch

from driftgate.bundle import Predictor
from driftgate.config import Settings
from driftgate.gate.evasion import measure_evasion, with_clean_features
from driftgate.learning.trunk import Trunk
from driftgate.records import SERVED, STABLE
from driftgate.store import history, versions
from driftgate.workflows.replay.run import ReplayPlan, replay
from driftgate.workflows.snapshot.models import load_bundle

DATA = (
    Path(os.environ.get("DRIFTGATE_DATA", Path(__file__).parents[2] / "shared" / "data")) / "apigraph.parquet"
)
VARIANTS = {
    "default": {},
    "monotone": {"monotone": True},
    # The networks have no say here, so they are hardly trained.
    "monotone trees alone": {
        "monotone": True,
        "tree_weight": 1,
        "first_steps": 1,
        "trunk_steps": 1,
        "arm_steps": 1,
    },
}
CHECKS = 10


def escapes(flags, apps, is_malware):
    """-> the share that escapes, over several draws of the check, and the seconds of CPU that one takes"""
    flagged = flags(apps)
    caught, clean = apps[flagged & is_malware], apps[~flagged & ~is_malware]
    start = time.process_time()
    found = [
        measure_evasion(flags, caught, clean, {"": with_clean_features}, seed)[0] for seed in range(CHECKS)
    ]
    return np.mean([each.escaped / each.caught for each in found]), (time.process_time() - start) / CHECKS


def measure(training, seed, month):
    settings = Settings(training=training, seed=seed, arms=("supervised", "pseudo-label"))
    with TemporaryDirectory() as home:
        done = replay(DATA, ReplayPlan("month", until="2013-12", keep=Path(home)), settings)
        with done.stream.read() as tx:
            live = versions.get(tx, history.head(tx, STABLE))
            bundle, packed = load_bundle(tx, live), versions.artifact(tx.connection, live.trunk)
    model, trees = Predictor(bundle), Trunk.unpack(packed, settings.recipe, torch.device("cpu")).trees
    apps = month[list(bundle.manifest.features)].to_numpy(np.float32)
    malware, is_malware = bundle.manifest.classes.index("malware"), (month["label"] == "malware").to_numpy()
    served, seconds = escapes(lambda rows: model.predict(rows).predictions == malware, apps, is_malware)
    alone, _ = escapes(lambda rows: trees.probabilities(rows)[:, malware] > 0.5, apps, is_malware)
    quality = done.summary()[SERVED]
    return (
        f"F1 {quality['f1']:.1%}, missed {quality['missed']:.1%}, false alarms {quality['false_alarms']:.2%}; "
        f"{served:.0%} escape the version and {alone:.0%} its trees; the check takes {1000 * seconds:.0f} ms"
    )


if __name__ == "__main__":
    start, end = datetime.fromisoformat("2014-01-01"), datetime.fromisoformat("2014-02-01")
    january = pd.read_parquet(DATA, filters=[("seen_at", ">=", start), ("seen_at", "<", end)])
    for name, training in VARIANTS.items():
        print(f"{name}: {measure(training, int(sys.argv[1]) if sys.argv[1:] else 0, january)}", flush=True)
