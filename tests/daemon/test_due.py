"""What a tick decides, on a clock of the test's own. The jobs run in this process."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from weeks import FIRST_MONDAY, week, with_settings

from driftgate.daemon import schedule
from driftgate.daemon.due import due_jobs
from driftgate.daemon.failures import record_failure
from driftgate.daemon.upkeep import Upkeep
from driftgate.daemon.worker import work
from driftgate.store import alarms, jobs, versions
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.leases import BusyError
from driftgate.workflows.reporting.views import list_reports
from driftgate.workflows.status import status

SECOND_SLOT = FIRST_MONDAY + timedelta(weeks=2, hours=3)


def tick(stream):
    """Returns how many cycles it ran."""
    due = due_jobs(stream, set())
    for kind in due:
        work(stream, kind)
    return due.count("cycle")


@pytest.fixture
def waiting(timed, clock):
    """Version 1 is live, and a week that has just ended waits for 03:00."""
    ingest(timed, week(0))
    assert tick(timed) == 1
    clock.now = SECOND_SLOT - timedelta(hours=2)
    assert tick(timed) == 0
    ingest(timed, week(1))
    assert tick(timed) == 0
    return timed


@pytest.mark.parametrize("late", [timedelta(seconds=2), timedelta(weeks=3)], ids=["2 seconds", "3 weeks"])
def test_a_missed_slot_is_one_cycle(waiting, clock, late):
    clock.now = SECOND_SLOT + late
    assert tick(waiting) == 1
    ingest(waiting, week(0, rows=20).assign(id=lambda rows: "late-" + rows["id"]))
    assert [tick(waiting) for _ in range(3)] == [0, 0, 0]
    assert status(waiting).newest == 2


@pytest.mark.parametrize(
    "day", [datetime(2026, 3, 28, 12, tzinfo=UTC), datetime(2026, 10, 24, 12, tzinfo=UTC)]
)
def test_a_clock_change_neither_skips_nor_repeats_a_slot(day):
    berlin = ZoneInfo("Europe/Berlin")
    served = [day]
    for minute in range(24 * 60):
        now = day + timedelta(minutes=minute)
        if schedule.is_due("30 2 * * *", served[-1].astimezone(berlin), now):
            served.append(now)
    assert served[1:] == [day + timedelta(hours=14.5)]


def test_schedules():
    sunday = datetime(2027, 1, 3, tzinfo=UTC)
    assert schedule.next_slot("0 3 * * 0", sunday) == sunday + timedelta(hours=3)
    assert schedule.next_slot("10s", sunday) == sunday + timedelta(seconds=10)
    assert schedule.is_due("1w", sunday + timedelta(days=400), sunday)


def test_four_daemons_that_all_see_a_slot_make_one_version(waiting, clock):
    def start(kind):
        with suppress(BusyError):
            work(waiting, kind)

    clock.now = SECOND_SLOT
    due = [kind for _ in range(4) for kind in due_jobs(waiting, set())]
    assert due == ["cycle"] * 4
    with ThreadPoolExecutor(4) as daemons:
        list(daemons.map(start, due))
    assert (status(waiting).newest, status(waiting).failures, tick(waiting)) == (2, [], 0)


def test_the_open_period_is_reported_on_but_learned_only_on_request(waiting, clock):
    clock.now = SECOND_SLOT
    tick(waiting)
    ingest(waiting, week(2))
    clock.now += timedelta(days=1)
    assert due_jobs(waiting, set()) == ["report"]
    tick(waiting)
    assert (list_reports(waiting)[-1].period, status(waiting).newest) == ("2025-W04", 2)

    with waiting.write() as tx:
        jobs.change(tx, "cycle", requested_at=clock.now)
    assert [tick(waiting), tick(waiting)] == [1, 0]
    with waiting.read() as tx:
        assert waiting.calendar.name(versions.get(tx, 3).period) == "2025-W04"


def test_a_stream_that_cannot_train_starts_no_cycle(timed):
    ingest(timed, week(0, classes=("clean",)))
    assert "cycle" not in due_jobs(timed, set())
    ingest(timed, week(1))
    assert "cycle" in due_jobs(timed, set())
    assert "cycle" not in due_jobs(timed, {"inbox"})


def test_failures_back_off_and_an_update_by_hand_clears_them(timed, clock):
    ingest(timed, week(0))
    delays = []
    for _ in range(12):
        record_failure(timed, "cycle", "It broke.")
        assert "cycle" not in due_jobs(timed, set())
        (failure,) = status(timed).failures
        delays.append((failure.retry_at - clock.now).total_seconds())
        clock.now = failure.retry_at
        assert "cycle" in due_jobs(timed, set())
    assert (delays[:3], delays[-1]) == ([5, 10, 20], 3600)
    run_cycle(timed)
    assert status(timed).failures == []


def test_each_silence_rings_once(timed, clock):
    def rung(weeks):
        clock.now += timedelta(weeks=weeks)
        Upkeep(timed.home).tick()
        with timed.read() as tx:
            return len(alarms.find(tx)), status(timed).is_silent

    ingest(timed, week(0))
    assert [rung(2), rung(1), rung(5)] == [(0, False), (1, True), (1, True)]
    ingest(timed, week(9))
    assert [rung(0), rung(3)] == [(1, False), (2, True)]


def test_a_canary_goes_stable_when_its_time_has_come(waiting, clock):
    stream = with_settings(waiting, canary_for="1d")
    run_cycle(stream)
    Upkeep(stream.home).tick()
    assert (status(stream).stable, status(stream).canary) == (1, 2)
    clock.now += timedelta(days=1, seconds=1)
    Upkeep(stream.home).tick()
    assert (status(stream).stable, status(stream).canary) == (2, None)


def test_a_failure_to_publish_shows_as_that_and_heals(timed, clock):
    home, upkeep = timed.home, Upkeep(timed.home)
    away = home.keys.rename(home.path / "away")
    ingest(timed, week(0))
    assert [tick(timed), tick(timed)] == [1, 0]
    upkeep.tick()
    (failure,) = status(timed).failures
    assert (failure.job, "keys are lost" in failure.error) == ("publish", True)

    away.rename(home.keys)
    clock.now = failure.retry_at
    upkeep.tick()
    assert status(timed).failures == []
    assert list(home.published.glob("targets/default/*stable.json"))


@pytest.mark.parametrize("step", [timedelta(minutes=10), timedelta(hours=2), timedelta(days=365)], ids=str)
def test_no_retry_rest_or_slot_waits_for_a_clock_that_stepped_back(timed, clock, step):
    stream = with_settings(timed, keep_unlabeled=26)
    work(stream, "retention")
    record_failure(stream, "inbox", "It broke.")
    assert due_jobs(stream, set()) == []
    served = clock.now
    clock.now -= step
    assert due_jobs(stream, set()) == ["inbox", "retention"]
    assert schedule.is_due("10s", served, clock.now)
    assert schedule.is_due("* * * * *", served, clock.now)


def test_a_first_version_does_not_wait_for_a_clock_that_stepped_back(stream):
    ingest(stream, week(0))
    with stream.write() as tx:
        jobs.change(tx, "cycle", slot=stream.now(), started_at=stream.now() + timedelta(hours=2))
    assert "cycle" in due_jobs(stream, set())


def test_the_daemon_does_not_replace_lost_keys_that_clients_trust(stream):
    for folder in (stream.home.keys, stream.home.published):
        shutil.rmtree(folder)
    Upkeep(stream.home).tick()
    assert "keys are lost" in status(stream).failures[0].error
    assert not stream.home.keys.exists()
