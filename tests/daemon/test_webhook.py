import base64
import socket
import threading
import time
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from daemon.running import eventually
from pydantic import SecretStr
from standardwebhooks.webhooks import Webhook
from weeks import with_settings

from driftgate.daemon import webhook
from driftgate.daemon.webhook import Announcer
from driftgate.errors import InputError
from driftgate.store import alarms
from driftgate.workflows.status import status

SECRET = "whsec_" + base64.b64encode(b"a secret of at least 24 bytes").decode()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def receiver():
    """Answers with `status` after `seconds`, and keeps each request in `got`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.got.append((self.rfile.read(int(self.headers["content-length"])), dict(self.headers)))
            time.sleep(server.seconds)
            self.send_response(server.status)
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.got, server.status, server.seconds = [], 204, 0
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()
    server.server_close()


def announcer(stream, port, secret=SECRET, user=""):
    url = SecretStr(f"http://{user}127.0.0.1:{port}/hidden-path")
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


def undelivered(stream):
    with stream.read() as tx:
        return alarms.undelivered(tx)


@pytest.mark.parametrize("database_url", [None], ids=["sqlite"])
def test_a_slow_receiver_gets_its_alarm_once_and_with_the_urls_credentials(stream, receiver, start_daemon):
    ring(stream, "outbreak")
    receiver.seconds = 6
    url = f"http://ops:s3cret%2F@127.0.0.1:{receiver.server_port}/hidden-path"
    daemon = start_daemon(webhook_url=url, webhook_secret=SECRET)
    eventually(lambda: not undelivered(stream) or status(stream).failures)
    ((_, headers),) = receiver.got
    assert headers["Authorization"] == f"Basic {base64.b64encode(b'ops:s3cret/').decode()}"
    assert status(stream).failures == []
    assert not any(word in daemon.log_file.read_text() for word in ("s3cret", "hidden-path"))


def test_a_receiver_that_never_answers_is_given_up_on(timed, monkeypatch):
    monkeypatch.setattr(webhook, "REPLY_SECONDS", 0.1)
    ring(timed, "outbreak")
    with socket.create_server(("127.0.0.1", 0)) as mute:
        announcer(timed, mute.getsockname()[1]).tick()
    assert "did not answer" in status(timed).failures[0].error


def test_the_webhook_goes_through_the_proxy(timed, receiver, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", f"me:s3cret@127.0.0.1:{receiver.server_port}")
    ring(timed, "outbreak")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        announcer(timed, deaf.getsockname()[1]).tick()
    assert receiver.got[0][1]["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:s3cret').decode()}"


def test_a_malformed_url_is_refused_without_its_password(timed):
    with pytest.raises(InputError, match="percent-encode") as caught:
        announcer(timed, 1, user="ops:s3cret/x@")
    assert "s3cret" not in str(caught.value)


def test_a_retry_does_not_wait_for_a_clock_that_stepped_back(timed, clock, receiver):
    daemon = announcer(timed, receiver.server_port)
    ring(timed, "outbreak")
    receiver.status = 503
    daemon.tick()
    receiver.status = 204
    clock.now -= timedelta(hours=2)
    daemon.tick()
    assert undelivered(timed) == []


def test_a_daemon_that_is_stopping_starts_no_request(timed, receiver):
    daemon = announcer(timed, receiver.server_port)
    ring(timed, "outbreak")
    daemon.stop()
    daemon.tick()
    assert (receiver.got, len(undelivered(timed))) == ([], 1)
