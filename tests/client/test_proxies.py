import pytest

from driftgate.client import Client, UnreachableError, pull, refreshing


@pytest.fixture
def origin(serve, monkeypatch):
    origin = serve()
    monkeypatch.setenv("no_proxy", "")
    return origin


@pytest.mark.parametrize(
    "setting",
    ["http://me:p%40ss@127.0.0.1:{}", "http://me:p@ss@127.0.0.1:{}/", "me:p%40ss@localhost:{}"],
)
def test_a_proxy_gets_its_credentials(site, serve, origin, monkeypatch, setting):
    monkeypatch.setenv("http_proxy", setting.format(serve(login="me:p@ss").server_port))
    assert pull(origin.url, site.root, site.into).version == 1
    assert origin.requests == []


def test_a_wrong_password_is_named_and_not_shown(site, serve, origin, monkeypatch):
    monkeypatch.setenv("http_proxy", f"me:s3cret@127.0.0.1:{serve(login='me:other').server_port}")
    with pytest.raises(UnreachableError, match="password in `http_proxy`") as caught:
        pull(origin.url, site.root, site.into)
    assert "s3cret" not in str(caught.value)


def test_settings_that_do_not_apply_are_no_obstacle(site, origin, monkeypatch):
    monkeypatch.setenv("no_proxy", "fd00::/8,[::1],127.0.0.1")
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.setenv(name, "gopher://[")
    assert pull(origin.url, site.root, site.into).version == 1


@pytest.mark.parametrize(
    "setting",
    [
        "gopher://me:s3cret@127.0.0.1:{}",
        "http://me:s3cret/x@127.0.0.1:{}",
        "https://127.0.0.1:{}",
        "http://[",
        "http://a..b",
        "127.0.0.1:port",
    ],
)
def test_a_client_starts_on_its_installed_version_whatever_the_proxy(site, origin, monkeypatch, setting):
    site.pull()
    monkeypatch.setenv("http_proxy", setting.format(origin.server_port))
    client = Client(origin.url, site.root, site.into, refresh_seconds=None)
    assert (client.version, client.refresh()) == (1, False)
    assert "proxy" in str(client.last_error)
    assert "s3cret" not in str(client.last_error)


def test_a_client_starts_on_its_installed_version_after_an_unforeseen_error(site, monkeypatch):
    site.pull()
    monkeypatch.setattr(refreshing, "pull", lambda *_, **__: 1 / 0)
    client = Client(site.published, site.root, site.into, refresh_seconds=None)
    assert client.version == 1
    assert "ZeroDivisionError" in str(client.last_error)
