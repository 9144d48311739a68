"""Puts the real daemon through real faults, and prints what it said and whether it recovered by itself.

    .ci/with-postgres .venv/bin/python benchmarks/faults.py SMALL_DISK

SMALL_DISK is an empty file system of about 16 MB, which this fills: mount -t tmpfs -o size=16m tmpfs SMALL_DISK
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import httpx
from daemon.running import Daemon, eventually
from databases import new_database
from weeks import QUICK_TRAINING, week

from driftgate.client.pulling import pull
from driftgate.errors import NotFoundError
from driftgate.store.database import DatabaseError
from driftgate.workflows.admin.checkup import check
from driftgate.workflows.admin.setup import init
from driftgate.workflows.home import SETTINGS_FILE, Home
from driftgate.workflows.release.publish import repository
from driftgate.workflows.status import status

SETTINGS = {"schedule": "1s", "inbox_settles": "0s"}
LARGEST_DISK = 2**28


class Site:
    def __init__(self, path, scratch, database):
        init(path, database=database).home.database.close()
        with (path / SETTINGS_FILE).open("a") as settings:
            settings.write(QUICK_TRAINING)
        self.home, self.scratch, self.daemons, self.weeks = Home.open(path), scratch, [], 0
        self.stream = self.home.stream()

    def start(self):
        self.daemons.append(Daemon(self.home.path, self.scratch / f"{len(self.daemons)}.log", SETTINGS))
        self.daemons[-1].wait_for("Serving")
        return self.daemons[-1]

    def drop_week(self):
        week(self.weeks).to_csv(self.home.inbox / f"{self.weeks}.csv", index=False)
        self.weeks += 1

    def await_training(self, daemon):
        """Returns the process that trains."""
        eventually(lambda: "cycle" in status(self.stream).running)
        pid = daemon.child(
            "cycle", sum(e.get("job") == "cycle" and "Started" in e["message"] for e in daemon.log)
        )
        eventually(lambda: "libtorch" in Path(f"/proc/{pid}/maps").read_text())
        return pid

    def is_well(self):
        with suppress(DatabaseError):
            now = status(self.stream)
            return (now.newest, now.samples, now.failures, now.running) == (
                self.weeks,
                200 * self.weeks,
                [],
                [],
            )

    def pulled(self):
        published = self.home.published
        with suppress(NotFoundError):  # the first version is stored, but not yet published
            return pull(published, published / "metadata/1.root.json", self.scratch / "client").version

    @contextmanager
    def fault(self, name, daemon):
        seen = len(daemon.log)
        print(name, flush=True)
        yield
        eventually(self.is_well)
        eventually(lambda: not repository(self.home).check() and self.pulled() == status(self.stream).stable)
        assert not check(self.home).problems
        for message in dict.fromkeys(
            each["message"] for each in daemon.log[seen:] if each["level"] == "error"
        ):
            print(f"  said: {message}")
        print(f"  recovered: {self.weeks} weeks stored, version {self.weeks} made once", flush=True)


@contextmanager
def site_in(folder, kind):
    with tempfile.TemporaryDirectory() as scratch, new_database(kind) as url:
        site = Site((folder or Path(scratch)) / "home", Path(scratch), url)
        try:
            yield site
        finally:
            for daemon in site.daemons:
                daemon.stop()
            site.home.database.close()
            shutil.rmtree(site.home.path)


def on_sqlite(site, disk):
    daemon = site.start()
    with site.fault("The disk fills during training", daemon):
        site.drop_week()
        site.await_training(daemon)
        with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
            while True:
                ballast.write(bytes(4096))
        daemon.wait_for("full", job="cycle")
        print(f"  /readyz: {httpx.get(f'{daemon.url}/readyz', trust_env=False).status_code}")
        print(f"  status: {[each.error for each in status(site.stream).failures]}")
        (disk / "ballast").unlink()
    with site.fault("A byte of the published bundle changes", daemon):
        (bundle,) = site.home.published.glob("targets/**/*.zip")
        bundle.write_bytes(b"?" + bundle.read_bytes()[1:])
    with site.fault("The training process is killed", daemon):
        site.drop_week()
        os.kill(site.await_training(daemon), signal.SIGKILL)
        daemon.wait_for("signal 9")


def on_postgresql(site):
    control = os.environ["DRIFTGATE_TEST_PG_CTL"].split()
    daemon = site.start()
    with site.fault("PostgreSQL crashes during training, and starts again", daemon):
        site.drop_week()
        site.await_training(daemon)
        subprocess.run([*control, "--mode", "immediate", "restart"], check=True)
    second = site.start()
    with site.fault("A daemon is killed during training, beside a second one", second):
        second.process.send_signal(signal.SIGSTOP)  # so that the first gets the cycle
        site.drop_week()
        site.await_training(daemon)
        second.process.send_signal(signal.SIGCONT)
        daemon.process.kill()
        killed = time.monotonic()
        second.child("cycle")
        print(f"  taken over after {time.monotonic() - killed:.1f} s")


if __name__ == "__main__":
    small_disk = Path(sys.argv[1])
    if shutil.disk_usage(small_disk).total > LARGEST_DISK:
        sys.exit(f"{small_disk} is on a disk of over 256 MB, which this will not fill.")
    with site_in(small_disk, "sqlite") as first:
        on_sqlite(first, small_disk)
    with site_in(None, "postgresql") as other:
        on_postgresql(other)
