"""`models`: the registry."""

import typer

from driftgate.cli.options import Call, ModelArgument, ReasonOption, command, group
from driftgate.cli.output import show_fields, show_table

commands = typer.Typer()
models = group("Look versions up, and choose which is live.")
commands.add_typer(models, name="models")


@command(models, "list")
def list_versions(call: Call) -> None:
    """List the versions."""
    from driftgate.workflows.registry import list_versions

    found = list_versions(call.stream())
    rows = ((each.version, each.period, each.arm, each.decision, ", ".join(each.channels)) for each in found)
    headers = ("version", "period", "arm", "decision", "channels")
    call.answer(
        found, lambda: show_table(headers, rows, "There is no version yet. `driftgate status` says why.")
    )


@command(models)
def show(call: Call, model: ModelArgument = "stable") -> None:
    """Show a version and the reasons for its decision."""
    from driftgate.workflows.registry import show

    found = show(call.stream(), model)
    fields = {
        "Version": found.version,
        "Arm": found.arm,
        "Decision": found.decision,
        "Why": "\n".join(found.reasons),
    }
    call.answer(found, lambda: show_fields(fields))


@command(models)
def promote(call: Call, model: ModelArgument, reason: ReasonOption = None) -> None:
    """Make a version live. Forcing a rejected one takes --reason."""
    from driftgate.workflows.channels import promote

    number = promote(call.stream(), model, reason)
    call.answer({"version": number}, f"Version {number} is live.")


@command(models)
def rollback(call: Call, reason: ReasonOption = None) -> None:
    """Return to the version that was live before, and pause automatic promotion."""
    from driftgate.workflows.channels import rollback

    number = rollback(call.stream(), reason)
    call.answer(
        {"version": number}, f"Version {number} is live. Nothing is promoted until `driftgate models resume`."
    )
