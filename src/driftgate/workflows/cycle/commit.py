"""Stores what a cycle decided. People may have acted while it trained, so their holds are read here."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from driftgate.errors import ConflictError
from driftgate.gate.decision import Ruling, with_holds
from driftgate.gate.questions import Answer
from driftgate.records import STABLE
from driftgate.store import (
    alarms,
    blocks,
    features,
    history,
    imports,
    quarantines,
    reports,
    samples,
    versions,
)
from driftgate.store.database import Transaction
from driftgate.store.versions import Version
from driftgate.workflows.cycle.inputs import CycleInputs
from driftgate.workflows.cycle.proposal import Proposal, set_aside_in_words
from driftgate.workflows.cycle.stall import what_would_end_it
from driftgate.workflows.home import Snapshot
from driftgate.workflows.release.channel_changes import GATE, ChannelChanges, was_replaced_by_hand
from driftgate.workflows.snapshot.pending import Pending


@dataclass(frozen=True)
class Standing:
    """What a cycle's result rests on, and a person may change."""

    live: int | None
    withdrawn: list[int]
    quarantined_by_hand: list[int]


def standing(tx: Transaction) -> Standing:
    by_hand = [period for period, each in quarantines.in_force(tx).items() if each.actor]
    return Standing(history.head(tx, STABLE), [each.id for each in imports.withdrawn(tx)], by_hand)


def commit_answer(tx: Snapshot, held: Version, answer: Answer, before: Standing) -> list[str]:
    """Lets the held version through, or rejects it. Gives a sentence on that, if it did either."""
    number = held.number
    if answer.outcome == "refuted":
        reason = f"Version {number} was held, and labels have spoken against it. {answer.text}"
        history.add(tx, history.Event(tx.stream.now(), GATE, "reject", reason, version=number))
        return [reason]
    if answer.outcome == "confirmed" and standing(tx) == before and not _holds(tx, number, before):
        reason = f"Version {number} was held, and labels have borne it out, so it was promoted. {answer.text}"
        ChannelChanges(tx, GATE).admit(number, reason)
        return [reason]
    return []


def commit(
    tx: Snapshot,
    inputs: CycleInputs,
    pending: Pending,
    proposal: Proposal,
    before: Standing,
) -> Ruling:
    after = standing(tx)
    if (after.withdrawn, after.quarantined_by_hand) != (before.withdrawn, before.quarantined_by_hand):
        raise ConflictError(
            "An import was withdrawn during this cycle, or a quarantine changed, so nothing of it was kept. "
            "Update again."
        )
    number, card, labels = inputs.number, proposal.card, proposal.labels
    ruling = with_holds(proposal.ruling, _holds(tx, number, before))
    contents = proposal.bundles[ruling.arm], proposal.trunk, labels.memory.pack()
    digests = [versions.put_artifact(tx.connection, content) for content in contents]
    facts = number, card.parent, inputs.period, tx.stream.now(), ruling.arm, ruling.decision, ruling.reasons
    version = Version(*facts, card, *digests)
    versions.add(tx, version)
    versions.replace_arms(tx, proposal.bundles)
    if card.new_labels:
        features.remember(tx.seeing(inputs.profile), labels.memory.keys, proposal.features)
    for role, keys in labels.roles.items():
        samples.set_role(tx, keys.tolist(), cast(samples.Role, role))
    if "set aside" in labels.roles:  # Their periods' estimates rested on them.
        known = inputs.labels.memory
        reports.mark_stale(tx, known.periods[np.isin(known.keys, labels.roles["set aside"])].tolist())
    blocks.consume(tx, [block.id for block in pending.blocks], number)
    imports.consume(tx, pending.import_ids, number)
    if ruling.decision == "promoted":
        ChannelChanges(tx, GATE).admit(number, " ".join(ruling.reasons))
    for kind, message in _alarms(tx, inputs, proposal, version).items():
        alarms.ring(tx, inputs.period, kind, message, tx.stream.now())
    return ruling


def _holds(tx: Snapshot, number: int, before: Standing) -> list[str]:
    holds = []
    if pause := history.pause(tx):
        holds.append(
            f"Promotion was paused by {pause.actor} ({pause.reason}). `driftgate models resume` ends that."
        )
    elif before.live and was_replaced_by_hand(tx, before.live):
        holds.append("Another version went live while this one trained, so the two were never compared.")
    if tx.settings.approval == "manual":
        holds.append(f"Approval is manual. `driftgate models promote {number}` approves it.")
    return holds


def _alarms(tx: Snapshot, inputs: CycleInputs, proposal: Proposal, version: Version) -> dict[str, str]:
    found, rate = {}, version.card.false_alarms
    if version.card.objections:
        why = " ".join(proposal.ruling.reasons)
        found[f"version {version.decision}"] = (
            f"Version {version.number} was {version.decision}. {why} {what_would_end_it(tx, version)}"
        )
    if "set aside" in proposal.labels.roles:
        found["labels set aside"] = set_aside_in_words(inputs, proposal.labels)
    earlier = inputs.live.version.card.false_alarms if inputs.live else None
    if rate and rate.over_limit and not version.card.objections and not (earlier and earlier.over_limit):
        why = (
            "the setting `threshold` fixes the threshold. Raise `threshold`, or remove the setting."
            if inputs.settings.threshold
            else "a higher threshold would miss too much malware. Label more samples from "
            "`driftgate labels queue`, and check the clean labels for mistakes."
        )
        found["false alarms"] = (
            f"False alarms are above the limit of {inputs.settings.false_alarm_limit:.2%}: {rate.over_limit:.1%} of a "
            f"fair sample of clean rows was flagged, and {why}"
        )
    return found
