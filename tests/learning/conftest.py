import numpy as np
import pytest

from driftgate.bundle import Bundle, Manifest, Predictor, sha256
from driftgate.learning.training_set import Labeled, TrainingSet, Unlabeled
from driftgate.recipe import PRESETS
from driftgate.records import Classes

SMALL = {"members": 2, "hidden": (16, 8), "batch_size": 32, "learning_rate": 0.02}
QUICK = {
    "default": SMALL | {"first_steps": 150, "trunk_steps": 100, "arm_steps": 25, "tree_rounds": 10},
    "paper": SMALL
    | {
        "epochs": 8,
        "ramp_up_epochs": 6,
        "ramp_down_epochs": 2,
        "batch_size": 64,
        "dropout": 0.1,
        "beta1": 0.9,
        "consistency_weight": 2,
    },
}
NAMES = ("clean", "trojan", "worm", "adware")


class Synthetic:
    """Synthetic rows in which each class raises three features of its own."""

    def __init__(self, is_sparse=False):
        self.is_sparse, self.rng = is_sparse, np.random.default_rng(0)

    def rows(self, count, classes=(0, 1)):
        truth = np.resize(classes, count)
        width = 120 if self.is_sparse else 14
        own = np.arange(width) // 3 == truth[:, None]
        if self.is_sparse:
            return (self.rng.random(own.shape) < np.where(own, 0.9, 0.02)).astype(np.float32), truth
        return (self.rng.normal(size=own.shape) + 3 * own).astype(np.float32), truth

    def training_set(self, features, truth, unlabeled=None, *, classes=2, is_new=True, teacher=None):
        unlabeled = features[:0] if unlabeled is None else unlabeled
        count, others = len(truth), len(unlabeled)
        labeled = Labeled(
            features=features,
            classes=truth,
            trust=np.ones(count),
            ages=np.zeros(count, int),
            is_new=np.broadcast_to(is_new, count),
            is_initial=np.zeros(count, bool),
            digests=np.arange(count),
            is_reported=np.zeros(count, bool),
            errors=np.full(count, 0.5),
        )
        return TrainingSet(
            tuple(f"f{index}" for index in range(features.shape[1])),
            Classes(NAMES[:classes], "clean", ("adware",)),
            labeled,
            Unlabeled(unlabeled, count + np.arange(others), np.zeros(others, int), teacher),
        )


@pytest.fixture
def dense():
    return Synthetic()


@pytest.fixture(params=["dense", "sparse"])
def synthetic(request):
    return Synthetic(is_sparse=request.param == "sparse")


@pytest.fixture
def quick():
    return lambda preset="default", **changes: PRESETS[preset].model_copy(update=QUICK[preset] | changes)


@pytest.fixture
def exported():
    """Scores rows with a model's ONNX graph, as a client would."""

    def score(model, rows, threshold=0.5):
        graph = model.export(threshold)
        manifest = Manifest(stream="s", arm="a", features=(), classes=(), model_sha256=sha256(graph))
        return Predictor(Bundle(manifest, graph)).predict(rows)

    return score
