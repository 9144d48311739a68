"""`init`, `status` and `update`."""

from typing import TYPE_CHECKING, Annotated

import typer

from driftgate.cli.models import canary_outlook
from driftgate.cli.options import Call, CleanLabelOption, command
from driftgate.cli.output import plain, say, show_fields
from driftgate.cli.terminal import show_blocks
from driftgate.periods import PeriodUnit
from driftgate.phrases import counted, one_line
from driftgate.records import BASELINE, FROZEN
from driftgate.reports.wording import MOST_NAMES, some_names

if TYPE_CHECKING:
    from driftgate.workflows.cycle.run import CycleResult
    from driftgate.workflows.release.rollout import Rollout
    from driftgate.workflows.status import Status

commands = typer.Typer()
SHOWN_APART = ("job failing", "silent", "updates stopped", "paused")


@command(commands)
def init(
    call: Call,
    period: Annotated[PeriodUnit | None, typer.Option(help="The stream's period. Default: week.")] = None,
    clean_label: CleanLabelOption = None,
    database: Annotated[
        str | None, typer.Option(help="A database URL. Default: SQLite, in the home.")
    ] = None,
) -> None:
    """Make a home, or with --stream another stream in it."""
    from driftgate.workflows.admin import setup

    stream = setup.init(
        call.home_path, call.stream_name, period=period, clean_label=clean_label, database=database
    )
    call.answer(
        {"home": stream.home.path, "stream": stream.name, "period": stream.calendar.unit},
        f"The stream {stream.name!r} is ready in {stream.home.path}, by {stream.calendar.unit}.\n"
        "Next: `driftgate ingest FILE`, then `driftgate update`.",
    )


@command(commands)
def status(call: Call) -> None:
    """Show what is stored, what is live, and what comes next."""
    from driftgate.workflows.status import status

    found = status(call.stream())
    call.answer(found, lambda: _show_status(found))


@command(commands)
def update(
    call: Call,
    arm: Annotated[str | None, typer.Option(help="Put this arm forward. The gate still checks it.")] = None,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Train from nothing, on the labels as they stand.")
    ] = False,
) -> None:
    """Run a cycle now, on all that has arrived."""
    from driftgate.reports.version_page import checks_table
    from driftgate.workflows.cycle.run import run_cycle
    from driftgate.workflows.release import rollout

    stream = call.stream()
    result = run_cycle(stream, arm=arm, from_scratch=from_scratch, wait_seconds=3600)
    trial = rollout.show(stream)

    def show() -> None:
        say(_cycle_in_words(result, trial))
        if result.checks:
            print()
            show_blocks([checks_table(result.checks)])

    call.answer(result, show)


def _cycle_in_words(result: "CycleResult", trial: "Rollout | None") -> str:
    if result.version is None:
        return result.reasons[0]
    heading = f"Version {result.version} ({result.arm}, through {result.period}) was {result.decision}."
    if trial and result.version == trial.version:
        heading += f" It is on canary. {canary_outlook(trial.due_at)}"
    elif trial and result.version == trial.queued:
        heading += f" It is queued behind version {trial.version}, which is on canary."
    return "\n  ".join([heading, *result.reasons])


def _quality(found: "Status") -> str | None:
    if not (estimate := found.estimate):
        return (
            "There is no estimate yet. It needs the report of a period that a version scored, with five labels."
            if found.stable
            else None
        )
    from driftgate.reports.wording import model_name

    others = [
        f"the {model_name(model)} was {rates.headline.value:.1%}"
        for model in (BASELINE, FROZEN)
        if (rates := estimate.others.get(model)) and rates.headline
    ]
    if not (estimate.headline and others):
        return estimate.in_words
    name = "F1" if estimate.has_clean else "accuracy"
    beside = ", and that of ".join(others)
    return f"{estimate.in_words}\nIts {name} was {estimate.headline.in_words(1)}. That of {beside}."


def _show_status(found: "Status") -> None:
    span = f", {found.first_period} to {found.last_period}" if found.periods else ""
    names = [f"{name} (clean)" if name == found.clean_class != "clean" else name for name in found.classes]
    classes = some_names(names, MOST_NAMES)
    if found.classes and not found.clean_class:
        classes += "\nNone is the clean class; `driftgate init --clean-label L` names one."
    failures = [
        f"{each.job}: {each.error}" + (f" Next try: {plain(each.retry_at)}." if each.retry_at else "")
        for each in found.failures
    ]
    attention = [
        one_line(
            f"{each.period}: {each.what} {each.action}" if each.period else f"{each.what} {each.action}"
        ).strip()
        for each in found.attention
        if each.kind not in SHOWN_APART
    ]
    show_fields(
        {
            "Quality": _quality(found),
            "Attention": "\n".join(attention),
            "Stream": f"{found.stream}: {counted(found.periods, found.period_unit)}{span}",
            "Samples": f"{found.samples:,}, of which {found.labeled:,} labeled; {counted(found.features, 'feature')}",
            "Protected": f"{found.protected:,} clean samples" if found.protected else None,
            "Classes": classes,
            "Live": f"version {found.stable} ({found.stable_arm})" if found.stable else "no version yet",
            "Canary": found.canary and f"version {found.canary}. {canary_outlook(found.canary_due_at)}",
            "Queued": found.queued and f"version {found.queued}, next on canary",
            "Threshold": found.false_alarms,
            "Paused": found.paused
            and f"by {found.paused.actor}: {found.paused.reason}. Nothing is promoted until `driftgate models resume`.",
            "Silent": f"No samples have come since {plain(found.last_samples_at)}."
            if found.is_silent
            else None,
            "Quarantined": some_names(found.quarantined, MOST_NAMES),
            "Dated ahead": f"{counted(found.samples_dated_ahead, 'sample')}. No cycle takes a period before it begins."
            if found.samples_dated_ahead
            else None,
            "Stalled": found.stalled,
            "Running": ", ".join(found.running),
            "Failing": "\n".join(failures),
            "Next": found.next,
        }
    )
