import gzip
import io
import json
import subprocess
import sys
import threading
import time
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import tritonclient.http as triton
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from weeks import FEATURES, week

from driftgate.client import Client, Scorer
from driftgate.store import versions
from driftgate.store.database import Database
from driftgate.web import cache, tensors
from driftgate.web.api import scoring
from driftgate.web.rows import plain_rows
from driftgate.workflows.home import Home
from driftgate.workflows.release.channels import promote, rollback
from driftgate.workflows.release.overrides import add_override
from driftgate.workflows.scoring import serve
from driftgate.workflows.snapshot.models import load_bundle

SCORE, INFER = "/api/streams/default/score", "/v2/models/default/infer"
ROWS = week(5, rows=30).drop(columns=["seen_at", "label"])
ROWS.loc[3, "f2"] = np.nan
ROWS.loc[4, FEATURES] = 80
RECORDS = json.loads(ROWS.to_json(orient="records", double_precision=15))
ONE = {"name": "features", "datatype": "FP32", "shape": [1, 12], "data": [0] * 12}
ID = {"name": "id", "datatype": "BYTES", "shape": [1], "data": ["w5-0"]}


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_every_way_of_scoring_gives_the_same_answers(trained, cli, listen, secret, tmp_path):
    add_override(trained, "w5-0", "clean", "ours")
    add_override(trained, "w5-1", "malware", "theirs")
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    assert cli("score", tmp_path / "rows.csv", "--output", tmp_path / "out.csv").code == 0
    expected = pd.read_csv(tmp_path / "out.csv")
    assert expected["overridden"].sum() == 2 and expected["unfamiliar"][4]

    url, bearer = listen("0.0.0.0"), {"Authorization": f"Bearer {secret('read')}"}
    root = trained.home.published / "metadata/1.root.json"
    pulling = ("pull", f"{url}/published", "--root", root, "--into", tmp_path / "pulled")
    assert cli(*pulling).code == 1
    assert cli(*pulling, "--token", secret("read"), "--json").json["version"] == 1
    client = Client(f"{url}/published", root, tmp_path / "client", token=secret("read"), refresh_seconds=None)
    shuffled = ROWS[ROWS.columns[::-1]]
    bodies = json.dumps(RECORDS), shuffled.to_csv(index=False, sep=";"), shuffled.to_parquet()
    replies = [httpx.post(url + SCORE, content=body, headers=bearer) for body in bodies]
    assert {(reply.json()["version"], reply.headers["driftgate-version"]) for reply in replies} == {(1, "1")}
    for frame in (client.score(shuffled), *(pd.DataFrame(reply.json()["rows"]) for reply in replies)):
        pd.testing.assert_frame_equal(frame, expected, check_dtype=False, atol=1e-6)

    bundle = zipfile.ZipFile(
        io.BytesIO(httpx.get(f"{url}/api/streams/default/versions/stable/bundle", headers=bearer).content)
    )
    classes = np.array(json.loads(bundle.read("manifest.json"))["classes"])
    session = onnxruntime.InferenceSession(bundle.read("model.onnx"))
    probabilities, predictions, *_ = session.run(None, {"features": ROWS[FEATURES].to_numpy(np.float32)})
    assert np.allclose(probabilities, expected[[f"p_{name}" for name in classes]], atol=1e-6)
    assert list(classes[predictions][2:]) == list(expected["prediction"][2:])


