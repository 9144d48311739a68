"""Which jobs a stream needs now. The database says, so every daemon on it reaches the same answer."""

from datetime import timedelta

from driftgate.daemon import inbox, schedule
from driftgate.store import imports, jobs, reports, versions
from driftgate.store.database import Transaction
from driftgate.store.jobs import CYCLE, INBOX, REPORT, RETENTION, Job
from driftgate.workflows.home import Snapshot, Stream, real_time
from driftgate.workflows.leases import is_held
from driftgate.workflows.snapshot.pending import find_pending, what_is_missing

REPORT_EVERY = timedelta(minutes=1)
RETENTION_EVERY = timedelta(hours=6)


def due_jobs(stream: Stream, running: set[str], *, has_room: bool = True) -> list[str]:
    """running: the kinds that this daemon has started, which may not hold their leases yet.

    has_room: whether it may start another cycle.
    """
    now = stream.now()
    with stream.read() as tx:
        stored = {job.kind: job for job in jobs.all_jobs(tx)}
        job = {kind: stored.get(kind, Job(kind)) for kind in (CYCLE, INBOX, REPORT, RETENTION)}
        busy = running | {kind for kind in job if is_held(job[kind])}
        free = {kind for kind in job if kind not in busy and not schedule.awaits_retry(job[kind], now)}
        # Files that were dropped together go into one cycle.
        may_cycle = has_room and CYCLE in free and INBOX not in busy
        is_slot = may_cycle and schedule.is_due(stream.settings.schedule, job[CYCLE].slot, now)
        cycle = may_cycle and _cycle_is_due(tx, job[CYCLE], is_slot=is_slot)
        will_report = cycle or (CYCLE in running and not is_held(job[CYCLE]))  # a cycle starts with that
        is_quiet = not will_report and not busy & {INBOX, REPORT}
        wanted = {
            CYCLE: cycle,
            INBOX: INBOX in free and bool(job[INBOX].error or inbox.complete_files(stream)),
            REPORT: REPORT in free and is_quiet and _report_is_due(tx, job[REPORT]),
            RETENTION: RETENTION in free
            and is_quiet
            and not busy
            and _retention_is_due(stream, job[RETENTION]),
        }
    if is_slot and not cycle:
        with stream.write() as tx:
            jobs.change(tx, CYCLE, slot=now)
    return [kind for kind in wanted if wanted[kind]]


def _cycle_is_due(tx: Snapshot, job: Job, *, is_slot: bool) -> bool:
    if job.requested_at or job.error:
        return True
    if not (is_slot or _awaits_first_version(tx, job)):
        return False
    return not find_pending(tx, ended_only=True).is_empty and not what_is_missing(tx)


def _awaits_first_version(tx: Transaction, job: Job) -> bool:
    """A stream with no model does not wait for the schedule: each import may be the one that it lacked."""
    if versions.newest_number(tx):
        return False
    started, now = job.started_at, real_time()
    if started is None or schedule.is_ahead(started, now):
        return bool(imports.unconsumed(tx))
    return any(started < each.at and not schedule.is_ahead(each.at, now) for each in imports.unconsumed(tx))


def _report_is_due(tx: Snapshot, job: Job) -> bool:
    """A trickle of samples is reported on once a minute, or as often as the schedule if that is oftener."""
    last, now = job.succeeded_at, tx.stream.now()
    is_slot = schedule.is_due(tx.settings.schedule, last, now)
    has_rested = is_slot or schedule.has_passed(REPORT_EVERY, last, now)
    return bool(job.error or (has_rested and reports.stale(tx)))


def _retention_is_due(stream: Stream, job: Job) -> bool:
    has_rested = schedule.has_passed(RETENTION_EVERY, job.succeeded_at, stream.now())
    return bool(job.error or (stream.settings.keep_unlabeled and has_rested))
