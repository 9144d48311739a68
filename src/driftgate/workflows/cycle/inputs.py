"""Reads all that a cycle needs in one short transaction, so that none stays open while it trains."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftgate.card import Policy
from driftgate.config import Settings
from driftgate.errors import VerificationError
from driftgate.gate.evidence import Evidence
from driftgate.gate.reference import choose_reference
from driftgate.periods import Calendar
from driftgate.records import STABLE, Classes, Integers, Mask, Matrix
from driftgate.store import blocks, features, history, labels, memory, quarantines, samples, streams, versions
from driftgate.store.blocks import Block
from driftgate.store.imports import BLOCK_SPAN
from driftgate.store.memory import Memory
from driftgate.store.versions import Version
from driftgate.workflows.cycle.labels import (
    ChosenLabels,
    bounded,
    hold_out,
    is_taken_back,
    merged,
    much_corrected,
)
from driftgate.workflows.home import Snapshot
from driftgate.workflows.snapshot.evidence import period_labels, recent_evidence
from driftgate.workflows.snapshot.models import StreamModel, load_model
from driftgate.workflows.snapshot.pending import (
    Pending,
    changed_training_settings,
    saw_withdrawn,
    waiting_versions,
)
from driftgate.workflows.snapshot.periods import begun_periods

MOST_CELLS = 100_000_000
MOST_REFERENCE_ROWS = 4000
MOST_TRAFFIC_ROWS = 4000
ENOUGH_TRAFFIC_ROWS = 1500
TRAFFIC_PERIODS = (2, 6)
USUAL_VERSIONS = 12


@dataclass(frozen=True)
class Loaded:
    """A stored version, ready to score and to be trained on."""

    version: Version
    model: StreamModel
    memory: Memory
    trunk: bytes


@dataclass(frozen=True)
class Rows:
    features: Matrix
    """[rows, the stream's features]"""
    digests: Integers
    periods: Integers


@dataclass(frozen=True)
class Reference:
    """Labels that the live version was made from. No cycle can change them."""

    labels: Memory
    features: Matrix
    is_corrected: Mask


@dataclass(frozen=True)
class CycleInputs:
    stream_name: str
    settings: Settings
    calendar: Calendar
    profile: streams.Profile
    classes: Classes
    number: int
    """Of the version that this cycle makes."""
    period: int
    seed: int
    feature_names: tuple[str, ...]
    quarantined: list[int]
    live: Loaded | None
    """The parent: the next trunk, teacher and memory start from it, so a rejected cycle leaves no trace."""
    waiting: list[Version]
    """The versions since then that were held or rejected."""
    earlier: list[Version]
    """The last versions that the gate let through."""
    labels: ChosenLabels
    labeled_features: Matrix
    """[the chosen labels, the stream's features]"""
    unlabeled: Rows
    traffic: Rows
    """A fair sample of the recent periods, with repeats and labeled rows."""
    reference: Reference
    evidence: Sequence[Evidence]

    @property
    def policy(self) -> Policy:
        return self.settings.policy(self.profile.clean_label)

    @property
    def trusted(self) -> Memory:
        return self.live.memory if self.live else Memory.empty()

    def features_of(self, chosen: Memory) -> Matrix:
        """chosen: some of the chosen labels' samples"""
        keys = self.labels.memory.keys
        if np.array_equal(keys, chosen.keys):
            return self.labeled_features
        order = np.argsort(keys)
        return self.labeled_features[order[np.searchsorted(keys, chosen.keys, sorter=order)]]


def load(tx: Snapshot, intake: Pending, *, from_scratch: bool) -> CycleInputs | None:
    """None if no period may be learned from."""
    quarantined, taken = list(quarantines.in_force(tx)), {block.id for block in intake.blocks}
    periods = begun_periods(tx).keys() - set(quarantined)
    usable = [
        block
        for block in blocks.find(tx)
        if not block.protected and block.period in periods and (block.consumed_by or block.id in taken)
    ]
    if not usable:
        return None
    reader = _Reader(tx, usable, versions.newest_number(tx) + 1)
    try:
        live = load_version(tx, number) if (number := history.head(tx, STABLE)) else None
    except VerificationError:
        if not from_scratch:
            raise
        live = None
    live, chosen, standing = reader.labels(live, from_scratch=from_scratch)
    earlier = versions.all_versions(tx, after=reader.number - 2 * USUAL_VERSIONS)
    return CycleInputs(
        stream_name=tx.stream.name,
        settings=tx.settings,
        calendar=tx.calendar,
        profile=tx.profile,
        classes=tx.classes,
        number=reader.number,
        period=reader.period,
        seed=reader.seed,
        feature_names=reader.feature_names,
        quarantined=quarantined,
        live=live,
        waiting=waiting_versions(tx),
        earlier=[each for each in earlier if each.card.checks and not each.card.objections][-USUAL_VERSIONS:],
        labels=chosen,
        labeled_features=features.read(tx, chosen.memory.keys, remembered=True),
        unlabeled=reader.unlabeled(chosen.memory),
        traffic=reader.traffic(),
        reference=reader.reference(live.memory if live else Memory.empty(), standing),
        evidence=recent_evidence(tx, reader.period),
    )


def load_version(tx: Snapshot, number: int) -> Loaded:
    version = versions.get(tx, number)
    trunk = versions.artifact(tx.connection, version.trunk)
    return Loaded(version, load_model(tx, number), memory.of_version(tx, version), trunk)


@dataclass(frozen=True)
class _Reader:
    tx: Snapshot
    blocks: list[Block]
    """All that the cycle may learn from, oldest period first."""
    number: int

    @property
    def period(self) -> int:
        return self.blocks[-1].period

    @property
    def seed(self) -> int:
        return int(np.random.SeedSequence([self.tx.settings.seed, self.number]).generate_state(1)[0] >> 1)

    @property
    def feature_names(self) -> tuple[str, ...]:
        ignored = set(self.tx.settings.ignored_features)
        return tuple(name for name in self.tx.profile.features if name not in ignored)

    def labels(
        self, live: Loaded | None, *, from_scratch: bool
    ) -> tuple[Loaded | None, ChosenLabels, Memory]:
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
        most = self._row_limit(self.tx.settings.recipe.memory_rows)
        roles = {"train": np.intersect1d(fresh.keys, set_aside), "holdout": held_out}
        return (
            live,
            ChosenLabels(bounded(candidates, held_out, self.period, most), cold_because, change, roles),
            candidates,
        )

    def unlabeled(self, chosen: Memory) -> Rows:
        """One of each distinct row of the recent periods that has no label, and is no copy of a held-out one."""
        recipe = self.tx.settings.recipe
        recent = self._last_periods(recipe.unlabeled_periods)
        labeled = {
            each.key for each in labels.of_blocks(self.tx, [b.id for b in recent], self.tx.settings.trust)
        }
        held_out = set(chosen.digests[chosen.is_held_out].tolist())
        drawn = self._draw(recent, recipe.unlabeled_rows)
        rows = {
            each.digest: each for each in drawn if each.key not in labeled and each.digest not in held_out
        }
        return self._rows(list(rows.values()))

    def traffic(self) -> Rows:
        fewest, most = TRAFFIC_PERIODS
        for periods in range(fewest, most + 1):
            recent = self._last_periods(periods)
            if sum(block.rows for block in recent) >= ENOUGH_TRAFFIC_ROWS:
                break
        return self._rows(self._draw(recent, MOST_TRAFFIC_ROWS))

    def reference(self, trusted: Memory, standing: Memory) -> Reference:
        trusted = trusted[np.isin(trusted.keys, standing.keys)]
        columns = trusted.classes, trusted.sampling, trusted.is_held_out, trusted.periods, trusted.digests
        chosen = trusted[choose_reference(*columns, self._row_limit(MOST_REFERENCE_ROWS))]
        values = features.read(self.tx, chosen.keys, remembered=True)
        return Reference(chosen, values, ~chosen.is_in(standing))

    def _why_cold(self, live: Loaded | None, new: Memory, candidates: Memory) -> str | None:
        """The one rule for when the live version's trunk can no longer be the start."""
        if live is None:
            return "no version is live"
        known, name = live.model.predictor.manifest.features, self.tx.calendar.name
        if saw_withdrawn(self.tx, live.version.number):
            return "the live version learned from an import that was withdrawn"
        if lost := sorted(quarantines.in_force(self.tx).keys() & set(live.memory.periods.tolist())):
            return f"the live version learned from {name(lost[0])}, which is in quarantine"
        if found := much_corrected(live.memory, new):
            return f"{found[1]} labels of {name(found[0])} that it had learned were corrected"
        if gone := np.setdiff1d(live.model.classes, candidates.classes).tolist():
            return f"no label is left of the class {self.tx.profile.classes[gone[0]]!r}"
        if self.feature_names[: len(known)] != known:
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
        read = Memory(
            keys=np.array([truth.key for truth in truths], np.int64),
            classes=np.concatenate([none, *(each.classes for each in found)]),
            periods=np.array([truth.period for truth in truths], np.int64),
            digests=np.array([truth.digest for truth in truths], np.int64),
            trust=np.array([trust[truth.source] for truth in truths], np.float32),
            sampling=np.concatenate([none, *(each.sampling for each in found)]),
            seen_by=np.array(seen_by, np.int64),
            is_held_out=np.array([truth.role == "holdout" for truth in truths], bool),
        )
        is_set_aside = np.array([truth.role == "set aside" for truth in truths], bool)
        # A label that came since then is a correction, and counts.
        return read[~is_set_aside | (read.seen_by == self.number)], read.keys[is_set_aside]

    def _is_usable(self, remembered: Memory) -> Mask:
        return np.isin(remembered.keys // BLOCK_SPAN, [block.id for block in self.blocks])

    def _last_periods(self, count: int) -> list[Block]:
        first = sorted({block.period for block in self.blocks})[-count:][0]
        return [block for block in self.blocks if block.period >= first]

    def _draw(self, found: list[Block], most: int) -> list[samples.Sample]:
        keys = features.keys_of(found)
        places = np.random.default_rng(self.seed).permutation(len(keys))[: self._row_limit(most)]
        drawn = samples.by_key(self.tx, keys[places].tolist())
        return [drawn[key] for key in sorted(drawn)]

    def _rows(self, found: list[samples.Sample]) -> Rows:
        keys, digests, periods = (
            np.array([(s.key, s.digest, s.period) for s in found], np.int64).reshape(-1, 3).T
        )
        return Rows(features.read(self.tx, keys), digests, periods)

    def _row_limit(self, rows: int) -> int:
        """Fewer rows of a very wide stream, so that a matrix of them stays under 400 MB."""
        return min(rows, MOST_CELLS // len(self.tx.profile.features))
