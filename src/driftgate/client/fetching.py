"""Reads a published repository from a folder or over HTTP. Nothing that comes from here is trusted yet."""

from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from tuf.api.exceptions import DownloadError, DownloadHTTPError
from tuf.ngclient import FetcherInterface

from driftgate.errors import InputError

CHUNK_BYTES = 2**20
TIMEOUT = urllib3.Timeout(connect=5, read=30)
# urllib3 drops the Authorization header on a redirect to another scheme, host or port.
RETRIES = urllib3.Retry(connect=1, read=1, redirect=5, other=0, respect_retry_after_header=False)


def open_source(source: str | Path, token: str | None) -> FetcherInterface:
    """The fetcher takes paths within the repository, such as `metadata/timestamp.json`."""
    if isinstance(source, str) and "://" in source:
        return HttpFetcher(source, token)
    return FolderFetcher(Path(source))


class FolderFetcher(FetcherInterface):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _fetch(self, url: str) -> Iterator[bytes]:
        try:
            with (self._folder / url).open("rb") as file:
                while chunk := file.read(CHUNK_BYTES):
                    yield chunk
        except (FileNotFoundError, NotADirectoryError) as error:
            raise DownloadHTTPError(f"{url} is missing", HTTPStatus.NOT_FOUND) from error
        except OSError as error:
            raise DownloadError(str(error)) from error


class HttpFetcher(FetcherInterface):
    def __init__(self, base: str, token: str | None) -> None:
        try:
            parts = urlsplit(base)
        except ValueError as error:
            raise InputError(f"The source is not a valid URL: {error}.") from error
        if parts.scheme not in ("http", "https") or parts.username or parts.query:
            raise InputError(
                "The source must be a folder, or an http(s) URL with no user, password or query."
            )
        # Checked here because the error that a bad header raises would show the token.
        if token and not (token.isascii() and token.isprintable()):
            raise InputError("The token holds a line break or another character that no token has.")
        proxy = None if proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)
        self._pool = urllib3.ProxyManager(proxy) if proxy else urllib3.PoolManager()
        self._base = base.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def _fetch(self, url: str) -> Iterator[bytes]:
        try:
            with self._pool.request(
                "GET",
                f"{self._base}/{quote(url)}",
                headers=self._headers,
                preload_content=False,
                timeout=TIMEOUT,
                retries=RETRIES,
            ) as response:
                if response.status != HTTPStatus.OK:
                    raise DownloadHTTPError(f"{url} gave HTTP status {response.status}", response.status)
                yield from response.stream(CHUNK_BYTES)
        except urllib3.exceptions.HTTPError as error:
            raise DownloadError(str(getattr(error, "reason", error))) from error
