"""Reads the labels that the live version has not seen, or all of them if its trunk can no longer be the start."""

from dataclasses import dataclass

import numpy as np

from driftgate.records import Floats, Integers, Mask
from driftgate.store import blocks, labels, predictions, quarantines
from driftgate.store.blocks import Block
from driftgate.store.imports import BLOCK_SPAN
from driftgate.store.memory import Memory
from driftgate.store.versions import Version
from driftgate.string_sets import is_ignored
from driftgate.workflows.cycle.labels import (
    ChosenLabels,
    bounded,
    hold_out,
    is_taken_back,
    merged,
    much_corrected,
)
from driftgate.workflows.home import Snapshot
from driftgate.workflows.snapshot.evidence import period_labels
from driftgate.workflows.snapshot.models import LoadedVersion, load_version
from driftgate.workflows.snapshot.pending import (
    changed_training_settings,
    saw_withdrawn,
)


@dataclass(frozen=True)
class LabelHistory:
    tx: Snapshot
    blocks: list[Block]
    """All that the cycle may learn from, oldest period first."""
    number: int
    """Of the version that the cycle makes."""
    feature_names: tuple[str, ...]
    """The numbers alone. Strings may come and go while the trunk stays warm."""
    most: int
    """Labels to keep."""

    def choose(
        self, live: LoadedVersion | None, *, from_scratch: bool
    ) -> tuple[LoadedVersion | None, ChosenLabels, Memory]:
        """-> the parent, the chosen labels, and all those that they were chosen from"""
        old, change = (live.memory, live.version.card.change) if live else (Memory.empty(), None)
        new, set_aside = self._read(self._periods_unseen_by(live.version) if live else None)
        fresh = new[new.seen_by == self.number]
        if live:
            new = new[
                (new.seen_by > live.version.number) | np.isin(new.periods, live.version.card.quarantined)
            ]
        candidates = merged(old[self._is_usable(old)], new)
        cold_because = "it was asked for" if from_scratch else self._why_cold(live, new, candidates)
        if cold_because and live:
            candidates, set_aside = self._read(None)
            if change and is_taken_back(change, old, candidates):
                # A version that took a mistake for a real change must not judge the labels that put it right.
                live = load_version(self.tx, change.replaced) if change.replaced else None
                old, change = (live.memory, live.version.card.change) if live else (Memory.empty(), None)
            is_current = candidates.periods >= (change.period if change else 0)
            candidates = candidates[
                is_current | np.isin(candidates.keys, old.keys) | (candidates.seen_by == self.number)
            ]
            candidates += old[np.isin(old.keys, set_aside) & ~np.isin(old.keys, candidates.keys)]
        held_out = hold_out(fresh[~np.isin(fresh.digests, old.digests)])
        roles = {"train": np.intersect1d(fresh.keys, set_aside), "holdout": held_out}
        return (
            live,
            ChosenLabels(
                bounded(candidates, held_out, self.blocks[-1].period, self.most), cold_because, change, roles
            ),
            candidates,
        )

    def _why_cold(self, live: LoadedVersion | None, new: Memory, candidates: Memory) -> str | None:
        """The one rule for when the live version's trunk can no longer be the start."""
        if live is None:
            return "no version is live"
        manifest, name = live.model.predictor.manifest, self.tx.calendar.name
        if saw_withdrawn(self.tx, live.version.number):
            return "the live version learned from an import that was withdrawn"
        if lost := sorted(quarantines.in_force(self.tx).keys() & set(live.memory.periods.tolist())):
            return f"the live version learned from {name(lost[0])}, which is in quarantine"
        if found := much_corrected(live.memory, new):
            return f"{found[1]} labels of {name(found[0])} that it had learned were corrected"
        if gone := np.setdiff1d(live.model.classes, candidates.classes).tolist():
            return f"no label is left of the class {self.tx.profile.classes[gone[0]]!r}"
        is_barred = any(is_ignored(each, self.tx.settings.ignored_features) for each in manifest.vocabulary)
        if is_barred or self.feature_names[: len(manifest.numbers)] != manifest.numbers:
            return "`ignored_features` changed"
        if changed := changed_training_settings(live.version.card, self.tx.settings):
            return f"the training setting `{changed[0]}` changed"
        return None

    def _periods_unseen_by(self, live: Version) -> set[int]:
        with_rows = {block.period for block in blocks.unseen_by(self.tx, live.number)}
        return with_rows | labels.periods_labeled_since(self.tx, live.number) | set(live.card.quarantined)

    def _read(self, periods: set[int] | None) -> tuple[Memory, Integers]:
        """The labels that count in these periods, or in all, and the keys of the samples that were set aside."""
        by_period: dict[int, list[Block]] = {}
        for block in self.blocks:
            if periods is None or block.period in periods:
                by_period.setdefault(block.period, []).append(block)
        found = [period_labels(self.tx, each) for each in by_period.values()]
        truths = [truth for each in found for truth in each.truths]
        trust = {source: self.tx.settings.trust(source) for source in {truth.source for truth in truths}}
        seen_by = [
            max(t.label_consumed_by or self.number, t.block_consumed_by or self.number) for t in truths
        ]
        none = np.zeros(0, np.int64)
        keys = np.array([truth.key for truth in truths], np.int64)
        classes = np.concatenate([none, *(each.classes for each in found)])
        read = Memory(
            keys=keys,
            classes=classes,
            periods=np.array([truth.period for truth in truths], np.int64),
            digests=np.array([truth.digest for truth in truths], np.int64),
            trust=np.array([trust[truth.source] for truth in truths], np.float32),
            sampling=np.concatenate([none, *(each.sampling for each in found)]),
            seen_by=np.array(seen_by, np.int64),
            is_held_out=np.array([truth.role == "holdout" for truth in truths], bool),
            errors=self._errors(keys, classes),
        )
        is_set_aside = np.array([truth.role == "set aside" for truth in truths], bool)
        # A label that came since then is a correction, and counts.
        return read[~is_set_aside | (read.seen_by == self.number)], read.keys[is_set_aside]

    def _errors(self, keys: Integers, classes: Integers) -> Floats:
        """How far off the stored prediction was for each of these labels: [labels]"""
        found = np.zeros(len(keys), np.float32)
        for block_id in np.unique(keys // BLOCK_SPAN).tolist():
            if stored := predictions.of_block(self.tx, block_id):
                own = keys // BLOCK_SPAN == block_id
                known = np.pad(
                    stored.probabilities, ((0, 0), (0, 1))
                )  # the last stands for every newer class
                found[own] = 1 - known[keys[own] % BLOCK_SPAN, np.minimum(classes[own], known.shape[1] - 1)]
        return found

    def _is_usable(self, remembered: Memory) -> Mask:
        return np.isin(remembered.keys // BLOCK_SPAN, [block.id for block in self.blocks])
