"""`rules add`, `list` and `remove`."""

from pathlib import Path
from typing import Annotated

import typer

from driftgate.cli.options import Call, ReasonOption, command, group
from driftgate.cli.output import show_table

commands = typer.Typer()
rules = group("Publish YARA rules, which `scan` asks before the model.")
commands.add_typer(rules, name="rules")


@command(rules, "add")
def add_rules(
    call: Call,
    files: Annotated[
        list[Path], typer.Argument(help="YARA source. A file replaces an earlier one of its name.")
    ],
    reason: ReasonOption = None,
) -> None:
    """Check, store and publish rules. A file that matches one is malicious."""
    from driftgate.workflows.rules import add_rules

    names = add_rules(call.stream(), files, reason)
    call.answer({"added": names}, f"Published {', '.join(names)}. Clients get that with their next pull.")


@command(rules, "list")
def list_rules(call: Call) -> None:
    """List the stored rules. --json has their source."""
    from driftgate.workflows.rules import list_rules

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
    from driftgate.workflows.rules import remove_rules

    remove_rules(call.stream(), name, reason)
    call.answer({"removed": name}, f"Removed {name}. Clients drop it with their next pull.")
