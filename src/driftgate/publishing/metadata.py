"""The three files that are signed anew on every change: targets, snapshot and timestamp."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from securesystemslib.signer import Signer
from tuf.api.exceptions import RepositoryError
from tuf.api.metadata import Metadata, MetaFile, Root, Snapshot, TargetFile, Targets, Timestamp

from driftgate.errors import VerificationError
from driftgate.publishing.files import write_public

ONLINE_ROLES = ("targets", "snapshot", "timestamp")
TIMESTAMP = "timestamp.json"

Role = TypeVar("Role", Root, Timestamp, Snapshot, Targets)


@dataclass(frozen=True)
class Listing:
    """One published state. Its three files share a version and an expiry."""

    version: int
    expires_at: datetime
    targets: dict[str, TargetFile]

    @property
    def versioned_names(self) -> tuple[str, str]:
        return f"{self.version}.targets.json", f"{self.version}.snapshot.json"


def sign(role: Role, signers: Sequence[Signer]) -> bytes:
    metadata = Metadata(role)
    for signer in signers:
        metadata.sign(signer, append=True)
    return metadata.to_bytes()


def next_version(folder: Path, now: datetime) -> int:
    """Clients refuse a number below the last they saw. The clock outlives a restore; a counter does not."""
    prefixes = (path.name.partition(".")[0] for path in folder.glob("*.snapshot.json"))
    last = max((int(prefix) for prefix in prefixes if prefix.isdecimal()), default=0)
    return max(last + 1, int(now.timestamp() * 1000))


def write_listing(folder: Path, listing: Listing, signers: Mapping[str, Sequence[Signer]]) -> None:
    version, expires = listing.version, listing.expires_at
    targets = sign(Targets(version, expires=expires, targets=listing.targets), signers["targets"])
    meta = {"targets.json": MetaFile.from_data(version, targets, ["sha256"])}
    snapshot = sign(Snapshot(version, expires=expires, meta=meta), signers["snapshot"])
    snapshot_meta = MetaFile.from_data(version, snapshot, ["sha256"])
    timestamp = sign(Timestamp(version, expires=expires, snapshot_meta=snapshot_meta), signers["timestamp"])
    # Clients start from the timestamp, so its rename is the instant at which the new state appears.
    for name, content in zip(
        (*listing.versioned_names, TIMESTAMP), (targets, snapshot, timestamp), strict=True
    ):
        write_public(folder / name, content)


def read_listing(folder: Path, root: Root) -> Listing:
    timestamp = _read(folder, Timestamp, root)
    snapshot = _read(folder, Snapshot, root, timestamp.snapshot_meta)
    targets = _read(folder, Targets, root, snapshot.meta["targets.json"])
    return Listing(timestamp.version, timestamp.expires, targets.targets)


def _read(folder: Path, role: type[Role], root: Root, expected: MetaFile | None = None) -> Role:
    path = folder / (f"{expected.version}.{role.type}.json" if expected else TIMESTAMP)
    try:
        content = path.read_bytes()
        if expected:
            expected.verify_length_and_hashes(content)
        metadata = Metadata[Role].from_bytes(content)
        root.verify_delegate(role.type, metadata.signed_bytes, metadata.signatures)
    except (FileNotFoundError, RepositoryError) as error:
        raise VerificationError(f"{path} is missing or damaged.") from error
    return metadata.signed
