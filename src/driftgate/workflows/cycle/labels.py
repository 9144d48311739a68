"""Chooses the labels that a cycle learns from: its parent's memory, and those that the parent has not seen."""

from dataclasses import dataclass, field, replace

import numpy as np

from driftgate.card import Change
from driftgate.learning.training_set import choose_memory
from driftgate.records import Integers, Mask, Sampling
from driftgate.store.memory import Memory

BULK_LABELS = 1000
BULK_CLASS_LABELS = 100
HOLD_OUT_ONE_IN = 20
MOST_HELD_OUT = 5000
HELD_OUT_PERIODS = 26
FEWEST_CORRECTED = 5
CORRECTED_SHARE = 0.2


@dataclass(frozen=True)
class ChosenLabels:
    memory: Memory
    cold_because: str | None
    """Why the parent's trunk cannot be the start."""
    change: Change | None
    roles: dict[str, Integers] = field(default_factory=dict)
    """The keys of the samples that take each role from now on."""


def hold_out(fresh: Memory) -> Integers:
    """Keys of a share of bulk labels. Chosen by digest, so that copies of a row go to the same side."""

    def group_sizes(groups: Integers) -> Integers:
        _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        return sizes[group]

    fresh = fresh[np.isin(fresh.sampling, (Sampling.WHOLE, Sampling.DECLARED, Sampling.REPORTED))]
    is_bulk = group_sizes(fresh.periods) >= BULK_LABELS
    is_common = group_sizes(fresh.periods * 1024 + fresh.classes) >= BULK_CLASS_LABELS
    return fresh[is_bulk & is_common & (fresh.digests % HOLD_OUT_ONE_IN == 0)].keys


def merged(old: Memory, new: Memory) -> Memory:
    """A label that only repeats what is remembered leaves it as it is."""
    changed = new[~new.is_in(old)]
    return old[~np.isin(old.keys, changed.keys)] + changed


def bounded(candidates: Memory, held_out: Integers, period: int, most: int) -> Memory:
    """At most `most` labels to learn from, and after them the held-out ones. held_out: keys"""
    candidates = replace(candidates, is_held_out=candidates.is_held_out | np.isin(candidates.keys, held_out))
    learned = candidates.learned
    kept = learned[
        choose_memory(
            learned.classes, period - learned.periods, learned.digests, learned.trust, learned.errors, most
        )
    ]
    # A held-out row whose copy was learned proves nothing, and an old one says little about today.
    is_recent = candidates.periods > period - HELD_OUT_PERIODS
    spare = candidates[candidates.is_held_out & is_recent & ~np.isin(candidates.digests, learned.digests)]
    spare = spare[np.unique(spare.digests, return_index=True)[1]]  # copies are no further evidence
    return kept + spare[np.lexsort((spare.digests, -spare.periods))[: min(most, MOST_HELD_OUT)]]


def much_corrected(old: Memory, new: Memory) -> tuple[int, int] | None:
    """A period of which so many learned labels were corrected that the trunk is spoilt, with their count."""
    is_corrected = np.isin(old.keys, new[~new.is_in(old)].keys)
    for period, count in zip(*np.unique(old.periods[is_corrected], return_counts=True), strict=True):
        if count >= max(FEWEST_CORRECTED, CORRECTED_SHARE * (old.periods == period).sum()):
            return int(period), int(count)
    return None


def is_taken_back(change: Change, old: Memory, standing: Memory) -> bool:
    """Whether most of the labels that showed the change have since been corrected or withdrawn."""
    showed_it = old[(old.periods >= change.period) & (old.seen_by > (change.replaced or 0))]
    showed_it = showed_it[showed_it.seen_by <= change.version] if change.replaced else showed_it
    return bool(len(showed_it) and showed_it.is_in(standing).mean() < 0.5)


def without(chosen: ChosenLabels, disputed: Mask, old: Memory) -> ChosenLabels:
    """Sets these labels aside. A sample whose remembered label one of them had replaced gets that one back."""
    keys = chosen.memory.keys[disputed]
    memory = chosen.memory[~disputed] + old[np.isin(old.keys, keys)]
    memory = memory[np.argsort(memory.is_held_out, kind="stable")]
    return replace(chosen, memory=memory, roles=chosen.roles | {"set aside": keys})
