"""How many caught samples escape when clean content is added. Nothing is taken away, so they still run."""

from collections.abc import Callable

import numpy as np

from driftgate.card import Check, Evasion
from driftgate.gate.intervals import share_bounds
from driftgate.gate.vetoes import veto
from driftgate.records import Mask, Matrix

SAMPLES = 60
TRIES = 3
DEFAULT_LIMIT, MOST_RISE = 0.3, 0.2

Disguise = Callable[[Matrix, Matrix], Matrix]
"""Malicious rows, and a clean row for each -> the rows in disguise. All are [rows, features]."""


def measure_evasion(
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


def check_evasion(found: Evasion, live: Evasion | None, limit: float | None) -> Check:
    """Fails only where the share that escapes is shown to be above the limit.

    With no limit set, it must also be well above the live version's, or a stream that cannot be hardened would
    never get an update.
    """
    share, live_share = found.escaped / found.caught, live.escaped / live.caught if live else None
    text = f"{found.escaped} of {found.caught} malicious samples that it catches escape with {found.disguise}"
    if limit is None:
        limit = 1 if live_share is None else max(DEFAULT_LIMIT, live_share + MOST_RISE)
        text += f", and {live.escaped} of {live.caught} escape the live version." if live else "."
    else:
        text += f" (`evasion_limit` is {limit:g})."
    fails = share_bounds(found.escaped, found.caught)[0] > limit
    return veto(f"escapes with {found.disguise}", fails, share, live_share, text)
