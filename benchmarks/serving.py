"""`driftgate serve` and the registry beside MLflow, with one ONNX model of 540 synthetic features. Linux only.

    python benchmarks/serving.py [the peers' Python]

The two sides take turns, so that both meet the same load. CPU time is that of the serving process alone.
"""

import itertools
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

import numpy as np

from driftgate import api
from driftgate.store import versions
from driftgate.workflows.home import Home
from driftgate.workflows.replay.demo import SyntheticStream

HERE = Path(__file__).parent
ROUNDS, TURN_SECONDS, CONNECTIONS = 11, 0.5, 4
VERSIONS, CALLS = 1000, 25
QUIET = os.environ | {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "ORT_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "OMP_NUM_THREADS": "1",
}
SCORE, INFER = "/api/streams/default/score", "/v2/models/default/infer"


class Server:
    def __init__(self, stack, command, probe, **options):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        address = ["--host", "127.0.0.1", "--port", str(self.port)]
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([*command, *address], start_new_session=True, **silent, **options)
        stack.callback(lambda: (os.killpg(process.pid, 15), process.wait()))
        while not self.answers(probe):
            assert process.poll() is None, f"{command} ended"
            time.sleep(0.3)
        self.pid = self.launcher = process.pid

    def answers(self, path):
        with suppress(OSError):
            return self.ask("GET", path)[0] == 200

    def ask(self, *request):
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request(*request)
        reply = connection.getresponse()
        return reply.status, reply.read()

    def past_launchers(self):
        """MLflow's command starts the server as a child."""
        while children := Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split():
            self.pid = int(children[0])
        return self

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


@dataclass
class Load:
    name: str
    server: Server
    path: str
    body: bytes
    connections: int = 1
    headers: dict = field(default_factory=lambda: {"Content-Type": "application/json"})
    latencies: list = field(default_factory=list)
    wall: float = 0
    cpu: float = 0

    def once(self):
        status, reply = self.server.ask("POST", self.path, self.body, self.headers)
        assert status == 200, reply
        return json.loads(reply)

    def turn(self):
        cpu, start = self.server.cpu_seconds(), time.perf_counter()
        with ThreadPoolExecutor(self.connections) as pool:
            list(pool.map(self.send_until, [start + TURN_SECONDS] * self.connections))
        self.wall += time.perf_counter() - start
        self.cpu += self.server.cpu_seconds() - cpu

    def send_until(self, end):
        connection = HTTPConnection("127.0.0.1", self.server.port)
        while (start := time.perf_counter()) < end:
            connection.request("POST", self.path, self.body, self.headers)
            reply = connection.getresponse()
            assert reply.read() and reply.status == 200
            self.latencies.append(time.perf_counter() - start)

    def __str__(self):
        count = len(self.latencies)
        return (
            f"{self.name:<44} median {1000 * median(self.latencies):7.2f} ms  {count / self.wall:6.0f} a second  "
            f"CPU {1000 * self.cpu / count:6.2f} ms  ({count} requests)"
        )


def encoded(value):
    return json.dumps(value).encode()


def scoring(ours, theirs, rows):
    records, matrix = rows.to_dict("records"), rows.to_numpy()
    tensor = {"name": "features", "datatype": "FP32", "shape": [1, matrix.shape[1]]}
    head = encoded({"inputs": [tensor | {"parameters": {"binary_data_size": matrix[0].nbytes}}]})
    as_json, inputs = (
        encoded({"inputs": [tensor | {"data": matrix[0].tolist()}]}),
        {"inputs": matrix[:1].tolist()},
    )
    binary = {"Inference-Header-Content-Length": str(len(head))}
    loads = []
    for count in (1, len(records)):
        frame = encoded({"dataframe_records": records[:count]})
        loads += [
            Load(f"columns x {count}, driftgate", ours, SCORE, encoded(records[:count])),
            Load(f"columns x {count}, MLflow", theirs["columns"], "/invocations", frame),
            Load(f"columns x {count}, MLflow with no signature", theirs["unchecked"], "/invocations", frame),
        ]
    loads += [
        Load("tensor as JSON, driftgate", ours, INFER, as_json, CONNECTIONS),
        Load("tensor as bytes, driftgate", ours, INFER, head + matrix[0].tobytes(), CONNECTIONS, binary),
        Load("tensor as JSON, MLflow", theirs["tensor"], "/invocations", encoded(inputs), CONNECTIONS),
    ]
    answers = [first_probabilities(load.once()) for load in loads]
    assert np.allclose(answers, answers[0], atol=1e-5), "the two sides must do the same work"
    for _, load in itertools.product(range(ROUNDS), loads):
        load.turn()
    print(*loads, sep="\n")


