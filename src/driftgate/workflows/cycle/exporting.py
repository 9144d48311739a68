"""Turns a trained arm into a bundle, at the threshold that the false-alarm limit asks for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftgate.bundle import Bundle, Manifest, sha256
from driftgate.gate.evidence import Evidence
from driftgate.gate.false_alarms import LOWEST_THRESHOLD, FalseAlarms, set_threshold
from driftgate.learning.model import Model
from driftgate.records import Classes, Floats, Integers
from driftgate.workflows.cycle.material import Material
from driftgate.workflows.cycle.situation import Situation
from driftgate.workflows.models import StreamModel, for_stream


@dataclass(frozen=True)
class Exported:
    trained: Model
    bundle: Bundle
    model: StreamModel
    false_alarms: FalseAlarms | None


def export(
    at: Situation, material: Material, evidence: Sequence[Evidence], arm: str, trained: Model
) -> Exported:
    """The limit is judged on held-out rows as this arm scores them, and on random picks as they were scored then."""
    bundle = _bundle(at, material.lesson.classes, arm, trained, LOWEST_THRESHOLD)
    model, classes = for_stream(bundle, at.profile), at.stream.classes(at.profile)
    if not material.lesson.classes.malicious:
        return Exported(trained, bundle, model, None)
    picked, picked_truth, picked_weights = _random_picks(evidence, classes)
    held_out = model.predict(material.held_out).probabilities[:, classes.malicious_indices].sum(axis=1)
    scores, truth = (
        np.concatenate([held_out, picked]),
        np.concatenate([material.held_out_truth, picked_truth]),
    )
    weights = np.concatenate([np.ones(len(held_out)), picked_weights])
    clean, malicious = truth == classes.clean_index, np.isin(truth, classes.malicious_indices)
    found = set_threshold(
        scores[clean], weights[clean], scores[malicious], at.stream.settings.false_alarm_limit
    )
    if found.threshold > LOWEST_THRESHOLD:
        bundle = _bundle(at, material.lesson.classes, arm, trained, found.threshold)
        model = for_stream(bundle, at.profile)
    return Exported(trained, bundle, model, found)


def _bundle(at: Situation, classes: Classes, arm: str, trained: Model, threshold: float) -> Bundle:
    graph = trained.export(threshold)
    manifest = Manifest(
        stream=at.stream.name,
        arm=arm,
        features=at.feature_names,
        classes=classes.names,
        clean_class=classes.clean,
        grey_classes=classes.grey,
        threshold=threshold,
        absent_is_zero=at.profile.absent_is_zero,
        extractor=at.profile.extractor,
        model_sha256=sha256(graph),
    )
    return Bundle(manifest, graph)


def _random_picks(evidence: Sequence[Evidence], classes: Classes) -> tuple[Floats, Integers, Floats]:
    """Their scores, their classes, and their weights with a mean of 1."""
    scores, truth = [np.zeros(0)], [np.zeros(0, np.int64)]
    weights: list[Floats] = [np.zeros(0)]
    for period in evidence:
        chosen = period.pick_probabilities < 1
        scores.append(period.probabilities[period.labeled[chosen]][:, classes.malicious_indices].sum(axis=1))
        truth.append(period.truth[chosen])
        weights.append(period.weights[chosen])
    weight = np.concatenate(weights)
    return np.concatenate(scores), np.concatenate(truth), weight / weight.mean() if len(weight) else weight
