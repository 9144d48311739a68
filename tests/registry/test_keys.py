from pathlib import Path

import pytest


@pytest.mark.parametrize("role", ["targets", "snapshot", "timestamp"])
def test_a_client_follows_when_a_lost_key_is_replaced(served, cli, pulled, role):
    assert pulled(served).version == 3
    next(served.home.keys.glob(f"{role}-*.pem")).unlink()
    assert f"keys rotate {role}" in cli("models", "rollback").err
    assert cli("keys", "rotate", role).code == 0
    assert pulled(served).version == 2


def test_an_offline_root_key_stays_offline(served, cli, pulled, tmp_path):
    pulled(served)
    key = next(served.home.keys.glob("root-*.pem"))
    offline = key.rename(tmp_path / key.name)
    assert "--root-key" in cli("keys", "rotate", "root").err
    new = cli("keys", "rotate", "root", "--root-key", offline, "--json").json["key"]
    assert not list(served.home.keys.glob("root-*.pem"))
    assert "not the current" in cli("keys", "rotate", "targets", "--root-key", offline).err
    assert cli("keys", "rotate", "targets", "--root-key", new).code == 0
    cli("models", "promote", 1)
    assert pulled(served).version == 1


def test_a_rotation_enters_the_history_of_every_stream(served, cli):
    assert cli("init", "--stream", "other").code == 0
    key = Path(cli("keys", "rotate", "targets", "--json").json["key"])
    for name in (served.name, "other"):
        event = cli("models", "history", "--stream", name, "--json").json[-1]
        assert (event["action"], event["reason"]) == ("rotate", f"Replaced the targets key by {key.name}")
