import os
import stat

import pytest
from weeks import week

from driftgate.workflows.admin.backup import back_up, restore
from driftgate.workflows.admin.setup import init
from driftgate.workflows.home import Home
from driftgate.workflows.intake.ingest import ingest

PRIVATE = ("driftgate.db", "driftgate.db-wal", "driftgate.db-shm", "driftgate.toml", "keys", "inbox")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture(params=[0o000, 0o022, 0o077], ids=oct)
def umask(request):
    before = os.umask(request.param)
    yield
    os.umask(before)


def test_a_new_home_is_its_owners_alone_and_lets_a_web_server_through(umask, tmp_path):
    stream = init(tmp_path / "made" / "home")
    ingest(stream, week(0))
    backup = back_up(stream.home, tmp_path)
    assert mode(backup) == 0o600
    (tmp_path / "empty").mkdir(0o700)
    restored = Home.open(restore(backup, tmp_path / "empty").home)
    for home in (stream.home, restored):
        assert mode(home.path) == 0o711
        assert {name: mode(home.path / name) & 0o077 for name in PRIVATE} == dict.fromkeys(PRIVATE, 0)
    assert mode(tmp_path / "made") == 0o711


def test_a_folder_with_other_things_in_it_is_not_opened_up(tmp_path):
    (tmp_path / "diary").touch()
    tmp_path.chmod(0o700)
    init(tmp_path)
    assert mode(tmp_path) == 0o700


def test_what_a_umask_left_open_is_closed_and_what_was_shared_stays_shared(tmp_path):
    home = init(tmp_path).home
    modes = {"driftgate.db": 0o644, "driftgate.db-wal": 0o644, "driftgate.toml": 0o640, "inbox": 0o775}
    for name, old in modes.items():
        (home.path / name).chmod(old)
    Home.open(tmp_path)
    assert [mode(home.path / name) for name in modes] == [0o600, 0o600, 0o640, 0o770]
