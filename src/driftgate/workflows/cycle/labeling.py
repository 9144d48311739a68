"""Which labels a cycle learns from: its parent's memory, and those that the parent has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftgate.gate.contradiction import SURE, Contradiction, NewLabels, find_contradiction
from driftgate.records import Integers, Mask
from driftgate.store import blocks, features, labels, memory
from driftgate.store.imports import BLOCK_SPAN
from driftgate.store.labels import Truth
from driftgate.store.memory import Memory
from driftgate.workflows.cycle.intake import saw_withdrawn
from driftgate.workflows.cycle.keeping import bounded, hold_out
from driftgate.workflows.cycle.situation import Situation

PERIODS_CHECKED = 26
MOST_LABELS_CHECKED = 5000
FEWEST_CORRECTED = 5
CORRECTED_SHARE = 0.2


@dataclass(frozen=True)
class Labeling:
    memory: Memory
    is_new: Mask
    """[memory], whether the parent's trunk has never seen the label"""
    cold_because: str | None
    """Why the parent's trunk cannot be the start."""
    contradiction: Contradiction | None
    void_before: dict[str, int]
    """For each class whose meaning has changed, the first period of the new meaning."""
    newly_held_out: list[int]
    set_aside: list[int]


def gather_labels(at: Situation, *, from_scratch: bool) -> Labeling:
    truths = _unseen_truths(at) if at.live else _all_truths(at)
    new = _as_memory(at, truths)
    old = memory.of_version(at.tx, at.live) if at.live else new[:0]
    changed = ~np.isin(_pairs(new), _pairs(old))
    taint, void_before = _taint(at, old, new[changed]), dict(at.live.card["void_before"]) if at.live else {}
    # A live version that took a mistake for a change of meaning must not judge the labels that put it right.
    is_put_right = bool(taint) and _was_taken_back(at, old[np.isin(old.periods, list(void_before.values()))])
    is_fresh = np.array(
        [None in (truth.label_consumed_by, truth.block_consumed_by) for truth in truths], bool
    )
    contradiction = None if is_put_right else _contradiction(at, new[changed], is_fresh[changed])
    if is_put_right:
        void_before = {}
    elif contradiction and contradiction.action != "set aside":
        void_before |= {
            at.profile.classes[index]: min(contradiction.periods) for index in contradiction.renamed
        }
    cold_because = "it was asked for" if from_scratch else taint or _why_cold(at, void_before)
    doubted = contradiction.periods if contradiction and contradiction.action == "set aside" else []
    set_aside = new.keys[changed & np.isin(new.periods, doubted)]
    is_unasked = np.array([truth.pick_probability is None for truth in truths], bool)
    held_out = hold_out(new[is_fresh & is_unasked & ~np.isin(new.digests, old.digests)])

    if cold_because and at.live:
        unseen = set(new.keys.tolist())
        truths = [truth for truth in _all_truths(at) if truth.role != "set aside" or truth.key in unseen]
        candidates = _as_memory(at, truths)
    else:
        candidates = old[~np.isin(old.keys, new.keys)] + new
    candidates = replace(candidates, is_held_out=candidates.is_held_out | np.isin(candidates.keys, held_out))
    first_valid = np.array([void_before.get(name, 0) for name in at.profile.classes])
    is_valid = (candidates.periods >= first_valid[candidates.classes]) & ~np.isin(candidates.keys, set_aside)
    kept = bounded(at, candidates[is_valid])
    is_new = np.isin(kept.keys, new.keys[changed]) | bool(cold_because)
    return Labeling(
        kept, is_new, cold_because, contradiction, void_before, held_out.tolist(), set_aside.tolist()
    )


def _all_truths(at: Situation) -> list[Truth]:
    return labels.of_blocks(at.tx, [block.id for block in at.blocks], at.stream.settings.trust)


