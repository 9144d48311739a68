"""Whether cost stays flat over the years, and bounded for very long or very wide weeks.

    python benchmarks/scale.py [years] [long] [wide]

The rows are synthetic. Each command runs in its own process, as a user's would, and is measured in CPU seconds and
peak memory. `years` stores all 380 weeks, but takes those between the measured cycles as backfills,
and neither scores nor reports on weeks 41 to 367.
"""

import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from fastapi.testclient import TestClient
from process_cost import cost_of
from pyarrow.parquet import ParquetWriter

from driftgate.store import blocks, predictions, reports
from driftgate.web.app import create_app
from driftgate.workflows.admin.setup import init
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.replay.demo import SyntheticStream

START = datetime(2019, 1, 7, tzinfo=UTC)
BASE = SyntheticStream(START, rows=20_000)


def measure(title, home, *arguments):
    cost = cost_of("-m", "driftgate", "--home", home, *arguments)
    outcome = cost.output.splitlines()[0] if "update" in arguments else ""
    print(f"{title:<34}{cost.cpu_seconds:>8.1f} s{cost.peak_gb:>7.2f} GB  {outcome}", flush=True)


def fresh_rows(base, number, week):
    """Drawing a week costs more than storing it, so each is the same week with new ids and one column shifted."""
    labeled = (np.arange(len(base)) + number) % 100 == 0
    return base.assign(
        id=f"{number}-" + base["id"],
        seen_at=START + timedelta(weeks=week),
        label=base["label"].where(labeled),
        measure_539=base["measure_539"] + np.float32(number / 10_000),
    )


def skip_scoring(stream):
    """Every week has all but the same rows, so the unscored ones get copies of the last scored one's predictions."""
    with stream.write() as tx:
        unscored = blocks.unscored(tx)
        last = min(block.period for block in unscored) - 1
        scored = [predictions.of_block(tx, block.id) for block in blocks.in_periods(tx, last, last)]
        for block, copied in zip(unscored, cycle(scored)):
            assert block.rows == len(copied.probabilities)
            predictions.add(tx, block.id, copied)
        reports.clear_stale(tx, list(reports.stale(tx)))


def years(folder):
    stream, base = init(folder / "home"), BASE.week(0)
    for week in range(1, 381):
        ingest(stream, fresh_rows(base, week, week))
        if week == 367:
            skip_scoring(stream)
        if week in (27, 39, 40, 367, 379, 380):
            measure(f"cycle through week {week}", stream.home.path, "update")
        if week in (40, 380):
            for words in (["status"], ["drift", "show"], ["labels", "queue"]):
                measure(f"{' '.join(words)} at week {week}", stream.home.path, *words)
            time_pages(stream, week)


def time_pages(stream, week):
    """Each page is asked for twice, and the second is timed, so that no import counts."""
    client = TestClient(create_app(stream.home, "127.0.0.1"), "http://127.0.0.1")
    report = stream.calendar.name(stream.calendar.number(START + timedelta(weeks=week)))
    for page in (
        "/",
        "/reports",
        f"/reports/{report}",
        "/versions",
        "/versions/stable",
        "/history",
        "/queue",
    ):
        for _ in range(2):
            started = time.process_time()
            client.get(page).raise_for_status()
        print(f"{page:<34}{time.process_time() - started:>8.2f} s", flush=True)


def long(folder):
    base = BASE.week(0)
    for rows in (100_000, 1_000_000):
        stream, file = init(folder / f"home-{rows}"), folder / "week.parquet"
        ingest(stream, fresh_rows(base, 0, 0))
        measure("first cycle", stream.home.path, "update")
        with ParquetWriter(file, pa.Schema.from_pandas(fresh_rows(base, 0, 0))) as writer:
            for part in range(rows // len(base)):
                writer.write_table(pa.Table.from_pandas(fresh_rows(base, part + 1, 1)))
        measure(f"ingest {rows:,} rows", stream.home.path, "ingest", file)
        measure(f"cycle on {rows:,} rows", stream.home.path, "update")


def wide(folder, features=20_000, classes=150, rows=6000):
    home, rng = init(folder / "home").home.path, np.random.default_rng(0)
    marks = rng.integers(features, size=(classes, 60))
    for week, labeled in enumerate((1, 0.05, 0)):
        truth, values = rng.integers(classes, size=rows), np.zeros((rows, features), np.uint8)
        own = marks[truth[:, None], rng.integers(60, size=(rows, 12))]
        values[np.arange(rows)[:, None], np.hstack([own, rng.integers(features, size=(rows, 80))])] = 1
        names = pd.Series(truth).map("family {}".format)
        known = pd.DataFrame(
            {"seen_at": START + timedelta(weeks=week), "label": names.where(rng.random(rows) < labeled)}
        )
        pd.concat([known, pd.DataFrame(values).add_prefix("f")], axis=1).to_parquet(folder / "week.parquet")
        if labeled:
            measure(f"ingest {rows:,} x {features:,}", home, "ingest", folder / "week.parquet")
            measure(f"cycle {week + 1}, {classes} classes", home, "update")
    measure("score a later week", home, "score", folder / "week.parquet", "--output", folder / "scores.csv")
    print(f"accuracy {(pd.read_csv(folder / 'scores.csv')['prediction'] == names).mean():.1%}")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (years, long, wide)}
    for chosen in sys.argv[1:] or jobs:
        with tempfile.TemporaryDirectory() as scratch:
            jobs[chosen](Path(scratch))
