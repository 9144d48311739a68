"""The first two lines of a report: how things stand, and what to do next."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from driftgate.card import ModelCard, Policy
from driftgate.drift.alarms import FLOORS, against_baseline, flood, new_groups
from driftgate.drift.report import Finding, Performance, RisenString, Signal, Traffic
from driftgate.estimate import FEWEST_ROWS, Estimate
from driftgate.phrases import counted, quoted

QUEUE = "`driftgate labels queue`"
CLEARLY_OVER = 1.5


@dataclass(frozen=True)
class Observed:
    traffic: Traffic
    performance: Performance | None = None
    estimate: Estimate | None = None
    usual: float | None = None
    """The F1, or accuracy, of the periods before."""
    over_limit: Finding | None = None
    learned_labels: int = 0
    """The period's labels, if they are all on rows that the model was trained on."""


def explain_alarms(signals: Sequence[Signal], seen: Observed) -> tuple[Finding, ...]:
    """The first that new strings may have caused names them."""
    first = next((each for each in signals if each in ("outbreak", "features")), None)
    found, naming = (_explain(each, seen) for each in signals), _naming(_new_strings(seen.traffic))
    return tuple(replace(each, what=each.what + naming) if each.signal == first else each for each in found)


def _explain(signal: Signal, seen: Observed) -> Finding:
    if signal == "false alarms" and seen.over_limit:
        return seen.over_limit
    if signal == "fall":
        return _fall(seen)
    if seen.performance and signal in ("errors", "worse"):
        return (_errors if signal == "errors" else _worse)(seen.traffic, seen.performance)
    return {"outbreak": _outbreak, "mix": _mix, "confidence": _confidence, "features": _features}[signal](
        seen.traffic
    )


def over_limit(estimate: Estimate, card: ModelCard, policy: Policy) -> Finding | None:
    """card: of the version that served the period. policy: as the settings stand now"""
    rate, limit, set_by = estimate.false_alarms, policy.false_alarm_limit, card.false_alarms
    if not (estimate.labels and rate) or estimate.rows < FEWEST_ROWS:
        return None
    if rate.low <= limit and (rate.value <= CLEARLY_OVER * limit or rate.value * estimate.rows < 2):
        return None
    what = f"False alarms are {'' if rate.low > limit else 'probably '}above the limit of {100 * limit:g}%"
    action = f"Label more samples from {QUEUE}, which teaches the model the clean samples that it flags."
    if not set_by or card.policy.rule != policy.rule:
        why = f"version {card.version} was made for another limit, threshold or clean class"
        action = "Run `driftgate update`, unless a cycle has run since the change."
    elif policy.threshold:
        why, action = (
            "the setting `threshold` fixes the threshold",
            "Raise `threshold`, or remove the setting.",
        )
    elif set_by.over_limit or (set_by.expected or 0) > limit:
        why = f"a threshold above {set_by.threshold:.3g} would have missed too much malware"
    else:
        why = f"the threshold of {set_by.threshold:.3g} was set on earlier samples, which gave fewer"
        action += " The next thresholds take this period into account."
    return Finding("false alarms", f"{what}, because {why}.", action)


def conclude(seen: Observed, alarms: Sequence[Finding]) -> tuple[str, str]:
    """-> the verdict and the next action"""
    findings = [
        *alarms[:1],
        *([seen.over_limit] if seen.over_limit and seen.over_limit not in alarms[:1] else []),
    ]
    verdict, action = (
        (" ".join(each.what for each in findings), findings[0].action) if findings else _calm(seen)
    )
    if seen.estimate and seen.traffic.rows >= FEWEST_ROWS:
        verdict = f"{seen.estimate.in_words} {verdict}"
    if (new := _new_strings(seen.traffic)) and not any(new[0].in_words in each.what for each in alarms):
        verdict += _naming(new)
        if action.startswith("Nothing needs attention"):
            action = f"Check what brought {quoted(new[0].name)}, and label a few of the samples that have it."
    return verdict, action


def _new_strings(traffic: Traffic) -> list[RisenString]:
    shift = traffic.since_previous or traffic.since_learned
    return [each for each in shift.risen if each.is_new][:2] if shift else []


def _naming(new: Sequence[RisenString]) -> str:
    return f" The string {', and '.join(each.in_words for each in new)} of the distinct rows." if new else ""


