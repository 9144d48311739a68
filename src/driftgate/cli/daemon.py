"""`serve`."""

from typing import Annotated

import typer

from driftgate.cli.options import Call, command

commands = typer.Typer()


@command(commands)
def serve(
    call: Call,
    host: Annotated[str, typer.Option(help="Off loopback, reading needs a token too.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="0 takes a free one, which the log names.")
    ] = 8000,
) -> None:
    """Run the daemon for all streams: schedule, inbox, API and dashboard."""
    from driftgate.daemon.serve import serve

    serve(call.home(), host, port)
