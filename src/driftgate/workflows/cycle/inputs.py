"""Reads all that a cycle needs in one short transaction, so that none stays open while it trains."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftgate.card import Policy
from driftgate.config import Settings
from driftgate.errors import VerificationError
from driftgate.gate.evidence import Evidence
from driftgate.gate.false_alarms import usual_traffic
from driftgate.gate.reference import choose_reference
from driftgate.periods import Calendar
from driftgate.records import STABLE, Classes, Floats, Integers, Mask, Matrix
from driftgate.store import (
    blocks,
    codec,
    features,
    history,
    labels,
    quarantines,
    reports,
    samples,
    streams,
    versions,
)
from driftgate.store.blocks import Block
from driftgate.store.memory import Memory
from driftgate.store.versions import Version
from driftgate.workflows.cycle.label_history import LabelHistory
from driftgate.workflows.cycle.labels import (
    ChosenLabels,
)
from driftgate.workflows.cycle.strings import ChosenStrings, choose_strings
from driftgate.workflows.home import Snapshot
from driftgate.workflows.snapshot.evidence import recent_evidence
from driftgate.workflows.snapshot.models import LoadedVersion, load_version, vocabulary_of
from driftgate.workflows.snapshot.pending import (
    Pending,
    version_in_doubt,
    waiting_versions,
)
from driftgate.workflows.snapshot.periods import begun_periods

MOST_CELLS = 100_000_000
MOST_REFERENCE_ROWS = 4000
MOST_TRAFFIC_ROWS = 4000
ENOUGH_TRAFFIC_ROWS = 1500
TRAFFIC_PERIODS = (2, 6)
USUAL_VERSIONS = 12
THRESHOLD_PERIODS, OLDEST_ESTIMATE = 6, 52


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
    """With the strings of the new version, the live one and any that is held."""
    classes: Classes
    number: int
    """Of the version that this cycle makes."""
    period: int
    seed: int
    feature_names: tuple[str, ...]
    strings: ChosenStrings
    quarantined: list[int]
    live: LoadedVersion | None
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
    rows_above: "Floats | None"
    """[2, thresholds]: the clean and the malicious rows that scored above each, by the last periods' estimates"""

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


def load(tx: Snapshot, pending: Pending, *, from_scratch: bool) -> CycleInputs | None:
    """None if no period may be learned from."""
    quarantined, taken = list(quarantines.in_force(tx)), {block.id for block in pending.blocks}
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
    most = reader.row_limit(tx.settings.recipe.memory_rows)
    known = LabelHistory(tx, usable, reader.number, reader.feature_names, most)
    live, chosen, standing = known.choose(live, from_scratch=from_scratch)
    unlabeled, held = reader.unlabeled(chosen.memory), version_in_doubt(tx)
    strings = choose_strings(tx, chosen, unlabeled, live, reader.period)
    feature_names = (*reader.feature_names, *strings.vocabulary)
    others = vocabulary_of(tx, live.version.number if live else None, held.number if held else None)
    tx = tx.seeing(tx.profile.with_vocabulary([*strings.vocabulary, *others]))
    reader, live = replace(reader, tx=tx), live.seeing(tx.profile) if live else None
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
        feature_names=feature_names,
        strings=strings,
        quarantined=quarantined,
        live=live,
        waiting=waiting_versions(tx),
        earlier=[each for each in earlier if each.card.checks and not each.card.objections][-USUAL_VERSIONS:],
        labels=chosen,
        labeled_features=features.read(tx, chosen.memory.keys, remembered=True),
        unlabeled=reader.rows(unlabeled),
        traffic=reader.traffic(),
        reference=reader.reference(live.memory if live else Memory.empty(), standing),
        evidence=recent_evidence(tx, reader.period),
        rows_above=reader.rows_above(live.version.period) if live else None,
    )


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

    def unlabeled(self, chosen: Memory) -> list[samples.Sample]:
        """One of each distinct row of the recent periods that has no label, and is no copy of a held-out one."""
        recipe = self.tx.settings.recipe
        # Thin periods alone would let the version forget what its teacher learned from unlabeled rows.
        last = self._last_periods(TRAFFIC_PERIODS[1])
        usual = sum(block.rows for block in last) / len({block.period for block in last})
        recent = self._enough_periods(recipe.unlabeled_periods, usual)
        labeled = {
            each.key for each in labels.of_blocks(self.tx, [b.id for b in recent], self.tx.settings.trust)
        }
        held_out = set(chosen.digests[chosen.is_held_out].tolist())
        drawn = self._draw(recent, recipe.unlabeled_rows)
        rows = {
            each.digest: each for each in drawn if each.key not in labeled and each.digest not in held_out
        }
        return list(rows.values())

    def traffic(self) -> Rows:
        recent = self._enough_periods(TRAFFIC_PERIODS[0], ENOUGH_TRAFFIC_ROWS)
        return self.rows(self._draw(recent, MOST_TRAFFIC_ROWS))

    def _enough_periods(self, fewest: int, rows: float) -> list[Block]:
        for periods in range(fewest, max(fewest, TRAFFIC_PERIODS[1]) + 1):
            recent = self._last_periods(periods)
            if sum(block.rows for block in recent) >= rows:
                break
        return recent

    def reference(self, trusted: Memory, standing: Memory) -> Reference:
        is_stored = np.isin(trusted.keys, standing.keys)
        gone, later = trusted[~is_stored], standing[~np.isin(standing.keys, trusted.keys)]
        # A sample that was withdrawn and ingested again, with the same label, is as trusted as it was.
        trusted = (
            trusted[is_stored] + later[np.isin(later.digests ^ later.classes, gone.digests ^ gone.classes)]
        )
        columns = trusted.classes, trusted.sampling, trusted.is_held_out, trusted.periods, trusted.digests
        chosen = trusted[choose_reference(*columns, self.row_limit(MOST_REFERENCE_ROWS))]
        values = features.read(self.tx, chosen.keys, remembered=True)
        return Reference(chosen, values, ~chosen.is_in(standing))

    def rows_above(self, last: int) -> "Floats | None":
        """last: the live version's period. The labels of later ones have yet to pass the gate."""
        periods = sorted({block.period for block in self.blocks if block.period <= last})[-OLDEST_ESTIMATE:]
        stored = (codec.unpack_arrays(each).get("rows_above") for each in reports.states(self.tx, periods))
        found = [each for each in stored if each is not None]
        return usual_traffic(np.array(found[-THRESHOLD_PERIODS:])) if found else None

    def _last_periods(self, count: int) -> list[Block]:
        first = sorted({block.period for block in self.blocks})[-count:][0]
        return [block for block in self.blocks if block.period >= first]

    def _draw(self, found: list[Block], most: int) -> list[samples.Sample]:
        keys = features.keys_of(found)
        places = np.random.default_rng(self.seed).permutation(len(keys))[: self.row_limit(most)]
        drawn = samples.by_key(self.tx, keys[places].tolist())
        return [drawn[key] for key in sorted(drawn)]

    def rows(self, found: list[samples.Sample]) -> Rows:
        keys, digests, periods = (
            np.array([(s.key, s.digest, s.period) for s in found], np.int64).reshape(-1, 3).T
        )
        return Rows(features.read(self.tx, keys), digests, periods)

    def row_limit(self, rows: int) -> int:
        """Fewer rows of a very wide stream, so that a matrix of them stays under 400 MB."""
        profile = self.tx.profile
        strings = self.tx.settings.recipe.vocabulary if profile.string_columns else 0
        return min(rows, MOST_CELLS // (len(profile.numbers) + strings))
