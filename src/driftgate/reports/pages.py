"""Renders pages as HTML. Everything put into a template is escaped, so users' text stays text."""

import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from driftgate.reports import wording
from driftgate.reports.blocks import BeforeAndAfter, Page, Timeline, state_tone, text_of
from driftgate.reports.terms import TERMS

if TYPE_CHECKING:
    from driftgate.reports.charts import Chart


def render(page: Page) -> str:
    """One self-contained file."""
    return _own_environment().get_template("page.html").render(page=page)


def environment(*more: BaseLoader) -> Environment:
    """Knows the templates of this package. Those from `more` come first, and may extend them."""
    pages = Environment(
        loader=ChoiceLoader([*more, PackageLoader("driftgate.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(
        percent=wording.percent,
        without_advice=wording.without_advice,
        state_tone=state_tone,
        with_headings=_with_headings,
        thousands="{:,}".format,
        with_code=_with_code,
        text_of=text_of,
        type_name=lambda value: type(value).__name__,
        drawn=_drawn,
    )
    # A server puts functions here that give a sample's and a version's address, and those become links.
    pages.globals.update(sample_url=None, version_url=None, terms=TERMS)
    return pages


@cache
def _own_environment() -> Environment:
    return environment()


def _with_code(sentence: str) -> Markup:
    """Sets what stands between backticks as code."""
    parts = enumerate(sentence.split("`"))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in parts
    )


def _with_headings(rows: Markup, headings: Sequence[str]) -> Markup:
    """Gives each cell its column's heading, to stand above it where a narrow screen stacks a row.

    Users' text is escaped by now, so every tag is a template's own.
    """
    columns = iter(headings)

    def named(tag: re.Match[str]) -> str:
        nonlocal columns
        if tag[1] == "tr":
            columns = iter(headings)
            return tag[0]
        return f'{tag[0]} data-heading="{Markup.escape(next(columns, ""))}"'

    return Markup(re.sub(r"<(tr|td|th)\b", named, rows))


def _drawn(chart: Timeline | BeforeAndAfter) -> "Chart":
    from driftgate.reports import charts  # matplotlib loads only for a page that has a chart

    if isinstance(chart, Timeline):
        return charts.timeline(**vars(chart))
    return charts.before_and_after(**vars(chart))
