"""A real server, with its patience cut to a fraction of a second."""

import asyncio
import select
import socket
import threading
import time

import pytest
import uvicorn
from daemon.running import PATIENCE_SECONDS, eventually
from fastapi import FastAPI, Request, Response

from driftgate.daemon import serve
from driftgate.web.failures import handle_failures

PATIENCE = 0.3
GET = b"GET /bytes/%d HTTP/1.1\r\nhost: x\r\n\r\n"
POST = b"POST /count HTTP/1.1\r\nhost: x\r\ncontent-length: %d\r\n\r\n"
app = FastAPI()
handle_failures(app)


@app.get("/bytes/{count}")
async def make_bytes(count: int):
    return Response(bytes(count))


@app.post("/count")
async def count_bytes(request: Request):
    await asyncio.sleep(2 * PATIENCE)  # before it reads, and after
    body = await request.body()
    await asyncio.sleep(2 * PATIENCE)
    return len(body)


@pytest.fixture(scope="module")
def server():
    config = uvicorn.Config(app, http=serve.TimedProtocol, ws="none", log_config=None)
    server, listener = uvicorn.Server(config), socket.create_server(("127.0.0.1", 0))
    server.address = listener.getsockname()
    thread = threading.Thread(target=server.run, args=[[listener]])
    thread.start()
    yield server
    server.should_exit = True
    thread.join()


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setattr(serve, "PATIENCE_SECONDS", PATIENCE)
    monkeypatch.setattr(serve, "CHECK_SECONDS", PATIENCE / 10)
    with socket.create_connection(server.address, PATIENCE_SECONDS) as client:
        yield client


@pytest.mark.parametrize(
    "sent",
    [b"", b"GET / HT", b"GET / HTTP/1.1\r\nhost: x\r\n", POST % 9 + b"part", GET % 1 + b"GET /"],
    ids=["nothing", "first line", "headers", "body", "second request"],
)
def test_a_request_that_stops_is_timed_out(client, sent):
    client.sendall(sent)
    assert b"HTTP/1.1 408" in client.makefile("rb").read()


def test_a_trickle_is_timed_out(client):
    client.sendall(b"GET /")
    for _ in range(1000):
        if select.select([client], [], [], PATIENCE / 5)[0]:
            break
        client.sendall(b"a")
    assert client.recv(12) == b"HTTP/1.1 408"


def test_a_client_that_reads_no_reply_is_dropped(server, client):
    client.sendall(GET % 2**25)
    assert client.recv(12) == b"HTTP/1.1 200"
    eventually(lambda: not server.server_state.connections)


def test_a_client_is_not_blamed_for_the_servers_own_delay(client):
    client.sendall(POST % 2**23 + bytes(2**23))
    assert client.recv(12) == b"HTTP/1.1 200"


def test_a_slow_but_steady_upload_may_take_longer_than_the_patience(client, monkeypatch):
    monkeypatch.setattr(serve, "PATIENCE_SECONDS", 1)  # so that a busy machine does not stall it
    client.sendall(POST % 30_000)
    for _ in range(30):
        time.sleep(0.05)
        client.sendall(bytes(1000))
    assert client.recv(12) == b"HTTP/1.1 200"
