"""Saves a small synthetic home, its backup and a client's folder, which every later release must open. Once a release:

    PYTHONPATH=tests python -m operations.save_home

It holds no signing keys. Never make an earlier release's again.
"""

import json
import tarfile
import tempfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from weeks import QUICK_TRAINING, week

from driftgate.client import pull
from driftgate.records import Label
from driftgate.workflows.admin import tokens
from driftgate.workflows.admin.backup import back_up
from driftgate.workflows.admin.setup import init
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.home import SETTINGS_FILE, Home
from driftgate.workflows.intake import queue
from driftgate.workflows.intake.imports import withdraw
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.intake.labels import add_labels
from driftgate.workflows.release import channels, overrides
from driftgate.workflows.scoring import score
from driftgate.workflows.status import status

SAVED_HOMES = Path(__file__).with_name("saved_homes")


def fill(stream):
    ingest(stream, week(0))
    run_cycle(stream)
    ingest(stream, week(1, labeled=0.2).assign(origin="synthetic"))
    truth = week(1).set_index("id")["label"]
    add_labels(stream, [Label(offer.id, truth[offer.id]) for offer in queue.offer(stream, 10)])
    run_cycle(stream)
    withdraw(stream, ingest(stream, week(9)).import_id, "the wrong week")
    ingest(stream, week(2, labeled=0.2))
    run_cycle(stream)
    channels.promote(stream, 3, "to have something to roll back")
    channels.rollback(stream, "to have a rollback in the history")
    overrides.add_override(stream, "w1-0", "clean", "to have an override")
    tokens.create(stream.home, "reader", "read")
    ingest(stream, week(3, labeled=0.2))  # still waiting for its cycle


def save(folder, target):
    init(folder).home.database.close()
    (folder / SETTINGS_FILE).write_text(QUICK_TRAINING)
    stream = replace(Home.open(folder), actor="generator").stream()
    fill(stream)
    week(4, rows=20).to_csv(folder / "probe.csv", index=False)
    score(stream, folder / "probe.csv", folder / "scores.csv")
    found = vars(status(stream))
    expected = {
        name: found[name] for name in ("samples", "labeled", "features", "periods", "classes", "stable")
    }
    (folder / "status.json").write_text(json.dumps(expected))
    back_up(stream.home, folder / "home.backup", with_secrets=False)
    pull(stream.home.published, stream.home.published / "metadata" / "1.root.json", folder / "client")
    stream.home.database.close()
    with tarfile.open(target, "x:xz") as archive:
        for name in (
            SETTINGS_FILE,
            "driftgate.db",
            "probe.csv",
            "scores.csv",
            "status.json",
            "home.backup",
            "client",
        ):
            archive.add(folder / name, name)


if __name__ == "__main__":
    SAVED_HOMES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        save(Path(scratch), SAVED_HOMES / f"{version('driftgate')}.tar.xz")
