"""`drift` and `explain`: the reports, and why one sample got its verdict."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from driftgate.cli.options import STANDARD_OUTPUT, Call, TableOutput, command, group
from driftgate.cli.output import note, show_table
from driftgate.cli.terminal import show_page
from driftgate.estimate import Estimate
from driftgate.phrases import counted
from driftgate.reports.wording import UNDEFINED, number, percent, some_names

ALARM_STATUS = 3
HtmlOption = Annotated[Path | None, typer.Option(help="Also write it as one self-contained page.")]
PeriodArgument = Annotated[str | None, typer.Argument(help="Such as 2026-W53. Default: the latest.")]

commands = typer.Typer()
drift = group("Read each period's report: whether the model is still good, and what changed.")
commands.add_typer(drift, name="drift")


@command(drift, "list")
def list_reports(call: Call) -> None:
    """List the reports, the oldest first."""
    from driftgate.workflows.reporting.views import NO_REPORT, list_reports

    found = list_reports(call.stream())
    listed = [{"alarm": bool(summary.alarms), **vars(summary)} for summary in found]
    has_clean = any(each.flagged is not None for each in found[-1:])
    quality = "F1" if has_clean else "accuracy"
    headers = ("period", "rows", "labels", "version", quality, "flagged", "moved", "alarm")
    rows = (
        (
            each.period,
            f"{each.rows:,}",
            f"{each.labels:,}",
            each.version or UNDEFINED,
            _headline(each.estimate, has_clean),
            percent(each.flagged),
            number(each.moved),
            ", ".join(each.alarms),
        )
        for each in found
    )
    call.answer(listed, lambda: show_table(headers, rows, NO_REPORT, numbers=True))
    _note_if_behind(call)


def _headline(estimate: Estimate | None, has_clean: bool) -> str:
    if not (estimate and estimate.has_clean == has_clean and (found := estimate.headline)):
        return UNDEFINED
    return percent(found.value) + found.bounds() + (", provisional" if estimate.is_provisional else "")


@dataclass(frozen=True)
class ShowFlags:
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Slice it by a metadata column or `family`.")
    ] = None
    html: HtmlOption = None
    check: Annotated[bool, typer.Option("--check", help=f"Exit with {ALARM_STATUS} on an alarm.")] = False


@command(drift)
def report(call: Call, flags: ShowFlags, period: PeriodArgument = None) -> None:
    """Write the reports on all that has arrived, and show one. Nothing is trained or promoted."""
    from driftgate.workflows.reporting.observe import observe

    observe(call.stream())
    show(call, flags, period)


@command(drift)
def show(call: Call, flags: ShowFlags, period: PeriodArgument = None) -> None:
    """Show a period's report."""
    from driftgate.reports.report_page import report_html, report_page
    from driftgate.workflows.reporting.views import view_report

    view = view_report(call.stream(), period, flags.by)
    page_output(flags.html)(lambda: report_html(view))
    call.answer(view.document, lambda: show_page(report_page(view)))
    _note_if_behind(call)
    if flags.check and view.report.alarms:
        raise typer.Exit(ALARM_STATUS)


@command(drift, "group")
def list_group(
    call: Call,
    number: Annotated[int, typer.Argument(min=1, help="As the report numbers its groups.")],
    period: PeriodArgument = None,
    output: TableOutput = STANDARD_OUTPUT,
) -> None:
    """List every id of a report's group. `labels queue --group N` sends them to analysts."""
    from driftgate.tables.writing import table_output, write_table
    from driftgate.workflows.reporting.groups import group_members

    table = table_output(output, "ids")
    found = group_members(call.stream(), number, period)
    if output == STANDARD_OUTPUT:
        call.answer(found, lambda: write_table(table, [{"id": found.ids}]))
    else:
        write_table(table, [{"id": found.ids}])
        call.answer(found, f"Wrote {counted(len(found.ids), 'id')} to {output}.")


def _note_if_behind(call: Call) -> None:
    from driftgate.workflows.reporting.views import periods_behind

    if behind := periods_behind(call.stream()):
        note(
            f"New samples or labels of {some_names(behind)} are in no report yet. Run `driftgate drift report`."
        )


def page_output(path: Path | None) -> Callable[[Callable[[], str]], None]:
    """Refuses at once a file that may not be written. Gives the function that renders the page into it."""
    from driftgate.tables.outputs import Output

    output = path and Output(path, "page")

    def write(render: Callable[[], str]) -> None:
        if output:
            output.write(render().encode())
            note(f"Wrote {path}.")

    return write


@command(commands)
def explain(
    call: Call,
    sample_id: Annotated[str, typer.Argument(metavar="ID", help="A stored sample.")],
    html: HtmlOption = None,
) -> None:
    """Show a sample's verdict, the features behind it, its labels and its nearest labeled samples."""
    from driftgate.reports import pages
    from driftgate.reports.sample_page import sample_page
    from driftgate.workflows.reporting.explain import explain

    found = explain(call.stream(), sample_id)
    page_output(html)(lambda: pages.render(sample_page(found)))
    call.answer(found, lambda: show_page(sample_page(found)))
