"""`override` and `rules`: the verdicts that overrule the model."""

from pathlib import Path
from typing import Annotated

import typer

from driftgate.cli.options import Call, ReasonOption, command, group
from driftgate.cli.output import note, plain, show_table

commands = typer.Typer()
override = group("Overrule the model on one sample, at once and with no retraining.")
commands.add_typer(override, name="override")

IdArgument = Annotated[str, typer.Argument(metavar="ID")]
rules = group("Publish YARA rules, which `scan` asks before the model.")
commands.add_typer(rules, name="rules")


@command(override)
def add(
    call: Call,
    sample_id: IdArgument,
    name: Annotated[str, typer.Argument(metavar="CLASS")],
    reason: Annotated[str, typer.Option(help="Why. It is published, so clients can read it.")],
    expires: Annotated[
        str | None, typer.Option(help="A duration such as 7d, or a time in UTC. Default: never.")
    ] = None,
) -> None:
    """Give a sample this class in `score`, the API and every client."""
    from driftgate.workflows.release.overrides import add_override

    added = add_override(call.stream(), sample_id, name, reason, expires)
    if not added.is_stored:
        note("No stored sample has this id. The override binds any row whose id matches it exactly.")
    until = f" until {plain(added.expires_at)} UTC" if added.expires_at else ""
    call.answer(added, f"{added.sample_id} is {added.name}{until}. Clients follow when they next pull.")


@command(override, "list")
def list_overrides(call: Call) -> None:
    """List the overrides, expired ones too."""
    from driftgate.workflows.release.overrides import list_overrides

    found = list_overrides(call.stream())
    rows = (
        (each.sample_id, each.name, "expired" if each.is_expired else each.expires_at or "never", each.reason)
        for each in found
    )
    call.answer(
        found, lambda: show_table(("id", "class", "expires", "reason"), rows, "There is no override.")
    )


@command(override)
def remove(call: Call, sample_id: IdArgument, reason: ReasonOption = None) -> None:
    """Give a sample back to the model."""
    from driftgate.workflows.release.overrides import remove_override

    remove_override(call.stream(), sample_id, reason)
    call.answer({"sample_id": sample_id}, f"The model decides on {sample_id} again.")


@command(rules, "add")
def add_rules(
    call: Call,
    files: Annotated[
        list[Path], typer.Argument(help="YARA source. A file replaces an earlier one of its name.")
    ],
    reason: ReasonOption = None,
) -> None:
    """Check, store and publish rules. A file that matches one is malicious."""
    from driftgate.workflows.release.rules import add_rules

    names = add_rules(call.stream(), files, reason)
    call.answer({"added": names}, f"Published {', '.join(names)}. Clients get that with their next pull.")


@command(rules, "list")
def list_rules(call: Call) -> None:
    """List the stored rules. --json has their source."""
    from driftgate.workflows.release.rules import list_rules

    found = list_rules(call.stream())
    rows = ((name, len(source.splitlines())) for name, source in found.items())
    call.answer(
        [{"name": name, "source": source} for name, source in found.items()],
        lambda: show_table(("name", "lines"), rows, "There are no rules."),
    )


@command(rules, "remove")
def remove_rules(
    call: Call,
    name: Annotated[str, typer.Argument(help="From `driftgate rules list`.")],
    reason: ReasonOption = None,
) -> None:
    """Withdraw rules, here and from clients."""
    from driftgate.workflows.release.rules import remove_rules

    remove_rules(call.stream(), name, reason)
    call.answer({"removed": name}, f"Removed {name}. Clients drop it with their next pull.")
