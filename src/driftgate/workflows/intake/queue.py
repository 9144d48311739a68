"""Says which samples to label next, and remembers what was offered."""

from dataclasses import replace
from datetime import datetime
from typing import Literal

import numpy as np

from driftgate.bundle import Scores
from driftgate.config import duration
from driftgate.errors import ConflictError
from driftgate.gate.evidence import Evidence
from driftgate.gate.questions import choose_questions
from driftgate.metrics import verdicts
from driftgate.query_strategy import Candidates, Pick, pick
from driftgate.recipe import ARMS
from driftgate.records import SERVED, STABLE, Integers
from driftgate.store import (
    blocks,
    features,
    history,
    labels,
    memory,
    picks,
    quarantines,
    samples,
    versions,
)
from driftgate.store.database import Transaction
from driftgate.store.picks import Offer
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.intake.predictions import record_predictions
from driftgate.workflows.intake.quarantine import LASTING_PERIODS
from driftgate.workflows.intake.screening import screen
from driftgate.workflows.leases import lease
from driftgate.workflows.snapshot.evidence import period_evidence
from driftgate.workflows.snapshot.models import for_versions, load_model
from driftgate.workflows.snapshot.pending import version_in_doubt, waiting_versions
from driftgate.workflows.snapshot.periods import begun_periods

Selection = Literal["queue", "random"]

MOST_CELLS = 50_000_000
MOST_CANDIDATES = 50_000
MOST_PERIODS = 8
QUESTION_PERIODS = 2
WAIT_SECONDS = 60


def offer(
    stream: Stream, count: int, select: Selection = "queue", periods: int = MOST_PERIODS
) -> list[Offer]:
    """From the newest period, and from those before it if that has too few unlabeled samples left.

    While a version is held for labels, the samples that would settle it come first.
    """
    screen(stream)
    record_predictions(stream)
    with lease(stream, "queue", WAIT_SECONDS) as held:
        offers: list[Offer] = []
        with stream.read() as tx:
            out, closed = picks.outstanding(tx, _oldest_offer(stream)), _closed_periods(tx)
            newest = [each for each in list(begun_periods(tx))[: -periods - 1 : -1] if each not in closed]
            in_doubt = version_in_doubt(tx) if select == "queue" and history.head(tx, STABLE) else None
            if in_doubt and not any(each.settles == in_doubt.number for each in out):
                offers += _questions(tx, in_doubt.number, newest[:QUESTION_PERIODS], out, count)
            for period in newest:
                if len(offers) < count:
                    offers += _from_period(tx, period, [*out, *offers], count - len(offers), select)
        with held.write() as tx:
            picks.add(tx, offers)
    return offers


def offer_from(stream: Stream, period: int, keys: Integers, count: int, reason: str) -> list[Offer]:
    """Of these samples of one period, distinct ones at random. They count as deliberate picks."""
    with lease(stream, "queue", WAIT_SECONDS) as held:
        with stream.read() as tx:
            if period in _closed_periods(tx):
                name = stream.calendar.name(period)
                raise ConflictError(
                    f"{name} is in quarantine. Release it first with `driftgate quarantine release`."
                )
            pool, _, rng = _pool(tx, [period], picks.outstanding(tx, _oldest_offer(stream)), count, keys)
        pool = list({sample.digest: sample for sample in pool}.values())
        offers = [
            Offer(pool[row].id, reason, 1.0, stream.now()) for row in rng.permutation(len(pool))[:count]
        ]
        with held.write() as tx:
            picks.add(tx, offers)
    return offers


def outstanding(stream: Stream) -> list[Offer]:
    """What analysts have been given and have not labeled yet."""
    with stream.read() as tx:
        offers, closed = picks.outstanding(tx, _oldest_offer(stream)), _closed_periods(tx)
        found = samples.by_id(tx, [each.id for each in offers]) if closed else {}
        in_doubt = version_in_doubt(tx)
    offers = [
        replace(each, reason=f"the gate asked about it while version {each.settles} was held")
        if each.settles and not (in_doubt and in_doubt.number == each.settles)
        else each
        for each in offers
    ]
    return [each for each in offers if each.id not in found or found[each.id].period not in closed]


def _closed_periods(tx: Transaction) -> set[int]:
    """Those in quarantine, until the breakage has lasted so long that labels should say if it is the new normal."""
    return {period for period, each in quarantines.in_force(tx).items() if each.lasted < LASTING_PERIODS}


def _oldest_offer(stream: Stream) -> datetime:
    return stream.now() - duration(stream.settings.offer_lasts)


