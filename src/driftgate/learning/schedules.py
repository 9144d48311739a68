"""The two schedules by which a cycle trains its networks: the service's, and the paper's."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from driftgate.learning import blend
from driftgate.learning.network.loop import Method, TrainingRows, fit, fit_from_scratch
from driftgate.learning.network.mlp import Network
from driftgate.learning.network.steps import sampled, step_count
from driftgate.learning.scaled_set import ScaledSet
from driftgate.learning.teacher import Teacher, reliability
from driftgate.learning.trunk import Trunk
from driftgate.recipe import Recipe
from driftgate.records import Floats

MOST_ROWS_SCORED = 1000


@dataclass(frozen=True)
class IncrementalSchedule:
    """The service's: the trunk's networks learn on from cycle to cycle, and each arm fine-tunes a copy."""

    rows: ScaledSet
    recipe: Recipe

    def train_trunk(self, start: Network, rng: Generator) -> Network:
        rows, recipe = self.rows, self.recipe
        knows_classes = rows.parent and rows.parent.class_prior[rows.examples.classes].all()
        count = step_count(
            len(rows.examples.rows), recipe.trunk_steps if knows_classes else recipe.first_steps
        )
        return fit(start, rows.data, sampled(count, rows.chances, 0, recipe, rng), None, recipe, rng)

    def blend_losses(self, rng: Generator) -> Floats:
        """Scores the parent's networks and trees on the labels that they have not seen."""
        parent, labeled = self.rows.parent, self.rows.training_set.labeled
        if parent is None:
            return blend.no_losses()
        # A report, or missing a class that they could not know, says nothing about either.
        fair = labeled.is_new & ~labeled.is_reported & (parent.class_prior[labeled.classes] > 0)
        if not fair.any():
            return parent.blend_losses
        scored = rng.permutation(np.flatnonzero(fair))[:MOST_ROWS_SCORED]
        networks, trees = parent.probabilities(labeled.features[scored])
        return blend.updated_losses(
            parent.blend_losses, networks, trees, labeled.classes[scored], labeled.trust[scored]
        )

    def teacher(self, trunk: Trunk) -> Teacher:
        rows = self.rows
        predict = partial(rows.teacher_probabilities, trunk.network)
        classes, clean = rows.examples.classes, rows.training_set.classes.clean_index
        some = rows.unlabeled[:: max(1, len(rows.unlabeled) // MOST_ROWS_SCORED)]
        networks, trees = trunk.probabilities(rows.training_set.unlabeled.features[some])
        disagreement = 0 if trees is None else float((networks.argmax(axis=1) != trees.argmax(axis=1)).mean())
        return Teacher(predict, trunk.class_prior, classes, clean, reliability(disagreement, classes, clean))

    def train_arm(
        self,
        trunk: Trunk,
        data: TrainingRows,
        method: Method | None,
        rows_rng: Generator,
        noise_rng: Generator,
    ) -> Network:
        rows, recipe = self.rows, self.recipe
        count = step_count(len(rows.examples.rows) + len(rows.unlabeled), recipe.arm_steps)
        steps = sampled(count, rows.chances, len(rows.unlabeled) if method else 0, recipe, rows_rng)
        return fit(trunk.network, data, steps, method, recipe, noise_rng)


@dataclass(frozen=True)
class PaperSchedule:
    """Each arm trains from fresh weights, by epochs. So the trunk's networks stay untrained, and teach nothing."""

    rows: ScaledSet
    recipe: Recipe

    def train_trunk(self, start: Network, rng: Generator) -> Network:
        return start

    def blend_losses(self, rng: Generator) -> Floats:
        return blend.no_losses()

    def teacher(self, trunk: Trunk) -> None:
        return None

    def train_arm(
        self,
        trunk: Trunk,
        data: TrainingRows,
        method: Method | None,
        rows_rng: Generator,
        noise_rng: Generator,
    ) -> Network:
        rows, recipe = self.rows, self.recipe
        # The baseline's batches hold unlabeled rows too, at no weight, so that its steps are the same.
        trust = np.tile(
            np.pad(rows.examples.weights, (0, data.inputs.rows - len(rows.examples.rows))),
            (recipe.members, 1),
        )
        return fit_from_scratch(data, np.indices(trust.shape)[1], trust, method, recipe, rows_rng, noise_rng)


Schedule = IncrementalSchedule | PaperSchedule


def schedule_for(rows: ScaledSet, recipe: Recipe) -> Schedule:
    return PaperSchedule(rows, recipe) if recipe.epochs else IncrementalSchedule(rows, recipe)
