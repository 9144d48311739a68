"""`ingest` and `imports`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from driftgate.cli.options import Call, ReasonOption, command, group
from driftgate.cli.output import note, say, show_fields, show_table
from driftgate.errors import InputError
from driftgate.phrases import counted, listed
from driftgate.reports.wording import MOST_NAMES, some_names
from driftgate.tables.choices import Choices, IngestFlags

if TYPE_CHECKING:
    from driftgate.workflows.intake.ingest import Ingested

commands = typer.Typer()
imports = group("List imports, and withdraw a mistaken one.")
commands.add_typer(imports, name="imports")


@command(commands)
def ingest(
    call: Call,
    choices: Choices,
    files: Annotated[list[Path], typer.Argument(help="Tables, or folders of reports; - for standard input.")],
    flags: IngestFlags,
) -> None:
    """Store samples, each file whole or not at all. The reading flags are remembered."""
    from driftgate.workflows.intake.ingest import IngestOptions, ingest

    stream, options = call.stream(), IngestOptions(choices, **vars(flags))
    done, refused = [], []
    for file in files:
        try:
            done.append(ingest(stream, file, options))
        except InputError as error:
            refused.append(str(error))
            note(f"Error: {error}")

    def show() -> None:
        for each in done:
            (_show_layout if flags.dry_run else _show_ingested)(each)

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
    if done.families:
        say(f"  Named the family of {counted(done.families, 'sample')}.")
    if done.layout.metadata:
        say(f"  Text, kept as metadata: {some_names(done.layout.metadata, MOST_NAMES)}.")
    if done.unused_text:
        say(f"  {done.unused_text}")
    if done.layout.string_columns:
        say(f"  Strings, as features: {some_names(list(done.layout.string_columns), MOST_NAMES)}.")
    if done.layout.absent_is_zero:
        say("  A feature that a row lacks counts as 0.")
    for each in filter(None, [done.assumption, *done.notes]):
        say(f"  {each}")


def _show_layout(done: "Ingested") -> None:
    layout = done.layout
    kinds = {column: each.kind for column, each in layout.string_columns.items()}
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
            "Families": layout.family_column,
            "Incumbent": layout.incumbent_column,
            "Features": f"{len(layout.features):,}: {listed(layout.features)}" if layout.features else None,
            "Absent": "a feature that a row lacks counts as 0" if layout.absent_is_zero else None,
            "Sets of strings": _of_kind(kinds, "tokens"),
            "Categories": _of_kind(kinds, "category"),
            "Metadata": some_names(layout.metadata, MOST_NAMES),
            "Looks like a set": _of_kind(layout.likely_strings, "tokens"),
            "Looks like a category": _of_kind(layout.likely_strings, "category"),
            "Hint": "\n".join(filter(None, [*done.notes, done.unused_text])),
            "Ignored": some_names(layout.ignored, MOST_NAMES),
        }
    )


def _of_kind(kinds: Mapping[str, str], wanted: str) -> str:
    return some_names([column for column, kind in kinds.items() if kind == wanted], MOST_NAMES)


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
