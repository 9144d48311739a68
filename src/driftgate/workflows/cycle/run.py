"""Runs a cycle: observe, propose, commit once, publish."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from driftgate.errors import ConflictError, InputError, VerificationError
from driftgate.gate.decision import Ruling
from driftgate.recipe import ARMS
from driftgate.records import STABLE, Decision
from driftgate.store import alarms, blocks, features, history, imports, samples, versions
from driftgate.store.database import Transaction
from driftgate.store.jobs import CYCLE
from driftgate.workflows.cycle.intake import Intake, take
from driftgate.workflows.cycle.situation import Situation, situation
from driftgate.workflows.home import Stream
from driftgate.workflows.leases import Lease, lease
from driftgate.workflows.moves import GATE, Moves, was_replaced_by_hand
from driftgate.workflows.observe import observe
from driftgate.workflows.publish import publish
from driftgate.workflows.rollout import advance
from driftgate.workflows.status import what_is_missing

if TYPE_CHECKING:
    from driftgate.workflows.cycle.proposal import Proposal


@dataclass(frozen=True)
class CycleResult:
    version: int | None
    decision: Decision | None
    arm: str | None
    period: str | None
    reasons: list[str]


def run_cycle(
    stream: Stream,
    *,
    arm: str | None = None,
    from_scratch: bool = False,
    ended_only: bool = False,
    wait_seconds: float = 0,
) -> CycleResult:
    """`ended_only` leaves the open period for later, as a scheduled cycle does."""
    if arm and arm not in ARMS:
        raise InputError(f"There is no arm {arm!r}. Give --arm one of: {', '.join(ARMS)}.")
    with lease(stream, CYCLE, wait_seconds) as held:
        result = _run(held, arm, from_scratch=from_scratch, ended_only=ended_only)
    advance(stream, has_new_evidence=result.version is not None)
    publish(stream.home)
    return result


def _run(held: Lease, arm: str | None, *, from_scratch: bool, ended_only: bool) -> CycleResult:
    stream = held.stream
    can_score = _observe(stream, from_scratch=from_scratch)
    with stream.read() as tx:
        intake = take(stream, tx, ended_only=ended_only)
        if can_score and history.head(tx, STABLE):
            # Rows that arrived a moment ago wait, since none may be learned before it is scored.
            unscored = set(blocks.unscored(tx))
            intake = replace(intake, blocks=[block for block in intake.blocks if block not in unscored])
        if missing := what_is_missing(stream, tx):
            return _no_version(missing)
        if intake.is_empty and not (from_scratch or _is_out_of_date(stream, tx, arm)):
            return _no_version("Nothing is new since the last cycle.")
        at = situation(stream, tx, intake, from_scratch=from_scratch)
        withdrawn = imports.withdrawn(tx)

        from driftgate.workflows.cycle.proposal import propose  # loads torch, which takes seconds

        proposal = propose(at, arm, from_scratch=from_scratch) if at.blocks else None
    if proposal is None:
        return _no_version("The periods that this cycle may take have labels of fewer than two classes.")
    with held.write() as tx:
        if imports.withdrawn(tx) != withdrawn:
            raise ConflictError(
                "An import was withdrawn during this cycle, so nothing of it was kept. Update again."
            )
        ruling = _with_present_holds(at, tx, proposal.ruling)
        _commit(at, tx, intake, proposal, ruling)
    return CycleResult(
        at.number, ruling.decision, ruling.arm, stream.calendar.name(at.period), ruling.reasons
    )


def _observe(stream: Stream, *, from_scratch: bool) -> bool:
    """False if the live version is damaged, which only a start from scratch gets past."""
    try:
        observe(stream)
    except VerificationError:
        if not from_scratch:
            raise
        return False
    return True


def _is_out_of_date(stream: Stream, tx: Transaction, arm: str | None) -> bool:
    """Whether the newest version is not what the settings or the caller now ask for."""
    number = versions.newest_number(tx)
    if not number:
        return False
    newest, settings = versions.get(tx, number), stream.settings
    made_with = newest.card["settings"], newest.card["ignored_features"], newest.arm
    return made_with != (
        settings.recipe.model_dump(mode="json"),
        sorted(settings.ignored_features),
        arm or newest.arm,
    )


def _no_version(reason: str) -> CycleResult:
    return CycleResult(None, None, None, None, [reason])


def _with_present_holds(at: Situation, tx: Transaction, ruling: Ruling) -> Ruling:
    """Read as the cycle commits, because a person may have acted while it trained."""
    holds = []
    if pause := history.pause(tx):
        holds.append(
            f"Promotion was paused by {pause.actor} ({pause.reason}). `driftgate models resume` ends that."
        )
    elif at.live and was_replaced_by_hand(tx, at.live.number):
        holds.append("Another version went live while this one trained, so the two were never compared.")
    if at.stream.settings.approval == "manual":
        holds.append(f"Approval is manual. `driftgate models promote {at.number}` approves it.")
    if ruling.decision == "rejected" or not holds:
        return ruling
    return Ruling(ruling.arm, "held", [*holds, *ruling.reasons])


def _commit(at: Situation, tx: Transaction, intake: Intake, proposal: "Proposal", ruling: Ruling) -> None:
    now, labeling = at.stream.now(), proposal.labeling
    contents = proposal.bundles[ruling.arm], proposal.trunk, labeling.memory.pack()
    digests = [versions.put_artifact(tx.connection, content) for content in contents]
    facts = at.number, proposal.card["parent"], at.period, now, ruling.arm, ruling.decision, ruling.reasons
    versions.add(tx, versions.Version(*facts, proposal.card, *digests))
    versions.replace_arms(tx, proposal.bundles)
    if labeling.is_new.any():
        features.remember(tx, labeling.memory.keys, proposal.remembered)
    samples.set_role(tx, labeling.newly_held_out, "holdout")
    samples.set_role(tx, labeling.set_aside, "set aside")
    blocks.consume(tx, [block.id for block in intake.blocks], at.number)
    imports.consume(tx, intake.import_ids, at.number)
    if ruling.decision == "promoted":
        Moves(at.stream, tx, GATE).admit(at.number, " ".join(ruling.reasons))
    elif proposal.ruling.decision != "promoted":
        message = f"Version {at.number} was {ruling.decision}. {' '.join(proposal.ruling.reasons)}"
        alarms.ring(tx, at.period, f"version {ruling.decision}", message, now)
