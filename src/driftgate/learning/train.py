"""One cycle's learning: update the trunk on labels alone, then finish each arm from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from driftgate.learning import blend
from driftgate.learning.export import tree_node
from driftgate.learning.methods import pseudo_label
from driftgate.learning.methods.catalogue import METHODS
from driftgate.learning.methods.pseudo_label import PseudoLabel
from driftgate.learning.model import Model, opinions
from driftgate.learning.network import schedules
from driftgate.learning.network.batches import Inputs, training_device
from driftgate.learning.network.loop import TrainingRows, fit
from driftgate.learning.network.mlp import Network
from driftgate.learning.scaling import Scaler
from driftgate.learning.training_set import Examples, TrainingSet
from driftgate.learning.trees import fitting
from driftgate.learning.trees.ensemble import Trees
from driftgate.learning.trunk import Familiarity, Trunk, blank_weights
from driftgate.recipe import Recipe
from driftgate.records import BASELINE, Floats, Integers, Matrix
from driftgate.workers import Workers

MOST_ROWS_ON_RECORD = 1000
HERE = Workers()


@dataclass(frozen=True)
class Trained:
    trunk: bytes
    arms: dict[str, Model]
    details: dict[str, float | int | bool]
    """Figures for the model card"""


def train(
    training_set: TrainingSet,
    trunk: bytes | None,
    recipe: Recipe,
    arms: Sequence[str],
    seed: int,
    workers: Workers = HERE,
) -> Trained:
    """`trunk` is the parent version's, or None for a cold start. With no new label it comes back as it is."""
    sizes = len(training_set.feature_names), len(training_set.classes.names)
    parent = Trunk.unpack(trunk, recipe, training_device()).grown(*sizes) if trunk else None
    cycle = _Cycle(training_set, parent, recipe, seed)
    if trunk and parent and not training_set.labeled.is_new.any():
        current = parent
    else:
        [current] = workers.run([cycle.next_trunk])
        trunk = current.pack()

    chosen = blend.chosen_blend(current.record, recipe)
    blanks = blank_weights(training_set.labeled.features)
    shared = tree_node(current.trees) if current.trees else None
    finished = workers.run([partial(cycle.finish, current, arm) for arm in arms])
    models = {
        arm: Model(
            replace(current, network=network, trees=trees or current.trees),
            chosen,
            training_set.classes,
            tree_node(trees) if trees else shared,
            blanks,
        )
        for arm, (network, trees) in zip(arms, finished, strict=True)
    }
    details = {
        "cold_start": parent is None,
        "tree_weight": round(chosen.tree_weight, 3) if current.trees else 0,
        "temperature": round(1 / chosen.sharpness, 3),
        "distinct_labeled_rows": len(cycle.examples.rows),
        "distinct_unlabeled_rows": len(cycle.unlabeled),
    }
    return Trained(trunk, models, details)