def first_probabilities(reply):
    if "rows" in reply:
        return [value for name, value in reply["rows"][0].items() if name.startswith("p_")]
    return reply["outputs"][0]["data"] if "outputs" in reply else reply["predictions"][0]


def memory(ours, theirs, rows):
    least = min(theirs.values(), key=lambda server: megabytes(server.pid))
    print(f"memory: driftgate {megabytes(ours.pid):.0f} MB; MLflow's server {megabytes(least.pid):.0f} MB")
    print(
        f"memory of the command that launched MLflow's server, and stays: {megabytes(least.launcher):.0f} MB"
    )
    replies = ours.ask("GET", "/"), ours.ask("POST", SCORE, rows.to_csv(index=False))
    assert all(status == 200 for status, _ in replies)
    print(f"memory after the dashboard's overview and a CSV body too: driftgate {megabytes(ours.pid):.0f} MB")


def registry(path, peer):
    stream, turn = Home.open(path).stream(), itertools.count()
    with stream.write() as tx:
        first = versions.get(tx, 1)
        for number in range(2, VERSIONS + 1):
            versions.add(tx, replace(first, number=number, parent=number - 1))
    models = api.connect(path).models
    calls = {
        "resolve stable": models.resolve,
        "show a version": lambda: models.show(7),
        "list": models.list,
        "tag": lambda: models.note(7, str(next(turn))),
        "promote": lambda: models.promote(2 + next(turn) % 9),
    }
    for name, call in calls.items():
        times = []
        for _ in range(CALLS):
            wall, cpu = time.perf_counter(), time.process_time()
            call()
            own = time.perf_counter() - wall, time.process_time() - cpu
            print(name, file=peer.stdin, flush=True)
            times.append([*own, *map(float, peer.stdout.readline().split())])
        figures = 1000 * np.median(times, axis=0)
        print(
            "{:<15} driftgate {:6.2f} ms (CPU {:5.2f})  MLflow {:6.2f} ms (CPU {:5.2f})".format(
                name, *figures
            )
        )


def main(peers_python):
    weeks = SyntheticStream(datetime(2025, 1, 6, tzinfo=UTC))
    rows = weeks.week(1).drop(columns=["id", "seen_at", "label"]).head(100)
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder, pipes = Path(name), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with api.init(folder / "home") as gate:
            gate.ingest(weeks.week(0))
            gate.update()
            gate.models.export("stable", folder / "bundle")
        options = {"env": QUIET | {"PATH": f"{peers_python.parent}:{os.environ['PATH']}"}, "cwd": folder}
        command = [peers_python, HERE.resolve() / "serving_mlflow.py", folder, str(VERSIONS)]
        peer = stack.enter_context(subprocess.Popen(command, **pipes, **options))
        assert peer.stdout.readline() == "ready\n"
        with ExitStack() as servers:
            command = [sys.executable, "-m", "driftgate", "serve", "--home", folder / "home"]
            ours = Server(servers, command, "/healthz", env=QUIET)
            command = [peers_python, "-m", "mlflow", "models", "serve", "--env-manager", "local", "-m"]
            theirs = {
                kind: Server(servers, [*command, folder / kind], "/ping", **options).past_launchers()
                for kind in ("columns", "unchecked", "tensor")
            }
            scoring(ours, theirs, rows)
            memory(ours, theirs, rows)
        registry(folder / "home", peer)
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else HERE.parent / ".venv-peers/bin/python").absolute())
