"""One cycle's learning: update the trunk on labels alone, then finish each arm from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from driftgate.learning import blend, plans
from driftgate.learning.examples import Examples
from driftgate.learning.export import tree_node
from driftgate.learning.familiarity import Familiarity
from driftgate.learning.inputs import Inputs, training_device
from driftgate.learning.lesson import Lesson
from driftgate.learning.loop import Course, fit
from driftgate.learning.methods.catalogue import METHODS
from driftgate.learning.model import Model, opinions
from driftgate.learning.network import Network
from driftgate.learning.planting import plant
from driftgate.learning.scaling import Scaler
from driftgate.learning.trunk import Trunk
from driftgate.recipe import Recipe
from driftgate.records import BASELINE, Floats, Integers, Matrix

MOST_ROWS_ON_RECORD = 1000


@dataclass(frozen=True)
class Trained:
    trunk: bytes
    arms: dict[str, Model]
    details: dict[str, float | int | bool]
    """Figures for the model card"""


def train(lesson: Lesson, trunk: bytes | None, recipe: Recipe, arms: Sequence[str], seed: int) -> Trained:
    """`trunk` is the parent version's, or None for a cold start. Without a new label it comes back as it is."""
    parent = Trunk.unpack(trunk, recipe, training_device()) if trunk else None
    if parent:
        parent = parent.grown(len(lesson.feature_names), len(lesson.classes.names))
    learns = parent is None or lesson.labeled.is_new.any()
    cycle = _Cycle(lesson, parent, recipe, seed)
    if trunk is None or parent is None or learns:
        current = cycle.next_trunk()
        trunk = current.pack(recipe)
    else:
        current = parent

    chosen = blend.chosen_blend(current.record, recipe.tree_weight)
    node = tree_node(current.trees) if current.trees else None
    models = {arm: Model(cycle.finish(current, arm), current, chosen, lesson.classes, node) for arm in arms}
    details = {
        "cold_start": parent is None,
        "tree_weight": round(chosen.tree_weight, 3) if current.trees else 0,
        "temperature": round(1 / chosen.sharpness, 3),
        "distinct_labeled_rows": len(cycle.examples.rows),
        "distinct_unlabeled_rows": len(cycle.unlabeled),
    }
    return Trained(trunk, models, details)


class _Cycle:
    """The rows of one cycle, scaled once for the trunk and all arms: the examples, then the unlabeled rows."""

    def __init__(self, lesson: Lesson, parent: Trunk | None, recipe: Recipe, seed: int) -> None:
        self.lesson, self.parent, self.recipe, self.seed = lesson, parent, recipe, seed
        labeled, unlabeled = lesson.labeled, lesson.unlabeled
        self.examples = Examples.of(labeled, recipe)
        _, distinct = np.unique(unlabeled.digests, return_index=True)
        self.unlabeled: Integers = distinct[~np.isin(unlabeled.digests[distinct], labeled.digests)]

        if parent is None:
            self.scaler = Scaler.fit(recipe, labeled.features, unlabeled.features)
        elif labeled.is_new.any():
            self.scaler = parent.scaler.extended(labeled.features, unlabeled.features)
        else:
            self.scaler = parent.scaler
        self.scaled = self._scaled()

        known = len(self.examples.rows)
        targets = np.zeros((self.scaled.shape[0], len(lesson.classes.names)), np.float32)
        targets[np.arange(known), self.examples.classes] = 1
        teacher = None
        if unlabeled.teacher is not None and not recipe.epochs:
            teacher = np.concatenate([targets[:known], unlabeled.teacher[self.unlabeled]], dtype=np.float32)
        inputs = Inputs(self.scaled, training_device())
        self.course = Course(inputs, targets, teacher, tuple(lesson.classes.malicious_indices))

    def next_trunk(self) -> Trunk:
        recipe, rng = self.recipe, np.random.default_rng([self.seed, 0])
        network = self.parent.network if self.parent else self._fresh_network(rng)
        if not recipe.epochs:
            steps = recipe.trunk_steps if self.parent else recipe.first_steps
            plan = plans.sampled(steps, self.examples.chances, np.zeros(0), recipe, rng)
            network = fit(network, self.course, plan, None, recipe, rng)
        trees = plant(self.lesson, self.examples, recipe, rng)
        familiarity = Familiarity.fit(self.scaled[: len(self.examples.rows)])
        return Trunk(self.scaler, network, trees, familiarity, self._next_record(rng))

    def finish(self, trunk: Trunk, arm: str) -> Network:
        """Every arm gets the same seed, and so the same labeled rows in the same order."""
        recipe = self.recipe
        rows_rng, noise_rng = np.random.default_rng([self.seed, 1]).spawn(2)
        method = None if arm == BASELINE or not len(self.unlabeled) else METHODS[arm](self.course, recipe)
        start = self._fresh_network(rows_rng) if recipe.epochs else trunk.network
        return fit(start, self.course, self._plan(method is not None, rows_rng), method, recipe, noise_rng)

    def _plan(self, with_unlabeled: bool, rng: np.random.Generator) -> Iterator[plans.Step]:
        recipe = self.recipe
        if recipe.epochs:
            # The baseline's batches hold unlabeled rows too, at no weight, so that its steps are the same.
            trust = np.tile(np.pad(self.examples.weights, (0, len(self.unlabeled))), (recipe.members, 1))
            return plans.by_epoch(recipe.epochs, np.indices(trust.shape)[1], trust, recipe, rng)
        unlabeled = np.ones(len(self.unlabeled) if with_unlabeled else 0)
        return plans.sampled(recipe.arm_steps, self.examples.chances, unlabeled, recipe, rng)

    def _scaled(self) -> "Matrix | sparse.csr_array":
        known = self.scaler.transform(self.lesson.labeled.features)[self.examples.rows]
        rest = self.scaler.transform(self.lesson.unlabeled.features)[self.unlabeled]
        if sparse.issparse(known):
            return sparse.vstack([known, sparse.csr_array(rest)], format="csr")
        return np.concatenate([known, rest.toarray() if sparse.issparse(rest) else rest])

    def _fresh_network(self, rng: np.random.Generator) -> Network:
        classes = len(self.lesson.classes.names)
        return Network.fresh(self.recipe, self.scaler.width, classes, rng, self.course.inputs.device)

    def _next_record(self, rng: np.random.Generator) -> Floats:
        """Judges the parent's networks and trees on the labels that they have not seen."""
        labeled = self.lesson.labeled
        if self.parent is None or self.recipe.epochs:
            return blend.empty_record()
        rows = rng.permutation(np.flatnonzero(labeled.is_new))[:MOST_ROWS_ON_RECORD]
        networks, trees = opinions(self.parent, self.parent.network, labeled.features[rows])
        return blend.extended_record(
            self.parent.record, networks, trees, labeled.classes[rows], labeled.trust[rows]
        )
