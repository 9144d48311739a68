import shutil
import stat
from contextlib import closing

import pytest
from databases import KINDS, new_database
from weeks import week

from driftgate.client.pulling import pull
from driftgate.errors import ConflictError
from driftgate.store import blocks, schema
from driftgate.workflows.admin.backup import back_up, restore
from driftgate.workflows.admin.checkup import check
from driftgate.workflows.admin.setup import init
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.home import Home, real_time
from driftgate.workflows.intake.imports import withdraw
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.intake.staging import staging
from driftgate.workflows.leases import lease
from driftgate.workflows.release.publish import repository
from driftgate.workflows.status import status

on_sqlite = pytest.mark.parametrize("database_url", [None], ids=["sqlite"])


def every_row(home):
    with home.database.connect(write=False) as connection:
        return {
            table.name: sorted(connection.execute(table.select()).all(), key=repr)
            for table in schema.metadata.sorted_tables
        }


@pytest.fixture
def client(stream, tmp_path):
    """Pulls from a home, trusting only the root of the test's first home."""
    root = shutil.copy(stream.home.published / "metadata/1.root.json", tmp_path / "root.json")
    return lambda path: pull(path / "published", root, tmp_path / "client").version


@pytest.mark.parametrize("target", KINDS)
def test_a_backup_comes_back_whole_on_either_database_and_carries_on(trained, target, client, tmp_path):
    mistake = ingest(trained, week(5))
    with trained.read() as tx:
        last_block = blocks.find(tx)[-1].id
    withdraw(trained, mistake.import_id, "a mistake")
    backup = back_up(trained.home, tmp_path)
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600

    with new_database(target) as url:
        assert not restore(backup, tmp_path / "new", database=url).has_new_keys
        home = Home.open(tmp_path / "new")
        with closing(home.database):
            assert every_row(home) == every_row(trained.home)
            assert home.settings.training == trained.settings.training
            assert client(home.path) == 1

            assert ingest(home.stream(), week(1)).import_id > mistake.import_id
            with home.stream().read() as tx:
                assert blocks.find(tx)[-1].id > last_block
            assert run_cycle(home.stream()).version == 2
            assert check(home).problems == []
    assert status(trained).newest == 1


def test_a_restore_reaches_a_client_that_saw_later_versions_and_keys(trained, client, cli, tmp_path):
    home = trained.home
    backup = cli("db", "backup", tmp_path / "saved", "--json").json["path"]
    ingest(trained, week(1))
    run_cycle(trained)
    repository(home).rotate("timestamp", real_time())
    assert client(home.path) == 2

    refused = cli("db", "restore", backup)
    assert (refused.code, status(trained).stable) == (1, 2)
    assert "--replace" in refused.err

    assert cli("db", "restore", backup, "--replace", "--json").json["set_aside"] == []
    assert client(home.path) == 1
    assert cli("db", "check", "--json").json["samples"] == 200


def test_a_backup_made_during_an_import_holds_none_of_it(stream, tmp_path):
    ingest(stream, week(0))
    with staging(stream, "slow file"), lease(stream, "cycle", 0):
        backup = back_up(stream.home, tmp_path)
    restore(backup, tmp_path / "new")
    restored = Home.open(tmp_path / "new").stream()
    assert (status(restored).samples, status(restored).running) == (200, [])
    assert ingest(restored, week(1)).new == 200


def test_a_worker_from_before_a_restore_cannot_commit(stream, tmp_path):
    with lease(stream, "cycle", 0) as held:
        restore(back_up(stream.home, tmp_path), stream.home.path, replace=True)
        with pytest.raises(ConflictError), held.write():
            pass


@on_sqlite
def test_the_keys_of_a_fresh_home_give_way_to_those_that_clients_trust(trained, client, tmp_path):
    fresh = init(tmp_path / "new").home
    done = restore(back_up(trained.home, tmp_path), fresh.path)
    assert [path.name.partition(".")[0] for path in done.set_aside] == ["keys", "published"]
    assert client(fresh.path) == 1


@on_sqlite
def test_a_backup_without_secrets_holds_no_key(stream, cli, tmp_path):
    cli("db", "backup", tmp_path / "bare", "--without-secrets")
    cli("db", "backup", tmp_path / "full")
    assert [b"PRIVATE KEY" in (tmp_path / name).read_bytes() for name in ("bare", "full")] == [False, True]
    assert "Give clients" in cli("db", "restore", tmp_path / "bare", "--home", tmp_path / "new").out


@on_sqlite
@pytest.mark.parametrize("damage", [lambda good: b"junk" * 1000, lambda good: good[: len(good) // 2]])
def test_a_damaged_database_names_the_restore_that_mends_it(stream, cli, tmp_path, damage):
    ingest(stream, week(0))
    backup = back_up(stream.home, tmp_path)
    stream.home.database.close()
    file = stream.home.path / "driftgate.db"
    file.write_bytes(damage(file.read_bytes()))

    assert "db restore BACKUP --replace" in cli("status").err
    assert cli("db", "restore", backup, "--replace", "--json").json["set_aside"]
    assert cli("status", "--json").json["samples"] == 200


@on_sqlite
def test_what_is_no_whole_backup_changes_nothing(stream, cli, tmp_path):
    ingest(stream, week(0))
    good = back_up(stream.home, tmp_path / "good").read_bytes()
    for content in (b"", b"id,label\n", good[: len(good) // 2]):
        (tmp_path / "bad").write_bytes(content)
        assert "is damaged, or was not written" in cli("db", "restore", tmp_path / "bad", "--replace").err
    assert "exists, and is left" in cli("db", "backup", tmp_path / "good").err
    assert status(stream).samples == 200
