"""Tells the families in an import from its verdicts, and stores them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from driftgate.records import Label
from driftgate.store import families, labels, schema
from driftgate.store.labels import StoredLabel
from driftgate.tables.names import MALICIOUS_NAMES, class_key
from driftgate.workflows.home import Snapshot, clean_keys

Histories = Mapping[str, list[StoredLabel]]
FEWEST_OF_ONE_NAME = 5
AGREEING_SHARE = 0.8


class FamilyWriter:
    """Feeds put families where the label goes. In a stream whose malicious class is plain `malware`, such a name
    stands for that class and the family. Elsewhere families are the classes, and nothing is told apart.
    """

    def __init__(self, tx: Snapshot, import_id: int) -> None:
        profile, settings = tx.profile, tx.settings
        self.import_id, self.trust = import_id, settings.trust
        self.classes = set(map(class_key, profile.labeled_classes))
        self.clean = clean_keys(profile.clean_label)
        plain = (*MALICIOUS_NAMES, "1") if self.clean == ("0",) else MALICIOUS_NAMES
        self.malware = next((name for name in profile.labeled_classes if class_key(name) in plain), None)
        self.verdicts = {*plain, *self.clean, *map(class_key, settings.grey_classes)}
        self.has_families_as_labels = False
        self.named = self.on_clean = 0
        self.new_names: list[str] = []
        self._spellings: dict[str, str] | None = None

    def keep_classes(self, names: Collection[str]) -> None:
        self.verdicts.update(map(class_key, names))

    def notice(self, tx: Snapshot, given: Sequence[Label], earlier: Histories) -> None:
        """An import's new names are families if one is a known family, or if they go to samples known as malware.

        One name on a few samples, or names that often overturn a clean label, are corrections to a class.
        """
        names = {name for name in {each.name for each in given} if self._is_new(name)}
        new = [each for each in given if each.name in names and each.family in (None, each.name)]
        standing = [name for each in new if (name := self._standing(earlier, each))]
        on_malware, named = standing.count(self.malware or ""), {class_key(each.name) for each in new}
        is_enough = on_malware >= (1 if len(named) > 1 else FEWEST_OF_ONE_NAME)
        self.has_families_as_labels |= bool(new) and (
            (is_enough and on_malware >= AGREEING_SHARE * len(standing))
            or not named.isdisjoint(self._known(tx))
        )

    def add(
        self, tx: Snapshot, given: Sequence[Label], earlier: Histories, *, by_hand: bool
    ) -> tuple[list[Label], set[str]]:
        """Stores the families that say something new. -> the verdicts, and the ids of the samples that were named"""
        names = {class_key(name) for name in {each.name for each in given}}
        if not any(each.family for each in given) and (not self.malware or names <= self.verdicts):
            return list(given), set()
        if not by_hand:
            self.notice(tx, given, earlier)
        is_family = [self._is_family(tx, each, earlier) for each in given]
        pairs = list(zip(given, is_family, strict=True))
        named = [
            replace(each, name=name) for each, is_it in pairs if (name := each.name if is_it else each.family)
        ]
        added = self._store(tx, named, by_hand=by_hand)
        verdicts = []
        for label, is_it in pairs:
            if not is_it:
                verdicts += [label] if label.name else []
            elif not (standing := self._standing(earlier, label)):
                verdicts.append(replace(label, name=str(self.malware)))
            elif class_key(standing) in self.clean and (by_hand or label.sample_id in added):
                if label.family:  # A tool such as AVClass names a family, and gives no verdict.
                    self.on_clean += 1
                else:
                    verdicts.append(replace(label, name=str(self.malware)))
        return verdicts, added

    def _is_family(self, tx: Snapshot, label: Label, earlier: Histories) -> bool:
        if not (self.malware and label.name) or label.family not in (None, label.name):
            return False
        if (key := class_key(label.name)) in self.verdicts:
            return False
        if key in self.classes:
            return self.has_families_as_labels and self._standing(earlier, label) == self.malware
        return self.has_families_as_labels or bool(label.family) or key in self._known(tx)

    def _is_new(self, name: str) -> bool:
        return bool(self.malware and name) and class_key(name) not in self.verdicts | self.classes

    def _standing(self, earlier: Histories, label: Label) -> str | None:
        history = earlier.get(label.sample_id)
        return max(history, key=lambda old: labels.rank(old, self.trust)).name if history else None

    def _known(self, tx: Snapshot) -> dict[str, str]:
        """The first spelling of each family, as `AgentTesla` and `agenttesla` are one."""
        if self._spellings is None:
            self._spellings = {class_key(name): name for name in families.names(tx)}
        return self._spellings

    def _store(self, tx: Snapshot, named: list[Label], *, by_hand: bool) -> set[str]:
        """As with labels, a source that repeats what it once said undoes no correction."""
        ids = [each.sample_id for each in named]
        earlier, now, new = labels.history(tx, ids, staged_too=True, of=schema.families), tx.stream.now(), {}
        for label in named:
            if (key := class_key(label.name)) in (*self.clean, *MALICIOUS_NAMES):
                continue  # It only repeats the verdict.
            if key not in self._known(tx):
                self._known(tx)[key] = label.name
                self.new_names.append(label.name)
            name, history = self._known(tx)[key], earlier.get(label.sample_id, [])
            was_said = any((old.name, old.source) == (name, label.source) for old in history)
            if self._standing(earlier, label) != name and (by_hand or not was_said):
                known_at = label.known_at or max([now, *(old.known_at for old in history)])
                new[label.sample_id] = replace(label, name=name, known_at=known_at)
        labels.add(tx, self.import_id, list(new.values()), of=schema.families)
        self.named += len(new)
        return set(new)
