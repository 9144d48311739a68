"""The `driftgate` command."""

import io
import sys
from typing import Annotated

import typer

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
from driftgate.errors import DriftgateError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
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

        print(f"driftgate {version('driftgate')}")
        raise typer.Exit


@app.callback()
def driftgate(
    home: HomeOption = None,
    stream: StreamOption = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the release.")
    ] = False,
) -> None:
    """Keeps a malware classifier current when labels are scarce. Try `driftgate demo`."""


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
