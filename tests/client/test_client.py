import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from driftgate.client import Client, UnreachableError
from driftgate.records import Override

PAGE = Path(__file__).parents[2] / "docs" / "clients.md"
WITH_CLIENT, WITHOUT_DRIFTGATE = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)


def run_without(modules, code, folder, *arguments):
    code = f"import sys; sys.modules.update(dict.fromkeys({modules}))\n{code}"
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_offline_it_keeps_its_version_and_without_one_it_says_why(site, serve):
    server = serve()
    client = Client(server.url, site.root, site.into, refresh_seconds=None)
    assert not client.refresh()
    server.shutdown()
    server.socket.shutdown(2)  # Refuses connections, but keeps the port ours.
    assert not client.refresh()
    assert isinstance(client.last_error, UnreachableError)
    assert Client(server.url, site.root, site.into, refresh_seconds=None).version == 1
    with pytest.raises(UnreachableError):
        Client(server.url, site.root, site.folder / "empty")


def test_promotions_and_rollbacks_in_the_background_fail_no_call(site, serve):
    def follow(client, version):
        for _ in range(20_000):
            verdicts = client.score_matrix(np.array([[0, 1]]))
            assert verdicts.probabilities[0, 1] == pytest.approx(1 / (1 + np.exp(-verdicts.version)))
            if verdicts.version == version:
                return True
            time.sleep(0.002)
        return False

    with (
        Client(serve().url, site.root, site.into, refresh_seconds=0.01) as client,
        ThreadPoolExecutor() as pool,
    ):
        for version in [2, 1, 3, 2] * 5:
            scoring = pool.submit(follow, client, version)
            site.release(version)
            assert scoring.result()
            assert client.last_error is None


def test_an_override_arrives_and_leaves_with_no_new_version(site):
    client = Client(site.published, site.root, site.into, refresh_seconds=None)
    frame = pd.DataFrame({"id": ["x"], "a": [0], "b": [1]})
    for overrides, expected in [((Override("x", "clean", "ours"),), "clean"), ((), "malware")]:
        site.release(1, overrides=overrides)
        assert client.refresh()
        assert client.score(frame)["prediction"].tolist() == [expected]


def test_the_manuals_client_runs_without_torch_or_a_database(site):
    code = f"SOURCE = {str(site.published)!r}\n{WITH_CLIENT}"
    site.root.rename(site.folder / "1.root.json")
    assert run_without(["torch", "sqlalchemy"], code, site.folder) == "1 ['clean', 'malware']\n"


def test_the_manuals_bare_consumer_turns_telemetry_off_in_time():
    assert 'os.environ["ORT_DISABLE_TELEMETRY"] = "1"' in WITHOUT_DRIFTGATE.partition("import onnxruntime")[0]


@pytest.mark.parametrize(("sample_id", "expected"), [("ours", "clean"), ("lapsed", "malware")])
def test_the_manuals_bare_consumer_agrees_with_the_client(site, serve, sample_id, expected):
    lapsed = Override("lapsed", "clean", "for a day", datetime(2020, 1, 1, tzinfo=UTC))
    site.release(2, overrides=(Override("ours", "clean", "our installer"), lapsed))
    url = serve().url
    arguments = url, site.root, sample_id, "b=0.75", "a=0.5"
    answer = json.loads(run_without(["driftgate"], WITHOUT_DRIFTGATE, site.folder, *arguments))
    ours = Client(url, site.root, site.into, refresh_seconds=None).score_matrix(
        np.array([[0.5, 0.75]]), [sample_id]
    )
    assert answer == {"version": 2, "prediction": expected, "p": ours.probabilities[0].tolist()}
    assert ours.predictions == [expected]
