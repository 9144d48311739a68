"""`explain`: why one sample got its verdict."""

from typing import Annotated

import typer

from driftgate.cli.drift import HtmlOption, write_page
from driftgate.cli.options import Call, command

commands = typer.Typer()


@command(commands)
def explain(
    call: Call,
    sample_id: Annotated[str, typer.Argument(metavar="ID", help="A stored sample.")],
    html: HtmlOption = None,
) -> None:
    """Show a sample's verdict, the features behind it, its labels and its nearest labeled samples."""
    from driftgate.reports import pages, terminal
    from driftgate.workflows.explain import explain

    found = explain(call.stream(), sample_id)
    if html:
        write_page(html, pages.render("explanation.html", explanation=found))
    call.answer(found, lambda: terminal.show_explanation(found))
