"""`db backup`, `db restore`, `db check` and `db upgrade`."""

from pathlib import Path
from typing import Annotated

import typer

from driftgate.cli.options import Call, command, group
from driftgate.phrases import counted

commands = typer.Typer()
db = group("Back up, restore, check and upgrade the home's database.")
commands.add_typer(db, name="db")


@command(db)
def backup(
    call: Call,
    file: Annotated[Path, typer.Argument(help="A new file, or a folder for one named by the time.")],
    without_secrets: Annotated[
        bool, typer.Option("--without-secrets", help="Leave out the signing keys and the settings.")
    ] = False,
) -> None:
    """Save all streams in one file. The daemon may keep running."""
    from driftgate.workflows.admin.backup import back_up
    from driftgate.workflows.home import Home

    path = back_up(Home.open(call.home_path, check_schema=False), file, with_secrets=not without_secrets)
    size = path.stat().st_size
    advice = (
        "Save keys/ too, or a restore strands the clients."
        if without_secrets
        else "It holds the signing keys: keep it safe."
    )
    call.answer(
        {"path": path, "bytes": size, "secrets": not without_secrets},
        f"Wrote {path} ({size / 1e6:,.1f} MB). {advice}",
    )


@command(db)
def restore(
    call: Call,
    file: Annotated[Path, typer.Argument(help="From `driftgate db backup`, on either kind of database.")],
    database: Annotated[
        str | None, typer.Option(help="A database URL, for a new home. Default: SQLite.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Give up what the home holds now. Stop its daemons first.")
    ] = False,
) -> None:
    """Bring a backup back, into a new home or this one, and publish it."""
    from driftgate.workflows.admin.backup import restore

    done = restore(file, call.home_path, database=database, replace=replace)
    lines = [f"Restored {counted(len(done.streams), 'stream')} into {done.home}, and published."]
    lines += [f"What was in the way is now {path}." for path in done.set_aside]
    if done.has_new_keys:
        lines.append(
            "The backup held no keys, so new ones were made. Give clients published/metadata/1.root.json."
        )
    else:
        lines.append("If clients refuse it, run `driftgate keys recover`.")
    call.answer(done, "\n".join(lines))


@command(db)
def check(call: Call) -> None:
    """Read back every sample, version, key and published file. Exits with 1 if any in use is damaged."""
    from driftgate.workflows.admin.checkup import check

    found = check(call.home())
    stored = f"{counted(found.samples, 'sample')}, {counted(found.versions, 'version')}"
    sound = f"All is sound: {stored}, the keys and the published files."
    call.answer(
        {"ok": not found.problems, **vars(found)}, "\n".join([*(found.problems or [sound]), *found.notes])
    )
    if found.problems:
        raise typer.Exit(1)


@command(db)
def upgrade(call: Call) -> None:
    """Bring the database to this release's schema, wholly or not at all."""
    from driftgate.workflows.admin.backup import upgrade
    from driftgate.workflows.home import Home

    before, after = upgrade(Home.open(call.home_path, check_schema=False))
    call.answer(
        {"before": before, "after": after},
        f"The database is already at schema {after}."
        if before == after
        else f"Upgraded from schema {before} to {after}.",
    )
