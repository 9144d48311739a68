"""Overrides: a person's verdict on one sample id. A change is recorded and published at once."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from driftgate.config import duration
from driftgate.errors import InputError, NotFoundError
from driftgate.phrases import listed, quoted
from driftgate.records import Override, id_key, is_digest
from driftgate.store import history, overrides, samples
from driftgate.tables.names import class_key
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.release.channels import MovedError
from driftgate.workflows.release.publish import publish_change
from driftgate.workflows.validation import checked_text, in_utc

Expiry = datetime | timedelta | str | None
"""A time, or how long from now. As text, `2026-12-31T18:00` or `7d`."""

LONGEST_ID = 1000


@dataclass(frozen=True)
class OverrideInfo:
    sample_id: str
    name: str
    reason: str
    expires_at: datetime | None
    is_expired: bool
    is_stored: bool
    """Whether the stream has a sample with this id. A client may meet one that it has not."""


def add_override(
    stream: Stream, sample_id: str, name: str, reason: str, expires: Expiry = None, *, seen: str | None = None
) -> OverrideInfo:
    """Replaces any override of that id.

    seen: the class that the caller saw it overridden to, or empty. If it is another by now, nothing changes.
    """
    sample_id, reason = checked_text(sample_id, "id", LONGEST_ID), checked_text(reason, "reason")
    if not sample_id:
        raise InputError("The id is empty. Name the sample.")
    if not reason:
        raise InputError("An override needs a reason. Say why with --reason.")
    expires_at = None if expires is None else _expiry(expires, stream.now())
    with stream.write() as tx:
        _require_unchanged(tx, sample_id, seen)
        override = Override(_own_digest(tx, sample_id), _class_named(tx, name), reason, expires_at)
        overrides.put_override(tx, override)
        until = f" until {expires_at:%Y-%m-%d %H:%M} UTC" if expires_at else ""
        _record(tx, f"Set {sample_id} to {override.name}{until}: {reason}")
        [added] = _described(tx, (override,))
    publish_change(stream.home, "The override is added.")
    return added


def list_overrides(stream: Stream) -> list[OverrideInfo]:
    with stream.read() as tx:
        return _described(tx, overrides.all_overrides(tx))


def remove_override(
    stream: Stream, sample_id: str, reason: str | None = None, *, seen: str | None = None
) -> None:
    sample_id, reason = checked_text(sample_id, "id", LONGEST_ID), checked_text(reason, "reason")
    with stream.write() as tx:
        _require_unchanged(tx, sample_id, seen)
        if not sum(overrides.remove_override(tx, each) for each in {sample_id, _own_digest(tx, sample_id)}):
            raise NotFoundError(
                f"There is no override of {quoted(sample_id)}. `driftgate override list` shows those there are."
            )
        _record(tx, f"Removed that of {sample_id}: {reason or 'by hand'}")
    publish_change(stream.home, "The override is removed.")


def _require_unchanged(tx: Snapshot, sample_id: str, seen: str | None) -> None:
    if seen is None:
        return
    own = tuple(each for each in overrides.all_overrides(tx) if id_key(each.sample_id) == id_key(sample_id))
    for each in _described(tx, own):
        if each.name != seen and not each.is_expired:
            raise MovedError(
                f"Nothing was changed, since someone has overridden it to {each.name} meanwhile."
            )


def _own_digest(tx: Snapshot, sample_id: str) -> str:
    """Clients know no aliases, so an MD5 or another spelling gives way to the stored sample's own digest."""
    found = samples.by_id(tx, [sample_id]).get(sample_id)
    return found.id if found and is_digest(found.id) and len(found.id) >= len(sample_id) else sample_id


def _class_named(tx: Snapshot, name: str) -> str:
    classes = tx.profile.labeled_classes
    for known in classes:
        if class_key(known) == class_key(name):
            return known
    fix = f"Give one of {listed(classes)}." if classes else "It has none until labels are imported."
    raise InputError(f"The stream has no class {quoted(name)}. {fix}")


def _expiry(expires: datetime | timedelta | str, now: datetime) -> datetime:
    try:
        if isinstance(expires, str):
            text = expires.strip()
            expires = duration(text) if text[-1:].islower() else datetime.fromisoformat(text)
        moment = now + expires if isinstance(expires, timedelta) else in_utc(expires)
    except (ValueError, OverflowError):
        raise InputError(
            f"{quoted(expires)} is no expiry. Give --expires a duration such as 12h or 7d, "
            "or a time in UTC such as 2026-12-31T18:00."
        ) from None
    if moment <= now:
        raise InputError(f"{moment:%Y-%m-%d %H:%M} UTC has passed. Give --expires a later time.")
    return moment


def _record(tx: Snapshot, what: str) -> None:
    history.add(tx, history.Event(tx.stream.now(), tx.stream.home.actor, "override", what))


def _described(tx: Snapshot, found: tuple[Override, ...]) -> list[OverrideInfo]:
    stored, now = samples.by_id(tx, [each.sample_id for each in found]), tx.stream.now()
    return [
        OverrideInfo(
            **vars(each),
            is_expired=each.expires_at is not None and each.expires_at <= now,
            is_stored=each.sample_id in stored,
        )
        for each in found
    ]
