"""Whether updates have stopped, and what would end that. Loads no numerical library."""

from driftgate.phrases import counted, listed
from driftgate.records import STABLE
from driftgate.store import alarms, history, quarantines, versions
from driftgate.store.versions import Version
from driftgate.workflows.home import Snapshot
from driftgate.workflows.intake import quarantine
from driftgate.workflows.snapshot.pending import waiting_versions
from driftgate.workflows.snapshot.periods import begun_periods

STALLED_AFTER = 2


def stall(tx: Snapshot) -> tuple[int, str] | None:
    """The period and the message, once two cycles in a row have brought no new live version."""
    live, waiting = history.head(tx, STABLE), waiting_versions(tx)
    released = history.newest_released(tx)
    since = versions.get(tx, released).period if released else 0
    skipped = [each for each in quarantines.in_force(tx).values() if each.period > since]
    if len(waiting) + len(skipped) < STALLED_AFTER:
        return None
    state = f"Version {live} is still live" if live else "No version is live"
    message = f"Updates have stopped. {state} after {counted(len(waiting) + len(skipped), 'cycle')}."
    if skipped and not (waiting and waiting[-1].period > skipped[-1].period):
        return skipped[-1].period, " ".join([message, *quarantine.in_words(tx.stream, skipped[-1])])
    return waiting[-1].period, f"{message} {why_stopped(tx, waiting[-1])}"


def ring_if_stalled(tx: Snapshot) -> None:
    if found := stall(tx):
        alarms.ring(tx, found[0], "updates stopped", found[1], tx.stream.now())


def ring_for_lack_of_labels(tx: Snapshot) -> str:
    """For a cycle that could not train. It rings at once if a version is live, since no later cycle will do better."""
    why = "The periods that this cycle may take have labels of fewer than two classes."
    if skipped := [tx.calendar.name(period) for period in quarantines.in_force(tx)]:
        why += f" Import more labels, or release a period from quarantine: {listed(skipped)}."
    if history.head(tx, STABLE):
        period = max(begun_periods(tx), default=0)
        alarms.ring(tx, period, "updates stopped", f"Updates have stopped. {why}", tx.stream.now())
    return why


def why_stopped(tx: Snapshot, version: Version) -> str:
    said = f"Version {version.number} was {version.decision}. {version.reasons[0]}"
    return f"{said} {what_would_end_it(tx, version)}" if version.card.objections else said


def what_would_end_it(tx: Snapshot, version: Version) -> str:
    promote = f"`driftgate models promote {version.number}`"
    if version.card.needs_labels:
        is_automatic = tx.settings.approval == "automatic" and not history.pause(tx)
        then = (
            "and the next cycle decides by itself" if is_automatic else "and the next cycle will weigh them"
        )
        return f"Label the samples at the top of `driftgate labels queue`, {then}."
    if version.decision == "held":
        return f"If it is sound, {promote} approves it. If labels are wrong, correct them or withdraw their import."
    return f"Correct the labels or the setting behind that, or force it live with {promote} and a --reason."
