"""From the arms' records and vetoes to one decision, with its reasons."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftgate.records import BASELINE, Comparison, Decision


@dataclass(frozen=True)
class Candidate:
    arm: str
    vetoes: Sequence[str]
    regressions: Sequence[str]
    """Vetoes that rest on old labels, which newer labels can overrule."""
    against_baseline: Comparison
    against_live: Comparison
    """On the rows since the live version was last the newest; unclear if it still is."""
    against_incumbent: Comparison

    @property
    def objections(self) -> list[str]:
        found = [*self.vetoes, *(self.regressions if self.against_live.outcome != "better" else ())]
        if self.against_baseline.outcome == "worse":
            found.append(f"Its record is {in_words(self.against_baseline)}.")
        return found


@dataclass(frozen=True)
class Ruling:
    arm: str
    decision: Decision
    reasons: list[str]


def rule(candidates: Sequence[Candidate], default_arm: str, why_default: str, holds: Sequence[str]) -> Ruling:
    """An arm shown to be better goes first, then the default arm, then the baseline."""
    better = [each for each in candidates if each.against_baseline.outcome == "better"]
    order = sorted(better, key=lambda each: -each.against_baseline.low)
    order += [each for arm in (default_arm, BASELINE) for each in candidates if each.arm == arm]
    reasons = []
    for candidate in {each.arm: each for each in order}.values():
        if candidate.objections:
            reasons.append(f"Not {candidate.arm}. {' '.join(candidate.objections)}")
            continue
        if candidate in better:
            reasons.append(f"The record of {candidate.arm} is {in_words(candidate.against_baseline)}.")
        elif candidate.arm == default_arm:
            reasons.append(why_default)
        else:
            reasons.append("The baseline is the next candidate, and passes every check.")
        holds = [*holds, *_behind_incumbent(candidate)]
        return Ruling(candidate.arm, "held" if holds else "promoted", [*holds, *reasons])
    return Ruling(order[-1].arm, "rejected", [*reasons, *holds])


def in_words(comparison: Comparison) -> str:
    relation = {"better": "better than", "worse": "worse than", "unclear": "not clearly different from"}
    other = "the baseline" if comparison.against == BASELINE else f"the {comparison.against} model"
    return (
        f"{relation[comparison.outcome]} that of {other}: {100 * comparison.difference:+.2f} points of accuracy "
        f"(95% interval {100 * comparison.low:+.2f} to {100 * comparison.high:+.2f}, {comparison.labels:,} labels)"
    )


def _behind_incumbent(candidate: Candidate) -> list[str]:
    # Holding back a model that beats the live one would leave clients with one that is further behind.
    if candidate.against_incumbent.outcome != "worse" or candidate.against_live.outcome == "better":
        return []
    return [f"The record of {candidate.arm} is {in_words(candidate.against_incumbent)}."]
