"""Release 0.1.0 told digests apart by their case."""

import shutil
import sqlite3
import tarfile
from contextlib import closing

from operations.save_home import SAVED_HOMES

UPPER, LOWER = "AB" * 16, "cd" * 16


def test_an_upgrade_joins_labels_to_samples_of_another_case(cli, tmp_path):
    with tarfile.open(SAVED_HOMES / "0.1.0.tar.xz") as files:
        files.extractall(tmp_path / "saved", filter="data")
    shutil.copytree(tmp_path / "saved", tmp_path / "home")
    with closing(sqlite3.connect(tmp_path / "home" / "driftgate.db")) as database, database:
        for old, sample, label in (("w0-0", UPPER, UPPER.lower()), ("w0-1", LOWER, LOWER.upper())):
            database.execute("UPDATE samples SET id = ? WHERE id = ?", (sample, old))
            database.execute("UPDATE labels SET sample_id = ? WHERE sample_id = ?", (label, old))
        database.execute("UPDATE streams SET labeled = labeled - 2")
    assert cli("db", "upgrade").code == cli("publish").code == cli("db", "check").code == 0
    for sample in (UPPER, LOWER):
        found = cli("explain", sample.swapcase(), "--json").json
        assert found["id"] == sample and found["labels"]
