"""Outgoing HTTP, for pulls and for the daemon's webhook."""

import ssl
from collections.abc import Iterator
from contextlib import closing
from http import HTTPStatus
from urllib.parse import quote, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx
from tuf.api.exceptions import DownloadError, DownloadHTTPError
from tuf.ngclient import FetcherInterface

from driftgate.errors import InputError

TIMEOUT = httpx.Timeout(30, connect=5)
MOST_REDIRECTS = 5
# The socket module refuses a malformed host or port with errors that httpx passes on.
REQUEST_ERRORS = (httpx.HTTPError, httpx.InvalidURL, UnicodeError, OverflowError)


def http_client(url: httpx.URL, timeout: httpx.Timeout) -> httpx.Client:
    """Trusts the system's certificates, and takes the proxy that the environment names for this URL.

    Left to itself, httpx reads every proxy setting, and fails on one that it would never use.
    """
    proxy = None if proxy_bypass(url.netloc.decode()) else getproxies().get(url.scheme)
    if proxy and "://" not in proxy:
        proxy = f"http://{proxy}"
    try:
        return httpx.Client(
            proxy=proxy, verify=ssl.create_default_context(), timeout=timeout, trust_env=False
        )
    except (httpx.InvalidURL, ValueError, ImportError):  # their messages may quote the proxy's password
        raise InputError(
            f"`{url.scheme}_proxy` does not name an HTTP proxy. Write it like http://user:password@host:3128, "
            "with any / ? or # in the password percent-encoded."
        ) from None


class HttpFetcher(FetcherInterface):
    def __init__(self, base: str, token: str | None) -> None:
        try:
            parts = urlsplit(base)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
                raise InputError(
                    "The source must be a folder, or an http(s) URL with no user, password or query."
                )
            url = httpx.URL(base)
        except (httpx.InvalidURL, ValueError) as error:
            raise InputError(f"The source is not a valid URL: {error}.") from error
        # Checked here because the error that a bad header raises would show the token.
        if token and not (token.isascii() and token.isprintable()):
            raise InputError("The token holds a line break or another character that no token has.")
        self._base = base.rstrip("/")
        self._client = http_client(url, TIMEOUT)
        # Nothing is decompressed, since a small reply could grow without bound before it is verified.
        self._client.headers["Accept-Encoding"] = "identity"
        if token:
            self._client.headers["Authorization"] = f"Bearer {token.strip()}"

    def close(self) -> None:
        self._client.close()

    def _fetch(self, url: str) -> Iterator[bytes]:
        try:
            with closing(self._get(f"{self._base}/{quote(url)}")) as reply:
                if reply.status_code != HTTPStatus.OK:
                    raise DownloadHTTPError(f"{url} gave HTTP status {reply.status_code}", reply.status_code)
                yield from reply.iter_raw()
        except httpx.ProxyError as error:
            raise DownloadError(f"the proxy answered {error}") from error
        except REQUEST_ERRORS as error:
            raise DownloadError(str(error) or type(error).__name__) from error

    def _get(self, url: str) -> httpx.Response:
        """`follow_redirects` would read each redirect's body, however long. No token goes to another origin."""
        reply = self._client.send(self._client.build_request("GET", url), stream=True)
        for _ in range(MOST_REDIRECTS):
            if reply.next_request is None:
                break
            reply.close()
            reply = self._client.send(reply.next_request, stream=True)
        return reply
