"""Makes a folder of static files say what the database says, signed, in a way that can be repeated."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from filelock import FileLock, Timeout
from securesystemslib.signer import Signer
from tuf.api.metadata import Root, TargetFile

from driftgate.errors import ConflictError, DriftgateError, InputError, VerificationError
from driftgate.publishing import keyring
from driftgate.publishing.availability import REPAIR
from driftgate.publishing.files import make_folder
from driftgate.publishing.folder import PublishedFolder
from driftgate.publishing.keyring import ROLES, ROOT, ROOT_RENEWAL_MARGIN, Keyring
from driftgate.publishing.metadata import ONLINE_ROLES, Listing, next_version, read_listing, write_listing
from driftgate.publishing.targets import StreamRelease, list_targets

LIFETIME = timedelta(days=14)
RENEW_AFTER = timedelta(hours=1)
LOCK_WAIT_SECONDS = 120
LOST_ROOTS = 8
"""How many rotations a restore is taken to have undone, unless a client says how many."""
MOST_ROOTS = 250
"""A client follows a chain of at most 256."""


class Repository:
    def __init__(self, published: Path, keys: Path, lifetime: timedelta = LIFETIME) -> None:
        self._published = published
        self._folder = PublishedFolder(published)
        self._metadata = self._folder.metadata
        self._keyring = Keyring(keys, self._metadata)
        self._lifetime = lifetime

    def publish(
        self,
        read_state: Callable[[], Sequence[StreamRelease]],
        load_bundle: Callable[[str], bytes],
        now: datetime,
        *,
        force: bool = False,
        may_make_keys: bool = True,
    ) -> bool:
        """Publish the state, repair the folder and renew its signatures. Says whether anything changed.

        `load_bundle` takes a digest. `force` checks every file and signs anew even if nothing seems changed.
        """
        with self._locked():
            # Read under the lock, or a slow publisher could put an old state over a newer one.
            targets = list_targets(read_state(), load_bundle)
            if may_make_keys and self._keyring.is_unused():
                self._keyring.create(now)
            root = self._renewed_root(now)
            signers = {role: [self._keyring.signer(root, role)] for role in ONLINE_ROLES}
            previous = self._listing(root)
            if not force and self._is_fresh(previous, now) and self._folder.is_sealed(root.version, targets):
                return False
            self._keyring.publish_roots()
            listing = self._new_listing({target.name: self._folder.place(target) for target in targets}, now)
            self._folder.start_grace(previous, listing, now)
            write_listing(self._metadata, listing, signers)
            self._folder.prune(listing, now)
            self._folder.seal(root.version, targets)
            return True

    def rotate(self, role: str, now: datetime, root_key: Path | None = None) -> Path:
        """Replace one role's key, which also renews the root. Returns the new key's file.

        A new root key is written beside the old one, so an offline key's successor is offline too.
        """
        if role not in ROLES:
            raise InputError(f"There is no role {role!r}. Choose one of: {', '.join(ROLES)}.")
        with self._locked():
            root = self._root()
            root_signer = self._keyring.signer(root, ROOT, root_key)
            folder = root_key.parent if root_key and role == ROOT else self._keyring.folder
            signer = keyring.new_key(role, folder)
            following = keyring.successor(root, now, {role: signer})
            if role != ROOT:
                self._countersign(root, {role: signer}, now)
            self._keyring.add_root(following, [root_signer, signer] if role == ROOT else [root_signer])
            self._keyring.drop_retired(following, role)
            return folder / keyring.key_name(role, signer.public_key.keyid)

    def recover(self, now: datetime, past: int | None = None, root_key: Path | None = None) -> int:
        """Win back clients that have seen a later state than this one. Returns the new root's version.

        New online keys make a client forget the version numbers that it has seen. It learns of them only from
        a root that follows its own, so roots are added until they are beyond `past`, the newest that one has.
        """
        with self._locked():
            root = self._root()
            root_signer = self._keyring.signer(root, ROOT, root_key)
            last = 1 + (root.version + LOST_ROOTS if past is None else max(root.version, past))
            if last > MOST_ROOTS:
                raise InputError(
                    f"Clients cannot follow a chain of {last} roots. Give --past the number from a client's message."
                )
            signers = {role: keyring.new_key(role, self._keyring.folder) for role in ONLINE_ROLES}
            self._countersign(root, signers, now)
            while root.version < last:
                root = keyring.successor(root, now, signers)
                self._keyring.add_root(root, [root_signer])
            for role in ONLINE_ROLES:
                self._keyring.drop_retired(root, role)
            return root.version

    def expires_at(self) -> datetime | None:
        """When clients will start to refuse the repository. None if they could not read it now."""
        try:
            root = self._root()
            listing = read_listing(self._metadata, root)
            is_whole = self._folder.has_targets(listing) and not self._keyring.unpublished_roots()
        except (DriftgateError, OSError):
            return None
        return min(root.expires, listing.expires_at) if is_whole else None

    def check(self, now: datetime | None = None) -> list[str]:
        """What is wrong with the keys and the folder, each with its fix. Expiry is judged at `now`."""
        try:
            root = self._root()
        except DriftgateError as error:
            return [str(error)]
        now = now or datetime.now(UTC)
        return [*self._key_problems(root, now), *(f"{fault} {REPAIR}" for fault in self._faults(root, now))]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            make_folder(self._published)
            with FileLock(self._folder.lock, timeout=LOCK_WAIT_SECONDS):
                self._folder.open_to_all()
                yield
        except Timeout as error:
            raise ConflictError(
                f"Another process has been writing to {self._published} for {LOCK_WAIT_SECONDS} seconds. "
                "When it has ended, run `driftgate publish`."
            ) from error
        except OSError as error:
            raise ConflictError(
                f"Publishing to {self._published} failed: {error}. Clients still get a whole state. "
                "Free some space or fix the permissions, then run `driftgate publish`."
            ) from error

    def _root(self) -> Root:
        return self._keyring.roots()[-1].signed

    def _renewed_root(self, now: datetime) -> Root:
        root = self._root()
        if root.expires - now < ROOT_RENEWAL_MARGIN and self._keyring.key_path(root, ROOT).exists():
            root = keyring.successor(root, now, {})
            self._keyring.add_root(root, [self._keyring.signer(root, ROOT)])
        return root

    def _listing(self, root: Root) -> Listing | None:
        try:
            return read_listing(self._metadata, root)
        except VerificationError:
            return None

    def _new_listing(self, targets: dict[str, TargetFile], now: datetime) -> Listing:
        return Listing(next_version(self._metadata, now), now + self._lifetime, targets)

    def _is_fresh(self, listing: Listing | None, now: datetime) -> bool:
        if listing is None:
            return False
        age = now - (listing.expires_at - self._lifetime)
        return abs(age) < min(RENEW_AFTER, self._lifetime / 4)

    def _countersign(self, root: Root, new: Mapping[str, Signer], now: datetime) -> None:
        """Sign with the old key and the new, so the folder is valid before and after the root changes."""
        listing = self._listing(root)
        signers: dict[str, list[Signer]] = {name: [] for name in ONLINE_ROLES}
        for name in ONLINE_ROLES:
            try:
                signers[name].append(self._keyring.signer(root, name))
            except DriftgateError:
                continue  # A lost key is one reason to rotate.
        for role, signer in new.items():
            signers[role].append(signer)
        if listing and all(signers.values()):
            following = self._new_listing(listing.targets, now)
            self._folder.start_grace(listing, following, now)
            write_listing(self._metadata, following, signers)

    def _key_problems(self, root: Root, now: datetime) -> Iterator[str]:
        for role in ONLINE_ROLES:
            try:
                self._keyring.signer(root, role)
            except DriftgateError as error:
                yield str(error)
        for path in sorted(self._keyring.folder.glob("*.pem")):
            if path.stat().st_mode & 0o077:
                yield f"{path} is open to others than its owner. Run `chmod 600` on it."
        if root.expires - now < ROOT_RENEWAL_MARGIN:
            yield (
                f"The root is valid until {root.expires:%Y-%m-%d}. Run `driftgate keys rotate root`, "
                "with --root-key FILE if that key is offline."
            )

    def _faults(self, root: Root, now: datetime) -> Iterator[str]:
        damaged = self._keyring.unpublished_roots()
        try:
            listing = read_listing(self._metadata, root)
        except VerificationError as error:
            yield str(error)
        else:
            if listing.expires_at <= now:
                yield f"The published metadata expired on {listing.expires_at:%Y-%m-%d}."
            damaged += self._folder.damaged_targets(listing)
        yield from (f"{path} is missing or damaged." for path in damaged)
