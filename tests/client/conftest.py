import threading
from base64 import b64encode
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from publishing.publisher import Publisher


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        authorization = self.headers["Authorization"]
        self.server.requests.append((self.path, authorization))
        if self.server.login:  # It is a proxy, which answers for any site.
            self.path = urlsplit(self.path).path
        if self.server.login and self.headers["Proxy-Authorization"] != self.server.login:
            self.send_error(407)
        elif self.server.token and authorization != f"Bearer {self.server.token}":
            self.send_error(401)
        elif self.server.redirect:
            self.send_response(302)
            self.send_header("Location", self.server.redirect + self.path)
            self.end_headers()
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, folder, token=None, redirect=None, login=None):
        super().__init__(("127.0.0.1", 0), partial(Handler, directory=folder))
        self.token, self.redirect, self.requests = token, redirect, []
        self.login = login and f"Basic {b64encode(login.encode()).decode()}"
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


@pytest.fixture
def site(tmp_path):
    site = Publisher(tmp_path)
    site.release(1)
    return site


@pytest.fixture
def serve(site, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def start(**options):
        servers.append(Server(site.published, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
