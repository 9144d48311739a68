"""`status` and the expiry metric both tell when clients cannot pull."""

import shutil
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from driftgate.daemon.failures import record_failure
from driftgate.web.metrics import Metrics
from driftgate.workflows.home import real_time
from driftgate.workflows.release import publish


def expiry_metric(home):
    families = {each.name: each for each in text_string_to_metric_families(Metrics(home).text().decode())}
    return families["driftgate_metadata_expiry_timestamp_seconds"].samples[0].value


def test_expired_metadata_shows(stream, cli, monkeypatch):
    then = real_time() - timedelta(days=15)
    with monkeypatch.context() as patch:
        patch.setattr(publish, "real_time", lambda: then)
        publish.publish(stream.home)
    assert f"expired on {then + timedelta(days=14):%Y-%m-%d}" in " ".join(cli("status").out.split())
    assert 0 < expiry_metric(stream.home) < real_time().timestamp()

    cli("publish")
    assert cli("status", "--json").json["failures"] == []
    assert expiry_metric(stream.home) > real_time().timestamp()


@pytest.mark.parametrize(
    "damage",
    [
        shutil.rmtree,
        lambda published: shutil.rmtree(published / "metadata"),
        lambda published: shutil.rmtree(published / "targets"),
        lambda published: (published / "metadata/1.root.json").unlink(),
        lambda published: (published / "metadata/timestamp.json").write_text("[]"),
        lambda published: next(published.glob("metadata/*.targets.json")).write_text("{}"),
    ],
    ids=["all", "metadata", "targets", "root", "timestamp", "list of targets"],
)
def test_a_missing_or_damaged_repository_shows(stream, cli, damage):
    damage(stream.home.published)
    (failure,) = cli("status", "--json").json["failures"]
    assert "Clients cannot pull" in failure["error"]
    assert expiry_metric(stream.home) == 0

    cli("publish")
    assert cli("status", "--json").json["failures"] == []
    assert expiry_metric(stream.home) > real_time().timestamp()


def test_lost_keys_change_the_advice(stream, cli):
    for folder in (stream.home.keys, stream.home.published):
        shutil.rmtree(folder)
    assert f"Restore {stream.home.keys}" in cli("status", "--json").json["failures"][0]["error"]
    assert "The keys are new" in " ".join(cli("publish").out.split())


def test_publishing_by_hand_ends_the_daemons_failure(stream, cli):
    record_failure(stream, "publish", "The disk was full.")
    cli("publish")
    assert cli("status", "--json").json["failures"] == []
