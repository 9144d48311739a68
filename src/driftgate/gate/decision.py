"""From the arms' records and the objections to them to one decision, with its reasons."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from driftgate.records import BASELINE, Comparison, Decision


@dataclass(frozen=True)
class Record:
    """How an arm's earlier models did on labels that came after them."""

    against_baseline: Comparison
    against_live: Comparison
    """Only from periods in which the arm was newer than the version that is live now."""
    against_incumbent: Comparison


@dataclass(frozen=True)
class Objections:
    vetoes: Sequence[str]
    regressions: Sequence[str]
    """Vetoes that rest on old labels. A record that beats the live version on newer ones overrules them."""


@dataclass(frozen=True)
class Ruling:
    arm: str
    decision: Decision
    reasons: list[str]


def rule(
    records: Mapping[str, Record],
    examine: Callable[[str], Objections],
    default_arm: str,
    why_default: str,
    holds: Sequence[str],
) -> Ruling:
    """An arm shown to be better goes first, then the default arm, then the baseline.

    Only arms in `records` compete, and each is examined only when its turn comes.
    """
    better = [arm for arm, record in records.items() if record.against_baseline.outcome == "better"]
    better.sort(key=lambda arm: -records[arm].against_baseline.low)
    order = [arm for arm in dict.fromkeys([*better, default_arm, BASELINE]) if arm in records]
    reasons = []
    for arm in order:
        record = records[arm]
        if objections := _standing(record, examine(arm)):
            reasons.append(f"Not {arm}. {' '.join(objections)}")
            continue
        if arm in better:
            reasons.append(f"The record of {arm} is {in_words(record.against_baseline)}.")
        else:
            reasons.append(
                why_default if arm == default_arm else "The baseline is next, and passes every check."
            )
        # Holding back a model that beats the live one would leave clients with one that is further behind.
        if record.against_incumbent.outcome == "worse" and record.against_live.outcome != "better":
            holds = [*holds, f"The record of {arm} is {in_words(record.against_incumbent)}."]
        return Ruling(arm, "held" if holds else "promoted", [*holds, *reasons])
    return Ruling(order[-1], "rejected", [*reasons, *holds])


def in_words(comparison: Comparison) -> str:
    relation = {"better": "better than", "worse": "worse than", "unclear": "not clearly different from"}
    other = "the baseline" if comparison.against == BASELINE else f"the {comparison.against} model"
    return (
        f"{relation[comparison.outcome]} that of {other}: {100 * comparison.difference:+.2f} points of accuracy "
        f"(95% interval {100 * comparison.low:+.2f} to {100 * comparison.high:+.2f}, {comparison.labels:,} labels)"
    )


def _standing(record: Record, objections: Objections) -> list[str]:
    found = [*objections.vetoes, *(objections.regressions if record.against_live.outcome != "better" else ())]
    if record.against_baseline.outcome == "worse":
        found.append(f"Its record is {in_words(record.against_baseline)}.")
    return found
