"""Reads a published repository from a folder or over HTTP. Nothing that comes from here is trusted yet."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from http import HTTPStatus
from pathlib import Path

from tuf.api.exceptions import DownloadError, DownloadHTTPError
from tuf.ngclient import FetcherInterface

CHUNK_BYTES = 2**20


def open_source(source: str | Path, token: str | None) -> AbstractContextManager[FetcherInterface]:
    """The fetcher takes paths within the repository, such as `metadata/timestamp.json`."""
    if isinstance(source, str) and "://" in source:
        from driftgate.client.http import HttpFetcher  # loads httpx, which `scan` and `score` can do without

        return closing(HttpFetcher(source, token))
    return nullcontext(FolderFetcher(Path(source)))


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
