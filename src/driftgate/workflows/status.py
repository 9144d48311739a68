"""What is stored, what is live, and what comes next, and a way to ask for a cycle. Loads no numerical library."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from driftgate.estimate import Estimate
from driftgate.publishing.availability import why_unavailable
from driftgate.records import STABLE
from driftgate.reports.wording import person
from driftgate.store import alarms, blocks, history, imports, jobs, quarantines, versions
from driftgate.workflows.cycle.stall import stall, why_stopped
from driftgate.workflows.home import Snapshot, Stream, real_time
from driftgate.workflows.leases import is_held
from driftgate.workflows.registry.standing import live_stack
from driftgate.workflows.release import rollout
from driftgate.workflows.reporting.attention import Matter, open_matters
from driftgate.workflows.snapshot.estimates import last_judged
from driftgate.workflows.snapshot.pending import find_pending, waiting_versions, what_is_missing
from driftgate.workflows.snapshot.periods import begun_periods


@dataclass(frozen=True)
class Failure:
    job: str
    error: str
    failures: int
    retry_at: datetime | None


@dataclass(frozen=True)
class Status:
    stream: str
    period_unit: str
    samples: int
    labeled: int
    protected: int
    features: int
    periods: int
    first_period: str | None
    last_period: str | None
    classes: list[str]
    clean_class: str | None
    stable: int | None
    stable_arm: str | None
    rollback_to: int | None
    """The version that a rollback would make live."""
    canary: int | None
    canary_due_at: datetime | None
    """When it goes live unless a veto comes. None if that is up to a person."""
    queued: int | None
    newest: int | None
    newest_decision: str | None
    paused: history.Event | None
    estimate: Estimate | None
    """Of the last period that was judged. Its version need not be live any more."""
    threshold: float | None
    false_alarms: str | None
    """How the live version's threshold was set, and what it costs."""
    quarantined: list[str]
    samples_dated_ahead: int
    """They wait until their periods begin."""
    stalled: str | None
    """Why updates have stopped, and what would end that."""
    next: str
    last_samples_at: datetime | None
    is_silent: bool
    running: list[str]
    failures: list[Failure]
    attention: list[Matter]
    """Every open matter, the worst first."""


def status(stream: Stream) -> Status:
    with stream.read() as tx:
        profile, rows = tx.profile, blocks.rows_by_period(tx)
        begun, stalled = begun_periods(tx), stall(tx)
        periods = [stream.calendar.name(period) for period in begun]
        stable, newest = (
            versions.get(tx, n) if n else None for n in (history.head(tx, STABLE), versions.newest_number(tx))
        )
        protected = sum(block.rows for block in blocks.protected(tx))
        last_samples_at, all_jobs = imports.last_samples_at(tx), jobs.all_jobs(tx)
        now, trial = stream.now(), rollout.current(tx)
        quiet_for = stream.calendar.number(now) - stream.calendar.number(last_samples_at or now)
        estimate, earlier = last_judged(tx), live_stack(tx)[:-1]
        found = Status(
            stream=stream.name,
            period_unit=stream.calendar.unit,
            samples=sum(rows.values()),
            labeled=profile.labeled,
            protected=protected,
            features=len(profile.features) + len(profile.string_columns),
            periods=len(periods),
            first_period=periods[0] if periods else None,
            last_period=periods[-1] if periods else None,
            classes=profile.labeled_classes,
            clean_class=tx.classes.clean,
            stable=stable.number if stable else None,
            stable_arm=stable.arm if stable else None,
            rollback_to=earlier[-1] if earlier else None,
            canary=trial.version if trial else None,
            canary_due_at=trial.due_at if trial else None,
            queued=trial.queued if trial else None,
            newest=newest.number if newest else None,
            newest_decision=newest.decision if newest else None,
            paused=history.pause(tx),
            estimate=estimate,
            threshold=stable.card.false_alarms.threshold if stable and stable.card.false_alarms else None,
            false_alarms=stable.card.threshold_in_words if stable else None,
            quarantined=[stream.calendar.name(period) for period in quarantines.in_force(tx)],
            samples_dated_ahead=sum(rows.values()) - sum(begun.values()),
            stalled=stalled[1] if stalled else None,
            next=what_is_missing(tx) or _next(tx),
            last_samples_at=last_samples_at,
            is_silent=quiet_for > stream.settings.silent_after,
            running=[job.kind for job in all_jobs if is_held(job)],
            failures=_failures(stream, all_jobs),
            attention=[],
        )
        matters = [*_operating_matters(found), *open_matters(tx, estimate)]
    return replace(found, attention=sorted(matters, key=lambda each: each.severity != "bad"))


