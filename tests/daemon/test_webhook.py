import base64
import socket
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from pydantic import SecretStr
from standardwebhooks.webhooks import Webhook
from weeks import with_settings

from driftgate.daemon.webhook import Announcer
from driftgate.errors import InputError
from driftgate.store import alarms
from driftgate.workflows.status import status

SECRET = "whsec_" + base64.b64encode(b"a secret of at least 24 bytes").decode()


@pytest.fixture
def receiver():
    """Answers with `status`, and keeps each request in `got`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.got.append((self.rfile.read(int(self.headers["content-length"])), dict(self.headers)))
            self.send_response(server.status)
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.got, server.status = [], 204
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()
    server.server_close()


def announcer(stream, port, secret=SECRET):
    url = SecretStr(f"http://127.0.0.1:{port}/hidden-path")
    return Announcer(with_settings(stream, webhook_url=url, webhook_secret=secret and SecretStr(secret)).home)


def ring(stream, *kinds):
    with stream.write() as tx:
        for kind in kinds:
            alarms.ring(tx, stream.calendar.number(stream.now()), kind, f"<b>{kind}</b> für €", stream.now())


def logged_alarms(caplog):
    return [record.kind for record in caplog.records if record.message.startswith("Alarm")]


def test_alarms_are_logged_once_and_posted_until_accepted(timed, clock, receiver, caplog):
    daemons = [announcer(timed, receiver.server_port) for _ in range(2)]
    ring(timed, "outbreak", "errors")
    receiver.status = 503
    for daemon in daemons * 2:
        daemon.tick()
    assert len(receiver.got) == 1
    assert logged_alarms(caplog) == ["outbreak", "errors"]
    assert "answered 503" in status(timed).failures[0].error

    receiver.status = 204
    for daemon in daemons * 2:
        clock.now += timedelta(minutes=1)
        daemon.tick()
    events = [Webhook(SECRET).verify(*request)["data"] for request in receiver.got]
    assert [event["kind"] for event in events] == ["outbreak", "outbreak", "errors"]
    assert events[2] == {
        "stream": "default",
        "period": "2025-W03",
        "kind": "errors",
        "message": "<b>errors</b> für €",
    }
    first, again, other = (headers["webhook-id"] for _, headers in receiver.got)
    assert first == again != other
    assert (logged_alarms(caplog), status(timed).failures) == (["outbreak", "errors"], [])


def test_an_unreachable_webhook_is_named_without_its_url(timed, caplog):
    ring(timed, "outbreak")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        announcer(timed, deaf.getsockname()[1]).tick()
    (failure,) = status(timed).failures
    assert "could not be reached" in failure.error
    assert "hidden-path" not in failure.error + caplog.text


def test_a_webhook_that_is_set_later_gets_no_old_alarms(timed, clock, receiver, caplog):
    ring(timed, "outbreak")
    Announcer(timed.home).tick()
    clock.now += timedelta(days=1)
    announcer(timed, receiver.server_port).tick()
    assert (logged_alarms(caplog), receiver.got) == (["outbreak"], [])


def test_a_webhook_needs_a_secret(timed, receiver):
    with pytest.raises(InputError, match="needs a `webhook_secret`"):
        announcer(timed, receiver.server_port, secret=None)
