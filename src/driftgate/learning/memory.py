"""Which labeled rows to keep, so that a late cycle costs what an early one did."""

import numpy as np

from driftgate.metrics import places_in_groups
from driftgate.records import Floats, Integers, Mask


def choose_memory(
    classes: Integers, ages: Integers, digests: Integers, trust: Floats, limit: int
) -> Integers:
    """Sorted indices of at most `limit` rows. All arguments are [rows].

    Needless copies go first. Then the largest group of one class and one age loses rows, so a rare class or
    an old family outlasts any flood of newer labels. Ages are grouped by their order of magnitude.
    """
    if len(classes) <= limit:
        return np.arange(len(classes))
    # Ordered by digest, a group loses the same rows in every cycle, and not a fresh random share each time.
    order = np.lexsort((ages, digests, -trust))
    classes, ages, digests = classes[order], ages[order], digests[order]
    is_copy = (places_in_groups(digests) > 0) & ~_is_disputed(digests, classes)
    era = np.log2(1 + np.maximum(ages, 0)).astype(np.int64)
    place = places_in_groups((classes * 64 + era) * 2 + is_copy)
    return np.sort(order[np.lexsort((ages, place, is_copy))[:limit]])


def _is_disputed(digests: Integers, classes: Integers) -> Mask:
    """Rows whose copies carry other labels. Those copies are votes, and worth keeping."""
    _, first, group = np.unique(digests, return_index=True, return_inverse=True)
    return np.isin(group, group[classes != classes[first][group]])
