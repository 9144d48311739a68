"""Storing, scoring, starting up and a whole week, each beside the tool that one would use instead.

    python benchmarks/speed.py [store] [score] [start] [week]

The rows are synthetic. A time is the least of a few tries, in CPU seconds on one thread,
so that other work on the machine moves it little. `store` also shows the wall clock, since a durable
write waits for the disk. `week` needs the peers' environment, which `make bench` builds.
"""

import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from process_cost import cost_of
from sklearn.decomposition import PCA
from sklearn.preprocessing import minmax_scale
from sqlalchemy import create_engine
from training import plain_run

from driftgate.config import Settings
from driftgate.recipe import PRESETS
from driftgate.reports.report_page import report_html
from driftgate.store import blocks, features, versions
from driftgate.workflows.admin.setup import scratch_stream
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.home import real_time
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.replay.demo import SyntheticStream
from driftgate.workflows.reporting.views import view_report
from driftgate.workflows.snapshot.models import load_bundle

HERE = Path(__file__).parent
PEERS_PYTHON = HERE.parent / ".venv-peers" / "bin" / "python"
WEEKS = SyntheticStream(datetime(2025, 1, 6, tzinfo=UTC), rows=10_000)
KNOWN_COLUMNS = ["id", "seen_at", "label"]

BARE_SCORING = """
import json, os, sys, zipfile
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime, pandas
bundle, frame = zipfile.ZipFile(sys.argv[1]), pandas.read_parquet(sys.argv[2])
names = json.loads(bundle.read("manifest.json"))["features"]
onnxruntime.InferenceSession(bundle.read("model.onnx")).run(None, {"features": frame[names].to_numpy("float32")})
"""


def timed(work, tries=3, clock=time.process_time):
    times = []
    for _ in range(tries):
        started = clock()
        work()
        times.append(clock() - started)
    return min(times)


def show(job, ours, theirs, peer):
    print(
        f"{job:<34}{ours:>8.3f} s   {peer:<34}{theirs:>8.3f} s   {theirs / ours:>6.2f} times as fast",
        flush=True,
    )


def scarcely_labeled(number):
    week = WEEKS.week(number)
    return week.assign(label=week["label"].where(np.arange(len(week)) % 100 == 0))


def new_stream(folder, **settings):
    return scratch_stream(Path(tempfile.mkdtemp(dir=folder)), Settings(**settings), real_time, "week", None)


def store(folder):
    frame, names = scarcely_labeled(0), map(str, count())
    dense = np.random.default_rng(0).normal(size=(len(frame), WEEKS.features)).astype(np.float32)
    frame = pd.concat([frame[KNOWN_COLUMNS], pd.DataFrame(dense).add_prefix("f")], axis=1)
    engine, unused = create_engine(f"sqlite:///{folder}/pandas.db"), [new_stream(folder) for _ in range(6)]
    stream = unused[-1]
    for clock, name in ((time.process_time, "store"), (time.perf_counter, "store, by the wall clock")):
        ours = timed(lambda: ingest(unused.pop(), frame), 3, clock)
        show(
            name,
            ours,
            timed(lambda: frame.to_sql("t" + next(names), engine, index=False), 2, clock),
            "to_sql",
        )

    def read_back():
        with stream.read() as tx:
            assert (features.read(tx, features.keys_of(blocks.find(tx))) == dense).all()

    show("read back", timed(read_back), timed(lambda: pd.read_sql("select * from t0", engine), 2), "read_sql")


def trained_stream(folder):
    stream = new_stream(folder)
    ingest(stream, scarcely_labeled(0))
    run_cycle(stream)
    return stream


def score(folder):
    stream, week = trained_stream(folder), WEEKS.week(1).drop(columns="label")
    with stream.read() as tx:
        (folder / "bundle.zip").write_bytes(load_bundle(tx, versions.get(tx, 1)).pack())
    for weeks in (1, 20):
        file = folder / f"{weeks}.parquet"
        pd.concat([week.assign(id=f"{copy}-" + week["id"]) for copy in range(weeks)]).to_parquet(
            file, index=False
        )
        command = "-m", "driftgate", "score", file, "--output", folder / "out.csv", "--home", stream.home.path
        ours = min(cost_of(*command) for _ in range(2))
        bare = min(cost_of("-c", BARE_SCORING, folder / "bundle.zip", file) for _ in range(2))
        job = f"score {weeks * len(week):,} rows, {ours.peak_gb:.1f} GB"
        show(job, ours.cpu_seconds, bare.cpu_seconds, f"pandas + onnxruntime, {bare.peak_gb:.1f} GB")


def start(folder):
    home = trained_stream(folder).home.path
    orm = min(cost_of("-c", "import sqlalchemy.orm") for _ in range(5)).cpu_seconds
    for words in (["--help"], ["status"], ["models", "list"]):
        ours = min(cost_of("-m", "driftgate", "--home", home, *words) for _ in range(5)).cpu_seconds
        show(" ".join(words), ours, orm, "import sqlalchemy.orm")


def week(folder):
    """Both sides train three arms on the new week's 10,000 rows, and neither is timed on its imports."""
    stream = new_stream(folder, preset="paper", training={"unlabeled_periods": 1})
    before, after = scarcely_labeled(0), scarcely_labeled(1)
    ingest(stream, before.dropna())
    run_cycle(stream)
    ingest(stream, before)
    run_cycle(stream)
    ours = timed(lambda: (ingest(stream, after), run_cycle(stream), report_html(view_report(stream))), 1)

    parts = {"to_sql": timed(lambda: after.to_sql("week", create_engine(f"sqlite:///{folder}/week.db")), 1)}
    parts["plain PyTorch"] = timed(lambda: plain_arms(after, folder / "model.pt"), 1)
    files = [folder / name for name in ("before.parquet", "after.parquet", "evidently.html")]
    for frame, file in zip((before, after), files, strict=False):
        frame.drop(columns=KNOWN_COLUMNS).to_parquet(file)
    parts["Evidently"] = peer_seconds("drift_evidently.py", *files)
    parts["MLflow"] = peer_seconds("register_mlflow.py", folder / "model.pt")
    show("a week, the paper's recipe", ours, sum(parts.values()), " + ".join(parts))
    print("  of the peers': " + ", ".join(f"{name} {seconds:.1f} s" for name, seconds in parts.items()))


def peer_seconds(script, *arguments):
    quiet = {"DO_NOT_TRACK": "1", "MLFLOW_DISABLE_TELEMETRY": "true"}
    output = subprocess.check_output([PEERS_PYTHON, HERE / script, *arguments], env=os.environ | quiet)
    return json.loads(output)["seconds"]


def plain_arms(frame, file):
    raw = frame.drop(columns=KNOWN_COLUMNS).to_numpy(np.float32)
    inputs = torch.as_tensor(PCA(128).fit_transform(minmax_scale(raw)))
    labels = torch.as_tensor(pd.factorize(frame["label"])[0])
    for arm in ("supervised", "pseudo-label", "pi-model"):
        network = plain_run(inputs, labels, labels >= 0, PRESETS["paper"], arm)
    torch.save(network.state_dict(), file)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    jobs = {job.__name__: job for job in (store, score, start, week)}
    for chosen in sys.argv[1:] or jobs:
        with tempfile.TemporaryDirectory() as scratch:
            jobs[chosen](Path(scratch))
