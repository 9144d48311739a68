"""How figures and names are written, the same in the terminal and on pages."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from driftgate.metrics import Quality
    from driftgate.workflows.registry.quality import ServedQuality

UNDEFINED = "–"
MOST_NAMES, LONGEST_NAME = 30, 120
MODELS = {
    "served": "version then live",
    "supervised": "supervised baseline",
    "frozen": "frozen first model",
    "online": "online learner",
}


def percent(share: float | None, digits: int = 1) -> str:
    return UNDEFINED if share is None else f"{share:.{digits}%}"


def with_interval(share: float, low: float, high: float, digits: int = 1) -> str:
    return f"{percent(share, digits)} ({100 * low:.{digits}f} to {100 * high:.{digits}f})"


def points(difference: float) -> str:
    return f"{difference * 100:+.2f}".replace("-", "−")


def number(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"


def model_name(column: str) -> str:
    return MODELS.get(column, column)


def person(actor: str) -> str:
    """Who acted, within a sentence."""
    return f"the {actor}" if actor in ("gate", "rollout", "daemon") else actor.removeprefix("token:")


def without_advice(reason: str) -> str:
    """A version's stored reason, less the command that would end its hold, which may be long out of date."""
    return re.sub(r" `driftgate models [^`]*` [a-z ]*\.$", "", reason)


def some_names(names: Sequence[str], most: int = 5) -> str:
    shown = (name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 3] + "..." for name in names[:most])
    return ", ".join(shown) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def figures(quality: "Quality | ServedQuality") -> dict[str, str]:
    """The heading and field of each figure that suits the stream."""
    if quality.missed is None and quality.false_alarms is None:
        return {"Accuracy": "accuracy", **({} if quality.macro_f1 is None else {"Macro-F1": "macro_f1"})}
    return {"Accuracy": "accuracy", "F1": "f1", "Missed": "missed", "False alarms": "false_alarms"}
