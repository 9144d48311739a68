"""A random forest on the features that pass a variance threshold: the winner of the opcode paper."""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from driftgate.learning.trees import Trees, rounded_down
from driftgate.records import Floats, Integers, Matrix

LEAST_VARIANCE = 0.1


def varied_features(raw: Matrix) -> Integers:
    """[rows, features] -> the indices of those that pass the threshold, or of all if none does"""
    passing = np.flatnonzero(np.ma.masked_invalid(raw).var(axis=0, dtype=float).filled(0) > LEAST_VARIANCE)
    return passing if len(passing) else np.arange(raw.shape[1])


def fit_forest(
    raw: Matrix, classes: Integers, weights: Floats, trees: int, seed: int
) -> RandomForestClassifier:
    return RandomForestClassifier(trees, random_state=seed).fit(raw, classes, sample_weight=weights)


def read_forest(forest: RandomForestClassifier, features: Integers, classes: int) -> Trees:
    """features: the column that each of the forest's own stands for"""

    def read(tree: Any) -> Trees:
        is_leaf = tree.children_left < 0
        shares = tree.value[:, 0] * is_leaf[:, None] / len(forest.estimators_)
        nodes, voters = np.nonzero(shares)
        return Trees(
            roots=np.zeros(1, np.int64),
            features=np.where(is_leaf, -1, features[np.maximum(tree.feature, 0)]),
            thresholds=rounded_down(tree.threshold),
            missing_goes_left=tree.missing_go_to_left.astype(bool),
            children=np.maximum(np.stack([tree.children_left, tree.children_right], axis=1), 0),
            vote_nodes=nodes,
            vote_classes=forest.classes_[voters],
            vote_values=shares[nodes, voters].astype(np.float32),
            base=np.zeros(classes, np.float32),
            are_logits=np.array(False),
        )

    return Trees.joined([read(estimator.tree_) for estimator in forest.estimators_])
