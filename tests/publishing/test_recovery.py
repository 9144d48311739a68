"""Clients that have seen a later state than a restored server's are won back by the command that they name."""

import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from publishing.publisher import Publisher

from driftgate.client import pull
from driftgate.errors import InputError, VerificationError
from driftgate.publishing.repository import LOST_ROOTS
from driftgate.workflows.release import publish


@pytest.fixture
def site(tmp_path):
    """`restore` brings back the keys as they were at first, and loses the published folder."""
    site = Publisher(tmp_path)
    site.release(1)
    backup = shutil.copytree(site.keys, tmp_path / "backup")

    def restore():
        shutil.rmtree(site.published.parent)
        shutil.copytree(backup, site.keys)
        site.release(2)

    site.restore = restore
    return site


def now():
    return datetime.now(UTC)


def refusal(pulling):
    with pytest.raises(VerificationError) as caught:
        pulling()
    return str(caught.value)


def recover(site, **options):
    site.repository.recover(now(), **options)
    site.publish()
    assert site.repository.check() == []


def test_a_restore_after_a_wrong_clock_and_a_rotation(trained, cli, tmp_path, monkeypatch):
    home, restored = trained.home, tmp_path / "restored"
    root = shutil.copy(home.published / "metadata/1.root.json", tmp_path)
    assert cli("db", "backup", tmp_path / "backup").code == 0
    with monkeypatch.context() as patch:
        patch.setattr(publish, "real_time", lambda: now() + timedelta(days=365))
        cli("publish")
    pull(home.published, root, tmp_path / "saw the clock")
    cli("keys", "rotate", "timestamp")
    pull(home.published, root, tmp_path / "saw the rotation")
    assert cli("db", "restore", tmp_path / "backup", "--home", restored).code == 0

    for client in (tmp_path / "saw the clock", tmp_path / "saw the rotation"):
        ran = cli("pull", restored / "published", "--root", root, "--into", client)
        advice = re.search(r"`driftgate (keys recover.*?)`", " ".join(ran.err.split()))[1]
        assert cli(*advice.split(), "--home", restored).code == 0
        assert pull(restored / "published", root, client).version == 1
    assert cli("db", "check", "--home", restored).code == 0


def test_one_recovery_serves_clients_at_every_lost_root(site):
    site.publish(now() + timedelta(days=365))
    clients = [site.folder / f"client-{number}" for number in range(4)]
    site.pull(clients[0])
    for client, role in zip(clients[1:], ["targets", "snapshot", "timestamp"], strict=True):
        site.repository.rotate(role, now())
        site.pull(client)
    site.restore()
    assert all("keys recover" in refusal(lambda client=client: site.pull(client)) for client in clients)
    recover(site)
    site.release(3)
    assert {site.pull(client).version for client in [*clients, site.folder / "new"]} == {3}


def test_a_client_names_its_root_when_more_were_lost_than_is_assumed(site):
    recover(site, past=LOST_ROOTS + 2)
    site.pull()
    site.restore()
    recover(site)
    recover(site, past=int(re.search(r"--past (\d+)", refusal(site.pull))[1]))
    assert site.pull().version == 2


def test_a_recovery_retires_the_keys_that_the_restore_brought_back(site, tmp_path):
    thief = Publisher(tmp_path / "thief")
    shutil.copytree(site.published.parent, thief.published.parent)
    recover(site, past=1)
    site.pull()
    thief.release(9)
    assert "not signed by" in refusal(lambda: thief.pull(site.into))
    assert len(list(site.keys.glob("*.pem"))) == 4


def test_a_recovery_replaces_several_missing_keys(site):
    site.pull()
    for path in site.keys.glob("[st]*.pem"):
        path.unlink()
    assert "keys recover" in site.repository.check()[0]
    recover(site, past=1)
    assert site.pull().version == 1


def test_a_client_that_saw_a_lost_root_key_is_told_what_to_delete(site):
    site.repository.rotate("root", now())
    site.pull()
    site.restore()
    recover(site)
    assert f"delete {site.into / '.trust'}" in refusal(site.pull)
    shutil.rmtree(site.into / ".trust")
    assert site.pull().version == 2


def test_a_newer_root_key_that_was_kept_offline_goes_on_from_a_clients_roots(site):
    (safe := site.folder / "safe").mkdir()
    key = site.repository.rotate("root", now(), next(site.keys.glob("root-*")).rename(safe / "root.pem"))
    site.repository.rotate("targets", now(), key)
    site.pull()
    site.restore()
    shutil.copytree(site.into / ".trust/root_history", site.metadata, dirs_exist_ok=True)
    recover(site, root_key=key)
    assert site.pull().version == 2


def test_no_chain_is_made_that_clients_cannot_follow(site):
    with pytest.raises(InputError, match="cannot follow"):
        site.repository.recover(now(), past=1_800_000_000_000)
    assert site.pull().version == 1
