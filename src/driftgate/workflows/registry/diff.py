"""How two versions differ: in what they were made from, and in what they say."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftgate.bundle import Bundle
from driftgate.card import Check
from driftgate.records import ABSENT, VersionState
from driftgate.store import blocks, features, labels, memory, quarantines, samples, versions
from driftgate.store.database import Transaction
from driftgate.store.versions import Version
from driftgate.workflows.home import Snapshot, Stream
from driftgate.workflows.registry.catalogue import ModelName, resolve
from driftgate.workflows.registry.quality import ServedQuality, measure
from driftgate.workflows.registry.standing import standing_of
from driftgate.workflows.snapshot.models import for_stream, load_bundle
from driftgate.workflows.snapshot.periods import begun_periods

MOST_ROWS = 10_000
MOST_CELLS = 20_000_000
EXAMPLES = 5
NOT_COMPARED = {"format", "version", "comparisons", "training", "checks", "slide", "quarantined", "change"}


@dataclass(frozen=True)
class Change:
    name: str
    before: Any
    after: Any


@dataclass(frozen=True)
class LabelChanges:
    added: int
    dropped: int
    corrected: int


@dataclass(frozen=True)
class Switch:
    """Rows that one version calls `before` and the other `after`."""

    before: str
    after: str
    rows: int
    examples: list[str]
    labeled_before: int
    labeled_after: int
    """How many of the rows have each of the two as their label."""


@dataclass(frozen=True)
class Disagreement:
    """On a sample of the newest sound period of some size. It says where they differ, not who is right."""

    period: str
    rows: int
    switches: list[Switch]


@dataclass(frozen=True)
class Diff:
    before: int
    after: int
    state_before: VersionState
    state_after: VersionState
    checks_before: list[Check]
    checks_after: list[Check]
    changes: list[Change]
    features_added: list[str]
    features_dropped: list[str]
    labels: LabelChanges
    disagreement: Disagreement | None
    quality_before: ServedQuality | None
    quality_after: ServedQuality | None
    """Each is of the rows that that version served, so the two are no paired comparison."""


def diff(stream: Stream, before: ModelName, after: ModelName) -> Diff:
    with stream.read() as tx:
        old, new = (versions.get(tx, resolve(tx, model)) for model in (before, after))
        old_bundle, new_bundle = load_bundle(tx, old), load_bundle(tx, new)
        old_facts, new_facts = _facts(old, old_bundle), _facts(new, new_bundle)
        old_features, new_features = set(old_bundle.manifest.features), set(new_bundle.manifest.features)
        return Diff(
            before=old.number,
            after=new.number,
            state_before=standing_of(tx, old).state,
            state_after=standing_of(tx, new).state,
            checks_before=old.card.checks,
            checks_after=new.card.checks,
            changes=[
                Change(name, old_facts.get(name), new_facts.get(name))
                for name in new_facts | old_facts
                if old_facts.get(name) != new_facts.get(name)
            ],
            features_added=sorted(new_features - old_features),
            features_dropped=sorted(old_features - new_features),
            labels=_label_changes(tx, old, new),
            disagreement=_disagreement(tx, old_bundle, new_bundle),
            quality_before=measure(tx, old.number).get(old.number),
            quality_after=measure(tx, new.number).get(new.number),
        )


def _facts(version: Version, bundle: Bundle) -> dict[str, Any]:
    card = version.card.model_dump(mode="json", exclude=NOT_COMPARED)
    rule = bundle.manifest.model_dump(
        mode="json", include={"classes", "clean_class", "grey_classes", "threshold"}
    )
    return dict(_flattened({"arm": version.arm, "decision": version.decision, **rule, **card}))


def _flattened(facts: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in facts.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _label_changes(tx: Transaction, before: Version, after: Version) -> LabelChanges:
    old, new = (memory.of_version(tx, version).learned for version in (before, after))
    shared, in_old, in_new = np.intersect1d(old.keys, new.keys, return_indices=True)
    corrected = int((old.classes[in_old] != new.classes[in_new]).sum())
    return LabelChanges(len(new) - len(shared), len(old) - len(shared), corrected)


def _disagreement(tx: Snapshot, before: Bundle, after: Bundle) -> Disagreement | None:
    profile = tx.profile.with_vocabulary([*before.manifest.vocabulary, *after.manifest.vocabulary])
    rows_in, skipped = begun_periods(tx), quarantines.in_force(tx)
    if not (newest := ([each for each in rows_in if each not in skipped] or list(rows_in))[-2:]):
        return None
    period = newest[0] if 10 * rows_in[newest[-1]] < rows_in[newest[0]] else newest[-1]
    most = min(MOST_ROWS, MOST_CELLS // len(profile.features))
    found = blocks.in_periods(tx, period, period)
    keys = features.keys_of(found)
    keys = np.sort(np.random.default_rng(0).permutation(keys)[:most])
    values = features.read(tx.seeing(profile), keys)
    old, new = (for_stream(bundle, profile).predict(values).predictions for bundle in (before, after))
    differ, switches = old != new, []
    truths = labels.of_blocks(tx, [block.id for block in found], tx.settings.trust)
    label_of = {each.key: profile.classes.index(each.name) for each in truths}
    for (was, now), rows in Counter(
        zip(old[differ].tolist(), new[differ].tolist(), strict=True)
    ).most_common():
        switched = keys[(old == was) & (new == now)].tolist()
        examples = samples.by_key(tx, switched[:EXAMPLES])
        labeled = Counter(label_of.get(key, ABSENT) for key in switched)
        ids = [examples[key].id for key in sorted(examples)]
        switches.append(
            Switch(profile.classes[was], profile.classes[now], rows, ids, labeled[was], labeled[now])
        )
    return Disagreement(tx.calendar.name(period), len(keys), switches)
