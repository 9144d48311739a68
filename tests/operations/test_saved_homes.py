import json
import tarfile
from importlib.metadata import version

import pandas as pd
import pytest
from operations.save_home import SAVED_HOMES


def test_this_release_has_saved_a_home():
    assert (SAVED_HOMES / f"{version('driftgate')}.tar.xz").exists(), "See save_home.py."


@pytest.mark.parametrize("archive", sorted(SAVED_HOMES.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_home_of_an_earlier_release_opens_and_carries_on(archive, database_url, cli, tmp_path):
    """In place on SQLite, and on PostgreSQL through a backup that is made before any upgrade."""
    saved = tmp_path / ("saved" if database_url else "home")
    saved.mkdir()
    with tarfile.open(archive) as files:
        for member in files:
            (saved / member.name).write_bytes(files.extractfile(member).read())
    if database_url:
        backup = cli("db", "backup", tmp_path, "--home", saved, "--json").json["path"]
        assert cli("db", "restore", backup, "--database", database_url).code == 0
    else:
        assert (cli("db", "upgrade").code, cli("publish").code) == (0, 0)

    assert cli("db", "check", "--json").json["notes"] == []
    assert json.loads((saved / "status.json").read_text()).items() <= cli("status", "--json").json.items()
    assert cli("score", saved / "probe.csv", "--output", tmp_path / "now.csv").code == 0
    then, now = pd.read_csv(saved / "scores.csv"), pd.read_csv(tmp_path / "now.csv")
    pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-4)
    assert cli("drift", "show", "2025-W03", "--json").json["period"] == "2025-W03"
    assert cli("models", "show", "1", "--json").json["version"] == 1
    assert cli("explain", "w1-0").code == 0
    assert cli("update", "--json").json["version"] == 4