def _pool(
    tx: Snapshot, periods: list[int], taken: list[Offer], count: int, among: Integers | None = None
) -> tuple[list[samples.Sample], float, np.random.Generator]:
    """A bounded random sample of the rows that are neither labeled nor offered, and the share of them that it is."""
    found = [block for period in periods for block in blocks.in_periods(tx, period, period)]
    known = [truth.key for truth in labels.of_blocks(tx, [block.id for block in found], tx.settings.trust)]
    known += [sample.key for sample in samples.by_id(tx, [each.id for each in taken]).values()]
    keys = np.setdiff1d(features.keys_of(found) if among is None else among, known)
    rng = np.random.default_rng([tx.settings.seed, *periods, len(keys)])
    most = max(count, min(MOST_CANDIDATES, MOST_CELLS // max(1, len(tx.profile.features))))
    rows = samples.by_key(tx, np.sort(rng.permutation(keys)[:most]).tolist())
    return [rows[key] for key in sorted(rows)], min(1, most / max(1, len(keys))), rng


def _questions(tx: Snapshot, held: int, periods: list[int], taken: list[Offer], count: int) -> list[Offer]:
    tx = for_versions(tx, history.head(tx, STABLE), held)
    pool, _, rng = _pool(tx, periods, taken, count)
    pool = list({sample.digest: sample for sample in pool}.values())
    values = features.read(tx, np.array([sample.key for sample in pool], np.int64))
    live, classes = history.head(tx, STABLE) or held, tx.classes
    new, old = (load_model(tx, number).predict(values).predictions for number in (held, live))
    flips, controls = choose_questions(verdicts(new, classes), verdicts(old, classes), count, rng)
    # The reason does not say what either version thinks, which would sway the answer.
    reason = f"its label helps to decide whether version {held}, which is held, goes live"
    return [
        Offer(pool[row].id, reason, 1.0, tx.stream.now(), held)
        for row in rng.permutation([*flips, *controls])
    ]


def _from_period(tx: Snapshot, period: int, taken: list[Offer], count: int, select: Selection) -> list[Offer]:
    adviser = _adviser(tx)
    tx = for_versions(tx, adviser)
    pool, share, rng = _pool(tx, [period], taken, count)
    if not pool:
        return []
    candidates = _candidates(tx, period, pool, adviser) if adviser and select == "queue" else None
    if candidates:
        chosen = pick(candidates, count, int(rng.integers(2**31)))
    else:
        drawn = rng.permutation(len(pool))[:count].tolist()
        chosen = [Pick(index, "drawn at random", len(drawn) / len(pool)) for index in drawn]
    now = tx.stream.now()
    return [
        Offer(
            pool[each.index].id, each.reason, each.probability * (share if each.probability < 1 else 1), now
        )
        for each in chosen
    ]


def _adviser(tx: Snapshot) -> int | None:
    """The version whose doubts lead the queue: the live one, unless it has fallen two held versions behind."""
    live, held = history.head(tx, STABLE), version_in_doubt(tx)
    return held.number if live and held and len(waiting_versions(tx)) > 1 else live


def _candidates(tx: Snapshot, period: int, pool: list[samples.Sample], adviser: int) -> Candidates:
    keys: Integers = np.array([sample.key for sample in pool])
    values = features.read(tx, keys)
    stored_scores, stored_verdicts = _stored(period_evidence(tx, period), keys, adviser)
    scores = stored_scores or load_model(tx, adviser).predict(values)
    learned = memory.of_version(tx, versions.get(tx, adviser)).learned.readable(tx)
    return Candidates(
        features=values,
        digests=np.array([sample.digest for sample in pool]),
        classes=tx.classes,
        probabilities=scores.probabilities,
        predictions=np.array(stored_verdicts or [scores.predictions]),
        unfamiliarity=scores.unfamiliarity,
        labeled_features=features.read(tx, learned.keys, remembered=True),
        labeled_digests=learned.digests,
    )


def _stored(evidence: Evidence | None, keys: Integers, version: int) -> tuple[Scores | None, list[Integers]]:
    """The scores that are stored for these rows, if they are this version's, and each arm's verdicts.

    The verdicts count whichever version gave them, since they are what the labels will be joined to.
    """
    if not (evidence and np.isin(keys, evidence.keys).all()):
        return None, []
    places = np.searchsorted(evidence.keys, keys)
    verdicts = {
        model: said[places] for model, said in evidence.predictions.items() if model in (SERVED, *ARMS)
    }
    scores = Scores(evidence.probabilities[places], verdicts[SERVED], evidence.unfamiliarity[places])
    return scores if (evidence.versions[places] == version).all() else None, list(verdicts.values())
