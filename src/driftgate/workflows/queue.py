"""Says which samples to label next, and remembers what was offered."""

from datetime import datetime
from typing import Literal

import numpy as np

from driftgate.bundle import Scores
from driftgate.config import duration
from driftgate.gate.evidence import Evidence
from driftgate.picking import Candidates, Pick, pick
from driftgate.recipe import ARMS
from driftgate.records import SERVED, STABLE, Integers
from driftgate.store import blocks, features, history, labels, memory, picks, samples, streams, versions
from driftgate.store.database import Transaction
from driftgate.store.picks import Offer
from driftgate.workflows.evidence import period_evidence
from driftgate.workflows.home import Stream
from driftgate.workflows.leases import lease
from driftgate.workflows.models import load_model
from driftgate.workflows.observe import record_predictions

Selection = Literal["queue", "random"]

MOST_CELLS = 50_000_000
MOST_CANDIDATES = 50_000
MOST_PERIODS = 8
WAIT_SECONDS = 60


def offer(
    stream: Stream, count: int, select: Selection = "queue", periods: int = MOST_PERIODS
) -> list[Offer]:
    """From the newest period, and from those before it if that has too few unlabeled samples left."""
    record_predictions(stream)
    with lease(stream, "queue", WAIT_SECONDS) as held:
        offers: list[Offer] = []
        with stream.read() as tx:
            taken = {each.id for each in picks.outstanding(tx, _oldest_offer(stream))}
            for period in list(blocks.rows_by_period(tx))[: -periods - 1 : -1]:
                if len(offers) < count:
                    offers += _from_period(stream, tx, period, taken, count - len(offers), select)
        with held.write() as tx:
            picks.add(tx, offers)
    return offers


def outstanding(stream: Stream) -> list[Offer]:
    """What analysts have been given and have not labeled yet."""
    with stream.read() as tx:
        return picks.outstanding(tx, _oldest_offer(stream))


def _oldest_offer(stream: Stream) -> datetime:
    return stream.now() - duration(stream.settings.offer_lasts)


def _from_period(
    stream: Stream, tx: Transaction, period: int, taken: set[str], count: int, select: Selection
) -> list[Offer]:
    profile, found = streams.profile(tx), blocks.in_periods(tx, period, period)
    known = [
        truth.key for truth in labels.of_blocks(tx, [block.id for block in found], stream.settings.trust)
    ]
    known += [sample.key for sample in samples.by_id(tx, list(taken)).values()]
    keys = np.setdiff1d(features.keys_of(found), known)
    rng = np.random.default_rng([stream.settings.seed, period, len(keys)])
    most = max(count, min(MOST_CANDIDATES, MOST_CELLS // len(profile.features)))
    considered = np.sort(rng.permutation(keys)[:most])
    rows = samples.by_key(tx, considered.tolist())
    pool = [rows[key] for key in sorted(rows)]
    if not pool:
        return []
    candidates = _candidates(stream, tx, profile, period, pool) if select == "queue" else None
    if candidates:
        chosen = pick(candidates, count, int(rng.integers(2**31)))
    else:
        drawn = rng.permutation(len(pool))[:count].tolist()
        chosen = [Pick(index, "drawn at random", len(drawn) / len(pool)) for index in drawn]
    share, now = len(considered) / len(keys), stream.now()
    return [
        Offer(
            pool[each.index].id, each.reason, each.probability * (share if each.probability < 1 else 1), now
        )
        for each in chosen
    ]


def _candidates(
    stream: Stream, tx: Transaction, profile: streams.Profile, period: int, pool: list[samples.Sample]
) -> Candidates | None:
    """None before there is a model to be in doubt."""
    live = history.head(tx, STABLE)
    if live is None:
        return None
    keys: Integers = np.array([sample.key for sample in pool])
    values = features.read(tx, profile, keys)
    stored_scores, stored_verdicts = _stored(period_evidence(stream, tx, profile, period), keys, live)
    scores = stored_scores or load_model(tx, live, profile).predict(values)
    learned = memory.of_version(tx, versions.get(tx, live)).learned.readable(tx)
    return Candidates(
        features=values,
        digests=np.array([sample.digest for sample in pool]),
        classes=stream.classes(profile),
        probabilities=scores.probabilities,
        predictions=np.array(stored_verdicts or [scores.predictions]),
        unfamiliarity=scores.unfamiliarity,
        labeled_features=features.read(tx, profile, learned.keys, remembered=True),
        labeled_digests=learned.digests,
    )


def _stored(evidence: Evidence | None, keys: Integers, live: int) -> tuple[Scores | None, list[Integers]]:
    """The scores that are stored for these rows, if they are the live version's, and each arm's verdicts.

    The verdicts count whichever version gave them, since they are what the labels will be joined to.
    """
    if not (evidence and np.isin(keys, evidence.keys).all()):
        return None, []
    places = np.searchsorted(evidence.keys, keys)
    verdicts = {
        model: said[places] for model, said in evidence.predictions.items() if model in (SERVED, *ARMS)
    }
    scores = Scores(evidence.probabilities[places], verdicts[SERVED], evidence.unfamiliarity[places])
    return scores if (evidence.versions[places] == live).all() else None, list(verdicts.values())