def _unseen_truths(at: Situation) -> list[Truth]:
    assert at.live
    trust, usable = at.stream.settings.trust, {block.id for block in at.blocks}
    unseen_blocks = [block.id for block in blocks.unseen_by(at.tx, at.live.number) if block.id in usable]
    found = {truth.sample_id: truth for truth in labels.of_blocks(at.tx, unseen_blocks, trust)}
    late = [name for name in labels.ids_labeled_since(at.tx, at.live.number) if name not in found]
    late_truths = [
        truth for truth in labels.of_samples(at.tx, late, trust) if truth.key // BLOCK_SPAN in usable
    ]
    return sorted([*found.values(), *late_truths], key=lambda truth: truth.key)


def _as_memory(at: Situation, truths: Sequence[Truth]) -> Memory:
    places = {name: place for place, name in enumerate(at.profile.classes)}
    trust = {source: at.stream.settings.trust(source) for source in {truth.source for truth in truths}}
    is_initial = [
        max(truth.label_consumed_by or at.number, truth.block_consumed_by or at.number) == 1
        for truth in truths
    ]
    return Memory(
        keys=np.array([truth.key for truth in truths], np.int64),
        classes=np.array([places[truth.name] for truth in truths], np.int64),
        periods=np.array([truth.period for truth in truths], np.int64),
        digests=np.array([truth.digest for truth in truths], np.int64),
        trust=np.array([trust[truth.source] for truth in truths], np.float32),
        is_initial=np.array(is_initial, bool),
        is_held_out=np.array([truth.role == "holdout" for truth in truths], bool),
    )


def _pairs(rows: Memory) -> Integers:
    """One number for each sample with its class, of which a stream has at most 1,000."""
    return rows.keys * 1024 + rows.classes


def _why_cold(at: Situation, void_before: dict[str, int]) -> str | None:
    if at.live is None or at.live_model is None:
        return "no version is live"
    known = at.live_model.predictor.manifest.features
    if at.feature_names[: len(known)] != known:
        return "`ignored_features` changed"
    if at.live.card["settings"] != at.stream.settings.recipe.model_dump(mode="json"):
        return "the training settings changed"
    if void_before != at.live.card["void_before"]:
        return f"the earlier labels of {', '.join(void_before)} no longer apply"
    return None


def _taint(at: Situation, old: Memory, changed: Memory) -> str | None:
    """What the live version learned that has turned out wrong."""
    if at.live and saw_withdrawn(at.tx, at.live.number):
        return "the live version learned from an import that was withdrawn"
    periods, corrected = np.unique(old.periods[np.isin(old.keys, changed.keys)], return_counts=True)
    for period, count in zip(periods.tolist(), corrected.tolist(), strict=True):
        if count >= max(FEWEST_CORRECTED, CORRECTED_SHARE * (old.periods == period).sum()):
            return f"{count} labels of {at.stream.calendar.name(period)} that it had learned were corrected"
    return None


def _was_taken_back(at: Situation, learned: Memory) -> bool:
    """Whether most of these labels have since been corrected or withdrawn."""
    if not len(learned):
        return False
    return bool(np.isin(_pairs(learned), _pairs(_as_memory(at, _all_truths(at)))).mean() < 0.5)


def _contradiction(at: Situation, new: Memory, is_fresh: Mask) -> Contradiction | None:
    if at.live_model is None or not len(new):
        return None
    # The newest periods first, and evenly within those, since a backfill may bring millions of labels.
    recent = np.flatnonzero(np.isin(new.periods, np.unique(new.periods)[-PERIODS_CHECKED:]))
    rows = recent[at.sample(len(recent), at.row_limit(MOST_LABELS_CHECKED))]
    scores = at.live_model.predict(features.read(at.tx, at.profile, new.keys[rows]))
    truth = new.classes[rows]
    is_sure = (scores.probabilities.max(axis=1) >= SURE) & (scores.unfamiliarity <= 1)
    is_sure &= np.isin(truth, at.live_model.classes)
    return find_contradiction(
        NewLabels(new.periods[rows], truth, scores.predictions, is_sure, is_fresh[rows])
    )
