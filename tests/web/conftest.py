import socket
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import cache

import pytest
import uvicorn
from fastapi.testclient import TestClient
from weeks import week

from driftgate.web.app import create_app
from driftgate.workflows.admin import tokens
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake.ingest import ingest


@pytest.fixture
def secret(stream):
    """The secret of a token with a given scope, which is also its name."""
    return cache(lambda scope: tokens.create(stream.home, scope, scope))


@pytest.fixture
def connect(stream, secret):
    """A client of a new server that believes that it listens on `host`."""

    def client(scope=None, host="127.0.0.1", home=None):
        headers = {"Authorization": f"Bearer {secret(scope)}"} if scope else {}
        app = create_app(home or stream.home, host)
        return TestClient(app, "http://127.0.0.1", headers=headers, follow_redirects=False)

    return client


@pytest.fixture
def two_versions(trained):
    ingest(trained, week(1))
    assert run_cycle(trained).decision == "promoted"
    return trained


@pytest.fixture
def listen(stream):
    """Starts a real server, always on loopback, and gives its address."""

    @contextmanager
    def running(host, home):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server = uvicorn.Server(uvicorn.Config(create_app(home, host), log_config=None))
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            while thread.is_alive() and not server.started:
                time.sleep(0.01)
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                thread.join()

    with ExitStack() as stack:
        yield lambda host="127.0.0.1", home=stream.home: stack.enter_context(running(host, home))
