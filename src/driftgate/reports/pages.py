"""Renders pages. Everything put into a template is escaped, so users' text stays text."""

from functools import cache

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from driftgate.reports import wording


def environment(*more: BaseLoader) -> Environment:
    """Knows base.html, parts.html and style.css. Templates from `more` come first, and may extend those."""
    pages = Environment(
        loader=ChoiceLoader([*more, PackageLoader("driftgate.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for name in (
        "percent",
        "points",
        "number",
        "model_name",
        "interval",
        "some_names",
        "basis",
        "figures",
        "describe_group",
        "describe_shift",
    ):
        pages.filters[name] = getattr(wording, name)
    pages.filters["thousands"] = "{:,}".format
    pages.filters["with_code"] = with_code
    # A server puts a function here that gives a sample's address, and sample ids become links.
    pages.globals["sample_url"] = None
    return pages


def render(template: str, **values: object) -> str:
    return _own_environment().get_template(template).render(values)


def with_code(sentence: str) -> Markup:
    """Sets what stands between backticks as code."""
    parts = enumerate(sentence.split("`"))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in parts
    )


@cache
def _own_environment() -> Environment:
    return environment()
