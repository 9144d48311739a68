"""From the arms' records and checks to one decision, with its reasons."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from driftgate.card import Check
from driftgate.gate.vetoes import veto
from driftgate.records import BASELINE, Comparison, Decision


@dataclass(frozen=True)
class Record:
    """How an arm's earlier models did on labels that came after them."""

    against_baseline: Comparison
    against_live: Comparison
    """Only from periods in which the arm was newer than the version that is live now."""
    against_incumbent: Comparison
    against_default: Comparison


@dataclass(frozen=True)
class Ruling:
    arm: str
    decision: Decision
    reasons: list[str]
    checks: list[Check]


def rule(
    records: Mapping[str, Record],
    examine: Callable[[str], list[Check]],
    default_arm: str,
    why_default: str,
    *,
    has_new_labels: bool = False,
) -> Ruling:
    """An arm shown to beat both the baseline and the default arm goes first, then that one, then the baseline.

    The first that passes every check is promoted. Failing that, the first that fails none is held. Only arms in
    `records` compete, and each is examined only when its turn comes.
    """
    better = [
        arm
        for arm, record in records.items()
        if record.against_baseline.outcome == "better"
        and (arm == default_arm or record.against_default.outcome == "better")
    ]
    better.sort(key=lambda arm: (arm == default_arm, -records[arm].against_baseline.low))
    rulings: list[Ruling] = []
    for arm in (arm for arm in dict.fromkeys([*better, default_arm, BASELINE]) if arm in records):
        checks = [*examine(arm), *_check_record(records[arm])]
        objections = sorted((check for check in checks if check.result != "passed"), key=_gravity)
        if arm in better:
            why = f"The record of {arm} is {in_words(records[arm].against_baseline)}."
        else:
            why = why_default if arm == default_arm else "The baseline is next in line."
        decision: Decision = (
            "promoted" if not objections else "held" if _gravity(objections[0]) else "rejected"
        )
        rulings.append(Ruling(arm, decision, [check.text for check in objections] or [why], checks))
        # The arms share their labels. If those put one in doubt, another that just gets by is no safer.
        if decision == "promoted" or (
            has_new_labels and {check.result for check in objections} == {"needs labels"}
        ):
            break
    chosen = min(
        rulings[::-1] if all(each.decision == "rejected" for each in rulings) else rulings, key=_rank
    )
    others = [
        f"The {each.arm} model was passed over. {each.reasons[0]}"
        for each in rulings[: rulings.index(chosen)]
    ]
    return replace(chosen, reasons=[*chosen.reasons, *others])


def with_holds(ruling: Ruling, holds: Sequence[str]) -> Ruling:
    """holds: what people have decided, such as a pause"""
    if ruling.decision == "rejected" or not holds:
        return ruling
    return replace(ruling, decision="held", reasons=[*holds, *ruling.reasons])


def in_words(comparison: Comparison) -> str:
    relation = {"better": "better than", "worse": "worse than", "unclear": "not clearly different from"}
    other = "the baseline" if comparison.against == BASELINE else f"the {comparison.against} model"
    return f"{relation[comparison.outcome]} that of {other} on {comparison.labels:,} labels: {comparison.in_points}"


def _check_record(record: Record) -> list[Check]:
    checks, baseline, incumbent = [], record.against_baseline, record.against_incumbent
    if baseline.labels and baseline.model != BASELINE:
        text = f"Its record is {in_words(baseline)}."
        checks.append(
            veto("gain over the baseline", baseline.outcome == "worse", baseline.difference, None, text)
        )
    if incumbent.labels:
        # Holding back a model that beats the live one would leave clients with one that is further behind.
        waits = incumbent.outcome == "worse" and record.against_live.outcome != "better"
        text = f"Its record is {in_words(incumbent)}."
        checks.append(
            Check(
                "gain over the incumbent",
                "needs a person" if waits else "passed",
                incumbent.difference,
                None,
                text,
            )
        )
    return checks


def _gravity(check: Check) -> int:
    return ("failed", "needs a person", "needs labels").index(check.result)


def _rank(ruling: Ruling) -> int:
    return ("promoted", "held", "rejected").index(ruling.decision)
