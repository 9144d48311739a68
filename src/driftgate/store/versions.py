"""Versions, which never change, and the bundles, trunks and memories that they point to by digest."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, func, select

from driftgate.card import ModelCard
from driftgate.errors import NotFoundError, VerificationError
from driftgate.records import Decision
from driftgate.store.database import Transaction
from driftgate.store.schema import annotations, arms, artifacts, blocks, predictions, versions


@dataclass(frozen=True)
class Version:
    number: int
    parent: int | None
    """The version whose trunk it started from; None after a cold start."""
    period: int
    """The newest period that it saw."""
    created_at: datetime
    arm: str
    decision: Decision
    reasons: list[str]
    card: ModelCard
    bundle: str
    trunk: str
    memory: str


class Heading(NamedTuple):
    """A version without its card, which is slow to parse by the thousand."""

    number: int
    parent: int | None
    period: int
    created_at: datetime
    arm: str
    decision: Decision


@dataclass(frozen=True)
class Annotation:
    tags: list[str]
    note: str


# Built once: making a statement takes longer than running one of these.
_OWNED = versions.c.stream_id == bindparam("stream")
_VERSIONS = select(*(versions.c[name] for name in Version.__dataclass_fields__)).where(_OWNED)
_VERSION = _VERSIONS.where(versions.c.number == bindparam("number"))
_HEADINGS = select(*(versions.c[name] for name in Heading._fields)).where(_OWNED).order_by(versions.c.number)
_NEWEST = select(func.max(versions.c.number)).where(_OWNED)
_ANNOTATIONS = select(annotations).where(annotations.c.stream_id == bindparam("stream"))
_ANNOTATION = _ANNOTATIONS.where(annotations.c.version == bindparam("number"))


def add(tx: Transaction, version: Version) -> None:
    tx.insert(versions, **vars(version) | {"card": version.card.model_dump(mode="json")})


def get(tx: Transaction, number: int) -> Version:
    values = {"stream": tx.stream_id, "number": number}
    row = tx.connection.execute(_VERSION, values).first() if 0 < number < 2**31 else None
    if row is None:
        raise NotFoundError(f"There is no version {number}. `driftgate models list` shows those there are.")
    return _version(row)


def all_versions(tx: Transaction, after: int = 0) -> list[Version]:
    query = _VERSIONS.where(versions.c.number > after).order_by(versions.c.number)
    return [_version(row) for row in tx.connection.execute(query, {"stream": tx.stream_id})]


def _version(row: Row[Any]) -> Version:
    values: dict[str, Any] = row._asdict() | {"card": ModelCard.model_validate(row.card)}
    return Version(**values)


def headings(tx: Transaction) -> list[Heading]:
    return list(map(Heading._make, tx.connection.execute(_HEADINGS, {"stream": tx.stream_id}).all()))


def newest_number(tx: Transaction, at: datetime | None = None) -> int:
    """0 before the first version."""
    query = _NEWEST.where(versions.c.created_at <= at) if at else _NEWEST
    return tx.connection.scalar(query, {"stream": tx.stream_id}) or 0


def put_artifact(connection: Connection, content: bytes) -> str:
    digest = hashlib.sha256(content).hexdigest()
    if not connection.scalar(select(artifacts.c.sha256).where(artifacts.c.sha256 == digest)):
        connection.execute(artifacts.insert(), {"sha256": digest, "content": content})
    return digest


def artifact(connection: Connection, digest: str) -> bytes:
    content: bytes = connection.execute(
        select(artifacts.c.content).where(artifacts.c.sha256 == digest)
    ).scalar_one()
    if hashlib.sha256(content).hexdigest() != digest:
        raise VerificationError(
            f"The stored model file {digest[:12]} is damaged. `driftgate update --from-scratch` trains a sound version."
        )
    return content


def replace_arms(tx: Transaction, bundles: dict[str, bytes]) -> None:
    tx.connection.execute(arms.delete().where(tx.owns(arms)))
    for name, bundle in bundles.items():
        tx.insert(arms, name=name, bundle=bundle)


def last_arms(tx: Transaction) -> dict[str, bytes]:
    query = select(arms.c.name, arms.c.bundle).where(tx.owns(arms)).order_by(arms.c.name)
    return {row.name: row.bundle for row in tx.connection.execute(query)}


def all_annotations(tx: Transaction) -> dict[int, Annotation]:
    rows = tx.connection.execute(_ANNOTATIONS, {"stream": tx.stream_id})
    return {row.version: Annotation(row.tags, row.note) for row in rows}


def annotation(tx: Transaction, number: int) -> Annotation:
    row = tx.connection.execute(_ANNOTATION, {"stream": tx.stream_id, "number": number}).first()
    return Annotation(row.tags, row.note) if row else Annotation([], "")


def annotate(tx: Transaction, number: int, annotation: Annotation) -> None:
    tx.replace(annotations, {"version": number}, **vars(annotation))


def periods_by_version(tx: Transaction) -> dict[int, list[int]]:
    """For each version, the periods with rows that it scored while it was live."""
    query = (
        select(predictions.c.version, blocks.c.period).join_from(blocks, predictions).where(tx.owns(blocks))
    )
    found: dict[int, list[int]] = {}
    for version, period in tx.connection.execute(query.distinct()):
        found.setdefault(version, []).append(period)
    return found
