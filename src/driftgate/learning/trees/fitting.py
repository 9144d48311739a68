"""Fits LightGBM or a random forest, on a bounded sample of the labels and perhaps of the pseudo-labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier

from driftgate.errors import DriftgateError
from driftgate.learning.network.steps import unlabeled_weight
from driftgate.learning.scaling import SPARSE_BELOW, off_centre
from driftgate.learning.training_set import Examples
from driftgate.learning.trees.ensemble import ABSENT_CLASS_SCORE, Trees, rounded_down
from driftgate.recipe import Recipe
from driftgate.records import Classes, Floats, Integers, Matrix

try:
    import lightgbm
except OSError as error:  # its wheel does not bring the OpenMP runtime that it is linked to
    raise DriftgateError(
        f"LightGBM cannot be loaded: {error}. It needs the system's OpenMP library. Install the package "
        "libgomp1 on Debian or Ubuntu, libgomp on Fedora or Red Hat, or libomp on macOS."
    ) from error

MOST_TREES = 1500
FEWEST_ROUNDS = 15
FEATURES_A_SPLIT = 170
TOTAL_RATE = 12.0
ROWS_A_LEAF, LEAVES = 100, (8, 63)
PARAMETERS: dict[str, object] = {
    "lambda_l2": 1.0,
    "max_bin": 63,
    "min_data_in_bin": 1,
    "deterministic": True,
    "force_row_wise": True,
    "verbosity": -1,
}
LEAST_VARIANCE = 0.1


def fit_booster(
    raw: "Matrix | sparse.csr_matrix",
    classes: Integers,
    weights: Floats,
    rounds: int,
    seed: int,
    decreasing: bool = False,
) -> lightgbm.Booster:
    """raw: [rows, features]; classes: [rows], numbered from 0 without gaps; weights: [rows]

    With `decreasing`, no larger value of a feature raises the score.
    """
    count = int(classes.max()) + 1
    rounds = min(rounds, max(MOST_TREES // count, FEWEST_ROUNDS))
    parameters = PARAMETERS | {
        "learning_rate": min(TOTAL_RATE / rounds, 0.3),
        "min_data_in_leaf": int(np.clip(len(classes) // 50, 1, 5)),
        "feature_fraction_bynode": float(np.clip(FEATURES_A_SPLIT / raw.shape[1], 0.1, 0.5)),
        "seed": seed,
        "num_leaves": int(np.clip(len(classes) // (ROWS_A_LEAF * (count - 1 or 1)), *LEAVES)),
    }
    parameters |= {"objective": "binary"} if count <= 2 else {"objective": "multiclass", "num_class": count}
    if decreasing:
        parameters["monotone_constraints"] = [-1] * raw.shape[1]
    return lightgbm.train(parameters, lightgbm.Dataset(raw, classes, weight=weights), rounds)


def read_booster(booster: lightgbm.Booster, present: Integers, classes: int) -> Trees:
    """present: the class that each of the booster's own stands for"""
    base = np.full(classes, ABSENT_CLASS_SCORE, np.float32)
    base[present] = 0
    # Of two classes only the second has trees: a softmax against 0 is the sigmoid.
    voters = present[-1:] if len(present) <= 2 else present
    dumped = booster.dump_model()["tree_info"]
    return Trees.joined(
        [_read_tree(tree, voters[index % len(voters)], base) for index, tree in enumerate(dumped)]
    )


def _read_tree(dumped: dict[str, Any], voter: int, base: Matrix) -> Trees:
    """The splits come first and then the leaves, both in LightGBM's own order."""
    leaves = dumped["num_leaves"]
    splits, count = leaves - 1, 2 * leaves - 1
    features, thresholds, values = np.full(count, -1), np.zeros(count), np.zeros(count, np.float32)
    missing_goes_left, children = np.zeros(count, bool), np.zeros((count, 2), np.int64)

    def read(node: dict[str, Any]) -> int:
        """Fills in the node and all below it. -> its place"""
        if "split_index" not in node:
            place: int = splits + node.get("leaf_index", 0)  # a tree's only leaf has no index
            values[place] = node["leaf_value"]
            return place
        place = int(node["split_index"])
        features[place], thresholds[place] = node["split_feature"], node["threshold"]
        # Where training met no missing value, one counts as 0.
        missing_goes_left[place] = (
            node["default_left"] if node["missing_type"] == "NaN" else node["threshold"] >= 0
        )
        children[place] = read(node["left_child"]), read(node["right_child"])
        return place

    read(dumped["tree_structure"])
    return Trees(
        roots=np.zeros(1, np.int64),
        features=features,
        thresholds=rounded_down(thresholds),
        missing_goes_left=missing_goes_left,
        children=children,
        vote_nodes=np.arange(splits, count),
        vote_classes=np.full(leaves, voter),
        vote_values=values[splits:],
        base=base,
        are_logits=np.array(True),
    )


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


