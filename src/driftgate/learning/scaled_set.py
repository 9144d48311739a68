"""A training set without its repeats, scaled once for the trunk and all arms."""

import numpy as np
from scipy import sparse

from driftgate.learning.network.batches import Inputs, training_device
from driftgate.learning.network.loop import TrainingRows
from driftgate.learning.network.mlp import Network
from driftgate.learning.scaling import Scaler
from driftgate.learning.teacher import refreshed
from driftgate.learning.training_set import Examples, TrainingSet
from driftgate.learning.trunk import Trunk
from driftgate.recipe import Recipe
from driftgate.records import Floats, Integers, Matrix


class ScaledSet:
    """`scaled` and `data` hold the examples first, and then the unlabeled rows."""

    def __init__(self, training_set: TrainingSet, parent: Trunk | None, recipe: Recipe) -> None:
        self.training_set, self.parent = training_set, parent
        labeled, unlabeled = training_set.labeled, training_set.unlabeled
        self.examples = Examples.of(labeled, recipe, training_set.classes.clean_index)
        _, distinct = np.unique(unlabeled.digests, return_index=True)
        self.unlabeled: Integers = distinct[~np.isin(unlabeled.digests[distinct], labeled.digests)]
        """Indices into the training set's unlabeled rows"""

        if parent is None:
            self.scaler = Scaler.fit(recipe, labeled.features, unlabeled.features)
        elif labeled.is_new.any():
            self.scaler = parent.scaler.extended(labeled.features, unlabeled.features)
        else:
            self.scaler = parent.scaler
        self.scaled = self._scaled()

        targets = np.zeros((self.scaled.shape[0], len(training_set.classes.names)), np.float32)
        targets[np.arange(len(self.examples.rows)), self.examples.classes] = 1
        self.data = TrainingRows(Inputs(self.scaled, training_device()), targets)

    def teacher_probabilities(self, network: Network) -> Floats:
        """network: the trunk's, which itself has to teach at a cold start -> [unlabeled rows, classes]"""
        live, inputs = self.training_set.unlabeled.teacher, self.data.inputs
        rows = np.arange(len(self.examples.rows), inputs.rows)
        if live is None or self.parent is None:
            return np.asarray(network.probabilities(inputs, rows).mean(axis=0))
        if network is self.parent.network:
            return live[self.unlabeled]
        before, after = (
            own.probabilities(inputs, rows).mean(axis=0) for own in (self.parent.network, network)
        )
        return refreshed(live[self.unlabeled], before, after)

    def _scaled(self) -> "Matrix | sparse.csr_array":
        known = self.scaler.transform(self.training_set.labeled.features)[self.examples.rows]
        rest = self.scaler.transform(self.training_set.unlabeled.features)[self.unlabeled]
        if sparse.issparse(known):
            return sparse.vstack([known, sparse.csr_array(rest)], format="csr")
        return np.concatenate([known, rest if isinstance(rest, np.ndarray) else rest.toarray()])
