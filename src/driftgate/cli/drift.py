"""`drift` and `explain`: the reports, and why one sample got its verdict."""

from pathlib import Path
from typing import Annotated

import typer

from driftgate.cli.options import Call, command, group
from driftgate.cli.output import note, show_table
from driftgate.cli.terminal import show_page
from driftgate.reports.wording import UNDEFINED, number, percent

ALARM_STATUS = 3
HtmlOption = Annotated[Path | None, typer.Option(help="Also write it as one self-contained page.")]

commands = typer.Typer()
drift = group("Read each period's report: whether the model is still good, and what changed.")
commands.add_typer(drift, name="drift")


@command(drift, "list")
def list_reports(call: Call) -> None:
    """List the reports, the oldest first."""
    from driftgate.workflows.reporting.views import list_reports

    found = list_reports(call.stream())
    listed = [{"alarm": bool(summary.alarms), **vars(summary)} for summary in found]
    headers = ("period", "rows", "labels", "version", "errors", "flagged", "moved", "alarm")
    rows = (
        (
            each.period,
            f"{each.rows:,}",
            f"{each.labels:,}",
            each.version or UNDEFINED,
            number(each.errors),
            percent(each.flagged),
            number(each.moved),
            ", ".join(each.alarms),
        )
        for each in found
    )
    nothing = "There is no report yet. Ingest some samples, then run `driftgate update`."
    call.answer(listed, lambda: show_table(headers, rows, nothing, numbers=True))


@command(drift)
def show(
    call: Call,
    period: Annotated[str | None, typer.Argument(help="Such as 2026-W53. Default: the latest.")] = None,
    html: HtmlOption = None,
    check: Annotated[bool, typer.Option("--check", help=f"Exit with {ALARM_STATUS} on an alarm.")] = False,
) -> None:
    """Show a period's report."""
    from driftgate.reports.report_page import report_html, report_page
    from driftgate.workflows.reporting.views import view_report

    view = view_report(call.stream(), period)
    if html:
        write_page(html, report_html(view))
    call.answer(view.document, lambda: show_page(report_page(view)))
    if check and view.report.alarms:
        raise typer.Exit(ALARM_STATUS)


def write_page(path: Path, page: str) -> None:
    from driftgate.tables.outputs import Output

    Output(path, "page").write(page.encode())
    note(f"Wrote {path}.")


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
    if html:
        write_page(html, pages.render(sample_page(found)))
    call.answer(found, lambda: show_page(sample_page(found)))
