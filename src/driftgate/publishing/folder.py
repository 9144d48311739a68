"""The files of the published folder: placing targets, noticing damage, and pruning what is retired."""

import hashlib
import os
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

from tuf.api.metadata import TargetFile

from driftgate.errors import VerificationError
from driftgate.publishing.files import PUBLIC_FILE, PUBLIC_FOLDER, read_if_present, set_mode, write_public
from driftgate.publishing.metadata import Listing
from driftgate.publishing.targets import Target, stored_name

GRACE = timedelta(days=1)
PRUNABLE = re.compile(r"\d+\.(targets|snapshot)\.json|[0-9a-f]{64}\..+")


class PublishedFolder:
    def __init__(self, path: Path) -> None:
        self._top = path
        self.metadata = path / "metadata"
        self._targets = path / "targets"
        self.lock = path / ".lock"
        self._seal = path / ".seal"

    def place(self, target: Target) -> TargetFile:
        path = self._path(target.name, target.sha256)
        if not _has_digest(path, target.sha256):
            content = target.load()
            if hashlib.sha256(content).hexdigest() != target.sha256:
                raise VerificationError(
                    f"The stored bundle for {target.name} is corrupt, so nothing was published. "
                    "Run `driftgate models rollback`, or restore the database from a backup."
                )
            write_public(path, content)
        return TargetFile(path.stat().st_size, {"sha256": target.sha256}, target.name)

    def open_to_all(self) -> None:
        """Mends the modes of what was copied here, or written by an earlier release."""
        files = [path for path in (self.lock, *self._files()) if path.is_file()]
        for path in files:
            set_mode(path, PUBLIC_FILE)
        above = {folder for path in files for folder in path.parents if folder.is_relative_to(self._top)}
        for folder in above | {self._top}:
            set_mode(folder, PUBLIC_FOLDER)

    def has_targets(self, listing: Listing) -> bool:
        return all(path.is_file() for path in self._digests(listing))

    def damaged_targets(self, listing: Listing) -> list[Path]:
        return [path for path, digest in self._digests(listing).items() if not _has_digest(path, digest)]

    def start_grace(self, old: Listing | None, new: Listing, now: datetime) -> None:
        """A client or a mirror may be halfway through the old state, however long ago it was written."""
        retired = self._paths(old) - self._paths(new) if old else set()
        for path in filter(Path.exists, retired):
            os.utime(path, (now.timestamp(), now.timestamp()))

    def prune(self, listing: Listing, now: datetime) -> None:
        cutoff = (now - GRACE).timestamp()
        for path in set(self._files()) - self._paths(listing):
            if PRUNABLE.fullmatch(path.name) and path.stat().st_mtime < cutoff:
                path.unlink()

    def seal(self, root_version: int, targets: Sequence[Target]) -> None:
        write_public(self._seal, _of_state(root_version, targets) + self._of_files())

    def is_sealed(self, root_version: int, targets: Sequence[Target]) -> bool:
        """Whether the state and every file are as at the last `seal`. Reads no bundle.

        A copy cannot keep a file's ctime. So a restored folder is signed anew, valid though it looks,
        and clients that saw later metadata accept it.
        """
        seal, state = read_if_present(self._seal) or b"", _of_state(root_version, targets)
        return seal.startswith(state) and seal == state + self._of_files()

    def _of_files(self) -> bytes:
        stats = ((path.name, (stat := path.stat()).st_size, stat.st_ctime_ns) for path in self._files())
        return _fingerprint(sorted(stats))

    def _files(self) -> list[Path]:
        return [*self.metadata.glob("*.json"), *self._targets.rglob("*.*")]

    def _path(self, name: str, sha256: str) -> Path:
        return self._targets / stored_name(name, sha256)

    def _digests(self, listing: Listing) -> dict[Path, str]:
        digests = ((name, file.hashes["sha256"]) for name, file in listing.targets.items())
        return {self._path(name, digest): digest for name, digest in digests}

    def _paths(self, listing: Listing) -> set[Path]:
        return {*self._digests(listing), *(self.metadata / name for name in listing.versioned_names)}


def _of_state(root_version: int, targets: Sequence[Target]) -> bytes:
    return _fingerprint((root_version, [(target.name, target.sha256) for target in targets]))


def _fingerprint(facts: object) -> bytes:
    return hashlib.sha256(repr(facts).encode()).hexdigest().encode()


def _has_digest(path: Path, sha256: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256
