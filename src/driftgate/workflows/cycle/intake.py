"""What a cycle takes: the blocks and imports that no version has seen. Loads no numerical library."""

from dataclasses import dataclass

from driftgate.store import blocks, imports, labels, versions
from driftgate.store.blocks import Block
from driftgate.store.database import Transaction
from driftgate.workflows.home import Stream


@dataclass(frozen=True)
class Intake:
    blocks: list[Block]
    import_ids: list[int]
    has_late_labels: bool
    has_withdrawal: bool

    @property
    def is_empty(self) -> bool:
        return not (self.blocks or self.has_late_labels or self.has_withdrawal)


def take(stream: Stream, tx: Transaction, *, ended_only: bool) -> Intake:
    current, newest = stream.calendar.number(stream.now()), versions.newest_number(tx)
    import_ids = [each.id for each in imports.unconsumed(tx)]
    return Intake(
        blocks=[block for block in blocks.unseen_by(tx, None) if not ended_only or block.period < current],
        import_ids=import_ids,
        has_late_labels=labels.any_on_consumed_rows(tx, import_ids),
        has_withdrawal=saw_withdrawn(tx, newest),
    )


def saw_withdrawn(tx: Transaction, version: int) -> bool:
    """Whether this version may have learned from an import that was withdrawn afterwards."""
    return any(
        each.consumed_by and each.consumed_by <= version <= (each.withdrawn_after or 0)
        for each in imports.withdrawn(tx)
    )
