"""Damage is named, and the command that the message names mends it."""

import re
import shlex

import numpy as np
import pytest
from sqlalchemy import event, select
from weeks import week

from driftgate.client.pulling import pull
from driftgate.store import codec, schema, versions
from driftgate.store.database import DatabaseError
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.status import status


def follow_advice(cli, message):
    ran = cli(*shlex.split(re.search("`driftgate (.+?)`", message)[1]))
    assert ran.code == 0, ran.err


@pytest.mark.parametrize("part", ["bundle", "trunk", "memory"])
def test_a_corrupt_live_version(trained, cli, tmp_path, part):
    with trained.write() as tx:
        of_part = schema.artifacts.c.sha256 == getattr(versions.get(tx, 1), part)
        content = tx.connection.scalar(select(schema.artifacts.c.content).where(of_part))
        tx.connection.execute(schema.artifacts.update().where(of_part).values(content=content[:-1] + b"?"))
    ingest(trained, week(1))
    assert f"has a damaged {part}" in cli("db", "check").out

    failed = cli("update")
    assert (failed.code, "is damaged" in failed.err) == (1, True)
    follow_advice(cli, failed.err)
    published = trained.home.published
    assert pull(published, published / "metadata/1.root.json", tmp_path / "client").version == 2
    assert "not live" in cli("db", "check", "--json").json["notes"][0]

    ingest(trained, week(2))
    assert run_cycle(trained).version == 3


def test_a_corrupt_published_bundle(trained, cli):
    (bundle,) = trained.home.published.glob("targets/**/*.zip")
    bundle.write_bytes(bundle.read_bytes()[:-1])
    found = cli("db", "check")
    assert found.code == 1
    follow_advice(cli, found.out)
    assert cli("db", "check", "--json").json["ok"]


@pytest.mark.parametrize(
    "content", [b"junk", codec.pack_matrix(np.ones((200, 12)))], ids=["junk", "other values"]
)
def test_corrupt_samples(stream, cli, content):
    ingest(stream, week(0))
    with stream.write() as tx:
        tx.connection.execute(schema.block_contents.update().values(features=content))
    follow_advice(cli, cli("db", "check").out)
    ingest(stream, week(0))
    assert cli("db", "check", "--json").json["samples"] == 200


@pytest.mark.parametrize("database_url", [None], ids=["sqlite"])
def test_a_full_database_keeps_what_it_had_and_needs_only_room(stream):
    def limit(connection, *_):
        connection.execute(f"PRAGMA max_page_count={pages}")  # which cannot go below the present size

    ingest(stream, week(0))
    pages = 1
    event.listen(stream.home.database.engine, "checkout", limit)
    for action in (lambda: ingest(stream, week(1, rows=5000)), lambda: run_cycle(stream)):
        with pytest.raises(DatabaseError, match="disk is full"):
            action()
    assert (status(stream).samples, status(stream).newest, status(stream).running) == (200, None, [])

    pages = 10**6
    assert ingest(stream, week(1)).new == 200
    assert run_cycle(stream).version == 1
