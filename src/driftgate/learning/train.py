"""One cycle's learning: update the trunk on labels alone, then finish each arm from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from driftgate.learning.blend import chosen_blend
from driftgate.learning.hardening import Grafts
from driftgate.learning.methods import METHODS
from driftgate.learning.model import Model, tree_node
from driftgate.learning.network.device import on_device, training_device
from driftgate.learning.network.mlp import Network
from driftgate.learning.scaled_set import ScaledSet
from driftgate.learning.schedules import Schedule, schedule_for
from driftgate.learning.teacher import LEAST_PRIOR, updated_prior
from driftgate.learning.training_set import TrainingSet
from driftgate.learning.trees.ensemble import Trees
from driftgate.learning.trees.fitting import TreeSample, fit_trees, sample_labels, sample_pseudo_labels
from driftgate.learning.trunk import Familiarity, Trunk, blank_weights
from driftgate.recipe import Recipe
from driftgate.records import BASELINE, Floats, Matrix
from driftgate.workers import Workers

IN_THIS_PROCESS = Workers()
UNSUPERVISED_WEIGHTS = ("pseudo_label_weight", "consistency_weight")
GRAFTS_A_LABEL, GRAFT_WEIGHT = 0.6, 1.5
"""For the trees. The weight is a multiple of `hardening`."""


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
    workers: Workers = IN_THIS_PROCESS,
) -> Trained:
    """`trunk` is the parent version's, or None for a cold start. With no new label it comes back as it is."""
    parent = _inherited(Trunk.unpack(trunk, recipe, training_device()), training_set) if trunk else None
    before = training_set.parent_features
    if parent and training_set.feature_names[: len(before)] != before:
        trunk = parent.pack()
    rows = ScaledSet(training_set, parent, recipe, seed)
    schedule, placed = schedule_for(rows, recipe), partial(on_device, workers.device)
    if trunk and parent and not training_set.labeled.is_new.any():
        current = parent
    else:
        [current] = workers.run([partial(placed, partial(_next_trunk, schedule, seed))])
        trunk = current.pack()

    blend = chosen_blend(current.blend_losses, recipe)
    if rows.hardening:  # Half of the grafts are malicious, which would otherwise show as false alarms.
        is_clean = np.arange(len(training_set.classes.names)) == training_set.classes.clean_index
        blend = replace(blend, offsets=is_clean * GRAFT_WEIGHT * rows.hardening)
    blanks = blank_weights(training_set.labeled.features)
    shared = tree_node(current.trees) if current.trees else None
    finished = workers.run(
        [partial(placed, partial(_finish_arm, schedule, current, arm, seed)) for arm in arms]
    )
    models = {
        arm: Model(
            replace(current, network=network.quantised(), trees=trees or current.trees),
            blend,
            training_set.classes,
            tree_node(trees) if trees else shared,
            blanks,
        )
        for arm, (network, trees) in zip(arms, finished, strict=True)
    }
    details = {
        "cold_start": parent is None,
        "tree_weight": round(blend.tree_weight, 3) if current.trees else 0,
        "temperature": round(1 / blend.inverse_temperature, 3),
        "hardening": round(rows.hardening, 3),
        "distinct_labeled_rows": len(rows.examples.rows),
        "distinct_unlabeled_rows": len(rows.unlabeled),
    }
    return Trained(trunk, models, details)


def _inherited(parent: Trunk, training_set: TrainingSet) -> Trunk:
    """With the training set's features and classes."""
    before, now, classes = (
        training_set.parent_features,
        training_set.feature_names,
        len(training_set.classes.names),
    )
    if now[: len(before)] == before:
        return parent.grown(len(now), classes)
    places = {name: place for place, name in enumerate(before)}
    return parent.grown(len(before) + 1, classes).rearranged(
        np.array([places.get(name, len(before)) for name in now])
    )


def _next_trunk(schedule: Schedule, seed: int) -> Trunk:
    rows, recipe, rng = schedule.rows, schedule.recipe, np.random.default_rng([seed, 0])
    start = rows.parent.network if rows.parent else rows.data.fresh_network(recipe, rng)
    network = schedule.train_trunk(start, rng)
    return Trunk(
        rows.scaler,
        network,
        _trees(rows, rows.grafts, None, recipe, rng),
        Familiarity.fit(rows.scaled),
        schedule.blend_losses(rng),
        _class_prior(rows, network),
    )


def _finish_arm(schedule: Schedule, trunk: Trunk, arm: str, seed: int) -> tuple[Network, Trees | None]:
    """The arm's networks, and trees of its own if its method has labels for them to learn from.

    Every arm gets the same seed, and so the same labeled rows in the same order.
    """
    rows, recipe = schedule.rows, schedule.recipe
    rows_rng, noise_rng, trees_rng = np.random.default_rng([seed, 1]).spawn(3)
    method, data, trees = None, rows.data, None
    if arm != BASELINE and len(rows.unlabeled):
        teacher = schedule.teacher(trunk)
        if teacher is None:
            method = METHODS[arm](data, recipe)
        elif teacher.reliability:
            weights = {name: getattr(recipe, name) * teacher.reliability for name in UNSUPERVISED_WEIGHTS}
            method = METHODS[arm](data, recipe.model_copy(update=weights))
            if (pseudo_labels := method.prepare(teacher)) is not None:
                grafts, data = (
                    rows.with_grafts(pseudo_labels, trees_rng) if rows.hardening else (rows.grafts, data)
                )
                trees = _trees(rows, grafts, pseudo_labels, method.recipe, trees_rng)
    return schedule.train_arm(trunk, data, method, rows_rng, noise_rng), trees


def _trees(
    rows: ScaledSet, grafts: Grafts, pseudo_labels: "Matrix | None", recipe: Recipe, rng: np.random.Generator
) -> Trees | None:
    if recipe.trees == "none":
        return None
    labeled, unlabeled = rows.training_set.labeled, rows.training_set.unlabeled
    sample = sample_labels(labeled.features, rows.examples, recipe, rng)
    count = min(len(grafts.classes), int(GRAFTS_A_LABEL * len(sample.classes)))
    sample += TreeSample(
        (grafts.features[:count],), grafts.classes[:count], np.full(count, GRAFT_WEIGHT * rows.hardening)
    )
    if pseudo_labels is not None:
        sample += sample_pseudo_labels(unlabeled.features, rows.unlabeled, pseudo_labels, recipe, rng)
    return fit_trees(sample, rows.training_set.classes, recipe, rng)


def _class_prior(rows: ScaledSet, network: Network) -> Floats:
    parent, examples, labeled = rows.parent, rows.examples, rows.training_set.labeled
    is_counted = (labeled.is_new | (parent is None)) & ~labeled.is_reported
    prior = updated_prior(
        parent.class_prior if parent else None,
        examples.classes[is_counted[examples.rows]],
        rows.teacher_probabilities(network).argmax(axis=1),
        len(rows.training_set.classes.names),
    )
    prior[examples.classes] = np.maximum(prior, LEAST_PRIOR)[examples.classes]
    return prior
