"""Versions, which never change, and the bundles, trunks and memories that they point to by digest."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, func, select

from driftgate.errors import NotFoundError, VerificationError
from driftgate.records import Decision
from driftgate.store.database import Transaction
from driftgate.store.schema import annotations, arms, artifacts, versions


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
    card: dict[str, Any]
    bundle: str
    trunk: str
    memory: str


@dataclass(frozen=True)
class Annotation:
    tags: list[str]
    note: str


_VERSIONS = select(*(versions.c[name] for name in Version.__dataclass_fields__))


def add(tx: Transaction, version: Version) -> None:
    tx.insert(versions, **vars(version))


def get(tx: Transaction, number: int) -> Version:
    query = _VERSIONS.where(tx.owns(versions), versions.c.number == number)
    row = tx.connection.execute(query).first() if 0 < number < 2**31 else None
    if row is None:
        raise NotFoundError(f"There is no version {number}. `driftgate models list` shows those there are.")
    return Version(*row)


def all_versions(tx: Transaction) -> list[Version]:
    rows = tx.connection.execute(_VERSIONS.where(tx.owns(versions)).order_by(versions.c.number))
    return [Version(*row) for row in rows]


def newest_number(tx: Transaction) -> int:
    """0 before the first version."""
    return tx.connection.scalar(select(func.max(versions.c.number)).where(tx.owns(versions))) or 0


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
    rows = tx.connection.execute(select(annotations).where(tx.owns(annotations)))
    return {row.version: Annotation(row.tags, row.note) for row in rows}


def annotate(tx: Transaction, number: int, annotation: Annotation) -> None:
    tx.replace(annotations, {"version": number}, **vars(annotation))
