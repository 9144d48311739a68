"""The `driftgate` command."""

import io
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from driftgate.cli import (
    binaries,
    database,
    drift,
    labels,
    models,
    overrides,
    publishing,
    quarantine,
    replay,
    samples,
    score,
    server,
    stream,
    study,
)
from driftgate.cli.options import HomeOption, StreamOption
from driftgate.cli.output import note
from driftgate.distributions import CLIENT, SERVICE, is_client_only, require_service
from driftgate.errors import DriftgateError

CLIENT_COMMANDS = ("pull", "score", "scan", "plausibility")
SERVICE_HELP = "Keeps a malware classifier current when labels are scarce. Try `driftgate demo`."
CLIENT_HELP = (
    "Pulls, verifies and runs the models that driftgate publishes. Other commands need the whole service."
)


class _Offered(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(CLIENT_COMMANDS) if is_client_only() else super().list_commands(ctx)


app = typer.Typer(cls=_Offered, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for module in (
    stream,
    samples,
    score,
    labels,
    drift,
    quarantine,
    models,
    overrides,
    server,
    database,
    publishing,
    binaries,
    replay,
    study,
):
    app.add_typer(module.commands)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        name = CLIENT if is_client_only() else SERVICE
        print(name, version(name))
        raise typer.Exit


@app.callback(help=CLIENT_HELP if is_client_only() else SERVICE_HELP)
def driftgate(
    context: typer.Context,
    home: HomeOption = None,
    stream: StreamOption = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the release.")
    ] = False,
) -> None:
    if (name := context.invoked_subcommand) not in CLIENT_COMMANDS:
        require_service(f"`driftgate {name}`", f"It offers {', '.join(CLIENT_COMMANDS)}.")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a dash, or a sample's letters
    try:
        app(prog_name="driftgate")
    except DriftgateError as error:
        note(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        note(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
        sys.exit(1)
