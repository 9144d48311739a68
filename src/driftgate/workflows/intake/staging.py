"""An import in the making: whatever goes wrong before its end, none of it becomes visible."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from driftgate.errors import ConflictError, DriftgateError, InputError
from driftgate.records import Label
from driftgate.store import classes, imports, labels, reports, streams
from driftgate.store.database import Transaction
from driftgate.store.labels import StoredLabel
from driftgate.store.samples import Sample
from driftgate.tables.choices import OF_LABELS
from driftgate.tables.names import class_key
from driftgate.workflows.home import Snapshot, Stream, clean_keys
from driftgate.workflows.intake.families import FamilyWriter
from driftgate.workflows.leases import Lease, lease

WAIT_SECONDS = 600
MAX_CLASSES = 1000
INSTANT = timedelta(microseconds=1)
PUNCTUATION = " .,;:!?*'\""


@dataclass
class LabelCounts:
    new: int = 0
    corrected: int = 0
    """Of the new ones, those that changed a sample's class."""
    outranked: int = 0
    """Of the new ones, those that lose to another class from a more trusted or newer label."""
    repeated: int = 0
    waiting: int = 0
    """Labels and families whose sample has not arrived yet."""


@dataclass
class Staging:
    lease: Lease
    import_id: int
    name: str
    profile: streams.Profile
    families: FamilyWriter
    profile_changes: dict[str, Any] = field(default_factory=dict)
    periods: set[int] = field(default_factory=set)
    samples: int = 0
    rescanned: int = 0
    """Rows whose id is known with other features."""
    newly_labeled: int = 0
    labels: LabelCounts = field(default_factory=LabelCounts)
    given_classes: set[str] = field(default_factory=set)
    """Those of the labels that it stores."""
    corrected_classes: set[str] = field(default_factory=set)
    """Those that lost a label to it."""

    def __post_init__(self) -> None:
        self.classes = {class_key(name): name for name in self.profile.classes}

    @property
    def new_classes(self) -> list[str]:
        """Sorted, so that the order of a file's rows does not decide the order of a model's outputs."""
        return sorted(self.given_classes - set(self.profile.labeled_classes))

    @property
    def takes_rescans(self) -> bool:
        return self.profile_changes.get("rescan") == "take-new"

    @property
    def adds_anything(self) -> bool:
        return bool(
            self.samples or self.labels.new or self.families.named or (self.rescanned and self.takes_rescans)
        )

    def add_labels(
        self,
        tx: Snapshot,
        given: Sequence[Label],
        known: Mapping[str, Sample],
        earlier: dict[str, list[StoredLabel]],
        *,
        by_hand: bool = False,
    ) -> set[str]:
        """Stores the labels and families that say something new, and returns the ids. `earlier` is kept up to date.

        by_hand: a person means each one now, so it also undoes a correction.
        """
        verdicts, ids = self.families.add(tx, given, earlier, by_hand=by_hand)
        ids.update(label.sample_id for label in self._add_verdicts(tx, verdicts, earlier, by_hand=by_hand))
        self.periods |= {known[each].period for each in ids if each in known}
        return ids

    def _add_verdicts(
        self, tx: Transaction, given: Sequence[Label], earlier: dict[str, list[StoredLabel]], *, by_hand: bool
    ) -> list[Label]:
        stream = self.lease.stream
        now, trust, added = stream.now(), stream.settings.trust, []
        for label in given:
            name, source = self._class_named(label.name), label.source or ""
            history = earlier.setdefault(label.sample_id, [])
            # A label given now is the newest, even if the clock has stepped back since the last.
            known_at = label.known_at or max([now, *(old.known_at + by_hand * INSTANT for old in history)])
            stored = StoredLabel(label.sample_id, name, source, known_at, 2**62, self.import_id)
            if history:
                if self._is_repeat(stored, history, is_dated=by_hand or label.known_at is not None):
                    self.labels.repeated += 1
                    continue
                best = max(history, key=lambda old: labels.rank(old, trust))
                wins = labels.rank(stored, trust) >= labels.rank(best, trust)
                if best.name != name and wins:
                    self.labels.corrected += 1
                    self.corrected_classes.add(best.name)
                self.labels.outranked += best.name != name and not wins
            history.append(stored)
            self.given_classes.add(name)
            added.append(replace(label, name=name, source=source, known_at=stored.known_at))
        labels.add(tx, self.import_id, added)
        self.labels.new += len(added)
        return added

    def _is_repeat(self, label: StoredLabel, history: list[StoredLabel], *, is_dated: bool) -> bool:
        """A source that says again what it once said undoes no correction, unless it gives a later date."""
        own = [old for old in history if old.source == label.source]
        for old in own:
            if old.import_id == self.import_id and old.known_at == label.known_at and old.name != label.name:
                raise InputError(
                    f"{self.name} labels {label.sample_id!r} as both {old.name!r} and {label.name!r}. "
                    "Keep one, or tell them apart with a `source` or `known_at` column."
                )
        if not any(old.name == label.name for old in own):
            return False
        newest = max(own, key=lambda old: (old.known_at, old.id))
        return not is_dated or label.known_at <= newest.known_at or newest.name == label.name

    def _class_named(self, name: str) -> str:
        key = class_key(name)
        if key not in self.classes:
            if len(self.classes) == MAX_CLASSES:
                raise InputError(
                    f"{self.name} brings the stream past {MAX_CLASSES} classes. Check --label-column."
                )
            self.classes[key] = name
        return self.classes[key]


