"""The private keys, and the chain of roots that tells clients which keys to trust."""

import copy
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from securesystemslib.signer import CryptoSigner
from tuf.api.exceptions import RepositoryError
from tuf.api.metadata import Metadata, Root

from driftgate.errors import ConflictError, InputError
from driftgate.publishing.files import read_if_present, write_atomically, write_if_different, write_public
from driftgate.publishing.metadata import ONLINE_ROLES, sign

ROOT = "root"
ROLES = (ROOT, *ONLINE_ROLES)
ROOT_LIFETIME = timedelta(days=3650)
ROOT_RENEWAL_MARGIN = timedelta(days=365)


class Keyring:
    """`folder` holds `<role>-<key id>.pem`, and every root, so that `metadata` can be rebuilt."""

    def __init__(self, folder: Path, metadata: Path) -> None:
        self.folder = folder
        self._metadata = metadata

    def is_unused(self) -> bool:
        return not any(self.folder.glob("*.root.json")) and not any(self._metadata.glob("*.json"))

    def create(self, now: datetime) -> None:
        root = Root(expires=now + ROOT_LIFETIME, consistent_snapshot=True)
        signers = {}
        for role in ROLES:
            left_by_a_crash = next(self.folder.glob(f"{role}-*.pem"), None)
            signers[role] = _load_key(left_by_a_crash) if left_by_a_crash else new_key(role, self.folder)
            root.add_key(signers[role].public_key, role)
        self.folder.chmod(0o700)
        write_atomically(self.folder / _root_name(1), sign(root, [signers[ROOT]]), private=True)

    def roots(self) -> list[Metadata[Root]]:
        """The chain from version 1. It goes on in `metadata` if these keys are older than the repository."""
        chain: list[Metadata[Root]] = []
        while True:
            name = _root_name(len(chain) + 1)
            kept = _next_root(self.folder / name, chain)
            is_copy = read_if_present(self.folder / name) == read_if_present(self._metadata / name)
            public = kept if is_copy else _next_root(self._metadata / name, chain)
            if kept and public and kept.signed != public.signed:
                raise ConflictError(
                    f"{self._metadata.parent} was signed with other keys than those in {self.folder}. "
                    "Put its keys there, or publish to another folder."
                )
            root = kept or (public if chain else None)
            if root is None:
                break
            chain.append(root)
        if not chain or (self.folder / name).exists():
            raise ConflictError(
                f"The signing keys are lost or damaged: {self.folder / name} cannot be read. Restore "
                f"{self.folder} from a backup. To start again, delete it and {self._metadata.parent}, "
                "run `driftgate publish`, and give every client the new metadata/1.root.json."
            )
        return chain

    def publish_roots(self) -> None:
        for root in self.roots():
            name, content = _root_name(root.signed.version), root.to_bytes()
            write_if_different(self.folder / name, content, private=True)
            if read_if_present(self._metadata / name) != content:
                write_public(self._metadata / name, content)

    def unpublished_roots(self) -> list[Path]:
        chain = {self._metadata / _root_name(root.signed.version): root for root in self.roots()}
        return [path for path, root in chain.items() if read_if_present(path) != root.to_bytes()]

    def add_root(self, root: Root, signers: Sequence[CryptoSigner]) -> None:
        write_atomically(self.folder / _root_name(root.version), sign(root, signers), private=True)
        self.publish_roots()

    def key_path(self, root: Root, role: str) -> Path:
        return self.folder / key_name(role, root.roles[role].keyids[0])

    def signer(self, root: Root, role: str, path: Path | None = None) -> CryptoSigner:
        expected = self.key_path(root, role)
        if path is None and not expected.exists():
            raise ConflictError(
                f"The root key is not in {self.folder}. Pass --root-key with the file {expected.name}."
                if role == ROOT
                else f"The {role} key {expected} is missing. Restore it from a backup, or replace it with "
                f"`driftgate keys rotate {role}`. If several are missing, `driftgate keys recover` replaces all."
            )
        signer = _load_key(path or expected)
        if signer.public_key.keyid not in root.roles[role].keyids:
            raise InputError(f"{path or expected} is not the current {role} key, {expected.name}.")
        return signer

    def drop_retired(self, root: Root, role: str) -> None:
        for path in set(self.folder.glob(f"{role}-*.pem")) - {self.key_path(root, role)}:
            path.unlink()


def successor(root: Root, now: datetime, new_keys: Mapping[str, CryptoSigner]) -> Root:
    """new_keys: by the role whose key each replaces."""
    following = copy.deepcopy(root)
    following.version += 1
    following.expires = now + ROOT_LIFETIME
    for role, signer in new_keys.items():
        following.revoke_key(root.roles[role].keyids[0], role)
        following.add_key(signer.public_key, role)
    return following


def new_key(role: str, folder: Path) -> CryptoSigner:
    signer = CryptoSigner.generate_ed25519()
    write_atomically(folder / key_name(role, signer.public_key.keyid), signer.private_bytes, private=True)
    return signer


def key_name(role: str, key_id: str) -> str:
    return f"{role}-{key_id[:12]}.pem"


def _root_name(version: int) -> str:
    return f"{version}.root.json"


def _load_key(path: Path) -> CryptoSigner:
    try:
        return CryptoSigner(load_pem_private_key(path.read_bytes(), password=None))
    except (OSError, TypeError, ValueError, UnsupportedAlgorithm) as error:
        raise InputError(
            f"{path} cannot be read as a private key in unencrypted PEM. Check the path and its owner, "
            "or restore the file from a backup."
        ) from error


def _next_root(path: Path, chain: Sequence[Metadata[Root]]) -> Metadata[Root] | None:
    """The root at `path`, if a client that trusts `chain` would accept it."""
    try:
        root = Metadata[Root].from_bytes(path.read_bytes())
        if not isinstance(root.signed, Root) or root.signed.version != len(chain) + 1:
            return None
        for trusted in [*chain[-1:], root]:
            trusted.signed.verify_delegate(ROOT, root.signed_bytes, root.signatures)
    except (FileNotFoundError, RepositoryError):
        return None
    return root
