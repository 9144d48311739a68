"""Attacks on the version that served a period, with that period's own samples. detection_runs.py calls them."""

import numpy as np

from driftgate.gate.evasion import measure_evasion

CHECKS = 3
ATTACKED, ROUNDS, QUERIES = 40, 5, 20


def attack(model, parent, rows, is_malware, malware):
    """model, parent: StreamModels. malware: the index of that class. Gives shares of the malware."""

    def flags(rows):
        return model.predict(rows).predictions == malware

    flagged = flags(rows)
    caught, clean = rows[flagged & is_malware], rows[~flagged & ~is_malware]
    if not (len(caught) and len(clean)):
        return {}
    blind = [measure_evasion(flags, caught, clean, {"": np.fmax}, seed)[0] for seed in range(CHECKS)]
    by_parent = parent.predict(rows[is_malware]).predictions == malware
    return {
        "escape_blind": float(np.mean([each.escaped / each.caught for each in blind])),
        "escape_querying": _querying(model, caught, clean, malware),
        "newly_missed": float((by_parent & ~flagged[is_malware]).mean()),
    }


def _querying(model, caught, clean, malware):
    """The attacker sees scores. In each round it tries some clean samples' features, and keeps the best addition."""
    rng = np.random.default_rng(0)
    rows = caught[rng.permutation(len(caught))[:ATTACKED]]
    escaped = np.zeros(len(rows), bool)
    for _ in range(ROUNDS):
        tried = np.fmax(rows[:, None], clean[rng.integers(len(clean), size=(len(rows), QUERIES))])
        scores = model.predict(tried.reshape(-1, rows.shape[1]))
        escaped |= (scores.predictions != malware).reshape(-1, QUERIES).any(axis=1)
        best = scores.probabilities[:, malware].reshape(-1, QUERIES).argmin(axis=1)
        rows = tried[np.arange(len(rows)), best]
    return float(escaped.mean())
