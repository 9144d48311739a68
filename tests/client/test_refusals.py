"""Whatever lie the source tells, the client refuses it, goes on with its version, and recovers."""

import json
import pickle
import shutil
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from publishing.publisher import Publisher, bundle_of, flip_a_byte, tiny_model

from driftgate.client import Client
from driftgate.errors import VerificationError


def changed(pattern):
    def lie(site):
        site.release(3)
        flip_a_byte(site.newest(pattern))

    return lie


def signed(packed):
    return lambda site: site.release(3, packed=packed(site))


def swapped_bundle(site):
    site.release(3)
    shutil.copy(site.newest("*.1.zip"), site.newest("*.3.zip"))


def swapped_pointer(site):
    old = site.newest("*.stable.json")
    site.release(3)
    [new] = [
        path for path in old.parent.glob("*.stable.json") if json.loads(path.read_bytes())["version"] == 3
    ]
    shutil.copy(old, new)


def overlong_bundle(site):
    site.release(3)
    with site.newest("*.3.zip").open("ab") as file:
        file.write(bytes(100_000))


def replayed(site):
    shutil.copy(site.folder / "first-timestamp.json", site.metadata / "timestamp.json")


def expired(site):
    site.release(3, now=datetime.now(UTC) - timedelta(days=15))


def wrong_key(site):
    forger = Publisher(site.folder / "forger")
    forger.release(3)
    shutil.copytree(forger.published, site.published, dirs_exist_ok=True)
    shutil.copy(site.root, site.metadata / "1.root.json")


def forged_root(site):
    forger = Publisher(site.folder / "forger")
    forger.release(3)
    forger.repository.rotate("root", datetime.now(UTC))
    wanted = shutil.ignore_patterns("1.root.json")
    shutil.copytree(forger.published, site.published, dirs_exist_ok=True, ignore=wanted)


class Trap:
    """Unpickling this would create a file."""

    def __init__(self, site):
        self.path = str(site.folder / "unpickled")

    def __reduce__(self):
        return open, (self.path, "w")


LIES = {
    "changed bundle": (changed("*.3.zip"), "not the one that was signed"),
    "changed targets": (changed("*.targets.json"), "not the one that was signed"),
    "changed snapshot": (changed("*.snapshot.json"), "not the one that was signed"),
    "changed timestamp": (changed("timestamp.json"), "Refused"),
    "swapped bundle": (swapped_bundle, "not the one that was signed"),
    "swapped pointer": (swapped_pointer, "not the one that was signed"),
    "overlong bundle": (overlong_bundle, "exceeding"),
    "replayed": (replayed, "older than what this client has seen"),
    "expired": (expired, "expired"),
    "wrong key": (wrong_key, "not signed by"),
    "forged root": (forged_root, "not signed by"),
    "pickle as bundle": (signed(lambda site: pickle.dumps(Trap(site))), "not a bundle"),
    "pickle as model": (signed(lambda site: bundle_of(pickle.dumps(Trap(site))).pack()), "not valid ONNX"),
    "other features": (signed(lambda _: bundle_of(tiny_model(3), features=("a",)).pack()), "does not run"),
    "other classes": (signed(lambda _: bundle_of(tiny_model(3), classes=("x",)).pack()), "for each class"),
}


@pytest.mark.parametrize("name", LIES)
def test_a_lie_is_refused_and_the_client_goes_on(site, serve, name):
    lie, cause = LIES[name]
    shutil.copy(site.metadata / "timestamp.json", site.folder / "first-timestamp.json")
    site.release(2)
    url = serve().url
    running = Client(url, site.root, site.into, refresh_seconds=None)
    lie(site)
    assert not running.refresh()
    restarted = Client(url, site.root, site.into, refresh_seconds=None)
    for client in (running, restarted):
        assert isinstance(client.last_error, VerificationError)
        assert cause in str(client.last_error)
        verdicts = client.score_matrix(np.array([[0, 1]]))
        assert verdicts.version == 2
        assert verdicts.probabilities[0, 1] == pytest.approx(1 / (1 + np.exp(-2)))
    assert not (site.folder / "unpickled").exists()

    (site.metadata / "2.root.json").unlink(missing_ok=True)
    site.release(4)
    assert running.refresh()
    assert (running.version, running.last_error) == (4, None)
