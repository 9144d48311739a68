"""Which of a stream's periods have begun. Rows that are dated ahead wait for theirs."""

from statistics import median

from driftgate.store import blocks
from driftgate.workflows.home import Snapshot

STRAY_GAP = 8
STRAY_SHARE = 0.25


def begun_periods(tx: Snapshot) -> dict[int, int]:
    """The rows of each, the oldest period first.

    The clock cannot tell a wrong date in a stream of old data. There, a few rows that lie far beyond all the
    others wait until the rest catch up.
    """
    current = tx.calendar.number(tx.stream.now())
    found = [(period, rows) for period, rows in blocks.rows_by_period(tx).items() if period <= current]
    usual, beyond = median([rows for _, rows in found[-2 * STRAY_GAP :]] or [0]), 0
    for place in range(len(found) - 1, 0, -1):
        period, rows = found[place]
        beyond += rows
        if period >= current - 1 or beyond > STRAY_SHARE * max(usual, found[place - 1][1]):
            break
        if period - found[place - 1][0] > STRAY_GAP:
            del found[place:]
    return dict(found)
