"""Reports, of which a late label makes a new revision, and the periods that wait for one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import func, select, tuple_

from driftgate.store.database import Transaction, batches
from driftgate.store.schema import reports, stale_periods


@dataclass(frozen=True)
class ReportSummary:
    period: int
    revision: int
    created_at: datetime
    alarm: bool
    summary: dict[str, Any]
    """The few figures that lists and charts over time need."""


@dataclass(frozen=True)
class StoredReport(ReportSummary):
    document: dict[str, Any]
    state: bytes | None
    """Whatever the next period's report carries on from."""


def add(
    tx: Transaction,
    period: int,
    created_at: datetime,
    alarm: bool,
    summary: dict[str, Any],
    document: dict[str, Any],
    state: bytes | None = None,
) -> None:
    of_period = tx.owns(reports), reports.c.period == period
    revision = (tx.connection.scalar(select(func.max(reports.c.revision)).where(*of_period)) or 0) + 1
    # A period that is fed all day is revised every minute. Of such a run, only the last is worth its space.
    tx.connection.execute(
        reports.delete().where(*of_period, reports.c.created_at > created_at - timedelta(hours=1))
    )
    tx.connection.execute(reports.update().where(*of_period, reports.c.state.is_not(None)).values(state=None))
    values = {
        "created_at": created_at,
        "alarm": alarm,
        "summary": summary,
        "document": document,
        "state": state,
    }
    tx.insert(reports, period=period, revision=revision, **values)


def latest(tx: Transaction, up_to: int | None = None) -> StoredReport | None:
    """The newest revision of the newest period that has a report, no later than `up_to`."""
    query = select(*(reports.c[name] for name in StoredReport.__dataclass_fields__)).where(tx.owns(reports))
    if up_to is not None:
        query = query.where(reports.c.period <= up_to)
    row = tx.connection.execute(
        query.order_by(reports.c.period.desc(), reports.c.revision.desc()).limit(1)
    ).first()
    return StoredReport(*row) if row else None


def summaries(tx: Transaction, since: int = 0) -> list[ReportSummary]:
    """The newest revision of each period, oldest period first."""
    newest = select(reports.c.period, func.max(reports.c.revision)).where(
        tx.owns(reports), reports.c.period >= since
    )
    query = select(*(reports.c[name] for name in ReportSummary.__dataclass_fields__)).where(
        tx.owns(reports), tuple_(reports.c.period, reports.c.revision).in_(newest.group_by(reports.c.period))
    )
    return [ReportSummary(*row) for row in tx.connection.execute(query.order_by(reports.c.period))]


def states(tx: Transaction, periods: Sequence[int]) -> list[bytes]:
    query = select(reports.c.state).where(tx.owns(reports), reports.c.period.in_(periods))
    return list(tx.connection.scalars(query.where(reports.c.state.is_not(None)).order_by(reports.c.period)))


def drop(tx: Transaction, period: int) -> None:
    tx.connection.execute(reports.delete().where(tx.owns(reports), reports.c.period == period))


def mark_stale(tx: Transaction, periods: Iterable[int]) -> None:
    for period in sorted(set(periods)):
        tx.insert(stale_periods, period=period)


def stale(tx: Transaction) -> dict[int, int]:
    """The period of each mark. Clear these very marks afterwards, since more may come meanwhile."""
    return {
        row.id: row.period
        for row in tx.connection.execute(select(stale_periods).where(tx.owns(stale_periods)))
    }


def clear_stale(tx: Transaction, marks: Sequence[int]) -> None:
    for batch in batches(marks):
        tx.connection.execute(stale_periods.delete().where(stale_periods.c.id.in_(batch)))
