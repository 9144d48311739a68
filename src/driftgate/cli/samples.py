"""`ingest` and `imports`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from driftgate.cli.options import Call, ReasonOption, command, group, instant
from driftgate.cli.output import note, say, show_fields, show_table
from driftgate.errors import InputError
from driftgate.phrases import counted, listed

if TYPE_CHECKING:
    from driftgate.tables.choices import Choices
    from driftgate.workflows.intake.ingest import Ingested

MOST_NAMES = 30
commands = typer.Typer()
imports = group("List imports, and withdraw a mistaken one.")
commands.add_typer(imports, name="imports")


@command(commands)
def ingest(
    call: Call,
    choices: "Choices",
    files: Annotated[
        list[Path], typer.Argument(help="CSV, TSV, Parquet, JSON Lines or xlsx; - for standard input.")
    ],
    seen_at: Annotated[str | None, typer.Option(help="The date of files that have no time column.")] = None,
    source: Annotated[str, typer.Option(help="Who gave the labels in these files.")] = "ingest",
    add_features: Annotated[
        bool, typer.Option("--add-features", help="Take new numeric columns as features.")
    ] = False,
    absent_is_zero: Annotated[
        bool, typer.Option("--absent-is-zero", help="For counts: a column that a file lacks is 0.")
    ] = False,
    protected: Annotated[
        bool, typer.Option("--protected", help="Clean samples that no version may newly flag.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how the files would be read, and store nothing.")
    ] = False,
) -> None:
    """Store samples, each file whole or not at all. The reading flags are remembered."""
    from driftgate.workflows.intake.ingest import IngestOptions, ingest

    stream, date = call.stream(), instant(seen_at, "--seen-at") if seen_at else None
    options = IngestOptions(choices, date, source, add_features, absent_is_zero, protected, dry_run=dry_run)
    done, refused = [], []
    for file in files:
        try:
            done.append(ingest(stream, file, options))
        except InputError as error:
            refused.append(str(error))
            note(f"Error: {error}")

    def show() -> None:
        for each in done:
            (_show_layout if dry_run else _show_ingested)(each)

    if done:
        totals = {name: sum(getattr(each, name) for each in done) for name in ("rows", "new", "labeled")}
        call.answer({**totals, "files": done, "refused": refused}, show)
    if refused:
        raise typer.Exit(1)


def _show_ingested(done: "Ingested") -> None:
    if not done.rows:
        say(f"{done.name}: empty.")
        return
    span = f" ({' to '.join(dict.fromkeys([done.periods[0], done.periods[-1]]))})" if done.periods else ""
    say(f"{done.name}: {counted(done.rows, 'row')}, {done.new:,} new, {done.labeled:,} labeled{span}.")
    if done.corrected:
        say(f"  {counted(done.corrected, 'label')} corrected.")
    if done.outranked:
        say(f"  {counted(done.outranked, 'label')} kept on record, but outranked by a more trusted source.")
    if done.layout.metadata:
        say(f"  Text, kept as metadata: {_names(done.layout.metadata)}.")
    if done.assumption:
        say(f"  {done.assumption}")


def _names(columns: tuple[str, ...]) -> str:
    more = f" and {len(columns) - MOST_NAMES:,} more" if len(columns) > MOST_NAMES else ""
    return ", ".join(columns[:MOST_NAMES]) + more


def _show_layout(done: "Ingested") -> None:
    layout = done.layout
    details = [layout.format, layout.encoding, layout.delimiter and f"delimiter {layout.delimiter!r}"]
    show_fields(
        {
            "File": f"{done.name} (nothing was stored)",
            "Format": ", ".join(
                filter(None, [*details, layout.decimal and f"decimal mark {layout.decimal!r}"])
            ),
            "Text": done.assumption,
            "Rows": f"{done.rows:,}: {done.new:,} new, {done.labeled:,} labeled",
            "Ids": layout.id_column or "made from the rows",
            "Times": layout.time_column or "--seen-at, a date in the file's name, or now",
            "Periods": (done.periods and listed(done.periods)) or None,
            "Labels": layout.label_column or "none",
            "Incumbent": layout.incumbent_column,
            "Features": f"{len(layout.features):,}: {listed(layout.features)}",
            "Metadata": _names(layout.metadata),
            "Ignored": _names(layout.ignored),
        }
    )


@command(imports, "list")
def list_imports(call: Call) -> None:
    """List the imports of samples and labels."""
    from driftgate.workflows.intake.imports import list_imports

    found = list_imports(call.stream())
    rows = (
        (each.id, each.at, each.actor, each.samples, each.labels, each.state, each.name) for each in found
    )
    headers = ("import", "at", "by", "samples", "labels", "state", "from")
    call.answer(found, lambda: show_table(headers, rows, "Nothing has been imported."))


@command(imports)
def withdraw(
    call: Call,
    number: Annotated[int, typer.Argument(help="From `driftgate imports list`.")],
    reason: ReasonOption = None,
) -> None:
    """Take an import back. If a model learned from it, the next cycle starts from scratch."""
    from driftgate.workflows.intake.imports import withdraw

    gone = withdraw(call.stream(), number, reason)
    call.answer(
        {"import": number, "samples": gone.samples, "labels": gone.labels},
        f"Withdrew {counted(gone.samples, 'sample')} and {counted(gone.labels, 'label')} of {gone.name}. "
        "If a later file repeated any of them, ingest it again.",
    )
