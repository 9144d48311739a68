import shutil
from dataclasses import replace

import pytest
from weeks import QUICK_TRAINING, week

from driftgate import api
from driftgate.client.pulling import pull
from driftgate.store import versions
from driftgate.workflows.home import SETTINGS_FILE, Home
from driftgate.workflows.release import channels
from driftgate.workflows.release.channel_changes import GATE, ChannelChanges
from driftgate.workflows.release.publish import publish


@pytest.fixture(autouse=True)
def no_wait_for_a_second_click(monkeypatch):
    monkeypatch.setattr(channels, "DOUBLE_CLICK_SECONDS", 0)


@pytest.fixture(scope="session")
def three_weeks(tmp_path_factory):
    """A home in which versions 1 to 3 went live in turn, each after a half-labeled week."""
    path = tmp_path_factory.mktemp("three_weeks")
    api.init(path).close()
    with (path / SETTINGS_FILE).open("a") as settings:
        settings.write(QUICK_TRAINING)
    with api.connect(path) as gate:
        for number in range(3):
            gate.ingest(week(number, labeled=0.5))
            assert gate.update().decision == "promoted"
    return path


@pytest.fixture
def served(three_weeks, tmp_path):
    """A copy of that home, where the `cli` fixture finds it."""
    home = Home.open(shutil.copytree(three_weeks, tmp_path / "home"))
    yield home.stream()
    home.database.close()


@pytest.fixture
def gate(served):
    return api.Driftgate(served)


@pytest.fixture(scope="session")
def pulled():
    def run(stream, channel="stable"):
        published = stream.home.published
        root, into = published / "metadata" / "1.root.json", stream.home.path.with_name("client")
        return pull(published, root, into, channel=channel)

    return run


@pytest.fixture(scope="session")
def register():
    """Commits a copy of version 1 under the next number, as a cycle does, without the cost of training."""

    def run(stream, decision="promoted"):
        with stream.write() as tx:
            number = versions.newest_number(tx) + 1
            versions.add(tx, replace(versions.get(tx, 1), number=number, decision=decision))
            if decision == "promoted":
                ChannelChanges(tx, GATE).admit(number, "It passed.")
        publish(stream.home)
        return number

    return run
