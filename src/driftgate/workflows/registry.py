"""Looks versions up. Loads no numerical library."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from driftgate.errors import InputError, NotFoundError
from driftgate.records import CANARY, STABLE, Decision
from driftgate.store import history, versions
from driftgate.store.database import Transaction
from driftgate.store.versions import Annotation, Version
from driftgate.workflows.home import Stream

ModelName = int | str
"""A version's number, a channel, or `latest`."""


@dataclass(frozen=True)
class VersionInfo:
    version: int
    arm: str
    decision: Decision
    channels: list[str]
    period: str
    created_at: datetime
    parent: int | None
    reasons: list[str]
    tags: list[str]
    note: str
    bundle_sha256: str
    card: dict[str, Any]


def resolve(tx: Transaction, model: ModelName, at: datetime | None = None) -> int:
    name = str(model).strip().lower()
    if name.removeprefix("v").isdecimal() and len(name) < 12:
        return versions.get(tx, int(name.removeprefix("v"))).number
    if name not in (STABLE, CANARY, "latest"):
        raise InputError(
            f"{model!r} names no model. Give a version's number, `stable`, `canary` or `latest`."
        )
    number = versions.newest_number(tx) if name == "latest" else history.head(tx, name, at)
    if not number:
        raise NotFoundError(
            f"No version is {name}{f' at {at}' if at else ''}. `driftgate status` says what comes next."
        )
    return number


def show(stream: Stream, model: ModelName = STABLE, at: datetime | None = None) -> VersionInfo:
    with stream.read() as tx:
        return _described(stream, tx, [versions.get(tx, resolve(tx, model, at))])[0]


def list_versions(stream: Stream) -> list[VersionInfo]:
    with stream.read() as tx:
        return _described(stream, tx, versions.all_versions(tx))


def _described(stream: Stream, tx: Transaction, found: list[Version]) -> list[VersionInfo]:
    heads, annotations = (
        {name: history.head(tx, name) for name in (STABLE, CANARY)},
        versions.all_annotations(tx),
    )
    return [
        VersionInfo(
            version=version.number,
            arm=version.arm,
            decision=version.decision,
            channels=[name for name, head in heads.items() if head == version.number],
            period=stream.calendar.name(version.period),
            created_at=version.created_at,
            parent=version.parent,
            reasons=version.reasons,
            **vars(annotations.get(version.number, Annotation([], ""))),
            bundle_sha256=version.bundle,
            card=version.card,
        )
        for version in found
    ]
