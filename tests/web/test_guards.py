import logging
import re
import socket

import pytest
from fastapi.routing import iter_route_contexts
from weeks import with_settings

from driftgate.web import cache
from driftgate.workflows.registry.catalogue import list_history

API = "/api/streams/default"
OPEN = {
    *(("GET", path) for path in ("/healthz", "/readyz", "/v2/health/live", "/v2/health/ready", "/sign-in")),
    ("POST", "/sign-in"),
    ("POST", "/sign-out"),
}
SCORING = ("/score", "/infer", "/evaluate")
LABELLING = ("/labels", "/queue", "/sample/label")
OWN_PAGE = {"Origin": "http://127.0.0.1"}


def routes(client):
    """Every route of the application, with the scope that it ought to need, judged from its address alone."""
    found = []
    for route in iter_route_contexts(client.app.routes):
        path = re.sub(r"{.*?}", "1", route.path.replace("{stream}", "default"))
        for method in route.methods:
            scope = "label" if path.endswith(LABELLING) else "admin"
            if method == "GET" or path.endswith(SCORING):
                scope = "read"
            found.append((method, path, None if (method, path) in OPEN else scope))
    assert len(found) > 60 and {(method, path) for method, path, _ in found} >= OPEN
    return found


def signed_in(client, secret):
    assert client.post("/sign-in", data={"token": secret}).status_code == 303
    return client


@pytest.mark.parametrize(
    ("host", "token", "allowed", "refusal"),
    [
        ("127.0.0.1", None, {"read"}, 401),
        ("0.0.0.0", None, set(), 401),
        ("0.0.0.0", "read", {"read"}, 403),
        ("0.0.0.0", "label", {"read", "label"}, 403),
        ("0.0.0.0", "admin", {"read", "label", "admin"}, None),
    ],
)
def test_every_route_is_guarded(connect, host, token, allowed, refusal):
    client = connect(token, host)
    for method, path, scope in routes(client):
        status = client.request(method, path).status_code
        if scope is None:
            assert status < 400 or (method, path) == ("POST", "/sign-in")
        elif scope in allowed:
            assert status not in (401, 403) and status < 500, (method, path)
        else:
            assert status == refusal, (method, path)


def test_every_route_refuses_a_foreign_host_and_a_wrong_token(connect):
    client = connect("admin")
    for method, path, scope in routes(client):
        foreign = client.request(method, path, headers={"Host": "other.example"})
        assert foreign.status_code == 400 and "allowed_hosts" in foreign.json()["error"]
        if scope:
            assert client.request(method, path, headers={"Authorization": "Bearer dg_x"}).status_code == 401


def test_a_session_changes_nothing_from_another_site(connect, secret, stream):
    client = signed_in(connect(), secret("admin"))
    others = [{"Origin": origin} for origin in ("http://other.example", "http://127.0.0.1:81", "null")]
    others.append({"Sec-Fetch-Site": "same-site", **OWN_PAGE})
    for method, path, scope in routes(client):
        for headers in [*others, *([{}] if scope else [])] if method != "GET" else ():
            assert client.request(method, path, headers=headers).status_code == 403, (path, headers)
    assert not list_history(stream)
    assert client.post("/pause", headers=OWN_PAGE).status_code == 303
    assert [(event.action, event.actor) for event in list_history(stream)] == [("pause", "token:admin")]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "gate.example"}, 401),
        ({"Host": "192.0.2.1"}, 401),
        ({"X-Forwarded-For": "192.0.2.1"}, 401),
        ({"Host": "127.0.0.1.other.example"}, 400),
        ({"Host": ""}, 400),
    ],
)
def test_what_came_through_a_proxy_is_not_local(connect, stream, headers, status):
    client = connect(home=with_settings(stream, allowed_hosts=("Gate.example",)).home)
    assert client.get(API, headers=headers).status_code == status


def test_a_token_is_shown_once_stored_hashed_and_can_be_revoked(cli, stream, connect, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    client = connect(host="0.0.0.0")
    made = cli("tokens", "create", "ci", "--scope", "admin").out.strip()
    bearer = {"Authorization": f"Bearer {made}"}
    assert client.post(f"{API}/pause", headers=bearer).json()["paused"]["actor"] == "token:ci"
    assert signed_in(client, made).get("/history").status_code == 200
    assert made not in str(client.cookies) + caplog.text + cli("tokens", "list", "--json").out
    assert not any(made.encode() in path.read_bytes() for path in stream.home.path.glob("driftgate.db*"))

    assert made not in cli("tokens", "revoke", made).err
    assert cli("tokens", "revoke", "ci", "--json").json["revoked_at"]
    monkeypatch.setattr(cache, "FRESH_SECONDS", 60)
    assert client.post(f"{API}/resume", headers=bearer).status_code == 401
    assert client.get(API, headers=bearer).status_code == 401
    assert client.get("/history").status_code == 401
    assert "Pick another name" in cli("tokens", "create", "ci").err


@pytest.mark.parametrize(
    ("then", "goes_to"),
    [
        ("/queue?stream=a", "/queue?stream=a"),
        ("//other.example", "/"),
        ("/\\other.example", "/"),
        ("https://x", "/"),
    ],
)
def test_signing_in_leads_only_to_our_own_pages(connect, secret, then, goes_to):
    reply = connect().post("/sign-in", data={"token": secret("read"), "then": then})
    assert reply.headers["location"] == goes_to
    assert "HttpOnly" in reply.headers["set-cookie"] and "SameSite=lax" in reply.headers["set-cookie"]


def test_signing_out_ends_the_session_on_the_server(connect, secret):
    client = signed_in(connect(host="0.0.0.0"), secret("read"))
    kept = dict(client.cookies)
    client.post("/sign-out")
    client.cookies.update(kept)
    assert client.get("/history").status_code == 401


def test_a_large_body_is_refused_before_it_is_sent(listen, secret):
    port = int(listen().rpartition(":")[2])
    for authorization, status in ((f"Authorization: Bearer {secret('admin')}\r\n", b" 413 "), ("", b" 401 ")):
        with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
            head = f"POST {API}/samples HTTP/1.1\r\nHost: localhost\r\n{authorization}Content-Length: {2**40}"
            connection.sendall(f"{head}\r\n\r\n".encode())
            assert status in connection.recv(100)


@pytest.mark.parametrize(("path", "limit"), [(f"{API}/samples", 2), (f"{API}/pause", 1), ("/sign-in", 1)])
def test_a_body_of_unstated_length_is_cut_off(connect, stream, path, limit):
    client = connect("admin", home=with_settings(stream, max_body_mb=2).home)
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = client.post(path, content=iter([b"a" * (limit * 2**20 + 1)]), headers=form)
    assert reply.status_code == 413 and f"{limit} MB" in reply.json()["error"]


@pytest.mark.parametrize(
    "name", ["%2e%2e/%2e%2e/driftgate.toml", "%2e%2e/.seal", "{home}/driftgate.toml", "default", "x" * 300]
)
def test_only_published_files_are_served(connect, trained, name):
    assert connect().get(f"/published/targets/{name.format(home=trained.home.path)}").status_code == 404
