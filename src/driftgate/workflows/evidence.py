"""Joins a period's stored predictions to its labels."""

from collections.abc import Sequence

import numpy as np

from driftgate.gate.evidence import ABSENT, Evidence
from driftgate.records import INCUMBENT, Integers
from driftgate.store import blocks, features, labels, predictions, streams
from driftgate.store.blocks import Block
from driftgate.store.database import Transaction
from driftgate.tables.names import class_key
from driftgate.workflows.home import Stream


def period_evidence(
    stream: Stream, tx: Transaction, profile: streams.Profile, period: int
) -> Evidence | None:
    """None if no row of the period was scored, as in those that started the first model."""
    stored = [(block, predictions.of_block(tx, block.id)) for block in blocks.in_periods(tx, period, period)]
    scored = [(block, found) for block, found in stored if found]
    if not scored:
        return None
    by_block = [found.classes | _incumbent(tx, block, profile) for block, found in scored]
    by_model = {
        model: np.concatenate(
            [
                each.get(model, np.full(block.rows, ABSENT))
                for (block, _), each in zip(scored, by_block, strict=True)
            ]
        )
        for model in sorted(set().union(*by_block))
    }
    width = len(profile.classes)
    keys = features.keys_of([block for block, _ in scored])
    truths = labels.of_blocks(tx, [block.id for block, _ in scored], stream.settings.trust)
    places = {name: place for place, name in enumerate(profile.classes)}
    return Evidence(
        period=period,
        keys=keys,
        versions=np.concatenate([np.full(block.rows, found.version) for block, found in scored]),
        predictions=by_model,
        probabilities=np.concatenate(
            [
                np.pad(found.probabilities, ((0, 0), (0, width - found.probabilities.shape[1])))
                for _, found in scored
            ]
        ),
        unfamiliarity=np.concatenate([found.unfamiliarity for _, found in scored]),
        labeled=np.searchsorted(keys, np.array([truth.key for truth in truths], np.int64)),
        truth=np.array([places[truth.name] for truth in truths], np.int64),
        pick_probabilities=np.array([truth.pick_probability for truth in truths], np.float64),
    )


def recent_evidence(
    stream: Stream, tx: Transaction, profile: streams.Profile, last: int
) -> Sequence[Evidence]:
    """The periods that make up the arms' records, ending with `last`."""
    periods = [period for period in blocks.rows_by_period(tx) if period <= last][
        -stream.settings.evidence_periods :
    ]
    return [evidence for period in periods if (evidence := period_evidence(stream, tx, profile, period))]


def _incumbent(tx: Transaction, block: Block, profile: streams.Profile) -> dict[str, Integers]:
    verdicts = features.incumbent_verdicts(tx, block.id)
    if not verdicts:
        return {}
    places = {class_key(name): place for place, name in enumerate(profile.classes)}
    known = {verdict: places.get(class_key(verdict or ""), ABSENT) for verdict in set(verdicts)}
    return {INCUMBENT: np.array([known[verdict] for verdict in verdicts])}
