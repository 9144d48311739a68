"""Fetches the live version, verifies it, and only then installs it."""

import hashlib
import socket
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path

import numpy as np
from filelock import FileLock
from pydantic import ValidationError
from tuf.api import exceptions as tuf_errors
from tuf.api.exceptions import DownloadError, DownloadHTTPError
from tuf.api.metadata import Metadata, Root, TargetFile
from tuf.ngclient import FetcherInterface, Updater

from driftgate.bundle import Bundle, sha256
from driftgate.client.installation import (
    Installed,
    drop_other_bundles,
    installed,
    make_current,
    stream_folder,
)
from driftgate.client.scorer import Scorer
from driftgate.errors import DriftgateError, InputError, NotFoundError, VerificationError
from driftgate.publishing import targets
from driftgate.publishing.files import make_folder, read_if_present, write_atomically
from driftgate.records import CANARY, STABLE

LOCK_WAIT_SECONDS = 600
UNCHANGED = "What was installed before stays."
FIXES: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "Give a token that has the read scope.",
    HTTPStatus.FORBIDDEN: "Give a token that has the read scope, or check that the web server may read the files.",
    HTTPStatus.PROXY_AUTHENTICATION_REQUIRED: "Check the user and the password in `http_proxy`.",
}
CHUNK_BYTES = 2**20


class UnreachableError(DriftgateError):
    """The repository could not be read. A later try may work."""


def pull(
    source: str | Path,
    root: str | Path,
    into: str | Path,
    *,
    stream: str = "default",
    channel: str | None = None,
    client_id: str | None = None,
    token: str | None = None,
) -> Installed:
    """Install the live version from a URL or a folder. On any error, what was installed before stays.

    `root` is a copy of the repository's `metadata/1.root.json`, brought by a way that you trust.
    With no `channel`, a hash of `client_id` (by default the host's name) chooses canary or stable.
    """
    folder = stream_folder(into, stream)
    bootstrap = _read_root(Path(root))
    trust = folder.parent / ".trust"
    with open_source(source, token) as fetcher, _explained(source, root, trust):
        make_folder(trust)
        with FileLock(trust / "lock", timeout=LOCK_WAIT_SECONDS):
            remote = _Remote(fetcher, trust, bootstrap, root)
            channel, pointer = _choose(remote, stream, channel, client_id or socket.gethostname())
            bundle = remote.target(pointer.bundle)
            digest = bundle.hashes["sha256"]
            record = Installed(
                version=pointer.version,
                path=folder / f"bundle-{pointer.version}-{digest[:12]}.zip",
                channel=channel,
                overrides=targets.OVERRIDES.validate_json(remote.read(targets.overrides_name(stream))),
                rules=targets.RULES.validate_json(remote.read(targets.rules_name(stream))),
                bundle_sha256=digest,
            )
            if sha256(read_if_present(record.path) or b"") != digest:
                write_atomically(record.path, _tried_out(remote.download(bundle), record.version))
            _switch(record, into, stream)
    return record


def takes_canary(client_id: str, share: float) -> bool:
    """A client's place is fixed, so a larger share only adds clients."""
    return int.from_bytes(hashlib.sha256(client_id.encode()).digest()[:8]) < share * 2**64


class _Remote:
    """The targets of one state of the repository, whose metadata has been verified."""

    def __init__(self, fetcher: FetcherInterface, trust: Path, bootstrap: bytes, root: str | Path) -> None:
        try:
            self._updater = Updater(
                str(trust), "metadata", str(trust), "targets", fetcher, bootstrap=bootstrap
            )
        except tuf_errors.RepositoryError as error:
            raise InputError(
                f"{root} is not a root. Use a copy of published/metadata/1.root.json."
            ) from error
        self._updater.refresh()

    def has(self, name: str) -> bool:
        return self._updater.get_targetinfo(name) is not None

    def target(self, name: str) -> TargetFile:
        target = self._updater.get_targetinfo(name)
        if target is None:
            raise VerificationError(f"The repository's signed list lacks {name}.")
        return target

    def read(self, name: str) -> bytes:
        """For small targets, of which a copy is kept, so that a pull with no news downloads none."""
        target = self.target(name)
        return Path(
            self._updater.find_cached_target(target) or self._updater.download_target(target)
        ).read_bytes()

    def download(self, target: TargetFile) -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            return Path(self._updater.download_target(target, f"{scratch}/target")).read_bytes()


