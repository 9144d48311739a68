"""Every way that a channel moves, for people, the gate and the rollout alike. The caller commits and publishes."""

from dataclasses import dataclass

from driftgate.records import CANARY, QUEUED, STABLE
from driftgate.store import history
from driftgate.store.database import Transaction
from driftgate.store.history import Action, Event
from driftgate.workflows.home import Snapshot

GATE = "gate"
ROLLOUT = "rollout"


@dataclass(frozen=True)
class ChannelChanges:
    tx: Snapshot
    actor: str

    def admit(self, number: int, reason: str) -> None:
        """Sends out a version that the gate promoted.

        It waits behind a canary rather than replace it, or frequent cycles would keep any from reaching stable.
        """
        if not (self.tx.settings.canary_for and history.head(self.tx, STABLE)):
            self.go_live(number, reason)
        elif history.head(self.tx, CANARY):
            self._point(QUEUED, number, reason)
        else:
            self.start_canary(number, reason)

    def go_live(self, number: int, reason: str, action: Action = "promote") -> None:
        is_next_step = action == "promote" and history.head(self.tx, CANARY) == number
        self._point(STABLE, number, reason, action)
        self.end_canary(f"Version {number} went live.", start_next=is_next_step)

    def start_canary(self, number: int, reason: str) -> None:
        self._point(CANARY, number, reason)
        self._point(QUEUED, None, f"Version {number} went on canary.")

    def end_canary(self, reason: str, *, start_next: bool) -> None:
        self._point(CANARY, None, reason)
        following = history.head(self.tx, QUEUED)
        if following and start_next and not history.pause(self.tx):
            self.start_canary(following, "It was next in line.")
        elif following:
            self._point(QUEUED, None, reason)

    def set_paused(self, paused: bool, reason: str) -> None:
        if paused != bool(history.pause(self.tx)):
            history.add(
                self.tx, Event(self.tx.stream.now(), self.actor, "pause" if paused else "resume", reason)
            )

    def _point(self, channel: str, number: int | None, reason: str, action: Action = "promote") -> None:
        if history.head(self.tx, channel) != number:
            action = action if number else "clear"
            history.add(self.tx, Event(self.tx.stream.now(), self.actor, action, reason, channel, number))


def was_replaced_by_hand(tx: Transaction, live: int) -> bool:
    """Whether a person has put another version in this one's place. A rollout's step is no such surprise."""
    move = history.last_move(tx, STABLE)
    return move is not None and move.version != live and move.actor != ROLLOUT
