"""Which labels are held out from training, and which stay in a memory of bounded size."""

import numpy as np

from driftgate.learning.memory import choose_memory
from driftgate.records import Integers
from driftgate.store.memory import Memory
from driftgate.workflows.cycle.situation import Situation

BULK_LABELS = 1000
BULK_CLASS_LABELS = 100
HOLD_OUT_ONE_IN = 20
MOST_HELD_OUT = 5000
HELD_OUT_PERIODS = 26


def hold_out(fresh: Memory) -> Integers:
    """Keys of a share of bulk labels. Chosen by digest, so that copies of a row go to the same side."""

    def group_sizes(groups: Integers) -> Integers:
        _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        return sizes[group]

    is_bulk = group_sizes(fresh.periods) >= BULK_LABELS
    is_common = group_sizes(fresh.periods * 1024 + fresh.classes) >= BULK_CLASS_LABELS
    return fresh[is_bulk & is_common & (fresh.digests % HOLD_OUT_ONE_IN == 0)].keys


def bounded(at: Situation, candidates: Memory) -> Memory:
    learned = candidates.learned
    limit = at.row_limit(at.stream.settings.recipe.memory_rows)
    kept = learned[
        choose_memory(learned.classes, at.period - learned.periods, learned.digests, learned.trust, limit)
    ]
    # A held-out row whose copy was learned proves nothing, and an old one says little about today.
    is_recent = candidates.periods > at.period - HELD_OUT_PERIODS
    held_out = candidates[candidates.is_held_out & is_recent & ~np.isin(candidates.digests, learned.digests)]
    held_out = held_out[np.unique(held_out.digests, return_index=True)[1]]  # copies are no further evidence
    return kept + held_out[np.lexsort((held_out.digests, -held_out.periods))[: at.row_limit(MOST_HELD_OUT)]]
