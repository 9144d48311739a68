"""Servers as operators set them up: with time limits, and behind a pooler."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import closing

import pytest
from databases import SERVER, new_database, on_server
from sqlalchemy import event, make_url, text
from weeks import QUICK_TRAINING, week

from driftgate import api
from driftgate.store import versions
from driftgate.workflows.admin.backup import back_up, restore
from driftgate.workflows.admin.checkup import check
from driftgate.workflows.home import SETTINGS_FILE, Home

pytestmark = pytest.mark.skipif(not SERVER, reason="It needs PostgreSQL; see .ci/with-postgres.")


@pytest.fixture
def database_url():
    with new_database("postgresql") as url:
        yield url


@pytest.fixture
def pooled_url(database_url, tmp_path):
    """Through a real pgbouncer, which hands its sessions out in turn, one transaction at a time."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pgbouncer is not installed.")
    url = make_url(database_url)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\n{url.database} = host={url.host} port={url.port} user={url.username} password={url.password}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\nserver_round_robin = 1\n"
    )
    as_user = ["--user", "nobody"] if os.geteuid() == 0 else []
    with subprocess.Popen([program, *as_user, tmp_path / "pgbouncer.ini"], stderr=subprocess.PIPE) as pooler:
        try:
            assert any(b"listening on" in line for line in pooler.stderr)
            yield url.set(port=port).render_as_string(hide_password=False)
        finally:
            pooler.kill()


def two_weeks_and_a_restore(path, url):
    api.init(path, database=url).close()
    with (path / SETTINGS_FILE).open("a") as settings:
        settings.write(QUICK_TRAINING)
    with api.connect(path) as gate:
        for number in range(2):
            gate.ingest(week(number))
            assert gate.update().version == number + 1
    home = Home.open(path)
    with closing(home.database):
        restore(back_up(home, path.parent), path, replace=True)
        found = check(home)
    assert (found.problems, found.samples, found.versions) == ([], 400, 2)


def test_everything_works_behind_pgbouncer_in_transaction_mode(pooled_url, tmp_path):
    two_weeks_and_a_restore(tmp_path / "home", pooled_url)


@pytest.mark.parametrize("limit", ["idle_in_transaction_session_timeout", "statement_timeout"])
def test_every_kind_of_transaction_outlasts_the_servers_limits(stream, database_url, limit):
    database = stream.home.database
    on_server(f"ALTER DATABASE {make_url(database_url).database} SET {limit} = '7s'")
    database.close()
    for begin in (
        lambda: database.connect(write=False),
        lambda: database.connect(write=True),
        database.alter,
    ):
        with begin() as connection:
            assert connection.scalar(text(f"SHOW {limit}")) in ("0", "1min")
    with database.engine.connect() as connection:
        assert connection.scalar(text(f"SHOW {limit}")) == "7s"


def test_a_snapshot_is_kept_through_work_that_is_longer_than_the_idle_limit(stream, database_url):
    on_server(
        f"ALTER DATABASE {make_url(database_url).database} SET idle_in_transaction_session_timeout = 500"
    )
    stream.home.database.close()
    with stream.read() as tx:
        time.sleep(0.7)
        assert versions.newest_number(tx) == 0


def test_stored_bytes_are_read_in_binary_so_that_those_over_512_mb_fit(trained, tmp_path):
    formats = set()

    @event.listens_for(trained.home.database.engine, "after_cursor_execute", named=True)
    def note_format(cursor, **_):
        if any(column.type_display == "bytea" for column in cursor.description or ()):
            formats.add(cursor.pgresult.fformat(0) if cursor.pgresult.ntuples else cursor.format)

    check(trained.home)
    back_up(trained.home, tmp_path)
    assert formats == {1}
