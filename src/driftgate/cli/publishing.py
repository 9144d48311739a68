"""`publish`, `pull`, `keys rotate` and `keys recover`."""

from pathlib import Path
from typing import Annotated

import typer

from driftgate.cli.options import Call, command, group

commands = typer.Typer()
keys = group("Look after the keys that sign what is published.")
commands.add_typer(keys, name="keys")
RootKeyOption = Annotated[Path | None, typer.Option(help="The root key's file, if it is kept offline.")]


@command(commands)
def publish(call: Call) -> None:
    """Sign the published repository anew, and rebuild whatever is missing from it."""
    from driftgate.workflows.release.publish import publish

    home = call.home()
    had_keys = any(home.keys.glob("*.root.json"))
    publish(home, force=True)
    new_keys = "" if had_keys else " The keys are new, so give every client the new metadata/1.root.json."
    call.answer({"path": home.published}, f"Published in {home.published}.{new_keys}")


@command(commands)
def pull(
    call: Call,
    source: Annotated[str, typer.Argument(help="The published repository: a URL or a folder.")],
    root: Annotated[Path, typer.Option(help="A trusted copy of its metadata/1.root.json.")],
    into: Annotated[Path, typer.Option(help="Where to install.")],
    channel: Annotated[
        str | None, typer.Option(help="`stable` or `canary`. Default: by the client's id.")
    ] = None,
    client_id: Annotated[str | None, typer.Option(help="Default: the host's name.")] = None,
    token: Annotated[
        str | None, typer.Option(envvar="DRIFTGATE_TOKEN", help="For a daemon off loopback.")
    ] = None,
) -> None:
    """Fetch, verify and install the live version."""
    from driftgate.client.pulling import pull

    got = pull(source, root, into, stream=call.stream_name, channel=channel, client_id=client_id, token=token)
    call.answer(
        {"version": got.version, "path": got.path, "channel": got.channel},
        f"Version {got.version} ({got.channel}) is in {got.path}.",
    )


@command(keys)
def rotate(
    call: Call,
    role: Annotated[str, typer.Argument(help="`root`, `targets`, `snapshot` or `timestamp`.")],
    root_key: RootKeyOption = None,
) -> None:
    """Replace a key that is lost, leaked or old. Clients follow with no action."""
    from driftgate.workflows.release.publish import rotate

    home = call.home()
    key = rotate(home, role, root_key)
    call.answer({"role": role, "key": key}, f"The new {role} key is {key}. Back up {home.keys} again.")


@command(keys)
def recover(
    call: Call,
    past: Annotated[
        int | None, typer.Option(min=1, help="The newest root that a client has. Its message names it.")
    ] = None,
    root_key: RootKeyOption = None,
) -> None:
    """Win back clients that refuse updates after a restore or a wrong clock."""
    from driftgate.workflows.release.publish import recover

    home = call.home()
    version = recover(home, past, root_key)
    call.answer(
        {"root_version": version},
        f"The targets, snapshot and timestamp keys are new, as of root {version}. Clients follow at their next "
        f"pull. Update any mirror, and back up {home.keys} again.",
    )
