"""`quarantine add`, `list` and `release`."""

from typing import Annotated

import typer

from driftgate.cli.options import Call, ReasonOption, command, group
from driftgate.cli.output import show_table

commands = typer.Typer()
quarantine = group("Keep a broken period out of training, the threshold and the queue.")
commands.add_typer(quarantine, name="quarantine")

PeriodArgument = Annotated[str, typer.Argument(help="Such as 2026-W53.")]


@command(quarantine)
def add(call: Call, period: PeriodArgument, reason: ReasonOption = None) -> None:
    """Put a period in quarantine. If the live version learned from it, the next cycle trains without it."""
    from driftgate.workflows.intake.quarantine import quarantine

    added = quarantine(call.stream(), period, reason)
    call.answer(added, f"{added.period} is in quarantine. No later version will learn from it.")


@command(quarantine, "list")
def list_quarantined(call: Call) -> None:
    """List the periods that are in quarantine."""
    from driftgate.workflows.intake.quarantine import list_quarantined

    found = list_quarantined(call.stream())
    rows = [(each.period, each.at, each.by, each.reason) for each in found]
    call.answer(
        found, lambda: show_table(("period", "since", "by", "why"), rows, "No period is in quarantine.")
    )


@command(quarantine)
def release(call: Call, period: PeriodArgument, reason: ReasonOption = None) -> None:
    """Take a period out of quarantine, so that the next cycle learns from it."""
    from driftgate.workflows.intake.quarantine import release

    release(call.stream(), period, reason)
    call.answer(
        {"released": period},
        f"{period} is released. The next cycle learns from it, and the gate checks the result.",
    )
