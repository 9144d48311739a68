"""The plain values that a view is built from. Their text is never markup, so users' text may go anywhere.

A tone is good, warn, bad or plain, or an outcome, which has a tone of its own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias


@dataclass(frozen=True)
class Span:
    """Text that a page styles or links, and that the terminal prints as it is."""

    kind: Literal["muted", "code", "sentence", "badge", "sample", "version", "meter", "heat"]
    """In a `sentence`, backticks mark code. A `meter` is a bar, and `heat` shades its cell, by `share`."""
    text: str = ""
    tone: str = ""
    share: float = 0


Line: TypeAlias = "str | Span | Sequence[Line]"


@dataclass(frozen=True)
class Heading:
    text: str
    anchor: str = ""


@dataclass(frozen=True)
class Paragraph:
    text: Line
    style: Literal["", "note", "empty"] = ""
    """A `note` is small print. An `empty` one stands where there is nothing to show."""


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[Line]


@dataclass(frozen=True)
class Facts:
    named: Mapping[str, Line]
    """Those that are empty are left out."""


@dataclass(frozen=True)
class Tile:
    """A headline figure."""

    name: str
    figure: str
    note: str = ""
    tone: str = ""


@dataclass(frozen=True)
class Tiles:
    tiles: Sequence[Tile]


@dataclass(frozen=True)
class Table:
    name: str
    """For screen readers."""
    headings: Sequence[str]
    rows: Sequence[Sequence[Line]]
    numbers: bool = True
    """Whether the columns after the first align right."""
    last_on_page_only: bool = False
    """For a last column of bars or of prose, which a terminal has no room for."""


@dataclass(frozen=True)
class Timeline:
    """The arguments of `charts.timeline`. The terminal leaves charts out."""

    title: str
    periods: Sequence[str]
    series: Mapping[str, Sequence[float | None]]
    alarms: Sequence[str] = ()
    promotions: Sequence[str] = ()
    band: Sequence[tuple[float, float] | None] = ()


@dataclass(frozen=True)
class BeforeAndAfter:
    """The arguments of `charts.before_and_after`."""

    title: str
    bins: Sequence[str]
    before: Sequence[float]
    after: Sequence[float]


@dataclass(frozen=True)
class Card:
    title: Line
    blocks: Sequence["Block"]
    anchor: str = ""
    """By which a page links to it, and the dashboard adds a form to it."""


@dataclass(frozen=True)
class Grid:
    """Side by side, where there is room."""

    blocks: Sequence["Block"]
    narrow: bool = False


@dataclass(frozen=True)
class Details:
    """Folded away on a page, and left out of the terminal, unless it is open."""

    summary: str
    blocks: Sequence["Block"]
    is_open: bool = False


Block = (
    Heading | Paragraph | Bullets | Facts | Tiles | Table | Timeline | BeforeAndAfter | Card | Grid | Details
)


@dataclass(frozen=True)
class Banner:
    """The conclusion, at the top of a view."""

    state: str
    tone: str
    headline: Line
    blocks: Sequence[Block] = ()
    action: str = ""


@dataclass(frozen=True)
class Page:
    title: Line
    subtitle: str
    banner: Banner | None
    blocks: Sequence[Block]


def badge(text: str, tone: str = "") -> Span:
    return Span("badge", text, tone or text)


def state_tone(state: str) -> str:
    """Of where a version stands."""
    tones = {
        "live": "good",
        "on canary": "warn",
        "held": "warn",
        "rejected": "bad",
        "rolled back": "bad",
        "withdrawn": "bad",
    }
    return tones.get(state, "plain")


def state_badge(state: str) -> Span:
    return badge(state, state_tone(state))


def muted(text: str) -> Span:
    return Span("muted", text)


def sentence(text: str) -> Span:
    return Span("sentence", text)


def version_link(number: int) -> Span:
    return Span("version", str(number))


def sample_links(ids: Sequence[str], count: int = 0) -> Line:
    """count: how many there are in all, if `ids` are only examples."""
    more = muted(f"and {count - len(ids):,} more") if count > len(ids) else ""
    return [*((Span("sample", name), " ") for name in ids), more]


def note(text: str) -> Paragraph:
    return Paragraph(text, "note")


def empty(text: str) -> Paragraph:
    return Paragraph(sentence(text), "empty")


def text_of(line: Line) -> str:
    if isinstance(line, str):
        return line
    return line.text if isinstance(line, Span) else "".join(map(text_of, line))
