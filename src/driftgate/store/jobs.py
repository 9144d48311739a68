"""Jobs and their leases. Each new holder raises the fence, and only the current fence may commit."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import select

from driftgate.store.database import Transaction
from driftgate.store.schema import jobs

CYCLE, INBOX, REPORT, RETENTION = "cycle", "inbox", "report", "retention"
PUBLISH, WEBHOOK = "publish", "webhook"


@dataclass(frozen=True)
class Job:
    kind: str
    fence: int = 0
    holder: str | None = None
    held_until: datetime | None = None
    started_at: datetime | None = None
    succeeded_at: datetime | None = None
    slot: datetime | None = None
    requested_at: datetime | None = None
    failures: int = 0
    error: str | None = None
    retry_at: datetime | None = None
    outcome: str | None = None


_JOBS = select(*(jobs.c[name] for name in Job.__dataclass_fields__))


def get(tx: Transaction, kind: str) -> Job:
    row = tx.connection.execute(_JOBS.where(tx.owns(jobs), jobs.c.kind == kind)).first()
    return Job(*row) if row else Job(kind)


def all_jobs(tx: Transaction) -> list[Job]:
    return [Job(*row) for row in tx.connection.execute(_JOBS.where(tx.owns(jobs)).order_by(jobs.c.kind))]


def change(tx: Transaction, kind: str, **values: Any) -> None:
    if not tx.connection.execute(
        jobs.update().where(tx.owns(jobs), jobs.c.kind == kind).values(**values)
    ).rowcount:
        tx.insert(jobs, **vars(Job(kind, **values)))


def succeed(tx: Transaction, kind: str, at: datetime) -> None:
    change(tx, kind, succeeded_at=at, failures=0, error=None, retry_at=None)
