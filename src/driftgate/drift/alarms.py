"""When a signal deserves an alarm: when it is large, unusual for this stream, and not yesterday's news."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import Literal

Signal = Literal["errors", "outbreak", "mix", "confidence", "features", "volume"]

FLOORS: dict[Signal, float] = {
    "errors": 0.03,
    "outbreak": 0.005,
    "mix": 0.15,
    "confidence": 0.03,
    "features": 0.3,
    "volume": 0.75,
}
MEMORY = 12
UNUSUAL = 2


def ringing(now: Mapping[Signal, float], earlier: Sequence[Mapping[Signal, float]]) -> list[Signal]:
    """The signals that ring, the gravest first. `earlier` runs from the oldest period to the last."""
    return [
        signal
        for signal, floor in FLOORS.items()
        if signal in now
        and _is_news(now[signal], [past[signal] for past in earlier if signal in past], floor)
    ]


def _is_news(value: float, history: Sequence[float], floor: float) -> bool:
    if not _is_raised(value, history, floor):
        return False
    still_raised = bool(history) and _is_raised(history[-1], history[:-1], floor)
    return not still_raised or value > UNUSUAL * history[-1]


def _is_raised(value: float, history: Sequence[float], floor: float) -> bool:
    return value >= floor and value > UNUSUAL * median(history[-MEMORY:] or [0])
