"""`serve`, and `tokens create`, `list` and `revoke`."""

from typing import Annotated, Literal

import typer

from driftgate.cli.options import Call, command, group
from driftgate.cli.output import note, show_table

commands = typer.Typer()
tokens = group("Tokens for the HTTP API and the dashboard.")
commands.add_typer(tokens, name="tokens")

NameArgument = Annotated[str, typer.Argument(help="Who or what holds it. The history shows this name.")]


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


@command(tokens)
def create(
    call: Call,
    name: NameArgument,
    scope: Annotated[
        Literal["read", "label", "admin"],
        typer.Option(help="`read` looks, scores and pulls; `label` also labels; `admin` changes anything."),
    ] = "read",
) -> None:
    """Make a token and print it, this once."""
    from driftgate.workflows.admin.tokens import create

    secret = create(call.home(), name, scope)
    note(f"The token {name} has the scope {scope}. Keep it now: it cannot be shown again.")
    call.answer({"name": name, "scope": scope, "token": secret}, secret)


@command(tokens, "list")
def list_tokens(call: Call) -> None:
    """List the tokens, revoked ones too."""
    from driftgate.workflows.admin.tokens import list_tokens

    found = list_tokens(call.home())
    call.answer(
        found,
        lambda: show_table(
            ["name", "scope", "created", "revoked"],
            [(token.name, token.scope, token.created_at, token.revoked_at) for token in found],
            "There are no tokens. Make one with `driftgate tokens create NAME --scope admin`.",
        ),
    )


@command(tokens)
def revoke(call: Call, name: NameArgument) -> None:
    """End a token, and the dashboard sessions that signed in with it."""
    from driftgate.workflows.admin.tokens import revoke

    call.answer(revoke(call.home(), name), f"The token {name} is revoked.")
