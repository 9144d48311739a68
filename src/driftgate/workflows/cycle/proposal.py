"""Trains and judges the arms on one snapshot. Nothing here writes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from driftgate.bundle import Bundle
from driftgate.gate.contradiction import Contradiction
from driftgate.gate.decision import Candidate, Ruling, in_words, rule
from driftgate.gate.giveaway import giveaways
from driftgate.learning.train import train
from driftgate.records import BASELINE, Matrix
from driftgate.tables.names import listed
from driftgate.workflows.cycle.card import model_card
from driftgate.workflows.cycle.examination import Examination
from driftgate.workflows.cycle.labeling import Labeling, gather_labels
from driftgate.workflows.cycle.material import Material, load_material
from driftgate.workflows.cycle.situation import Situation


@dataclass(frozen=True)
class Proposal:
    ruling: Ruling
    card: dict[str, Any]
    bundles: dict[str, bytes]
    trunk: bytes
    labeling: Labeling
    remembered: Matrix


def propose(at: Situation, arm: str | None, *, from_scratch: bool) -> Proposal | None:
    """None while the labels have fewer than two classes."""
    labeling = gather_labels(at, from_scratch=from_scratch)
    if len(np.unique(labeling.memory.learned.classes)) < 2:
        return None
    material, settings = load_material(at, labeling), at.stream.settings
    arms = list(dict.fromkeys([BASELINE, *settings.arms, arm or BASELINE]))
    trained = train(material.lesson, material.trunk, settings.recipe, arms, at.seed)
    examination = Examination(at, labeling, material)
    examined = {name: examination.examine(name, trained.arms[name]) for name in arms}

    leaks = _giveaways(at, material)
    holds = [_giveaway_in_words(leaks)] if leaks else []
    notes = (
        [f"It was trained from scratch, because {labeling.cold_because}."]
        if at.live and labeling.cold_because
        else []
    )
    if found := labeling.contradiction:
        (holds if found.action == "hold" else notes).append(_contradiction_in_words(at, found))
    ruling = _rule(at, material, {name: each.candidate for name, each in examined.items()}, arm, holds)
    ruling = replace(ruling, reasons=[*ruling.reasons, *notes])

    card = model_card(at, labeling, material, examined, ruling.arm) | {
        "training": trained.details,
        "giveaways": leaks,
    }
    bundles = {
        name: Bundle(each.bundle.manifest.model_copy(update={"card": card}), each.bundle.model).pack()
        for name, each in examined.items()
    }
    return Proposal(ruling, card, bundles, trained.trunk, labeling, material.remembered)


def _rule(
    at: Situation,
    material: Material,
    candidates: dict[str, Candidate],
    asked_for: str | None,
    holds: list[str],
) -> Ruling:
    if asked_for:
        return rule([candidates[asked_for]], asked_for, f"The arm {asked_for} was asked for.", holds)
    if at.live is None:
        return rule([candidates[BASELINE]], BASELINE, "The first version is the baseline.", holds)
    if not len(material.lesson.unlabeled.digests):
        return rule(
            [candidates[BASELINE]], BASELINE, "No recent row is unlabeled, so the baseline stands.", holds
        )
    default = candidates.get(at.stream.settings.default_arm, candidates[BASELINE])
    why = f"The default arm, {default.arm}, passes every check."
    if default.against_baseline.labels and default.arm != BASELINE:
        why += f" Its record is {in_words(default.against_baseline)}."
    return rule(list(candidates.values()), default.arm, why, holds)


def _giveaways(at: Situation, material: Material) -> list[str]:
    """Among all labels, and among the new ones alone, since a leak may begin late."""
    labeled, classes = material.lesson.labeled, material.lesson.classes
    columns = set(giveaways(labeled.features, labeled.classes, classes).tolist())
    if not labeled.is_new.all():
        new = labeled.is_new
        columns.update(giveaways(labeled.features[new], labeled.classes[new], classes).tolist())
    names = [at.feature_names[column] for column in sorted(columns)]
    return [name for name in names if name not in at.profile.acknowledged_features]


def _giveaway_in_words(names: list[str]) -> str:
    return (
        f"The label is given away by {listed(names)} alone. If that is known only after labelling, add it to "
        "`ignored_features` and update. If it is sound, promote this version, which acknowledges it."
    )


def _contradiction_in_words(at: Situation, found: Contradiction) -> str:
    periods = ", ".join(map(at.stream.calendar.name, found.periods))
    what_next = {
        "hold": "Correct or withdraw them, or confirm them by promoting this version.",
        "set aside": "Later labels agree with it, so those were set aside.",
        "accept": "Later periods bear them out, so they are taken as a real change.",
    }
    return (
        f"The labels of {periods} contradict {found.contradicted} of {found.sure} verdicts that the live version "
        f"is sure of. {what_next[found.action]}"
    )
