"""Joins a period's stored predictions to its labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftgate.gate.evidence import Evidence, PeriodLabels, how_chosen, sampling_weights
from driftgate.metrics import verdicts
from driftgate.records import ABSENT, SERVED, Floats, Integers, Sampling
from driftgate.store import blocks, features, imports, labels, picks, predictions, quarantines
from driftgate.store.blocks import Block
from driftgate.store.database import Transaction
from driftgate.store.labels import Truth
from driftgate.workflows.home import Snapshot
from driftgate.workflows.snapshot.incumbent import incumbent_verdicts


@dataclass(frozen=True)
class SampledLabels:
    """Each is [labels]."""

    truths: list[Truth]
    classes: Integers
    sampling: Integers
    pick_probabilities: Floats


def period_labels(tx: Snapshot, found: Sequence[Block]) -> SampledLabels:
    """The labels of these blocks of one period, with how each was chosen."""
    truths = labels.of_blocks(tx, [block.id for block in found], tx.settings.trust)
    places = {name: place for place, name in enumerate(tx.profile.classes)}
    classes = np.array([places[truth.name] for truth in truths], np.int64)
    chances = np.array([truth.pick_probability for truth in truths], np.float64)
    declared = {source.casefold() for source in tx.settings.random_sources}
    described = PeriodLabels(
        rows=sum(block.rows for block in found),
        offered=0 if np.isnan(chances).all() else sum(picks.count_in_block(tx, block.id) for block in found),
        verdicts=verdicts(classes, tx.classes),
        pick_probabilities=chances,
        is_question=np.array([truth.settles is not None for truth in truths], bool),
        is_declared=np.array([truth.source.casefold() in declared for truth in truths], bool),
    )
    return SampledLabels(truths, classes, how_chosen(described), chances)


def period_evidence(tx: Snapshot, period: int) -> Evidence | None:
    """None if no row of the period was scored, as in those that started the first model."""
    stored = [(block, predictions.of_block(tx, block.id)) for block in blocks.in_periods(tx, period, period)]
    scored = [(block, found) for block, found in stored if found]
    if not scored:
        return None
    by_block = [found.classes for _, found in scored]
    by_model = {
        model: np.concatenate(
            [
                each.get(model, np.full(block.rows, ABSENT))
                for (block, _), each in zip(scored, by_block, strict=True)
            ]
        )
        for model in sorted(set().union(*by_block))
    }
    width, scored_blocks = len(tx.profile.classes), [block for block, _ in scored]
    by_model = dict(sorted((by_model | incumbent_verdicts(tx, scored_blocks, by_model[SERVED])).items()))
    keys, given = features.keys_of(scored_blocks), period_labels(tx, scored_blocks)
    label_keys = np.array([truth.key for truth in given.truths], np.int64)
    is_set_aside = np.array([truth.role == "set aside" for truth in given.truths], bool)
    counts = ~np.isin(label_keys, _learned_before(tx, scored_blocks))
    sampling = np.where(is_set_aside, Sampling.REPORTED, given.sampling)[counts]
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
        labeled=np.searchsorted(keys, label_keys[counts]),
        truth=given.classes[counts],
        sampling=sampling,
        weights=sampling_weights(sampling, given.pick_probabilities[counts], len(keys)),
        is_set_aside=is_set_aside[counts],
    )


def recent_evidence(tx: Snapshot, last: int) -> Sequence[Evidence]:
    """The periods that make up the arms' records, ending with `last`."""
    skipped = quarantines.in_force(tx)
    periods = [period for period in blocks.rows_by_period(tx) if period <= last and period not in skipped]
    periods = periods[-tx.settings.evidence_periods :]
    return [evidence for period in periods if (evidence := period_evidence(tx, period))]


def _learned_before(tx: Transaction, found: Sequence[Block]) -> list[int]:
    """Keys of samples that were withdrawn and ingested again. The models that scored them may know their labels."""
    withdrawals = [
        each.withdrawn_after or 0 for each in imports.withdrawn(tx) if each.samples and each.consumed_by
    ]
    keys: list[int] = []
    for block in found:
        if earlier := [version for version in withdrawals if version < (block.consumed_by or version + 1)]:
            keys += labels.keys_labeled_by(tx, block.id, max(earlier))
    return keys
