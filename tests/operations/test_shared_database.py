"""Another application's tables are never taken for ours."""

import sqlite3
import tarfile
from contextlib import closing

import pytest
from operations.save_home import SAVED_HOMES
from sqlalchemy import inspect, text
from weeks import week

from driftgate.store import migrate, schema
from driftgate.store.database import Database
from driftgate.workflows.admin.backup import back_up
from driftgate.workflows.admin.setup import init
from driftgate.workflows.intake.ingest import ingest


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backup")
    stream = init(folder / "home")
    ingest(stream, week(0))
    return back_up(stream.home, folder)


@pytest.fixture
def url(database_url, tmp_path):
    return database_url or f"sqlite:///{tmp_path / 'shared.db'}"


def add_theirs(url, name, value="theirs"):
    with closing(Database(url)) as database, database.alter() as connection:
        connection.execute(text(f"CREATE TABLE {name} (version_num text)"))
        connection.execute(text(f"INSERT INTO {name} VALUES (:value)"), {"value": value})


def values(url, name):
    with closing(Database(url)) as database, database.connect(write=False) as connection:
        return connection.scalars(text(f"SELECT version_num FROM {name}")).all()


def tables(url):
    with closing(Database(url)) as database, database.connect(write=False) as connection:
        return set(inspect(connection).get_table_names())


def released_home(path):
    path.mkdir()
    with tarfile.open(SAVED_HOMES / "0.1.0.tar.xz") as files:
        for name in ("driftgate.toml", "driftgate.db"):
            (path / name).write_bytes(files.extractfile(name).read())
    return f"sqlite:///{path / 'driftgate.db'}"


@pytest.mark.parametrize(
    "theirs",
    [{"alembic_version": "ae1027a6acf"}, {"alembic_version": "0001", "jobs": "a"}, {"reports": "b"}],
    ids=" and ".join,
)
def test_a_database_with_tables_of_our_names_is_refused(theirs, url, backup, cli, tmp_path):
    for name, value in theirs.items():
        add_theirs(url, name, value)
    for command in (["db", "restore", backup], ["db", "restore", backup, "--replace"], ["init"]):
        refused = cli(*command, "--database", url)
        assert refused.code == 1
        assert all(words in refused.err for words in ("Another application", *theirs))
        assert not (tmp_path / "home" / "driftgate.toml").exists()

    (tmp_path / "home" / "driftgate.toml").write_text(f'database = "{url}"')
    for command in (["init"], ["status"], ["db", "upgrade"], ["db", "restore", backup, "--replace"]):
        assert "Another application" in cli(*command).err
    assert {name: values(url, name) for name in tables(url)} == {name: [theirs[name]] for name in theirs}


def test_tables_beside_ours_outlast_a_restore_and_stay_out_of_backups(url, backup, cli, tmp_path):
    add_theirs(url, "customers")
    assert cli("db", "restore", backup, "--database", url).code == 0
    add_theirs(url, "alembic_version")
    assert cli("db", "restore", backup, "--replace").code == 0
    assert values(url, "customers") == values(url, "alembic_version") == ["theirs"]
    assert cli("db", "backup", tmp_path / "saved").code == 0
    assert not tables(f"sqlite:///{tmp_path / 'saved'}") & {"customers", "alembic_version"}


def test_a_file_that_is_no_database_is_not_moved(backup, cli, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("a person's work " * 100)
    assert (
        "left as it is" in cli("db", "restore", backup, "--database", f"sqlite:///{notes}", "--replace").err
    )
    assert notes.read_text().startswith("a person's work")


def test_a_released_database_gives_up_the_common_name(cli, tmp_path):
    url = released_home(tmp_path / "home")
    assert cli("db", "backup", tmp_path / "before").code == 0
    with closing(sqlite3.connect(tmp_path / "before")) as before:
        assert before.execute("SELECT version_num FROM alembic_version").fetchall() == [("0001",)]
    assert cli("db", "upgrade").code == 0
    assert tables(url) == {*schema.metadata.tables, "driftgate_revision"}


def test_a_released_database_upgrades_in_place(url, cli, tmp_path):
    with closing(Database(url)) as database, database.alter() as connection:
        migrate.upgrade_to(connection, "0001")
        connection.execute(text("ALTER TABLE driftgate_revision RENAME TO alembic_version"))
        if not database.is_sqlite:
            connection.execute(text("ALTER INDEX driftgate_revision_pkc RENAME TO alembic_version_pkc"))
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "driftgate.toml").write_text(f'database = "{url}"')
    assert cli("db", "upgrade", "--json").json == {"before": "0001", "after": schema.REVISION}
    assert values(url, "driftgate_revision") == [schema.REVISION]
    assert "alembic_version" not in tables(url)


def test_a_refused_sqlite_file_keeps_every_byte(backup, cli, tmp_path):
    with closing(sqlite3.connect(file := tmp_path / "theirs.db")) as theirs:
        theirs.execute("CREATE TABLE Labels (x)")
    before, where = file.read_bytes(), ("--home", tmp_path / "new", "--database", f"sqlite:///{file}")
    for command in (["init"], ["db", "restore", backup, "--replace"]):
        assert "Another application" in cli(*command, *where).err
        assert file.read_bytes() == before
