"""A training set without its repeats, scaled once for the trunk and all arms."""

import numpy as np
from scipy import sparse

from driftgate.grafts import additive_features
from driftgate.learning.hardening import Grafts, Stock, graft_count
from driftgate.learning.network.batches import Inputs
from driftgate.learning.network.device import training_device
from driftgate.learning.network.loop import TrainingRows
from driftgate.learning.network.mlp import Network
from driftgate.learning.scaling import Scaler
from driftgate.learning.teacher import ENOUGH_CLEAN, refreshed
from driftgate.learning.training_set import Examples, TrainingSet
from driftgate.learning.trunk import Trunk
from driftgate.recipe import Recipe
from driftgate.records import Floats, Integers, Matrix

SURE_ENOUGH_TO_GRAFT = 0.85


class ScaledSet:
    """`data` holds the examples first, then their grafts, and then the unlabeled rows."""

    def __init__(self, training_set: TrainingSet, parent: Trunk | None, recipe: Recipe, seed: int) -> None:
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
        self.scaled = self.scaler.transform(labeled.features)[self.examples.rows]
        """[examples, width]"""
        self._scaled_unlabeled = self.scaler.transform(unlabeled.features)[self.unlabeled]

        self._is_additive, classes = additive_features(labeled.features), self.examples.classes
        is_clean = classes == training_set.classes.clean_index
        can_graft = self._is_additive.any() and not is_clean.all()
        self.hardening = recipe.hardening * min(1.0, int(is_clean.sum()) / ENOUGH_CLEAN) if can_graft else 0.0
        """The grafts' share of a batch. The few donors of a small clean class would be learned as malware."""
        count = graft_count(len(classes), len(self._is_additive)) if self.hardening else 0
        share = self.hardening
        self.chances = np.append(self.examples.chances * (1 - share), np.full(count, share / max(1, count)))
        """[examples and grafts], of being drawn"""
        self.grafts, self.data = self.with_grafts(None, np.random.default_rng([seed, 2]))

    def with_grafts(
        self, pseudo_labels: "Matrix | None", rng: np.random.Generator
    ) -> tuple[Grafts, TrainingRows]:
        """Fresh grafts, and all rows. pseudo_labels: [unlabeled rows, classes], which then supply half of them"""
        examples, given = self.examples, self.training_set
        stocks = [Stock(given.labeled.features, examples.rows, examples.classes, examples.chances)]
        if pseudo_labels is not None:
            rows, classes = np.nonzero(pseudo_labels)
            if (teacher := given.unlabeled.teacher) is not None:
                is_sure = teacher[self.unlabeled[rows], classes] > SURE_ENOUGH_TO_GRAFT
                rows, classes = rows[is_sure], classes[is_sure]
            stocks.append(Stock(given.unlabeled.features, self.unlabeled[rows], classes, np.ones(len(rows))))
        count, clean = len(self.chances) - len(examples.rows), given.classes.clean_index
        grafts = Grafts(given.labeled.features[:0], examples.classes[:0])
        if count and clean is not None:
            grafts = Grafts.of(stocks, count, clean, self._is_additive, rng)
        parts = self.scaled, self.scaler.transform(grafts.features), self._scaled_unlabeled
        if sparse.issparse(self.scaled):
            scaled = sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
        else:
            scaled = np.concatenate(
                [part if isinstance(part, np.ndarray) else part.toarray() for part in parts]
            )
        targets = np.zeros((scaled.shape[0], len(given.classes.names)), np.float32)
        targets[np.arange(len(self.chances)), np.append(examples.classes, grafts.classes)] = 1
        return grafts, TrainingRows(Inputs(scaled, training_device()), targets)

    def teacher_probabilities(self, network: Network) -> Floats:
        """network: the trunk's, which itself has to teach at a cold start -> [unlabeled rows, classes]"""
        live, inputs = self.training_set.unlabeled.teacher, self.data.inputs
        rows = np.arange(len(self.chances), inputs.rows)
        if live is None or self.parent is None:
            return np.asarray(network.probabilities(inputs, rows).mean(axis=0))
        if network is self.parent.network:
            return live[self.unlabeled]
        before, after = (
            own.probabilities(inputs, rows).mean(axis=0) for own in (self.parent.network, network)
        )
        return refreshed(live[self.unlabeled], before, after)
