"""Replaces signing keys."""

from pathlib import Path

from driftgate.errors import ConflictError
from driftgate.store import history
from driftgate.workflows.home import Home, real_time
from driftgate.workflows.publish import publish, repository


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
