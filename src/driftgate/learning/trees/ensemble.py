"""Boosted trees or a random forest, as flat arrays that can be stored, run and exported alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from driftgate.records import Floats, Integers, Mask, Matrix

ABSENT_CLASS_SCORE = -30.0
PATHS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Trees:
    """The nodes of all trees, tree after tree. A row goes left if its value is at most the threshold."""

    roots: Integers
    """[trees]"""
    features: Integers
    """[nodes]; -1 at a leaf"""
    thresholds: Matrix
    """[nodes]"""
    missing_goes_left: Mask
    """[nodes]"""
    children: Integers
    """[nodes, 2], left and right"""
    vote_nodes: Integers
    """[votes]: each vote adds a value to one class's score, for the rows that reach one leaf"""
    vote_classes: Integers
    vote_values: Matrix
    base: Matrix
    """[classes], the scores before any vote"""
    are_logits: Mask
    """A scalar: whether the scores go through a softmax, or are probabilities already"""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """All the parts' trees, with the first one's base."""
        starts = np.cumsum([0, *(len(part.features) for part in parts[:-1])])

        def join(name: str, are_nodes: bool = False) -> Integers:
            arrays = [getattr(part, name) for part in parts]
            return np.concatenate(
                [a + s for a, s in zip(arrays, starts, strict=True)] if are_nodes else arrays
            )

        plain = ("features", "thresholds", "missing_goes_left", "vote_classes", "vote_values")
        fields = {name: join(name) for name in plain}
        fields |= {name: join(name, are_nodes=True) for name in ("roots", "children", "vote_nodes")}
        return replace(parts[0], **fields)  # type: ignore[arg-type]

    def grown(self, classes: int) -> Self:
        absent = ABSENT_CLASS_SCORE if self.are_logits else 0
        return replace(self, base=np.pad(self.base, (0, classes - len(self.base)), constant_values=absent))

    def rearranged(self, sources: Integers, width: int) -> Self:
        """sources: [features], the present column of each. A split on a dropped feature goes as for 0."""
        places = np.full(width, -1)
        places[sources] = np.arange(len(sources))
        is_split = self.features >= 0
        is_dropped, goes_left = is_split & (places[self.features] < 0), self.thresholds >= 0
        fixed = np.where(goes_left, np.inf, -np.inf).astype(np.float32)
        return replace(
            self,
            features=np.where(is_split, np.maximum(places[self.features], 0), -1),
            thresholds=np.where(is_dropped, fixed, self.thresholds),
            missing_goes_left=np.where(is_dropped, goes_left, self.missing_goes_left),
        )

    def probabilities(self, raw: Matrix) -> Floats:
        """[rows, features] -> [rows, classes]"""
        shape = (len(self.features), len(self.base))
        votes = sparse.csr_array(
            (self.vote_values.astype(float), (self.vote_nodes, self.vote_classes)), shape
        )
        step = max(1, PATHS_AT_ONCE // len(self.roots))
        scores = np.tile(self.base.astype(float), (len(raw), 1))
        for start in range(0, len(raw), step):
            leaves = self._leaves(raw[start : start + step])
            starts = np.arange(0, len(leaves) + 1, len(self.roots))
            reached = sparse.csr_array((np.ones(len(leaves)), leaves, starts), (len(starts) - 1, shape[0]))
            scores[start : start + step] += (reached @ votes).toarray()
        return np.asarray(softmax(scores, axis=1) if self.are_logits else scores)

    def _leaves(self, raw: Matrix) -> Integers:
        """[rows, features] -> [rows * trees]"""
        nodes = np.tile(self.roots, len(raw))
        moving = np.flatnonzero(self.features[nodes] >= 0)
        while len(moving):
            at = nodes[moving]
            values = raw[moving // len(self.roots), self.features[at]]
            left = np.where(np.isnan(values), self.missing_goes_left[at], values <= self.thresholds[at])
            nodes[moving] = self.children[at, 1 - left]
            moving = moving[self.features[nodes[moving]] >= 0]
        return nodes


def rounded_down(thresholds: Floats) -> Matrix:
    """The float32 thresholds that split float32 values exactly as the float64 ones do."""
    largest = np.finfo(np.float32).max
    near = np.clip(thresholds, -largest, largest).astype(np.float32)
    return np.where(near > thresholds, np.nextafter(near, np.float32(-np.inf)), near)
