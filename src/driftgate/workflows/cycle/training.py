"""Trains the arms on the chosen labels, and exports each at the threshold that the false-alarm limit asks for."""

from dataclasses import dataclass

import numpy as np

from driftgate.bundle import Bundle, Manifest, sha256
from driftgate.card import DEFAULT_FALSE_ALARM_LIMIT, FalseAlarms
from driftgate.gate.evidence import FAIR
from driftgate.gate.false_alarms import (
    EVEN_THRESHOLD,
    Scores,
    Stakes,
    describe_threshold,
    set_threshold,
    threshold_ceiling,
)
from driftgate.gate.reference import MISSES
from driftgate.learning.model import Model
from driftgate.learning.train import Trained, train
from driftgate.learning.training_set import Labeled, TrainingSet, Unlabeled
from driftgate.metrics import malice
from driftgate.records import Classes, Floats, Integers, Mask, Matrix, Sampling
from driftgate.store.memory import Memory
from driftgate.workers import Workers
from driftgate.workflows.cycle.inputs import CycleInputs
from driftgate.workflows.cycle.labels import ChosenLabels
from driftgate.workflows.cycle.strings import digests_as_seen
from driftgate.workflows.snapshot.models import StreamModel, columns_of, for_stream

MOST_ROWS_SCORED, MOST_MALWARE_SCORED = 2000, 500


@dataclass(frozen=True)
class Attempt:
    """The arms as they were trained on one choice of labels."""

    labels: ChosenLabels
    features: Matrix
    """[labels, the stream's features]"""
    training_set: TrainingSet
    trained: Trained


@dataclass(frozen=True)
class Exported:
    trained: Model
    bundle: Bundle
    model: StreamModel
    false_alarms: FalseAlarms | None


def train_arms(inputs: CycleInputs, labels: ChosenLabels, arms: list[str]) -> Attempt:
    parent = None if labels.cold_because else inputs.live
    features, learned = inputs.features_of(labels.memory), labels.memory.learned
    classes = _classes(inputs, parent.model.predictor.manifest.classes if parent else (), learned)
    order = np.array([inputs.profile.classes.index(name) for name in classes.names])
    places = np.zeros(len(inputs.profile.classes), np.int64)
    places[order] = np.arange(len(order))
    columns, rows = columns_of(inputs.feature_names, inputs.profile), inputs.unlabeled
    known, unknown = features[: len(learned), columns], rows.features[:, columns]  # held-out rows come last
    labeled = Labeled(
        features=known,
        classes=places[learned.classes],
        trust=learned.trust,
        ages=inputs.period - learned.periods,
        is_new=~learned.is_in(parent.memory if parent else Memory.empty()),
        is_initial=learned.is_initial,
        digests=digests_as_seen(known, learned.digests, inputs.profile),
        is_reported=(learned.sampling == Sampling.REPORTED) & ~learned.is_initial,
        errors=learned.errors,
    )
    teacher = parent.model.predict(rows.features).probabilities[:, order] if parent else None
    digests = digests_as_seen(unknown, rows.digests, inputs.profile)
    unlabeled, settings = Unlabeled(unknown, digests, inputs.period - rows.periods, teacher), inputs.settings
    inherited = parent.model.predictor.manifest.features if parent else ()
    training_set = TrainingSet(inputs.feature_names, classes, labeled, unlabeled, inherited)
    trunk, workers = (
        parent.trunk if parent else None,
        Workers(settings.dask_scheduler, device=settings.device),
    )
    return Attempt(
        labels,
        features,
        training_set,
        train(training_set, trunk, settings.recipe, arms, inputs.seed, workers),
    )


def export(inputs: CycleInputs, attempt: Attempt, arm: str) -> Exported:
    trained, classes = attempt.trained.arms[arm], attempt.training_set.classes
    bundle = _bundle(inputs, classes, arm, trained, EVEN_THRESHOLD)
    model = for_stream(bundle, inputs.profile)
    found = _false_alarms(inputs, attempt, model) if classes.malicious else None
    if found and found.threshold != EVEN_THRESHOLD:
        bundle = _bundle(inputs, classes, arm, trained, found.threshold)
        model = for_stream(bundle, inputs.profile)
    return Exported(trained, bundle, model, found)


def _classes(inputs: CycleInputs, inherited: tuple[str, ...], learned: Memory) -> Classes:
    """The parent's, in its order, then new ones."""
    present = [inputs.profile.classes[index] for index in np.unique(learned.classes)]
    names, roles = tuple(dict.fromkeys([*inherited, *present])), inputs.classes
    return Classes(
        names, roles.clean if roles.clean in names else None, tuple(n for n in roles.grey if n in names)
    )