def _operating_matters(found: Status) -> Iterator[Matter]:
    for each in found.failures:
        times = f", {each.failures} times in a row" if each.failures > 1 else ""
        again = f"It is tried again at {each.retry_at:%Y-%m-%d %H:%M} UTC." if each.retry_at else ""
        yield Matter("job failing", "bad", f"The {each.job} job is failing{times}: {each.error}", again)
    if found.is_silent:
        what = f"The stream is silent: no samples have come since {found.last_samples_at:%Y-%m-%d %H:%M} UTC."
        yield Matter("silent", "bad", what, "Check whatever feeds it.")
    if found.stalled:
        yield Matter("updates stopped", "bad", found.stalled)
    if pause := found.paused:
        since = f"since {pause.at:%Y-%m-%d %H:%M} UTC, by {person(pause.actor)}"
        yield Matter("paused", "warn", f"Automatic promotion is paused {since}: {pause.reason}")


def _failures(stream: Stream, all_jobs: list[jobs.Job]) -> list[Failure]:
    found = [Failure(job.kind, job.error, job.failures, job.retry_at) for job in all_jobs if job.error]
    # Looked at directly, since a full disk keeps the failures that it causes from being stored.
    if shutil.disk_usage(stream.home.path).free < 2**20:
        found.append(Failure("disk", f"The disk of {stream.home.path} is full. Free some space.", 1, None))
    # So is the published folder, since without a daemon no job runs that could fail.
    if reason := why_unavailable(stream.home.published, stream.home.keys, real_time()):
        found.append(Failure(jobs.PUBLISH, reason, 1, None))
    return found


def _next(tx: Snapshot) -> str:
    now, due = find_pending(tx, ended_only=False), find_pending(tx, ended_only=True)
    if not now.is_empty:
        rows = sum(block.rows for block in now.blocks)
        news = (
            f"{rows:,} new samples wait"
            if rows
            else "New labels wait"
            if now.has_late_labels
            else f"{now.outdated_by} waits"
        )
        when = (
            f"once the {tx.calendar.unit} has ended"
            if due.is_empty
            else f"on its schedule ({tx.settings.schedule})"
        )
        return f"{news} for a cycle. The daemon runs one {when}; `driftgate update` does now."
    if waiting := waiting_versions(tx):
        return why_stopped(tx, waiting[-1])
    return "The last cycle saw everything. Ingest more samples, or label those from `driftgate labels queue`."


@dataclass(frozen=True)
class CycleState:
    requested_at: datetime | None
    """Set until the daemon has served the request."""
    running: bool
    started_at: datetime | None
    succeeded_at: datetime | None
    error: str | None
    newest_version: int | None
    outcome: str | None
    """What the last cycle that ended came to."""


def request_cycle(stream: Stream) -> None:
    with stream.write() as tx:
        jobs.change(tx, jobs.CYCLE, requested_at=stream.now(), retry_at=None)


def cycle_state(stream: Stream) -> CycleState:
    with stream.read() as tx:
        job, newest = jobs.get(tx, jobs.CYCLE), versions.newest_number(tx)
    return CycleState(
        job.requested_at,
        is_held(job),
        job.started_at,
        job.succeeded_at,
        job.error,
        newest or None,
        job.outcome,
    )


def held_version(stream: Stream) -> int | None:
    """The newest version, if it is held and nobody has promoted it since."""
    with stream.read() as tx:
        waiting = waiting_versions(tx)
    return waiting[-1].number if waiting and waiting[-1].decision == "held" else None


def monitored(stream: Stream) -> tuple[list[alarms.Alarm], list[jobs.Job]]:
    """Every alarm, and every job."""
    with stream.read() as tx:
        return alarms.find(tx), jobs.all_jobs(tx)


def list_alarms(stream: Stream) -> list[alarms.Alarm]:
    """As they rang, the oldest first."""
    with stream.read() as tx:
        return alarms.find(tx)
