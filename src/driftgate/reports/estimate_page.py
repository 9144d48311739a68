"""The estimate of a period's whole traffic, as blocks for a report, a version and the overview."""

from collections.abc import Iterator

from driftgate.estimate import Estimate, Interval, Rates
from driftgate.phrases import counted
from driftgate.records import BASELINE, FROZEN, INCUMBENT, SERVED
from driftgate.reports.blocks import Block, Card, Line, Paragraph, Table, Tile, note
from driftgate.reports.wording import UNDEFINED, model_name, percent, with_interval


def named_rates(rates: Rates) -> dict[str, Interval | None]:
    """By heading, the figures that suit the stream."""
    if not rates.has_clean:
        return {"Accuracy": rates.accuracy}
    return {
        "Detection": rates.missed and rates.missed.complement,
        "False alarms": rates.false_alarms,
        "F1": rates.f1,
    }


def rate_cells(rates: Rates) -> dict[str, str]:
    return {name: _cell(name, found) for name, found in named_rates(rates).items()}


def estimate_tiles(estimate: Estimate) -> Iterator[Tile]:
    for name, found in named_rates(estimate).items():
        if found:
            digits = _digits(name)
            bounds = f"{100 * found.low:.{digits}f} to {100 * found.high:.{digits}f}"
            basis = "measured on all rows" if estimate.labels == estimate.rows else f"probably {bounds}"
            yield Tile(
                name,
                percent(found.value, digits),
                f"provisional, {bounds}" if estimate.is_provisional else basis,
            )


def estimate_card(estimate: Estimate) -> Card:
    models: dict[str, Rates] = {SERVED: estimate, **estimate.others}
    order = sorted(models, key=lambda model: (model != SERVED, model != BASELINE, model == FROZEN))
    rows: list[list[Line]] = [[model_name(model), *rate_cells(models[model]).values()] for model in order]
    blocks: list[Block] = [Table("All traffic", ("Model", *named_rates(estimate)), rows)]
    if gains := list(_gains(estimate)):
        blocks.append(Paragraph(" ".join(gains)))
    return Card(
        f"All {counted(estimate.rows, 'row')} of {estimate.period}", [*blocks, note(_basis(estimate))]
    )


def _gains(estimate: Estimate) -> Iterator[str]:
    twins = {model for model, theirs in estimate.others.items() if theirs.headline == estimate.headline}
    causes = {} if FROZEN in twins else {FROZEN: "Retraining"}
    # The baseline is the last cycle's. Only beside an arm of that cycle do the unlabeled rows make the difference.
    if twins - {BASELINE, FROZEN, INCUMBENT} and not {BASELINE, FROZEN} <= twins:
        causes[BASELINE] = "Learning from unlabeled rows"
    for model, cause in causes.items():
        theirs = estimate.others.get(model)
        if theirs and theirs.headline and estimate.headline:
            gain, name = (
                100 * (estimate.headline.value - theirs.headline.value),
                "F1" if estimate.has_clean else "accuracy",
            )
            effect = f"{'bought' if gain > 0 else 'cost'} about {abs(gain):.1f} points of {name}"
            yield f"{cause} {effect if abs(gain) >= 0.05 else 'made no difference'}."


def _basis(estimate: Estimate) -> str:
    if estimate.labels == estimate.rows:
        return "Every row has a label, so these figures are counted and not estimated."
    labels = counted(estimate.labels, "label")
    if estimate.judge:
        basis = f"Version {estimate.judge} judged the rows in hindsight, beside {labels}."
    else:
        basis = f"The figures rest on {labels} and on the model's own confidence, which evasive samples fool."
    awaited = (
        " They are revised once a cycle has learned the period's labels and passed the gate."
        if estimate.is_provisional
        else ""
    )
    return f"{basis}{awaited} The ranges are 90% intervals."


def _cell(name: str, found: Interval | None) -> str:
    if found is None:
        return UNDEFINED
    digits = _digits(name)
    return (
        percent(found.value, digits)
        if found.low == found.high
        else with_interval(found.value, found.low, found.high, digits)
    )


def _digits(name: str) -> int:
    return 2 if name == "False alarms" else 1