class _Cycle:
    """One cycle's rows, scaled once for the trunk and all arms: the examples, then the unlabeled rows."""

    def __init__(self, training_set: TrainingSet, parent: Trunk | None, recipe: Recipe, seed: int) -> None:
        self.training_set, self.parent, self.recipe, self.seed = training_set, parent, recipe, seed
        labeled, unlabeled = training_set.labeled, training_set.unlabeled
        self.examples = Examples.of(labeled, recipe, training_set.classes.clean_index)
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
        targets = np.zeros((self.scaled.shape[0], len(training_set.classes.names)), np.float32)
        targets[np.arange(known), self.examples.classes] = 1
        self.course = TrainingRows(Inputs(self.scaled, training_device()), targets)

    def next_trunk(self) -> Trunk:
        recipe, parent, rng = self.recipe, self.parent, np.random.default_rng([self.seed, 0])
        known, labeled = len(self.examples.rows), self.training_set.labeled
        network = parent.network if parent else self._fresh_network(rng)
        if not recipe.epochs:
            is_routine = parent and parent.mix[self.examples.classes].all()  # no class is new
            steps = schedules.steps_for(known, recipe.trunk_steps if is_routine else recipe.first_steps)
            plan = schedules.sampled(steps, self.examples.chances, np.zeros(0), recipe, rng)
            network = fit(network, self.course, plan, None, recipe, rng)
        is_telling = (labeled.is_new | (parent is None)) & ~labeled.is_reported
        new = self.examples.classes[is_telling[self.examples.rows]]
        guessed = self._teacher(network).argmax(axis=1)
        mix = pseudo_label.updated_mix(
            parent.mix if parent else None, new, guessed, len(self.training_set.classes.names)
        )
        mix[self.examples.classes] = np.maximum(mix, pseudo_label.LEAST_SHARE)[self.examples.classes]
        return Trunk(
            self.scaler,
            network,
            self._trees(None, rng),
            Familiarity.fit(self.scaled[:known]),
            self._next_record(rng),
            mix,
        )

    def finish(self, trunk: Trunk, arm: str) -> tuple[Network, Trees | None]:
        """The arm's networks, and trees of its own if it has guesses for them to learn from.

        Every arm gets the same seed, and so the same labeled rows in the same order.
        """
        recipe, course, method, trees = self.recipe, self.course, None, None
        rows_rng, noise_rng, trees_rng = np.random.default_rng([self.seed, 1]).spawn(3)
        if arm != BASELINE and len(self.unlabeled):
            if METHODS[arm] is PseudoLabel and not recipe.epochs:
                labels, clean = self.examples.classes, self.training_set.classes.clean_index
                guesses = pseudo_label.guesses(self._teacher(trunk.network), trunk.mix, labels, clean, recipe)
                course = replace(course, guesses=np.pad(guesses, ((len(self.examples.rows), 0), (0, 0))))
                trees = self._trees(guesses, trees_rng)
            method = METHODS[arm](course, recipe)
        start = self._fresh_network(rows_rng) if recipe.epochs else trunk.network
        return fit(start, course, self._plan(method is not None, rows_rng), method, recipe, noise_rng), trees

    def _trees(self, guesses: "Matrix | None", rng: np.random.Generator) -> Trees | None:
        recipe, training_set = self.recipe, self.training_set
        if recipe.trees == "none":
            return None
        sample = fitting.of_labels(training_set.labeled.features, self.examples, recipe, rng)
        if guesses is not None:
            sample += fitting.of_guesses(
                training_set.unlabeled.features, self.unlabeled, guesses, recipe, rng
            )
        return fitting.fit_trees(sample, training_set.classes, recipe, rng)

    def _teacher(self, network: Network) -> Floats:
        """[distinct unlabeled rows, classes]. At a cold start the trunk's own network has to serve."""
        live, inputs = self.training_set.unlabeled.teacher, self.course.inputs
        rows = np.arange(len(self.examples.rows), inputs.rows)
        if live is None or self.parent is None:
            return np.asarray(network.probabilities(inputs, rows).mean(axis=0))
        if network is self.parent.network:
            return live[self.unlabeled]
        before, after = (
            own.probabilities(inputs, rows).mean(axis=0) for own in (self.parent.network, network)
        )
        return pseudo_label.refreshed(live[self.unlabeled], before, after)

    def _plan(self, with_unlabeled: bool, rng: np.random.Generator) -> Iterator[schedules.Step]:
        recipe = self.recipe
        if recipe.epochs:
            # The baseline's batches hold unlabeled rows too, at no weight, so that its steps are the same.
            trust = np.tile(np.pad(self.examples.weights, (0, len(self.unlabeled))), (recipe.members, 1))
            return schedules.by_epoch(recipe.epochs, np.indices(trust.shape)[1], trust, recipe, rng)
        unlabeled = np.ones(len(self.unlabeled) if with_unlabeled else 0)
        steps = schedules.steps_for(self.course.inputs.rows, recipe.arm_steps)
        return schedules.sampled(steps, self.examples.chances, unlabeled, recipe, rng)

    def _scaled(self) -> "Matrix | sparse.csr_array":
        known = self.scaler.transform(self.training_set.labeled.features)[self.examples.rows]
        rest = self.scaler.transform(self.training_set.unlabeled.features)[self.unlabeled]
        if sparse.issparse(known):
            return sparse.vstack([known, sparse.csr_array(rest)], format="csr")
        return np.concatenate([known, rest if isinstance(rest, np.ndarray) else rest.toarray()])

    def _fresh_network(self, rng: np.random.Generator) -> Network:
        classes = len(self.training_set.classes.names)
        return Network.fresh(self.recipe, self.scaler.width, classes, rng, self.course.inputs.device)

    def _next_record(self, rng: np.random.Generator) -> Floats:
        """Judges the parent's networks and trees on the labels that they have not seen."""
        labeled = self.training_set.labeled
        if self.parent is None or self.recipe.epochs:
            return blend.empty_record()
        # Missing a class that they could not know says nothing about either.
        fair = labeled.is_new & (self.parent.mix[labeled.classes] > 0)
        if not fair.any():
            return self.parent.record
        rows = rng.permutation(np.flatnonzero(fair))[:MOST_ROWS_ON_RECORD]
        networks, trees = opinions(self.parent, labeled.features[rows])
        return blend.extended_record(
            self.parent.record, networks, trees, labeled.classes[rows], labeled.trust[rows]
        )