@pytest.mark.parametrize("binary", [True, False])
def test_a_stock_client_speaks_the_inference_protocol(two_versions, listen, binary):
    add_override(two_versions, "w5-0", "malware", "theirs")
    url, rows = listen(), ROWS.fillna(0)
    expected = httpx.post(url + SCORE, params={"model": 1}, json=rows.to_dict("records")).json()["rows"]
    with triton.InferenceServerClient(url.removeprefix("http://")) as client:
        assert client.is_server_live() and client.is_server_ready()
        assert client.is_model_ready("default") and not client.is_model_ready("default", "9")
        assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
        about = client.get_model_metadata("default")
        assert about["versions"] == ["2"] and about["inputs"][0]["shape"] == [-1, 12]

        features, ids = (
            triton.InferInput("features", [30, 12], "FP32"),
            triton.InferInput("id", [30], "BYTES"),
        )
        features.set_data_from_numpy(rows[about["parameters"]["features"]].to_numpy(np.float32), binary)
        ids.set_data_from_numpy(rows["id"].to_numpy(object), binary)
        wanted = (
            None
            if binary
            else [triton.InferRequestedOutput(each["name"], False) for each in about["outputs"]]
        )
        result = client.infer("default", [ids, features], "1", wanted, request_id="r1")
        with pytest.raises(triton.InferenceServerException, match="no stream 'other'"):
            client.infer("other", [features])
    assert (result.get_response()["model_version"], result.get_response()["id"]) == ("1", "r1")
    assert list(result.as_numpy("prediction").astype(str)) == [row["prediction"] for row in expected]
    for name in ("unfamiliar", "overridden"):
        assert list(result.as_numpy(name)) == [row[name] for row in expected]
    columns = [[row[f"p_{name}"] for name in about["parameters"]["classes"]] for row in expected]
    assert np.allclose(result.as_numpy("probabilities"), columns, atol=1e-6)


def test_twenty_promotions_and_rollbacks_fail_no_request(two_versions, listen, monkeypatch):
    monkeypatch.setattr(cache, "FRESH_SECONDS", 0.02)
    url, ended, seen = listen(), threading.Event(), [[], []]
    answers = {n: httpx.post(url + SCORE, params={"model": n}, json=RECORDS[0]).json() for n in (1, 2)}
    assert answers[1]["rows"][0]["p_clean"] != answers[2]["rows"][0]["p_clean"]

    def keep_scoring(versions):
        with httpx.Client() as client:
            while not ended.wait(0.005):
                answer = client.post(url + SCORE, json=RECORDS[0]).raise_for_status().json()
                assert answer == answers[answer["version"]]
                versions.append(answer["version"])

    elsewhere = Home.open(
        two_versions.home.path
    ).stream()  # shares only the database, as another process does
    with ThreadPoolExecutor() as pool:
        scorers = [pool.submit(keep_scoring, versions) for versions in seen]
        try:
            for move in range(20):
                live = promote(elsewhere, 2) if move % 2 else rollback(elsewhere)
                assert live == 1 + move % 2
                eventually(
                    lambda live=live: all(versions[-1:] == [live] for versions in seen) or scorers[0].done()
                )
        finally:
            ended.set()
        for scorer in scorers:
            scorer.result()
    elsewhere.home.database.close()


def test_scoring_asks_the_database_rarely_and_outlives_it(trained, connect, monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "FRESH_SECONDS", 600)
    client = connect("read", "0.0.0.0")
    assert not client.post(SCORE, json=RECORDS[0]).json()["rows"][0]["overridden"]
    add_override(trained, "w5-0", "clean", "ours")
    assert not client.post(SCORE, json=RECORDS[0]).json()["rows"][0]["overridden"]
    monkeypatch.setattr(cache, "monotonic", lambda: time.monotonic() + 601)
    assert client.post(SCORE, json=RECORDS[0]).json()["rows"][0]["overridden"]

    monkeypatch.setattr(trained.home.database, "engine", Database(tmp_path / "gone" / "x.db").engine)
    monkeypatch.setattr(cache, "monotonic", lambda: time.monotonic() + 1202)
    assert client.post(SCORE, json=RECORDS[0]).json()["version"] == 1
    assert [client.get(path).status_code for path in ("/healthz", "/readyz", "/api/streams")] == [
        200,
        503,
        503,
    ]
    assert "driftgate_database_up 0.0" in client.get("/metrics").text