def _calm(seen: Observed) -> tuple[str, str]:
    traffic, performance = seen.traffic, seen.performance
    if traffic.rows < FEWEST_ROWS:
        return (
            f"Too little data to judge: {counted(traffic.rows, 'row')}.",
            "Nothing to do until more rows come.",
        )
    change = _change(traffic)
    if not traffic.predictions:
        return f"No model was live when these rows came. {change}", "Nothing to do for this period."
    if seen.learned_labels:
        is_all = seen.learned_labels >= traffic.rows
        return (
            f"The model was trained on its {counted(seen.learned_labels, 'labeled row')}, "
            f"so its verdicts are unchecked. {change}",
            "Nothing to do for this period." if is_all else f"Label other rows from {QUEUE}.",
        )
    if not performance:
        unchecked = "" if seen.estimate else "No labels yet, so its verdicts are unchecked. "
        return f"{unchecked}{change}", f"Label some rows from {QUEUE}."
    if performance.excess_errors >= FLOORS["errors"]:
        verdict = f"As in the last periods, it is wrong more often than its confidence suggests. {change}"
        return verdict, f"Give it more labels from {QUEUE}, and check their source for mistakes."
    if (comparison := against_baseline(performance)) and comparison.outcome == "worse":
        found = _worse(traffic, performance)
        return f"{found.what} {change}", found.action
    if not seen.estimate:
        return (
            f"There are too few labels to estimate how good the model was. {change}",
            f"Label more rows from {QUEUE}.",
        )
    verdict = change
    if traffic.groups:
        return verdict, "When there is time, label an example from each group of unfamiliar samples."
    return verdict, "Nothing needs attention. Keep labelling from the queue."


def _change(traffic: Traffic) -> str:
    shift = traffic.since_previous or traffic.since_learned
    if not shift and not traffic.rows_before:
        return "There is no earlier period to compare features with."
    if not shift:
        return "There are too few distinct rows, here or earlier, to compare features."
    if not shift.drifted:
        return f"No feature moved since {shift.periods[-1]}."
    moved, since = f"{counted(len(shift.drifted), 'feature')} moved", f"since {shift.periods[-1]}"
    is_slight = shift.strength < FLOORS["features"]
    return f"{moved} slightly {since}." if is_slight else f"{moved} {since}, which lately is nothing new."


def _model(traffic: Traffic) -> str:
    """By its number, since a report is mostly read when another version is live."""
    return f"Version {traffic.version}"


def _fall(seen: Observed) -> Finding:
    assert seen.estimate and seen.estimate.headline and seen.usual
    name, now = "F1" if seen.estimate.has_clean else "accuracy", seen.estimate.headline
    return Finding(
        "fall",
        f"Version {seen.estimate.version}'s {name} fell to {now.about()}, from {seen.usual:.0%} in the periods before.",
        f"Check that the period's labels are right. If they are, label more from {QUEUE} and run `driftgate update`.",
    )


def _errors(traffic: Traffic, performance: Performance) -> Finding:
    return Finding(
        "errors",
        f"{_model(traffic)} was wrong on {performance.errors:,} of {counted(performance.labels, 'label')}, "
        f"where {performance.expected_errors:,.0f} would be expected from its confidence.",
        "Check that these labels are right. If so, run `driftgate update`; if not, import corrections.",
    )


def _worse(traffic: Traffic, performance: Performance) -> Finding:
    comparison = against_baseline(performance)
    assert comparison
    return Finding(
        "worse",
        f"{_model(traffic)} did worse than the supervised baseline on {counted(comparison.labels, 'label')}: "
        f"{comparison.in_points}.",
        "Run `driftgate update`, which turns to the better arm.",
    )


def _outbreak(traffic: Traffic) -> Finding:
    groups = new_groups(traffic)
    if traffic.most_repeated and flood(traffic) > max((group.share for group in groups), default=0):
        what = f"{flood(traffic):.0%} of the rows are copies of one sample that is unlike any seen before."
        example = traffic.most_repeated.sample_id
    else:
        group = max(groups, key=lambda group: group.share)
        what = f"A new group of similar samples makes up {group.share:.1%} of the distinct rows."
        what += f" {_model(traffic)} called most of them {group.called}." if group.called else ""
        example = group.examples[0]
    return Finding(
        "outbreak",
        what,
        f"Label a few of them (`driftgate explain {shlex.quote(example)}` shows one), then run `driftgate update`.",
    )


def _mix(traffic: Traffic) -> Finding:
    assert traffic.predictions and traffic.predictions.before
    before, now = traffic.predictions.before.mix, traffic.predictions.now.mix
    name = max(before | now, key=lambda name: now.get(name, 0) - before.get(name, 0))
    return Finding(
        "mix",
        f"{_model(traffic)} called {now.get(name, 0):.1%} of the rows {name}, up from {before.get(name, 0):.1%}.",
        f"Label some rows from {QUEUE} to learn whether the traffic changed or the model is failing.",
    )


def _confidence(traffic: Traffic) -> Finding:
    assert traffic.predictions
    return Finding(
        "confidence",
        f"{_model(traffic)} was less sure of itself: its confidence fell by "
        f"{traffic.predictions.confidence_drop * 100:.0f} points.",
        f"Label the doubtful rows from {QUEUE}, then run `driftgate update`.",
    )


def _features(traffic: Traffic) -> Finding:
    shift = traffic.since_previous or traffic.since_learned
    assert shift
    moved = f"{counted(len(shift.drifted), 'feature')} moved sharply since {shift.periods[-1]}"
    return Finding(
        "features",
        f"{moved}{', led by' if len(shift.drifted) > 1 else ':'} {shift.drifted[0]}.",
        f"Check whether the extractor or the source of samples changed. If not, label rows from {QUEUE}.",
    )
