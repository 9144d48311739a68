"""Prints the blocks of `reports/blocks.py`. Users' text stays text, and colour goes only to a terminal."""

from collections.abc import Iterable

import typer

from driftgate.cli.output import show_fields, show_table
from driftgate.phrases import one_line
from driftgate.reports.blocks import (
    Block,
    Bullets,
    Card,
    Details,
    Facts,
    Grid,
    Heading,
    Line,
    Page,
    Paragraph,
    Table,
    Tiles,
    text_of,
)

COLOURS = {
    "good": "green",
    "warn": "yellow",
    "bad": "red",
}


def show_page(page: Page) -> None:
    typer.secho(_text((page.title, page.subtitle and f" ({page.subtitle})")), bold=True)
    if banner := page.banner:
        typer.secho(_text((f"[{banner.state}] ", banner.headline)), bold=True, fg=COLOURS.get(banner.tone))
        show_blocks(banner.blocks)
        if banner.action:
            print(_text(f"Next: {banner.action}"))
    show_blocks(page.blocks)


def show_blocks(blocks: Iterable[Block]) -> None:
    """Charts and folded details are left out."""
    for block in blocks:
        match block:
            case Heading(text):
                typer.secho(f"\n== {_text(text)} ==", bold=True)
            case Paragraph(text, style):
                typer.secho(_text(text), dim=style == "note")
            case Bullets(lines):
                print("".join(f"- {_text(line)}\n" for line in lines), end="")
            case Facts(named):
                show_fields({one_line(name): text_of(value).rstrip() for name, value in named.items()})
            case Tiles(tiles):
                print()
                show_fields(
                    {tile.name: _text((tile.figure, tile.note and f" ({tile.note})")) for tile in tiles}
                )
            case Table():
                shown = slice(-1 if block.last_on_page_only else None)
                rows = ([_text(cell) for cell in row[shown]] for row in block.rows)
                show_table([_text(name) for name in block.headings[shown]], rows, numbers=block.numbers)
            case Card("", inner) | Grid(inner):
                show_blocks(inner)
            case Card(title, inner) | Details(title, inner, is_open=True):
                typer.secho(f"\n{_text(title)}", bold=True)
                show_blocks(inner)


def _text(line: Line) -> str:
    return one_line(text_of(line))
