"""Drops old unlabeled samples, if the settings ask for it. Never a label, a labeled sample or a version."""

from driftgate.records import STABLE
from driftgate.store import blocks, history, memory, reports, thinning, versions
from driftgate.store.jobs import RETENTION
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.leases import lease
from driftgate.workflows.reporting.traffic import LEARNED_PERIODS


def drop_old_samples(stream: Stream) -> int:
    """Returns how many went."""
    dropped = 0
    with lease(stream, RETENTION, 0) as held:
        with stream.read() as tx:
            old = _old_blocks(tx)
        for block in old:
            with held.write() as tx:
                dropped += thinning.thin(tx, block)
    return dropped


def _old_blocks(tx: Snapshot) -> list[blocks.Block]:
    """Only periods that have ended and have samples count, so a silent stream does not empty itself."""
    settings, current = tx.settings, tx.calendar.number(tx.stream.now())
    if settings.keep_unlabeled is None:
        return []
    needed = max(settings.keep_unlabeled, settings.evidence_periods, settings.recipe.unlabeled_periods)
    ended = [period for period in blocks.rows_by_period(tx) if period < current]
    if len(ended) <= needed:
        return []
    # A report that is behind is written first, and new reports compare with what the live version learned from.
    in_use = set(reports.stale(tx).values())
    if live := history.head(tx, STABLE):
        learned = memory.of_version(tx, versions.get(tx, live)).learned.periods
        in_use.update(sorted(set(learned.tolist()))[-LEARNED_PERIODS:])
    return [block for block in thinning.whole_blocks(tx, ended[-needed]) if block.period not in in_use]
