"""Kills workers with SIGKILL at random moments of ingest, training and publishing, and checks what is left.

The data is synthetic and the models are tiny. Workers are forked, so that none pays for importing torch.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # thread pools do not survive a fork

import argparse
import json
import random
import select
import signal
import tempfile
import time
import traceback
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from driftgate.client.pulling import pull
from driftgate.store import blocks, history, labels, samples, versions
from driftgate.tables import limits
from driftgate.workflows.admin.checkup import check
from driftgate.workflows.admin.setup import init
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.home import SETTINGS_FILE, Home
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.intake.labels import import_labels
from driftgate.workflows.release.channels import promote
from driftgate.workflows.release.publish import publish
from driftgate.workflows.replay.demo import SyntheticStream

TINY = (
    "training = { members = 2, hidden = [24], first_steps = 120, trunk_steps = 40, arm_steps = 10, "
    "tree_rounds = 10, learning_rate = 0.01, unlabeled_rows = 500 }\nevidence_periods = 3\n"
)
WEEKS = SyntheticStream(datetime(2015, 1, 5, tzinfo=UTC), rows=600, features=12)
LABELS_A_WEEK = 100
limits.CHUNK_ROWS = 100  # so that even a small file is staged in several transactions


class Trial:
    def __init__(self, folder, database, seed):
        self.folder, self.home, self.random = folder, folder / "home", random.Random(seed)
        init(self.home, database=database).home.database.close()
        with (self.home / SETTINGS_FILE).open("a") as settings:
            settings.write(TINY)
        self.kills, self.after_commit, self.seconds = Counter(), Counter(), {}
        self.state = {"samples": set(), "labels": {}, "versions": 0}
        self.was_live = set()

    def here(self, action):
        home = Home.open(self.home)
        with closing(home.database):
            return action(home.stream())

    def week(self, number, run):
        rows = WEEKS.week(number)
        known = rows[["id", "label"]][:LABELS_A_WEEK]
        samples_file, labels_file = self.folder / "samples.parquet", self.folder / "labels.csv"
        rows.drop(columns="label").to_parquet(samples_file, index=False)
        known.to_csv(labels_file, index=False)
        run("ingest", lambda s: ingest(s, samples_file), samples=self.state["samples"] | set(rows["id"]))
        run(
            "labels",
            lambda s: import_labels(s, labels_file),
            labels=self.state["labels"] | dict(known.values),
        )
        run("cycle", run_cycle, versions=number + 1)
        # Back to the first version and forth again: two changes that only publish.
        for version in (1, number + 1):
            run(
                "publish",
                lambda s, version=version: (promote(s, version, "trial"), publish(s.home, force=True)),
            )

    def calmly(self, _phase, action, **change):
        self.here(action)
        self.state |= change

    def under_fire(self, phase, action, **change):
        """Tries until a worker lives to acknowledge. Each death leaves the old state or the new one."""
        old, new = self.state, self.state | change
        while not self.worker(phase, action, self.seconds.get(phase)):
            self.kills[phase] += 1
            found = self.here(self.stored)
            assert found in (old, new), f"A kill during {phase} left neither the old state nor the new."
            self.after_commit[phase] += found == new != old
            old = found
            assert self.pulled("fresh") in self.was_live and self.pulled("steady") in self.was_live
        self.state = new
        assert self.here(self.stored) == new, f"What {phase} acknowledged is not what is stored."

    def worker(self, phase, action, usual_seconds):
        """Whether it acknowledged its work before it was killed."""
        reader, writer = os.pipe()
        if not (pid := os.fork()):
            try:
                self.here(action)
                os.write(writer, b"done")
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(0)
        os.close(writer)
        started = time.monotonic()
        # Densest late in the work, where it commits and publishes.
        patience = usual_seconds and self.random.triangular(0, 1.3, 1) * usual_seconds
        if not select.select([reader], [], [], patience)[0]:
            os.kill(pid, signal.SIGKILL)
        was_killed = os.WIFSIGNALED(os.waitpid(pid, 0)[1])
        acknowledged = os.read(reader, 4) == b"done"
        os.close(reader)
        assert acknowledged or was_killed, f"The {phase} failed by itself."
        if acknowledged:
            self.seconds[phase] = (time.monotonic() - started + (usual_seconds or 0)) / (
                2 if usual_seconds else 1
            )
        else:
            self.seconds[phase] *= 1.05  # or work that has grown slower would never end
        return acknowledged

    def stored(self, stream):
        with stream.read() as tx:
            found = [block.id for block in blocks.find(tx)]
            ids = [sample.id for block in found for sample in samples.of_block(tx, block)]
            given = labels.history(tx, ids)
            numbers = [version.number for version in versions.all_versions(tx)]
            self.was_live = {event.version for event in history.events(tx, "stable")}
        assert len(ids) == len(set(ids)) and all(len(each) == 1 for each in given.values()), "Stored twice."
        assert numbers == list(range(1, len(numbers) + 1))
        return {
            "samples": set(ids),
            "labels": {name: each[0].name for name, each in given.items()},
            "versions": len(numbers),
        }

    def pulled(self, client):
        published = self.home / "published"
        with tempfile.TemporaryDirectory(dir=self.folder) as fresh:
            into = fresh if client == "fresh" else self.folder / client
            return pull(published, published / "metadata/1.root.json", into).version


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--database")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        trial, weeks = Trial(Path(folder), arguments.database, arguments.seed), 1
        trial.week(0, trial.calmly)
        while trial.kills.total() < arguments.kills:
            trial.week(weeks, trial.under_fire)
            weeks += 1
            assert trial.pulled("steady") == weeks
        found = trial.here(lambda stream: check(stream.home))
    assert not found.problems + found.notes, found
    result = {"kills": trial.kills.total(), "by_phase": trial.kills, "after_commit": +trial.after_commit}
    print(json.dumps(result | {"samples": found.samples, "versions": found.versions}))


if __name__ == "__main__":
    main()
