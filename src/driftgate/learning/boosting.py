"""Fits LightGBM, and reads its trees into flat arrays."""

import numpy as np
from scipy import sparse

from driftgate.errors import DriftgateError
from driftgate.learning.scaling import SPARSE_BELOW, off_centre
from driftgate.learning.trees import ABSENT_CLASS_SCORE, Trees, rounded_down
from driftgate.records import Floats, Integers, Matrix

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
PARAMETERS: dict[str, object] = {
    "num_leaves": 31,
    "extra_trees": True,
    "lambda_l2": 1.0,
    "max_bin": 63,
    "min_data_in_bin": 1,
    "deterministic": True,
    "force_row_wise": True,
    "verbosity": -1,
}


def fit_booster(
    raw: Matrix, classes: Integers, weights: Floats, rounds: int, seed: int, falling: bool = False
) -> lightgbm.Booster:
    """raw: [rows, features]; classes: [rows], numbered from 0 without gaps; weights: [rows]

    With `falling`, no larger value of a feature raises the score.
    """
    count = int(classes.max()) + 1
    rounds = min(rounds, max(MOST_TREES // count, FEWEST_ROUNDS))
    parameters = PARAMETERS | {
        "learning_rate": min(TOTAL_RATE / rounds, 0.3),
        "min_data_in_leaf": int(np.clip(len(raw) // 50, 1, 5)),
        "feature_fraction_bynode": float(np.clip(FEATURES_A_SPLIT / raw.shape[1], 0.1, 0.5)),
        "seed": seed,
    }
    parameters |= {"objective": "binary"} if count <= 2 else {"objective": "multiclass", "num_class": count}
    if falling:
        parameters["monotone_constraints"] = [-1] * raw.shape[1]
    is_sparse = (raw[:: max(1, len(raw) // 200)] != 0).mean() < SPARSE_BELOW
    rows = sparse.csr_matrix(off_centre(raw, 0)) if is_sparse else raw
    return lightgbm.train(parameters, lightgbm.Dataset(rows, classes, weight=weights), rounds)


def read_booster(booster: lightgbm.Booster, present: Integers, classes: int) -> Trees:
    """present: the class that each of the booster's own stands for"""
    base = np.full(classes, ABSENT_CLASS_SCORE, np.float32)
    base[present] = 0
    # Of two classes only the second has trees: a softmax against 0 is the sigmoid.
    voters = present[-1:] if len(present) <= 2 else present
    texts = booster.model_to_string().partition("end of trees")[0].split("\nTree=")[1:]
    return Trees.joined([_tree(text, voters[index % len(voters)], base) for index, text in enumerate(texts)])


def _tree(text: str, voter: int, base: Matrix) -> Trees:
    fields = dict(line.split("=") for line in text.splitlines() if "=" in line)

    def numbers(name: str) -> Floats:
        return np.array(fields[name].split(), np.float64)

    values, thresholds = numbers("leaf_value"), numbers("threshold")
    splits, leaves = len(thresholds), len(values)
    children = np.stack([numbers("left_child"), numbers("right_child")], axis=1).astype(np.int64)
    # Bit 3: the feature had missing values, and bit 1 says where they go. Otherwise they count as 0.
    kinds = numbers("decision_type").astype(np.int64)
    missing_goes_left = np.where(kinds & 8, kinds & 2 > 0, thresholds >= 0)
    return Trees(
        roots=np.zeros(1, np.int64),
        features=np.concatenate([numbers("split_feature"), np.full(leaves, -1)]).astype(np.int64),
        thresholds=rounded_down(np.concatenate([thresholds, np.zeros(leaves)])),
        missing_goes_left=np.concatenate([missing_goes_left, np.zeros(leaves, bool)]),
        children=np.concatenate(
            [np.where(children < 0, splits + ~children, children), np.zeros((leaves, 2), np.int64)]
        ),
        vote_nodes=splits + np.arange(leaves),
        vote_classes=np.full(leaves, voter),
        vote_values=values.astype(np.float32),
        base=base,
        are_logits=np.array(True),
    )
