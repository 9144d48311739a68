"""Tells gibberish from text by how common its pairs of adjacent letters are in clean text."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import TypeAdapter, ValidationError

from driftgate.binaries.plausibility.log_likelihood import best_threshold, surprisals, window_means
from driftgate.errors import InputError
from driftgate.records import Floats

WINDOW = 20
FEWEST_PAIRS = 8
FEWEST_EXAMPLES = 5
HELD_BACK = 5
"""Every fifth clean line sets the thresholds and is not counted, or clean text would look too plausible."""
RAREST_LETTER = 1e-4
"""A rarer letter comes from a stray foreign word, which teaches nothing of its alphabet."""


@dataclass(frozen=True)
class Judgement:
    text: str
    verdict: Literal["plausible", "gibberish", "unknown"]
    whole: float | None = None
    """The geometric mean of the pairs' frequencies, in pairs per million."""
    worst_window: float | None = None


@dataclass(frozen=True)
class LineModel:
    pairs: dict[str, int]
    """Counts in clean text. A space stands for the edge of a word."""
    whole_limit: float = 0
    """In bits of mean surprisal, as is the next."""
    window_limit: float = 0

    @classmethod
    def learn(cls, clean: Sequence[str], gibberish: Sequence[str]) -> Self:
        counted = [_normalised(line) for number, line in enumerate(clean) if number % HELD_BACK]
        letters = Counter("".join(counted))
        least = RAREST_LETTER * letters.total()
        pairs = Counter(first + second for line in counted for first, second in pairwise(line))
        model = cls(
            {pair: n for pair, n in sorted(pairs.items()) if min(map(letters.__getitem__, pair)) >= least}
        )
        good = model._examples(clean[::HELD_BACK], f"{FEWEST_EXAMPLES * HELD_BACK} clean lines")
        bad = model._examples(gibberish, f"{FEWEST_EXAMPLES} lines of gibberish in the clean text's alphabet")
        whole, window = (best_threshold(good[:, column], bad[:, column]) for column in range(2))
        return replace(model, whole_limit=whole, window_limit=window)

    def judge(self, line: str) -> Judgement:
        figures = self._figures(line)
        if figures is None:
            return Judgement(line, "unknown")
        whole, worst = figures
        is_gibberish = whole > self.whole_limit or worst > self.window_limit
        return Judgement(line, "gibberish" if is_gibberish else "plausible", points(whole), points(worst))

    def _figures(self, line: str) -> tuple[float, float] | None:
        """Mean surprisal of the whole and of its worst window, over the pairs in the known alphabet."""
        normalised, alphabet = _normalised(line), self._alphabet
        known = [a + b for a, b in pairwise(normalised) if a in alphabet and b in alphabet]
        # A foreign line that quotes an acronym is still foreign, but foreign padding hides no whole window.
        if len(known) < (FEWEST_PAIRS if 2 * len(known) > len(normalised) else WINDOW):
            return None
        counts = np.array([self.pairs.get(pair, 0) for pair in known], float)
        values = surprisals(counts, self._total, len(alphabet) ** 2)
        return float(values.mean()), float(window_means(values, WINDOW).max())

    def _examples(self, lines: Sequence[str], needed: str) -> Floats:
        """-> [lines that can be judged, whole and worst window]"""
        figures = [each for each in map(self._figures, lines) if each]
        if len(figures) < FEWEST_EXAMPLES:
            raise InputError(f"There are too few examples. Give at least {needed}, of a few words each.")
        return np.array(figures)

    @cached_property
    def _alphabet(self) -> frozenset[str]:
        return frozenset("".join(self.pairs))

    @cached_property
    def _total(self) -> int:
        return sum(self.pairs.values())


def points(surprisal: float) -> float:
    return round(float(1e6 * 2**-surprisal), 1)


def _normalised(line: str) -> str:
    """Lower-case words between single spaces. Marks count as letters: many scripts write vowels so."""
    folded = unicodedata.normalize("NFKC", line).casefold()
    words = "".join(each if unicodedata.category(each)[0] in "LM" else " " for each in folded).split()
    return " ".join(["", *words, ""])


def read_lines(path: Path) -> list[str]:
    """Those that are not blank."""
    try:
        return [line for line in path.read_text("utf-8-sig").split("\n") if line.strip()]
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


MODEL = TypeAdapter(LineModel)


def load_model(path: Path) -> LineModel:
    try:
        return MODEL.validate_json(path.read_bytes())
    except ValidationError:
        raise InputError(
            f"{path} is no plausibility model. Make one with `driftgate plausibility learn`."
        ) from None