def _bundle(inputs: CycleInputs, classes: Classes, arm: str, trained: Model, threshold: float) -> Bundle:
    graph = trained.export(threshold)
    ignored, columns = inputs.settings.ignored_features, inputs.profile.string_columns
    columns = {name: each for name, each in columns.items() if name not in ignored}
    manifest = Manifest(
        format=2 if columns else 1,
        stream=inputs.stream_name,
        arm=arm,
        features=inputs.feature_names,
        string_columns=columns,
        vocabulary_size=len(inputs.strings.vocabulary),
        classes=classes.names,
        clean_class=classes.clean,
        grey_classes=classes.grey,
        threshold=threshold,
        absent_is_zero=inputs.profile.absent_is_zero,
        extractor=inputs.profile.extractor,
        model_sha256=sha256(graph),
    )
    return Bundle(manifest, graph)


def _false_alarms(inputs: CycleInputs, attempt: Attempt, model: StreamModel) -> FalseAlarms:
    memory, classes = attempt.labels.memory, inputs.classes
    rng = np.random.default_rng(inputs.seed)

    def scores(which: Mask, most: int = MOST_ROWS_SCORED) -> Floats:
        rows = np.sort(rng.permutation(np.flatnonzero(which))[:most])
        return malice(model.predict(attempt.features[rows]).probabilities, classes)

    is_fair = np.isin(memory.sampling, FAIR) | memory.is_initial
    is_clean, is_malicious = (
        memory.classes == classes.clean_index,
        np.isin(memory.classes, classes.malicious_indices),
    )
    picked, picked_truth, picked_weights = _random_picks(
        inputs, attempt.labels.roles.get("set aside", memory.keys[:0])
    )
    held_out, is_picked_clean = (
        scores(is_fair & is_clean & memory.is_held_out, len(memory)),
        picked_truth == classes.clean_index,
    )
    found, limit = (
        Scores(
            unseen=np.concatenate([held_out, picked[is_picked_clean]]),
            weights=np.concatenate([np.ones(len(held_out)), picked_weights[is_picked_clean]]),
            learned=scores(is_fair & is_clean & ~memory.is_held_out),
            malicious=scores(is_fair & is_malicious, MOST_MALWARE_SCORED),
            traffic=inputs.rows_above,
        ),
        inputs.settings.false_alarm_limit,
    )
    threshold = inputs.settings.threshold or set_threshold(found, limit)
    if (
        (live := inputs.live)
        and threshold > EVEN_THRESHOLD
        and not (inputs.settings.threshold or has_new_rule(inputs))
    ):
        reference = inputs.reference
        rows = reference.features[
            np.isin(reference.labels.classes, classes.malicious_indices) & ~reference.is_corrected
        ]
        stakes = Stakes(
            trusted=malice(model.predict(rows).probabilities, classes),
            live_misses=int(
                np.isin(live.model.predict(rows).predictions, classes.malicious_indices, invert=True).sum()
            ),
            slide=live.version.card.slide.get(MISSES, 0),
            reported=scores(
                is_malicious & (memory.sampling == Sampling.REPORTED) & ~memory.is_in(live.memory)
            ),
            live_threshold=live.model.predictor.manifest.threshold,
        )
        threshold = set_threshold(found, limit, threshold_ceiling(stakes, found.traffic, limit))
    return describe_threshold(found, threshold, limit)


def has_new_rule(inputs: CycleInputs) -> bool:
    """Whether the threshold setting, the false-alarm limit or the classes' roles changed since the live version."""
    return inputs.live is not None and inputs.live.version.card.policy.rule != inputs.policy.rule


def follows_the_limit(inputs: CycleInputs) -> bool:
    """Whether a move of the threshold is what a person asked for, and so no fault of the new version."""
    return has_new_rule(inputs) or inputs.policy.false_alarm_limit != DEFAULT_FALSE_ALARM_LIMIT


def _random_picks(inputs: CycleInputs, set_aside: Integers) -> tuple[Floats, Integers, Floats]:
    """Their scores when they came, their classes, and their weights with a mean of 1."""
    scores: list[Floats] = [np.zeros(0)]
    truth, weights = [np.zeros(0, np.int64)], scores.copy()
    for period in inputs.evidence:
        chosen = (period.sampling == Sampling.RANDOM) & ~np.isin(period.keys[period.labeled], set_aside)
        scores.append(malice(period.probabilities[period.labeled[chosen]], inputs.classes))
        truth.append(period.truth[chosen])
        weights.append(period.weights[chosen])
    weight = np.concatenate(weights)
    return np.concatenate(scores), np.concatenate(truth), weight / weight.mean() if len(weight) else weight
