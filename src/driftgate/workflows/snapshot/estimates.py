"""The estimates that reports have stored, and the version that judges a period. Loads no numerical library."""

from itertools import pairwise

from pydantic import TypeAdapter

from driftgate.estimate import FEWEST_ROWS, Estimate
from driftgate.records import CANARY, QUEUED, STABLE
from driftgate.store import blocks, history, labels, quarantines, reports, versions
from driftgate.workflows.home import Snapshot
from driftgate.workflows.snapshot.pending import saw_withdrawn, waiting_versions

ESTIMATE = TypeAdapter(Estimate)
RECENT_PERIODS = 26
REVISED_PERIODS = 12


def estimates(tx: Snapshot, *, recent: bool = False) -> dict[int, Estimate]:
    """By period, the oldest first."""
    since = min(list(blocks.rows_by_period(tx))[-RECENT_PERIODS:], default=0) if recent else 0
    stored = {each.period: each.summary.get("estimate") for each in reports.summaries(tx, since)}
    skipped = quarantines.in_force(tx)
    return {
        period: ESTIMATE.validate_python(each)
        for period, each in stored.items()
        if each and period not in skipped
    }


def last_judged(tx: Snapshot) -> Estimate | None:
    """Of the last period that has labels. A few rows of a new period do not displace it."""
    found = [each for each in estimates(tx, recent=True).values() if each.labels]
    found = [each for each in found if each.rows >= FEWEST_ROWS] or found
    if has_just_begun([each.rows for each in found]):
        return found[-2]
    return found[-1] if found else None


def has_just_begun(rows: list[int]) -> bool:
    """Whether the last of these periods has only its first few rows."""
    return len(rows) > 1 and 10 * rows[-1] < rows[-2]


def roles(tx: Snapshot) -> tuple[str | None, tuple[str, ...]]:
    """The clean class and the grey ones, which say what counts as an error."""
    return tx.classes.clean, tuple(sorted(tx.settings.grey_classes))


def judge_of(tx: Snapshot, period: int) -> int | None:
    """The newest version that the gate found sound, if it took all the period's rows, and nothing since withdrawn."""
    sound = [each.number for each in waiting_versions(tx) if each.card.checks and not each.card.objections]
    newest = max([*sound, *(history.head(tx, channel) or 0 for channel in (STABLE, CANARY, QUEUED))])
    taken_by = [block.consumed_by or newest + 1 for block in blocks.in_periods(tx, period, period)]
    if not taken_by or max(taken_by) > newest or saw_withdrawn(tx, newest):
        return None
    return None if period in versions.get(tx, newest).card.quarantined else newest


def outdated_estimates(tx: Snapshot) -> set[int]:
    """Periods whose estimate can be bettered though nothing of theirs has changed.

    A provisional one waits for a judge. A recent one may have lost its judge, or assume other roles of the classes.
    """
    found, now = estimates(tx), roles(tx)
    recent, moves = list(found)[-REVISED_PERIODS:], history.events(tx, STABLE)
    rolled_back = {before.version for before, after in pairwise(moves) if after.action == "rollback"}

    def is_outdated(period: int, each: Estimate) -> bool:
        if period in recent and (each.clean_class, each.grey_classes) != now:
            return bool(blocks.in_periods(tx, period, period))
        has_lost_judge = (
            period in recent and each.judge and (each.judge in rolled_back or saw_withdrawn(tx, each.judge))
        )
        if not (has_lost_judge or (each.is_provisional and each.labels)):
            return False
        judge = judge_of(tx, period)
        return bool(judge and judge != each.judge and period not in labels.periods_labeled_since(tx, judge))

    return {period for period, each in found.items() if is_outdated(period, each)}
