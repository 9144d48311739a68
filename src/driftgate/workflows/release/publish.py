"""Makes the published repository say what the database says, and replaces its keys. Publishing is safe to repeat."""

from pathlib import Path

from driftgate.errors import ConflictError, DriftgateError
from driftgate.publishing.repository import Repository
from driftgate.publishing.targets import ChannelRelease, StreamRelease
from driftgate.records import CANARY, STABLE
from driftgate.store import history, jobs, overrides, versions
from driftgate.workflows.home import Home, Stream, real_time


class UnpublishedError(ConflictError):
    """A change is recorded, and clients cannot pull it yet."""


def repository(home: Home) -> Repository:
    return Repository(home.published, home.keys)


def publish(home: Home, *, force: bool = False, may_make_keys: bool = True) -> bool:
    """Whether anything changed. `force` signs anew even if nothing did."""

    def load_bundle(digest: str) -> bytes:
        with home.database.connect(write=False) as connection:
            return versions.artifact(connection, digest)

    # Clients check expiry against real time, also after a replay with a simulated clock.
    changed = repository(home).publish(
        lambda: [_release(stream) for stream in home.streams()],
        load_bundle,
        real_time(),
        force=force,
        may_make_keys=may_make_keys,
    )
    if force:
        _clear_failures(home)
    return changed


def publish_change(home: Home, done: str) -> None:
    """After a change is committed. done: what the change was, in a sentence"""
    try:
        publish(home)
    except (DriftgateError, OSError) as error:
        raise UnpublishedError(
            f"{done} That is recorded, but clients do not have it yet, since publishing failed: "
            f"{str(error).rstrip('.')}. The daemon keeps trying, and `driftgate publish` tries at once."
        ) from error


def _clear_failures(home: Home) -> None:
    """The daemon's next try, which would do this too, may be an hour away."""
    for stream in home.streams():
        with stream.write() as tx:
            if jobs.get(tx, jobs.PUBLISH).error:
                jobs.succeed(tx, jobs.PUBLISH, stream.now())


def _release(stream: Stream) -> StreamRelease:
    with stream.read() as tx:
        stable = history.head(tx, STABLE)
        canary = history.head(tx, CANARY)
        heads = {STABLE: stable, CANARY: canary or stable}
        channels = {
            name: ChannelRelease(head, versions.get(tx, head).bundle) for name, head in heads.items() if head
        }
        share = stream.settings.canary_share if canary else 0
        return StreamRelease(
            stream.name, channels, share, overrides.all_overrides(tx), overrides.all_rules(tx)
        )


def rotate(home: Home, role: str, root_key: Path | None = None) -> Path:
    """Gives the new key's file."""
    key = repository(home).rotate(role, real_time(), root_key)
    _record(home, f"Replaced the {role} key by {key.name}")
    try:
        publish(home, force=True)
    except ConflictError as error:  # as when a second key is lost too
        raise ConflictError(
            f"The {role} key was replaced by {key}, but nothing is published yet. {error}"
        ) from error
    return key


def recover(home: Home, past: int | None = None, root_key: Path | None = None) -> int:
    """For clients that refuse a restored home. Gives the new root's version."""
    version = repository(home).recover(real_time(), past, root_key)
    _record(home, f"Replaced the targets, snapshot and timestamp keys, as of root {version}")
    publish(home, force=True)
    return version


def _record(home: Home, what: str) -> None:
    event = history.Event(home.now(), home.actor, "rotate", what)
    for stream in home.streams():  # The keys sign for them all.
        with stream.write() as tx:
            history.add(tx, event)