def _choose(remote: _Remote, stream: str, channel: str | None, client_id: str) -> tuple[str, targets.Pointer]:
    # Between rollouts there may be no canary, and its clients then take stable.
    for candidate in (CANARY, STABLE) if channel in (None, CANARY) else (channel,):
        name = targets.channel_name(stream, candidate)
        if remote.has(name):
            pointer = targets.Pointer.model_validate_json(remote.read(name))
            if channel or takes_canary(client_id, pointer.share):
                return candidate, pointer
    if not remote.has(targets.overrides_name(stream)):
        raise NotFoundError(
            f"Nothing is published for the stream {stream!r}. Check its name, or run `driftgate update`."
        )
    raise NotFoundError(
        f"The stream {stream!r} has no version on the channel {channel or STABLE!r}. "
        f"The channels are {STABLE} and {CANARY}, and `driftgate models list` shows what each holds."
    )


def _tried_out(packed: bytes, version: int) -> bytes:
    """A signature says who sent a bundle, not that it works here."""
    scorer = Scorer(Bundle.unpack(packed), version)
    manifest = scorer.manifest
    try:
        verdicts = scorer.score(np.zeros((1, len(manifest.features)), np.float32), None, datetime.now(UTC))
    except Exception as error:  # onnxruntime's errors share no other base class
        raise VerificationError(f"The model of version {version} does not run: {error}") from error
    if verdicts.probabilities.shape != (1, len(manifest.classes)) or np.isnan(verdicts.probabilities).any():
        raise VerificationError(f"The model of version {version} does not give a probability for each class.")
    return packed


def _switch(record: Installed, into: str | Path, stream: str) -> None:
    previous = None
    with suppress(DriftgateError):
        previous = installed(into, stream).path
    make_current(record)
    if previous and previous != record.path:
        # The previous bundle stays, since another process may be about to open it.
        drop_other_bundles(record.path.parent, keep={previous, record.path})


def _read_root(root: Path) -> bytes:
    try:
        return root.read_bytes()
    except OSError as error:
        raise InputError(
            f"The root {root} cannot be read: {error.strerror}. Use a copy of published/metadata/1.root.json."
        ) from error


@contextmanager
def _explained(source: str | Path, root: str | Path, trust: Path) -> Iterator[None]:
    try:
        yield
    except (
        tuf_errors.RepositoryError,
        tuf_errors.DownloadLengthMismatchError,
        ValidationError,
        VerificationError,
    ) as error:
        raise VerificationError(
            f"Refused {source}. {_why_refused(error, root, trust)} {UNCHANGED}"
        ) from error
    except tuf_errors.DownloadError as error:
        fix = FIXES.get(
            getattr(error, "status_code", 0),
            "Check that the source can be reached, also through any proxy, and holds metadata/ and targets/.",
        )
        raise UnreachableError(f"Cannot read {source}: {error}. {fix} {UNCHANGED}") from error
    except OSError as error:
        raise DriftgateError(
            f"Cannot install: {error}. Check the folder's space and permissions. {UNCHANGED}"
        ) from error


def _why_refused(error: Exception, root: str | Path, trust: Path) -> str:
    republish = "Run `driftgate publish` on the server and update any mirror."
    match error:
        case VerificationError():
            return str(error)
        case tuf_errors.ExpiredMetadataError():
            return f"Its metadata has expired ({error}), or this machine's clock is wrong. {republish}"
        case tuf_errors.BadVersionNumberError():
            return (
                f"Its metadata is older than what this client has seen ({error}). {republish} If it is still "
                f"refused, the server's clock was once ahead: run {_recover_command(trust)} there."
            )
        case tuf_errors.UnsignedMetadataError():
            return (
                f"It is not signed by the keys that {root} trusts ({error}). Check that this is its root. "
                f"{_after_lost_rotation(trust)}"
            )
        case _:
            return f"A file is not the one that was signed, or is malformed ({error}). {republish}"


def _recover_command(trust: Path) -> str:
    newest = max((root.version for root in _trusted_roots(trust)), default=1)
    return f"`driftgate keys recover --past {newest}`"


def _after_lost_rotation(trust: Path) -> str:
    advice = f"If the server was restored from before a key rotation, run {_recover_command(trust)} there."
    if len({tuple(root.roles["root"].keyids) for root in _trusted_roots(trust)}) > 1:
        advice += (
            " If its backup is older than the root key too, that cannot reach this client. Once the server's "
            f"operator has confirmed this, delete {trust}."
        )
    return advice


def _trusted_roots(trust: Path) -> Iterator[Root]:
    for path in trust.glob("root_history/*.root.json"):
        with suppress(OSError, tuf_errors.RepositoryError):
            yield Metadata[Root].from_bytes(path.read_bytes()).signed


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
