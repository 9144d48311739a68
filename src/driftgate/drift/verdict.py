"""The first two lines of a report: how things stand, and what to do next."""

from collections.abc import Sequence

from driftgate.drift.alarms import FLOORS, against_baseline, flood, new_groups
from driftgate.drift.report import FEWEST_ROWS, Finding, Performance, RisenString, Signal, Traffic
from driftgate.phrases import counted, quoted

QUEUE = "`driftgate labels queue`"


def explain_alarm(signal: Signal, traffic: Traffic, performance: Performance | None) -> Finding:
    if performance and signal in ("errors", "worse"):
        return _errors(performance) if signal == "errors" else _worse(performance)
    return {"outbreak": _outbreak, "mix": _mix, "confidence": _confidence, "features": _features}[signal](
        traffic
    )


def conclude(traffic: Traffic, performance: Performance | None, alarms: Sequence[Finding]) -> tuple[str, str]:
    """-> the verdict and the next action"""
    verdict, action = (alarms[0].what, alarms[0].action) if alarms else _without_alarm(traffic, performance)
    if (new := _new_strings(traffic)) and new[0].in_words not in verdict:
        verdict += _naming(new)
        if action.startswith("Nothing needs attention"):
            action = f"Check what brought {quoted(new[0].name)}, and label a few of the samples that have it."
    return verdict, action


def _new_strings(traffic: Traffic) -> list[RisenString]:
    shift = traffic.since_previous or traffic.since_learned
    return [each for each in shift.risen if each.is_new][:2] if shift else []


def _naming(new: Sequence[RisenString]) -> str:
    return f" The string {', and '.join(each.in_words for each in new)} of the distinct rows." if new else ""


def _without_alarm(traffic: Traffic, performance: Performance | None) -> tuple[str, str]:
    if traffic.rows < FEWEST_ROWS:
        return (
            f"Too little data to judge: {counted(traffic.rows, 'row')}.",
            "Nothing to do until more rows come.",
        )
    change = _change(traffic)
    if not traffic.predictions:
        return f"No model was live when these rows came. {change}", "Nothing to do for this period."
    if not performance:
        return f"No labels yet, so the live model is unchecked. {change}", f"Label some rows from {QUEUE}."
    record = f"wrong on {performance.errors:,} of {counted(performance.labels, 'label')}"
    if performance.excess_errors >= FLOORS["errors"]:
        verdict = f"As lately, the live model errs more than it expects: {record}. {change}"
        return verdict, f"Give it more labels from {QUEUE}, and check their source for mistakes."
    if (comparison := against_baseline(performance)) and comparison.outcome == "worse":
        return f"{_worse(performance).what} {change}", _worse(performance).action
    expected = f"{performance.expected_errors:,.0f} would be expected from its confidence"
    verdict = f"No sign that the live model has got worse: it was {record}, and {expected}. {change}"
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


def _errors(performance: Performance) -> Finding:
    return Finding(
        "errors",
        f"The live model was wrong on {performance.errors:,} of {counted(performance.labels, 'label')}, "
        f"where {performance.expected_errors:,.0f} would be expected from its confidence.",
        "Check that these labels are right. If so, run `driftgate update`; if not, import corrections.",
    )


def _worse(performance: Performance) -> Finding:
    comparison = against_baseline(performance)
    assert comparison
    return Finding(
        "worse",
        f"The live model is {-comparison.difference * 100:.1f} points less accurate than the supervised "
        f"baseline, on {counted(comparison.labels, 'label')}.",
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
        what += f" The live model calls most of them {group.called}." if group.called else ""
        example = group.examples[0]
    return Finding(
        "outbreak",
        what + _naming(_new_strings(traffic)),
        f"Label a few of them, starting with {example}, then run `driftgate update`.",
    )


def _mix(traffic: Traffic) -> Finding:
    assert traffic.predictions and traffic.predictions.before
    before, now = traffic.predictions.before.mix, traffic.predictions.now.mix
    name = max(before | now, key=lambda name: now.get(name, 0) - before.get(name, 0))
    return Finding(
        "mix",
        f"The live model calls {now.get(name, 0):.1%} of the rows {name}, up from {before.get(name, 0):.1%}.",
        f"Label some rows from {QUEUE} to learn whether the traffic changed or the model is failing.",
    )


def _confidence(traffic: Traffic) -> Finding:
    assert traffic.predictions
    return Finding(
        "confidence",
        f"The live model is less sure of itself: its confidence fell by "
        f"{traffic.predictions.confidence_drop * 100:.0f} points.",
        f"Label the doubtful rows from {QUEUE}, then run `driftgate update`.",
    )


def _features(traffic: Traffic) -> Finding:
    shift = traffic.since_previous or traffic.since_learned
    assert shift
    moved = f"{counted(len(shift.drifted), 'feature')} moved sharply since {shift.periods[-1]}"
    return Finding(
        "features",
        f"{moved}{', led by' if len(shift.drifted) > 1 else ':'} {shift.drifted[0]}."
        + _naming(_new_strings(traffic)),
        f"Check whether the extractor or the source of samples changed. If not, label rows from {QUEUE}.",
    )
