"""The model card: what a version was made from, and what was known of it when it was made."""

from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from driftgate.gate.decision import Record
from driftgate.workflows.cycle.exporting import Exported
from driftgate.workflows.cycle.labeling import Labeling
from driftgate.workflows.cycle.material import Material
from driftgate.workflows.cycle.situation import Situation

LIBRARIES = ("driftgate", "torch", "lightgbm", "scikit-learn", "numpy", "onnx", "onnxruntime")


def model_card(
    at: Situation, labeling: Labeling, material: Material, records: dict[str, Record], chosen: Exported
) -> dict[str, Any]:
    learned, lesson, name = labeling.memory.learned, material.lesson, at.stream.calendar.name
    counts = np.bincount(lesson.labeled.classes, minlength=len(lesson.classes.names)).tolist()
    comparisons = [each for record in records.values() for each in vars(record).values()]
    return {
        "version": at.number,
        "parent": at.live.number if at.live and material.trunk else None,
        "cold_start_because": labeling.cold_because,
        "window": {"first": name(int(learned.periods.min())), "last": name(at.period)},
        "features": len(lesson.feature_names),
        "labels": dict(zip(lesson.classes.names, counts, strict=True)),
        "new_labels": int(lesson.labeled.is_new.sum()),
        "held_out": len(labeling.memory) - len(learned),
        "void_before": labeling.void_before,
        "unlabeled": len(lesson.unlabeled.digests),
        "false_alarms": asdict(chosen.false_alarms) if chosen.false_alarms else None,
        "comparisons": [asdict(each) for each in comparisons if each.labels and each.model != each.against],
        "preset": at.stream.settings.preset,
        "settings": at.stream.settings.recipe.model_dump(mode="json"),
        "ignored_features": sorted(at.stream.settings.ignored_features),
        "seed": at.seed,
        "libraries": _library_versions(),
    }


@cache
def _library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}