@pytest.mark.parametrize("absent_is_zero", [False, True])
def test_the_quick_path_reads_rows_as_the_reader_of_tables_does(trained, tmp_path, absent_is_zero):
    with trained.read() as tx:
        bundle = load_bundle(tx, versions.get(tx, 1))
    bundle = replace(bundle, manifest=bundle.manifest.model_copy(update={"absent_is_zero": absent_is_zero}))
    served, now, taken = replace(serve(trained, 1, None), scorer=Scorer(bundle, 1)), trained.now(), []
    numbers = st.one_of(st.none(), st.integers(-(2**40), 2**40), st.floats(-1e30, 1e30))
    ids = st.sampled_from(["a", "a+b", " a", 7, None])
    changes = st.dictionaries(
        st.sampled_from(["f0", "f1", "F2", "ID", "x"]), numbers | st.just("1,5"), max_size=2
    )
    row = st.tuples(ids, changes, st.sampled_from([None, None, None, "id", "f2"]))

    @settings(
        derandomize=True, max_examples=150, deadline=None, database=None, suppress_health_check=HealthCheck
    )
    @given(st.lists(row, min_size=1, max_size=2))
    def check(drawn):
        rows = [RECORDS[0] | {"id": name} | changed for name, changed, _ in drawn]
        body = json.dumps([{k: v for k, v in each.items() if k != drawn[0][2]} for each in rows]).encode()
        if plain := plain_rows(body, served):
            (tmp_path / "body").write_bytes(body)
            [read] = served.scorer.score_table(tmp_path / "body", served.choices, now)
            assert served.scorer.score(*plain, now).columns() == read.columns()
            taken.append(body)

    check()
    assert len(taken) > 10


def test_the_quick_path_takes_the_ids_that_the_reader_of_tables_keeps(trained, tmp_path):
    served = serve(trained, 1, None)
    kept = ["007", "1.0", "1e5", "NA", "é/x", "a+b", "+1", "=1", "q/Zw==", "C:\\a b's.exe", "{1}", "x" * 512]
    body = json.dumps([RECORDS[0] | {"id": name} for name in kept]).encode()
    (tmp_path / "body").write_bytes(body)
    [read] = served.scorer.score_table(tmp_path / "body", served.choices, trained.now())
    assert plain_rows(body, served)[1] == read.ids == kept
    for name in ("", " a", "a ", "a\u200b", "a\nb", "'=1", "Total", "Grand Total", "1.5E+10", "x" * 513):
        assert plain_rows(json.dumps(RECORDS[0] | {"id": name}).encode(), served) is None, name


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        (SCORE, {"id": "a", "f0": 1}, "The body: It lacks the stream's features 'f1'"),
        (SCORE, RECORDS[0] | {"f7": "many"}, "'f7'"),
        (SCORE, RECORDS[0] | {"f7": 1e300}, "too large"),
        (INFER, {"inputs": [ONE | {"shape": [2, 6]}]}, "[rows, 12]"),
        (INFER, {"inputs": [ONE | {"data": [1]}]}, "fill the shape"),
        (INFER, {"inputs": [ONE | {"name": "x"}]}, "Send 'features'"),
        (INFER, {"inputs": [ONE | {"parameters": {"binary_data_size": 48}}]}, "account for"),
        (INFER, {"inputs": [ONE | {"shape": [2, 12], "data": [[0, 0]] * 12}]}, "nested as [12, 2]"),
        (INFER, {"inputs": [ONE | {"data": [[[0] * 6] * 2]}]}, "nested as [1, 2, 6]"),
        (INFER, {"inputs": [ONE | {"shape": [2**31 - 1, 0], "data": []}]}, "rows. Split it up"),
        (INFER, {"inputs": [ONE, ID | {"shape": [2]}]}, "one text for each row"),
        (INFER, {"inputs": [ONE, ID | {"shape": [1, 2], "data": [["a", "b"]]}]}, "one text for each row"),
        (INFER, {"instances": []}, "no inference request"),
    ],
)
def test_a_bad_request_gets_its_cause(trained, connect, path, body, cause):
    reply = connect().post(path, json=body)
    assert reply.status_code == 400 and cause in reply.json()["error"]


def test_large_bodies_are_streamed_and_too_many_rows_refused(trained, connect, monkeypatch):
    client = connect()
    expected = client.post(SCORE, json=RECORDS).json()
    monkeypatch.setattr(scoring, "IN_MEMORY_BYTES", 100)
    monkeypatch.setattr("driftgate.client.score_file.CELLS_PER_PART", 50)
    assert client.post(SCORE, json=RECORDS).json() == expected
    monkeypatch.setattr(scoring, "MOST_ROWS", 29)
    assert "over 29 rows" in client.post(SCORE, json=RECORDS).json()["error"]


