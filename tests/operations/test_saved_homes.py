import json
import shutil
import tarfile
from datetime import UTC, datetime
from importlib.metadata import version

import pandas as pd
import pytest
from operations.save_home import SAVED_HOMES

from driftgate.client import installed


def test_this_release_has_saved_a_home():
    assert (SAVED_HOMES / f"{version('driftgate')}.tar.xz").exists(), "See save_home.py."


@pytest.fixture(params=sorted(SAVED_HOMES.glob("*.tar.xz")), ids=lambda path: path.name)
def saved(request, tmp_path):
    with tarfile.open(request.param) as files:
        files.extractall(tmp_path / "saved", filter="data")
    return tmp_path / "saved"


def test_a_client_of_an_earlier_release_scores_alike(saved):
    then, probe = pd.read_csv(saved / "scores.csv"), pd.read_csv(saved / "probe.csv")
    now = installed(saved / "client").scorer().score_frame(probe, datetime.now(UTC))
    pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-4, check_dtype=False)


@pytest.mark.parametrize("way", ["in place", "from its backup"])
def test_a_home_of_an_earlier_release_opens_and_carries_on_warm(saved, way, database_url, cli, tmp_path):
    """On PostgreSQL, "in place" goes through a backup that this release makes before any upgrade."""
    home = tmp_path / "home"
    if way == "in place" and not database_url:
        shutil.copytree(saved, home)
        assert (cli("db", "upgrade").code, cli("publish").code) == (0, 0)
    else:
        backup = saved / "home.backup"
        if way == "in place":
            backup = cli("db", "backup", tmp_path, "--home", saved, "--json").json["path"]
        assert cli("db", "restore", backup, *(["--database", database_url] if database_url else [])).code == 0
        if way == "from its backup":  # which holds no settings
            with (home / "driftgate.toml").open("a") as settings:
                settings.write((saved / "driftgate.toml").read_text())

    assert cli("db", "check", "--json").json["notes"] == []
    assert json.loads((saved / "status.json").read_text()).items() <= cli("status", "--json").json.items()
    assert cli("score", saved / "probe.csv", "--output", tmp_path / "now.csv").code == 0
    then, now = pd.read_csv(saved / "scores.csv"), pd.read_csv(tmp_path / "now.csv")
    pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-4)
    assert cli("drift", "show", "2025-W03", "--json").json["period"] == "2025-W03"
    assert cli("models", "show", "1", "--json").json["version"] == 1
    assert cli("explain", "w1-0").code == 0
    assert cli("update", "--json").json["version"] == 4
    made = cli("models", "show", "4", "--json").json
    assert (made["parent"], made["card"]["cold_start_because"]) == (
        cli("status", "--json").json["stable"],
        None,
    )
    assert {check["result"] for check in made["card"]["checks"]} == {"passed"}