@contextmanager
def staging(stream: Stream, name: str) -> Iterator[Staging]:
    with lease(stream, "ingest", WAIT_SECONDS) as held:
        with held.write() as tx:
            if streams.period_unit(tx) != stream.calendar.unit:
                raise ConflictError(
                    f"The period of the stream {stream.name!r} was changed meanwhile. Connect again, and retry."
                )
            imports.discard_staged(tx)
            import_id = imports.begin(tx, name, stream.home.actor, stream.now())
            staged = Staging(held, import_id, name, tx.profile, FamilyWriter(tx, import_id))
        try:
            yield staged
            with held.write() as tx:
                _finish(tx, staged)
        except BaseException:
            # If this fails too, the next import clears up.
            with suppress(DriftgateError), held.write() as tx:
                imports.discard_staged(tx)
            raise


def _finish(tx: Transaction, staged: Staging) -> None:
    if not staged.adds_anything:
        imports.discard_staged(tx)
        _remember_meanings(tx, staged)
        return
    counts = {"samples": staged.samples, "labels": staged.labels.new, "families": staged.families.named}
    before = streams.replaced_by(staged.profile, staged.profile_changes)
    imports.change(tx, staged.import_id, state="visible", profile_before=before, **counts)
    if staged.rescanned:
        from driftgate.store import rescans  # It loads numpy, which labels alone do not need.

        rescans.swap(tx, staged.import_id, 0 if staged.profile_changes["absent_is_zero"] else math.nan)
    _settle_classes(tx, staged)
    labeled = staged.profile.labeled + staged.newly_labeled
    streams.change(tx, labeled=labeled, **staged.profile_changes)
    reports.mark_stale(tx, staged.periods)


def _remember_meanings(tx: Transaction, staged: Staging) -> None:
    """A table that adds nothing, as when every label is `pending`, may still have settled what that means."""
    old = staged.profile.choices
    new = staged.profile_changes.get("choices", old)
    kept = {name: value for name, value in old.items() if name not in OF_LABELS}
    streams.change(tx, rescan=staged.profile_changes.get("rescan", staged.profile.rescan))
    streams.change(tx, choices=kept | {name: value for name, value in new.items() if name in OF_LABELS})


def _settle_classes(tx: Transaction, staged: Staging) -> None:
    """New names are checked last, since this very import may correct the class that one would clash with."""
    before, new = staged.profile, staged.new_classes
    if not (new or staged.corrected_classes):
        return
    names = list(dict.fromkeys([*before.classes, *new]))
    streams.set_classes(tx, names, before.retired_classes)
    after = classes.recount(tx, staged.lease.stream.settings.trust, {*new, *staged.corrected_classes})
    accepted = [name for name in after.labeled_classes if name not in new]
    for name in new:
        _refuse_second_clean(staged, name, accepted)
        _refuse_mistyped(staged, name, accepted)
        accepted.append(name)


def _refuse_second_clean(staged: Staging, name: str, accepted: list[str]) -> None:
    cleans = clean_keys(staged.profile.clean_label)
    if class_key(name) in cleans and (clean := [each for each in accepted if class_key(each) in cleans]):
        raise InputError(
            f"{staged.name} has the label {name!r}, but this stream's clean class is {clean[0]!r}. Use one "
            "name for both, or say which is clean with `driftgate init --clean-label`."
        )


def _refuse_mistyped(staged: Staging, name: str, accepted: list[str]) -> None:
    """As a class of its own, `benign.` would count as malicious. It may be corrected to `benign` bit by bit."""
    key = class_key(name)
    for known in accepted:
        is_correction = known in staged.corrected_classes and key == key.strip(PUNCTUATION)
        if class_key(known).strip(PUNCTUATION) == key.strip(PUNCTUATION) and not is_correction:
            raise InputError(
                f"{staged.name}: the labels {name!r} and {known!r} differ only in punctuation. "
                "Write one class in one way, or give two classes names of their own."
            )
