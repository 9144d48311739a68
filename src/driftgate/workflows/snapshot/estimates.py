"""The estimates that reports have stored, and the version that judges a period. Loads no numerical library."""

from pydantic import TypeAdapter

from driftgate.estimate import FEWEST_ROWS, Estimate
from driftgate.records import CANARY, STABLE
from driftgate.store import blocks, history, labels, quarantines, reports
from driftgate.workflows.home import Snapshot
from driftgate.workflows.snapshot.pending import waiting_versions

ESTIMATE = TypeAdapter(Estimate)
RECENT_PERIODS = 26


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
    if len(found) > 1 and 10 * found[-1].rows < found[-2].rows:
        return found[-2]
    return found[-1] if found else None


def judge_of(tx: Snapshot, period: int) -> int | None:
    """The newest version that the gate found sound, if its cycle took all the period's rows."""
    sound = [each.number for each in waiting_versions(tx) if each.card.checks and not each.card.objections]
    newest = max([*sound, *(history.head(tx, channel) or 0 for channel in (STABLE, CANARY))])
    has_seen = all(
        (block.consumed_by or newest + 1) <= newest for block in blocks.in_periods(tx, period, period)
    )
    return newest if newest and has_seen else None


def awaiting_hindsight(tx: Snapshot) -> set[int]:
    """Periods with a provisional estimate, whose labels a sound version has learned since."""
    return {
        period
        for period, each in estimates(tx, recent=True).items()
        if each.is_provisional
        and each.labels
        and (judge := judge_of(tx, period))
        and judge != each.judge
        and period not in labels.periods_labeled_since(tx, judge)
    }
