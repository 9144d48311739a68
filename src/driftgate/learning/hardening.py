"""Adversarial training on grafts, so that padding with clean features does not hide malware.

A malicious row stays malicious with a clean row's features added, and a clean row stays clean. Without the second
half, a model would learn that whatever has many features is malware.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftgate.grafts import grafted
from driftgate.records import Floats, Integers, Mask, Matrix

MOST_GRAFTS = 5000
MOST_CELLS = 20_000_000


@dataclass(frozen=True)
class Stock:
    """Rows that grafts are made from. All but `features` are [rows]."""

    features: Matrix
    rows: Integers
    """Indices into `features`"""
    classes: Integers
    chances: Floats

    def draw(self, among: Mask, count: int, rng: np.random.Generator) -> tuple[Matrix, Integers]:
        chances = np.where(among, self.chances, 0).astype(np.float64)
        drawn = rng.choice(len(chances), count, p=chances / chances.sum())
        return self.features[self.rows[drawn]], self.classes[drawn]


@dataclass(frozen=True)
class Grafts:
    features: Matrix
    """[grafts, features], raw"""
    classes: Integers

    @classmethod
    def of(
        cls, stocks: list[Stock], count: int, clean: int, is_additive: Mask, rng: np.random.Generator
    ) -> Self:
        """Each stock that has rows of the kind gives an equal share of the malicious rows, clean rows and donors."""

        def draw(is_clean: bool, count: int) -> tuple[Matrix, Integers]:
            able = [each for each in stocks if ((each.classes == clean) == is_clean).any()]
            sizes = np.diff(np.linspace(0, count, len(able) + 1).astype(int))
            parts = [
                each.draw((each.classes == clean) == is_clean, size, rng)
                for each, size in zip(able, sizes, strict=True)
            ]
            return np.concatenate([rows for rows, _ in parts]), np.concatenate([own for _, own in parts])

        bad, good = draw(False, count - count // 2), draw(True, count // 2)
        rows, classes = np.concatenate([bad[0], good[0]]), np.append(bad[1], good[1])
        order = rng.permutation(count)
        return cls(grafted(rows[order], draw(True, count)[0], is_additive), classes[order])


def graft_count(examples: int, features: int) -> int:
    return min(MOST_GRAFTS, 2 * examples, MOST_CELLS // features)