def test_every_form_of_a_tensor_request_gets_one_answer(trained, connect, monkeypatch):
    add_override(trained, "w5-0", "malware", "ours")
    client, body = connect(), json.dumps({"inputs": [ONE, ID]}).encode()
    expected = client.post(INFER, content=body).json()
    assert expected["outputs"][-1] == {"name": "overridden", "datatype": "BOOL", "shape": [1], "data": [True]}
    for inputs in (
        [ONE | {"data": [ONE["data"]]}, ID | {"shape": [1, 1]}],
        [ONE, ID | {"shape": [1, 1], "data": [["w5-0"]]}],
    ):
        assert client.post(INFER, json={"inputs": inputs}).json() == expected
    for encoding, packed in (("gzip", gzip.compress(body)), ("deflate", zlib.compress(body))):
        headers = {"Content-Encoding": encoding}
        assert client.post(INFER, content=packed, headers=headers).json() == expected
        assert "not whole" in client.post(INFER, content=packed[:-9], headers=headers).json()["error"]
    assert client.post(INFER, content=body, headers={"Content-Encoding": "br"}).status_code == 415
    assert client.post(INFER, content=gzip.compress(b" " * 2**20) * 65).status_code == 413
    monkeypatch.setattr(tensors, "UNISOLATED_JSON_BYTES", 0)
    assert client.post(INFER, content=body).json() == expected


@pytest.mark.parametrize(
    ("route", "stated", "pack", "fix"),
    [
        (
            "score",
            "deflate",
            zlib.compress,
            "deflate, which this route does not read. Send it uncompressed or with gzip.",
        ),
        ("labels", "deflate", zlib.compress, "Send it uncompressed or with gzip."),
        ("samples", "br", bytes, "compressed with br"),
        ("queue", "gzip", gzip.compress, "gzip, which this route does not read. Send it uncompressed."),
        ("queue", "identity", gzip.compress, "compressed with gzip"),
    ],
)
def test_a_compression_that_a_route_does_not_read_is_named(trained, connect, route, stated, pack, fix):
    headers = {"Content-Encoding": stated, "Content-Type": "application/json"}
    reply = connect("admin").post(f"/api/streams/default/{route}", content=pack(b"{}"), headers=headers)
    assert reply.status_code == 415
    assert fix in reply.json()["error"]


def test_a_gzipped_table_is_scored_like_a_plain_one(trained, connect):
    client, body = connect(), json.dumps(RECORDS).encode()
    packed = client.post(SCORE, content=gzip.compress(body), headers={"Content-Encoding": "gzip"})
    assert packed.json()["rows"] == client.post(SCORE, content=body).json()["rows"]


def test_a_stock_client_may_compress_narrow_binary_tensors(trained, listen):
    values, answers = np.arange(24).reshape(2, 12) % 2, []
    with triton.InferenceServerClient(listen().removeprefix("http://")) as client:
        for name, kind in (("FP32", np.float32), ("FP16", np.float16), ("INT8", np.int8), ("BOOL", bool)):
            features = triton.InferInput("features", [2, 12], name).set_data_from_numpy(values.astype(kind))
            ids = triton.InferInput("id", [2, 1], "BYTES").set_data_from_numpy(
                np.array([["a"], ["b"]], object)
            )
            result = client.infer("default", [features, ids], request_compression_algorithm="gzip")
            answers.append(result.as_numpy("probabilities").tolist())
    assert answers == [answers[0]] * 4


def test_scoring_loads_no_heavy_library(trained):
    script = f"""
import sys, pathlib
from fastapi.testclient import TestClient
from driftgate.web.app import create_app
from driftgate.workflows.home import Home
client = TestClient(create_app(Home.open(pathlib.Path(sys.argv[1])), "::1"), "http://localhost")
assert client.post({SCORE!r}, json={RECORDS[0]}).is_success and client.get("/metrics").is_success
assert client.post({SCORE!r}, json={RECORDS[0] | {"id": "+q/Zw== (copy).exe"}}).is_success
assert client.post({INFER!r}, json={{"inputs": [{ONE}]}}).is_success
heavy = {{"torch", "pandas", "pyarrow", "matplotlib", "scipy", "river", "sklearn", "lightgbm"}}
assert not heavy & set(sys.modules), heavy & set(sys.modules)
assert all(client.get(page).is_success for page in ("/", "/queue", "/compare?before=1&after=1", "/sample?id=w0-0"))
import driftgate.workflows.intake.labels
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, trained.home.path], check=True)
