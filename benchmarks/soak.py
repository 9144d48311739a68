"""Feeds the real daemon one synthetic week after another through its inbox, and watches its memory.

    python benchmarks/soak.py [--weeks 380]

Each week is ingested, reported on, trained on and published, and the daemon then scores with the new version and
serves its pages. Its children only pass their job to this process, which saves importing torch 380 times.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx

from driftgate.daemon.worker import work
from driftgate.store import versions
from driftgate.workflows.admin.setup import init
from driftgate.workflows.home import SETTINGS_FILE, Home
from driftgate.workflows.replay.demo import SyntheticStream
from driftgate.workflows.status import status

SETTINGS = """
schedule = "1s"
inbox_settles = "0s"
keep_unlabeled = 12
evidence_periods = 3
arms = ["supervised", "pseudo-label"]
training = { members = 2, hidden = [24], first_steps = 120, trunk_steps = 15, arm_steps = 5, tree_rounds = 5, \
learning_rate = 0.01, unlabeled_rows = 200, memory_rows = 500 }
"""
RELAY = """
import _socket, sys
line = _socket.socket(_socket.AF_UNIX)
line.connect(sys.argv[1] + "/jobs")
line.send(sys.argv[3].encode())
sys.exit(line.recv(4) != b"done")
"""
DAEMON = f"""
import sys
from driftgate.cli.main import main
from driftgate.daemon import children, serve
children.WORKER = (sys.executable, "-S", "-c", {RELAY!r})
serve.TICK_SECONDS = 0.4
main()
"""
WEEKS = SyntheticStream(datetime(2015, 1, 5, tzinfo=UTC), rows=150, features=12, new_family_week=100)
LAP = 340
LABELS_A_WEEK = 40
PAGES = ("/metrics", "/api/streams/default", "/api/streams/default/versions", "/")


def synthetic_week(number):
    """The generator's counts grow without bound, so after LAP weeks its families start again."""
    laps, within = divmod(number, LAP)
    rows = replace(WEEKS, start=WEEKS.start + timedelta(weeks=laps * LAP)).week(within)
    return rows.assign(id=rows["id"] + "+" * laps)


def run_week(stream, number, jobs, web):
    """Returns the CPU seconds of its jobs."""
    rows, started = synthetic_week(number), time.process_time()
    rows.loc[LABELS_A_WEEK:, "label"] = None
    rows.to_parquet(stream.home.inbox / "week.part")
    (stream.home.inbox / "week.part").rename(stream.home.inbox / f"{number}.parquet")
    while newest(stream) <= number:
        with jobs.accept()[0] as line:
            work(stream, line.recv(100).decode())
            line.send(b"done")
    seconds = time.process_time() - started
    scored = rows.drop(columns=["label", "seen_at"])[:20].to_dict("records")
    web.post("/api/streams/default/score", json=scored).raise_for_status()
    for page in PAGES if number % 5 == 0 else ():
        web.get(page).raise_for_status()
    return seconds


def newest(stream):
    with stream.read() as tx:
        return versions.newest_number(tx)


def footprint(pid):
    process = Path("/proc", str(pid))
    fields = dict(line.split(":") for line in (process / "status").read_text().splitlines())
    return {
        "megabytes": round(int(fields["VmRSS"].split()[0]) / 1024, 1),
        "threads": int(fields["Threads"]),
        "open_files": len(list((process / "fd").iterdir())),
    }


def soak(home, weeks):
    init(home).home.database.close()
    (home / SETTINGS_FILE).write_text(SETTINGS)
    stream, log = Home.open(home).stream(), home / "log"
    jobs = socket.create_server(str(home / "jobs"), family=socket.AF_UNIX)
    jobs.settimeout(300)
    daemon = subprocess.Popen(
        [sys.executable, "-c", DAEMON, "serve", "--home", home, "--port", "0"], stderr=log.open("w")
    )
    try:
        while "\n" not in log.read_text():
            time.sleep(0.1)
        url = json.loads(log.read_text().partition("\n")[0])["url"]
        web, seconds = httpx.Client(base_url=url, trust_env=False, timeout=120, follow_redirects=True), []
        for number in range(weeks):
            seconds.append(run_week(stream, number, jobs, web))
            if (number + 1) % 20 == 0:
                cost = {
                    "cpu_seconds_a_week": round(sum(seconds[-20:]) / 20, 2),
                    "live": status(stream).stable,
                }
                print(json.dumps({"week": number + 1, **footprint(daemon.pid), **cost}), flush=True)
    finally:
        daemon.terminate()
        daemon.wait()
    errors = [line for line in log.read_text().splitlines() if '"level": "error"' in line]
    print(json.dumps({"errors": errors, "exit_status": daemon.returncode}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weeks", type=int, default=380)
    with tempfile.TemporaryDirectory() as folder:
        soak(Path(folder), parser.parse_args().weeks)