@dataclass(frozen=True)
class TreeSample:
    parts: tuple[Matrix, ...]
    """Each [rows, features], raw. They are joined only at the end, and sparsely if that is cheaper."""
    classes: Integers
    weights: Floats

    def __add__(self, other: Self) -> "TreeSample":
        classes, weights = np.append(self.classes, other.classes), np.append(self.weights, other.weights)
        return TreeSample(self.parts + other.parts, classes, weights)

    def joined(self) -> "Matrix | sparse.csr_matrix":
        first = self.parts[0]
        if (first[:: max(1, len(first) // 200)] != 0).mean() >= SPARSE_BELOW:
            return np.concatenate(self.parts)
        return sparse.csr_matrix(sparse.vstack([off_centre(part, 0) for part in self.parts if len(part)]))


def sample_labels(raw: Matrix, examples: Examples, recipe: Recipe, rng: np.random.Generator) -> TreeSample:
    """Priority sampling: later labels and rare classes are all but sure to be in; weights make up for it."""
    priority = examples.chances / np.bincount(examples.classes)[examples.classes] ** 0.5
    keys = priority / (1 - rng.random(len(priority)))
    order = np.argsort(-keys)
    chosen = np.sort(order[: recipe.tree_rows])
    cut = keys[order[recipe.tree_rows]] if len(order) > recipe.tree_rows else 0
    # Trees fit few heavy rows too eagerly, so the differences are softened.
    weights = np.sqrt(examples.chances[chosen] * np.maximum(1, cut / priority[chosen]))
    return TreeSample((raw[examples.rows[chosen]],), examples.classes[chosen], weights / weights.mean())


def sample_pseudo_labels(
    raw: Matrix, rows: Integers, pseudo_labels: Matrix, recipe: Recipe, rng: np.random.Generator
) -> TreeSample:
    """rows: [unlabeled rows], indices into raw; pseudo_labels: [unlabeled rows, classes], one-hot or all zero"""
    chosen = rng.permutation(np.flatnonzero(pseudo_labels.any(axis=1)))[: recipe.tree_rows]
    weight = recipe.pseudo_label_weight * unlabeled_weight(len(rows))
    return TreeSample(
        (raw[rows[chosen]],), pseudo_labels[chosen].argmax(axis=1), np.full(len(chosen), weight)
    )


def fit_trees(sample: TreeSample, roles: Classes, recipe: Recipe, rng: np.random.Generator) -> Trees:
    classes, weights = sample.classes, sample.weights
    count, seed = len(roles.names), int(rng.integers(2**31))
    if recipe.trees == "forest":
        raw = np.concatenate(sample.parts)
        features = varied_features(raw)
        forest = fit_forest(raw[:, features], classes, weights, recipe.tree_rounds, seed)
        return read_forest(forest, features, count)
    present, numbered = np.unique(classes, return_inverse=True)
    clean = roles.clean_index
    if recipe.monotone and clean is not None and clean in present and len(present) > 1:
        # Only the clean class gets trees. The others share the rest as they do in the labels.
        is_clean = classes == clean
        booster = fit_booster(
            sample.joined(), is_clean.astype(np.int64), weights, recipe.tree_rounds, seed, decreasing=True
        )
        trees = read_booster(booster, np.array([clean]), count)
        others = np.bincount(classes, weights * ~is_clean, count)
        trees.base[others > 0] = np.log(others[others > 0] / others.sum())
        return trees
    return read_booster(
        fit_booster(sample.joined(), numbered, weights, recipe.tree_rounds, seed), present, count
    )
