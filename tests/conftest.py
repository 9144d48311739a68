import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

# Tests run side by side, where more threads only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from weeks import QUICK_TRAINING, week

from driftgate.cli.main import main
from driftgate.workflows.admin.setup import init
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.home import SETTINGS_FILE, Home
from driftgate.workflows.intake.ingest import ingest


@pytest.fixture(scope="session")
def data_dir():
    folder = Path(os.environ.get("DRIFTGATE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"The public data sets are not in {folder}; set DRIFTGATE_DATA to their folder.")
    return folder


@pytest.fixture(autouse=True)
def no_state_outside(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    """A developer's own DRIFTGATE_DATABASE must never be the database that a test writes to."""
    for name in list(os.environ):
        if name.startswith("DRIFTGATE_") and name != "DRIFTGATE_DATA" and "_TEST_" not in name:
            monkeypatch.delenv(name)


@pytest.fixture
def database_url():
    """None is SQLite. Override this fixture to run tests on another database."""
    return


@pytest.fixture
def stream(tmp_path, database_url):
    """The default stream of a new home, which trains a small model in a fraction of a second."""
    path = tmp_path / "home"
    init(path, database=database_url).home.database.close()
    with (path / SETTINGS_FILE).open("a") as settings:
        settings.write(QUICK_TRAINING)
    home = Home.open(path)
    yield home.stream()
    home.database.close()


@pytest.fixture
def trained(stream):
    """A stream whose version 1 is live, after one labeled week."""
    ingest(stream, week(0))
    assert run_cycle(stream).decision == "promoted"
    return stream


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs the command line in this process, on the home of the `stream` fixture."""
    monkeypatch.setenv("DRIFTGATE_HOME", str(tmp_path / "home"))

    def run(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["driftgate", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Ran(ended.value.code, *capfd.readouterr())

    return run
