"""What an existing product said of the samples, as classes or as scores of malice."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from driftgate.records import ABSENT, INCUMBENT, Classes, Integers
from driftgate.store import features
from driftgate.store.blocks import Block
from driftgate.tables.names import CLEAN_NAMES, MALICIOUS_NAMES, class_key
from driftgate.workflows.home import Snapshot

PROBABILITY_THRESHOLD = 0.5
_SCORE = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)


def incumbent_verdicts(tx: Snapshot, found: Sequence[Block], served: Integers) -> dict[str, Integers]:
    """Its class for each row of these blocks, if it gave any. served: [rows], the live version's classes"""
    given = [
        each for block in found for each in features.incumbent_verdicts(tx, block.id) or [None] * block.rows
    ]
    distinct, classes = set(filter(None, given)), tx.classes
    if not distinct:
        return {}
    places = _places(classes)
    verdicts = np.array([places.get(class_key(each), ABSENT) if each else ABSENT for each in given])
    numbers = {each: float(each.replace(",", ".")) for each in distinct if _SCORE.fullmatch(each)}
    if classes.malicious and numbers.keys() - places.keys():
        scores = np.array([numbers.get(each or "", np.nan) for each in given])
        is_scored = ~np.isnan(scores)
        if 0 <= min(numbers.values()) <= max(numbers.values()) <= 1:
            is_flagged = scores >= PROBABILITY_THRESHOLD
        else:  # On an unknown scale it flags as many rows as the live version, which takes no label to work out.
            passed = int((~np.isin(served[is_scored], classes.malicious_indices)).sum())
            is_flagged = scores > np.sort([-np.inf, *scores[is_scored]])[passed]
        # It names no family, so where both flag a row it is given the live version's.
        flagged_as = np.where(
            np.isin(served, classes.malicious_indices), served, classes.malicious_indices[0]
        )
        verdicts = np.where(
            is_scored, np.where(is_flagged, flagged_as, classes.names.index(str(classes.clean))), verdicts
        )
    return {INCUMBENT: verdicts}


def unknown_verdicts(given: Iterable[str], classes: Classes) -> list[str]:
    """Those that are neither a class nor a score, and so are left out of every comparison."""
    places = _places(classes)
    return sorted(
        each
        for each in given
        if class_key(each) not in places and not (classes.malicious and _SCORE.fullmatch(each))
    )


def _places(classes: Classes) -> dict[str, int]:
    """Its `malicious` is the stream's `malware`, and its `clean` the stream's `benign`."""
    places = {class_key(name): place for place, name in enumerate(classes.names)}
    if not classes.malicious:
        return places
    clean = dict.fromkeys((*CLEAN_NAMES, "false"), classes.names.index(str(classes.clean)))
    return clean | dict.fromkeys((*MALICIOUS_NAMES, "true"), classes.malicious_indices[0]) | places
