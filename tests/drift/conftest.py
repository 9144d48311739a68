import shutil
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from weeks import QUICK_TRAINING

from driftgate.workflows.admin.setup import init
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.home import SETTINGS_FILE, Home
from driftgate.workflows.intake.ingest import IngestOptions, ingest
from driftgate.workflows.release.channels import promote
from driftgate.workflows.reporting.observe import observe
from driftgate.workflows.reporting.views import view_report


class Weeks:
    """A stream in which the sum of f0 and f1 makes malware, and f19 is always 7."""

    def __init__(self, stream, seed):
        self.stream, self.random = stream, np.random.default_rng(seed)

    def draw(self, week, rows=500, labeled=False):
        table = pd.DataFrame(self.random.standard_normal((rows, 20)), columns=[f"f{n}" for n in range(20)])
        table["f19"] = 7
        table["id"] = [f"s{number:x}" for number in self.random.integers(2**62, size=rows)]
        table["seen_at"] = str(date(2026, 1, 5) + timedelta(weeks=week - 2))
        return table.assign(label=self.truth(table)) if labeled else table

    def truth(self, table):
        return np.where(table.f0 + table.f1 > 0.5, "malware", "clean")

    def view(self, table, period=None, **options):
        ingest(self.stream, table, IngestOptions(**options))
        observe(self.stream)
        return view_report(self.stream, period)

    def go_live(self):
        """Trains the next version, and approves it if the gate holds it."""
        if (made := run_cycle(self.stream)).decision == "held":
            promote(self.stream, made.version)

    def report(self, table, **options):
        return self.view(table, **options).report


@pytest.fixture
def fresh_weeks(stream):
    return Weeks(stream, seed=0)


@pytest.fixture(scope="session")
def trained_home(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained")
    init(path).home.database.close()
    (path / SETTINGS_FILE).write_text(f"{QUICK_TRAINING}threshold = 0.5\nfalse_alarm_limit = 1\n")
    weeks = Weeks(Home.open(path).stream(), seed=0)
    ingest(weeks.stream, weeks.draw(2, rows=1000, labeled=True))
    assert run_cycle(weeks.stream).decision == "promoted"
    weeks.stream.home.database.close()
    return path


@pytest.fixture
def weeks(trained_home, tmp_path):
    """With a live version that learned from 2026-W02."""
    return Weeks(Home.open(shutil.copytree(trained_home, tmp_path / "home")).stream(), seed=1)
