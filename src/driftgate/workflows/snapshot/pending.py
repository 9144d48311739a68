"""What a cycle takes, and whether one is due. Loads no numerical library."""

from dataclasses import dataclass

from driftgate.card import ModelCard
from driftgate.config import Settings
from driftgate.store import blocks, history, imports, labels, quarantines, versions
from driftgate.store.blocks import Block
from driftgate.store.database import Transaction
from driftgate.store.versions import Version
from driftgate.workflows.home import Snapshot
from driftgate.workflows.snapshot.periods import begun_periods

SHAPE_SETTINGS = ("scaling", "components", "hidden", "activation", "epochs")
"""A trunk is of no use under other values of these, whoever changed them."""


@dataclass(frozen=True)
class Pending:
    """The blocks and imports that no version has seen, less the periods that are in quarantine or yet to begin."""

    blocks: list[Block]
    import_ids: list[int]
    has_late_labels: bool
    outdated_by: str | None
    """What has changed since the newest version was made."""

    @property
    def is_empty(self) -> bool:
        return not (self.blocks or self.has_late_labels or self.outdated_by)


def find_pending(tx: Snapshot, *, ended_only: bool) -> Pending:
    current, newest = tx.calendar.number(tx.stream.now()), versions.newest_number(tx)
    periods = begun_periods(tx).keys() - quarantines.in_force(tx).keys() - {current if ended_only else None}
    import_ids = [each.id for each in imports.unconsumed(tx)]
    return Pending(
        blocks=[block for block in blocks.unseen_by(tx, None) if block.period in periods],
        import_ids=import_ids,
        has_late_labels=labels.any_on_consumed_rows(tx, import_ids),
        outdated_by=outdated_by(tx, versions.get(tx, newest)) if newest else None,
    )


def outdated_by(tx: Snapshot, version: Version) -> str | None:
    card, settings = version.card, tx.settings
    if saw_withdrawn(tx, version.number):
        return "A withdrawal"
    made_with = card.policy, card.ignored_features
    if made_with != (settings.policy(tx.profile.clean_label), sorted(settings.ignored_features)):
        return "A change of settings"
    if changed_training_settings(card, settings):
        return "A change of settings"
    changed = quarantines.in_force(tx).keys() ^ set(card.quarantined)
    if any(block.consumed_by for period in changed for block in blocks.in_periods(tx, period, period)):
        return "A change to the quarantine"
    return None


def changed_training_settings(card: ModelCard, settings: Settings) -> list[str]:
    """Those that a person has changed. A release that adds one, drops one or moves its default changes nothing."""
    now, chosen = (
        settings.recipe.model_dump(mode="json"),
        {*settings.training, *card.chosen_settings, *SHAPE_SETTINGS},
    )
    changed = [name for name, value in now.items() if card.settings.get(name, value) != value]
    return [name for name in changed if name in chosen or card.preset != settings.preset]


def saw_withdrawn(tx: Transaction, version: int) -> bool:
    """Whether this version may have learned from an import that was withdrawn afterwards."""
    return any(
        each.consumed_by and each.consumed_by <= version <= (each.withdrawn_after or 0)
        for each in imports.withdrawn(tx)
    )


def waiting_versions(tx: Transaction) -> list[Version]:
    """The last versions in a row that were held or rejected and have been on no channel since, the oldest first."""
    return versions.all_versions(tx, after=history.newest_released(tx))


def version_in_doubt(tx: Transaction) -> Version | None:
    """The newest version, if it is held until labels settle it."""
    waiting = waiting_versions(tx)
    return waiting[-1] if waiting and waiting[-1].card.needs_labels else None


def what_is_missing(tx: Snapshot) -> str | None:
    """What the stream lacks for any model to be trained."""
    profile = tx.profile
    if not blocks.rows_by_period(tx):
        return "There are no samples yet. Add some with `driftgate ingest FILE`."
    if blocks.rows_by_period(tx).keys() <= quarantines.in_force(tx).keys():
        return "Every period is in quarantine. Ingest sound samples, or run `driftgate quarantine release`."
    if not profile.labeled:
        return (
            "No sample has a label yet, and a model needs labels of two classes. `driftgate labels queue` says "
            "what to label, and `driftgate labels import FILE` takes the labels."
        )
    if len(profile.labeled_classes) < 2:
        return f"Every label is {profile.labeled_classes[0]!r}, and a model needs labels of a second class."
    if {*profile.features, *profile.string_columns} <= set(tx.settings.ignored_features):
        return "`ignored_features` leaves no feature to learn from."
    return None
