"""Makes the published repository say what the database says. Safe to repeat at any time."""

from driftgate.publishing.release import ChannelRelease, StreamRelease
from driftgate.publishing.repository import Repository
from driftgate.records import CANARY, STABLE
from driftgate.store import history, jobs, overrides, versions
from driftgate.workflows.home import Home, Stream, real_time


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
