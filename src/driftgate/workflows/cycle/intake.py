"""What a cycle takes, and whether one is due. Loads no numerical library."""

from dataclasses import dataclass

from driftgate.card import ModelCard
from driftgate.config import Settings
from driftgate.store import blocks, history, imports, labels, quarantines, streams, versions
from driftgate.store.blocks import Block
from driftgate.store.database import Transaction
from driftgate.store.versions import Version
from driftgate.workflows.home import Stream
from driftgate.workflows.present import begun_periods


@dataclass(frozen=True)
class Intake:
    """The blocks and imports that no version has seen, less the periods that are in quarantine or yet to begin."""

    blocks: list[Block]
    import_ids: list[int]
    has_late_labels: bool
    outdated_by: str | None
    """What has changed since the newest version was made."""

    @property
    def is_empty(self) -> bool:
        return not (self.blocks or self.has_late_labels or self.outdated_by)


def take(stream: Stream, tx: Transaction, *, ended_only: bool) -> Intake:
    current, newest = stream.calendar.number(stream.now()), versions.newest_number(tx)
    periods = (
        begun_periods(stream, tx).keys() - quarantines.in_force(tx).keys() - {current if ended_only else None}
    )
    import_ids = [each.id for each in imports.unconsumed(tx)]
    return Intake(
        blocks=[block for block in blocks.unseen_by(tx, None) if block.period in periods],
        import_ids=import_ids,
        has_late_labels=labels.any_on_consumed_rows(tx, import_ids),
        outdated_by=outdated_by(stream, tx, versions.get(tx, newest)) if newest else None,
    )


def outdated_by(stream: Stream, tx: Transaction, version: Version) -> str | None:
    card, settings = version.card, stream.settings
    if saw_withdrawn(tx, version.number):
        return "A withdrawal"
    made_with = card.policy, card.ignored_features
    if made_with != (settings.policy(streams.profile(tx).clean_label), sorted(settings.ignored_features)):
        return "A change of settings"
    if changed_training_settings(card, settings):
        return "A change of settings"
    changed = quarantines.in_force(tx).keys() ^ set(card.quarantined)
    if any(block.consumed_by for period in changed for block in blocks.in_periods(tx, period, period)):
        return "A change to the quarantine"
    return None


def changed_training_settings(card: ModelCard, settings: Settings) -> list[str]:
    """A setting that a release has added or dropped since the card was written is no change."""
    now = settings.recipe.model_dump(mode="json")
    return [name for name, value in now.items() if card.settings.get(name, value) != value]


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
