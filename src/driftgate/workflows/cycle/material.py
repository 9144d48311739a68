"""Loads the rows that a cycle learns from, and puts them in the terms of the new model."""

from dataclasses import dataclass

import numpy as np

from driftgate.learning.lesson import Labeled, Lesson, Unlabeled
from driftgate.records import Classes, Integers, Matrix
from driftgate.store import features, labels, samples, versions
from driftgate.workflows.cycle.labeling import Labeling
from driftgate.workflows.cycle.situation import Situation
from driftgate.workflows.models import columns_of

MOST_ROWS_CHECKED = 2000


@dataclass(frozen=True)
class Material:
    lesson: Lesson
    trunk: bytes | None
    remembered: Matrix
    """[memory, the stream's features]"""
    held_out: Matrix
    held_out_truth: Integers
    recent: Matrix
    """[rows, the stream's features]: a fair sample of the recent periods, repeats and labeled rows included"""


def load_material(at: Situation, labeling: Labeling) -> Material:
    memory, learned = labeling.memory, labeling.memory.learned
    classes = _classes(at, labeling)
    order = np.array([at.profile.classes.index(name) for name in classes.names])
    places = np.zeros(len(at.profile.classes), np.int64)
    places[order] = np.arange(len(order))
    columns = columns_of(at.feature_names, at.profile)
    remembered = features.read(at.tx, at.profile, memory.keys, remembered=True)
    labeled = Labeled(
        features=remembered[: len(learned), columns],  # the held-out rows come last
        classes=places[learned.classes],
        trust=learned.trust,
        ages=at.period - learned.periods,
        is_new=labeling.is_new[: len(learned)],
        is_initial=learned.is_initial,
        digests=learned.digests,
    )
    window, is_labeled = _window(at)
    held_out = set(memory.digests[memory.is_held_out].tolist())
    rows = [sample for sample in window if sample.key not in is_labeled and sample.digest not in held_out]
    rows = list({sample.digest: sample for sample in rows}.values())
    values = features.read(at.tx, at.profile, _keys(rows))
    is_warm = at.live and not labeling.cold_because
    teacher = at.live_model.predict(values).probabilities[:, order] if at.live_model and is_warm else None
    unlabeled = Unlabeled(
        features=values[:, columns],
        digests=np.array([sample.digest for sample in rows], np.int64),
        ages=np.array([at.period - sample.period for sample in rows], np.int64),
        teacher=teacher,
    )
    checked = _keys(window)[at.sample(len(window), at.row_limit(MOST_ROWS_CHECKED))]
    return Material(
        lesson=Lesson(at.feature_names, classes, labeled, unlabeled),
        trunk=versions.artifact(at.tx.connection, at.live.trunk) if at.live and is_warm else None,
        remembered=remembered,
        held_out=remembered[len(learned) :],
        held_out_truth=memory.classes[len(learned) :],
        recent=features.read(at.tx, at.profile, checked),
    )


def _classes(at: Situation, labeling: Labeling) -> Classes:
    """The parent's, in its order, then new ones. A cold start drops those that no label has any more."""
    inherited = (
        at.live_model.predictor.manifest.classes if at.live_model and not labeling.cold_because else ()
    )
    present = [at.profile.classes[index] for index in np.unique(labeling.memory.learned.classes)]
    names, roles = tuple(dict.fromkeys([*inherited, *present])), at.stream.classes(at.profile)
    return Classes(
        names, roles.clean if roles.clean in names else None, tuple(n for n in roles.grey if n in names)
    )


def _window(at: Situation) -> tuple[list[samples.Sample], set[int]]:
    """A bounded random sample of the recent periods' rows, and the keys of those with a label."""
    recipe = at.stream.settings.recipe
    first = sorted({block.period for block in at.blocks})[-recipe.unlabeled_periods :][0]
    recent = [block for block in at.blocks if block.period >= first]
    keys = features.keys_of(recent)
    chosen = samples.by_key(at.tx, keys[at.sample(len(keys), at.row_limit(recipe.unlabeled_rows))].tolist())
    window = [chosen[key] for key in sorted(chosen)]
    return window, {
        truth.key
        for truth in labels.of_blocks(at.tx, [block.id for block in recent], at.stream.settings.trust)
    }


def _keys(rows: list[samples.Sample]) -> Integers:
    return np.array([sample.key for sample in rows], np.int64)
