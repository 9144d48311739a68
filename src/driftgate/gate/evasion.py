"""How many caught samples escape when clean content is added. Nothing is taken away, so they still run."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from driftgate.gate.intervals import share_bounds
from driftgate.records import Mask, Matrix

SAMPLES = 60
TRIES = 3

Disguise = Callable[[Matrix, Matrix], Matrix]
"""Malicious rows, and a clean row for each -> the rows in disguise. All are [rows, features]."""


@dataclass(frozen=True)
class Evasion:
    disguise: str
    caught: int
    escaped: int
    """Of the caught ones, those that are missed in at least one of `TRIES` disguises."""


def with_clean_features(rows: Matrix, clean: Matrix) -> Matrix:
    """For features that are 0 or 1, the union of the two rows."""
    return np.fmax(rows, clean)


def check_evasion(
    flags: Callable[[Matrix], Mask], caught: Matrix, clean: Matrix, disguises: dict[str, Disguise], seed: int
) -> list[Evasion]:
    """caught, clean: [rows, features], which the model gets right. Empty if there is none of either."""
    if not len(caught) or not len(clean):
        return []
    random = np.random.default_rng(seed)
    chosen = random.permutation(len(caught))[:SAMPLES]
    rows = caught[np.repeat(chosen, TRIES)]
    donors = clean[random.integers(len(clean), size=len(rows))]
    return [
        Evasion(name, len(chosen), int((~flags(disguise(rows, donors))).reshape(-1, TRIES).any(axis=1).sum()))
        for name, disguise in disguises.items()
    ]


def too_easily_evaded(found: list[Evasion], limit: float) -> list[str]:
    """Objects only where the share that escapes is shown to be above the limit."""
    return [
        f"{each.escaped} of {each.caught} malicious samples that it catches escape with {each.disguise} "
        f"(`evasion_limit` is {limit:g})."
        for each in found
        if share_bounds(each.escaped, each.caught)[0] > limit
    ]
