"""Trains and judges the arms on one snapshot. Nothing here writes."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from driftgate.bundle import Bundle
from driftgate.gate.comparison import compare
from driftgate.gate.contradiction import Contradiction
from driftgate.gate.decision import Objections, Record, Ruling, in_words, rule
from driftgate.gate.evidence import Evidence
from driftgate.gate.giveaway import giveaways
from driftgate.learning.train import train
from driftgate.phrases import listed
from driftgate.records import BASELINE, INCUMBENT, SERVED, Matrix
from driftgate.store import versions
from driftgate.workers import Workers
from driftgate.workflows.cycle.card import model_card
from driftgate.workflows.cycle.examination import Examination
from driftgate.workflows.cycle.executables import features_of_the_file, typical
from driftgate.workflows.cycle.exporting import export
from driftgate.workflows.cycle.labeling import Labeling, gather_labels
from driftgate.workflows.cycle.material import Material, load_material
from driftgate.workflows.cycle.situation import Situation
from driftgate.workflows.evidence import recent_evidence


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
    trained = train(
        material.lesson, material.trunk, settings.recipe, arms, at.seed, Workers(settings.dask_scheduler)
    )
    evidence = recent_evidence(at.stream, at.tx, at.profile, at.period)
    exported = {name: export(at, material, evidence, name, trained.arms[name]) for name in arms}
    records = {name: _record(at, evidence, name) for name in arms}
    examination = Examination(at, labeling, material, exported[BASELINE])

    leaks = _giveaways(at, material)
    holds = [_giveaway_in_words(leaks)] if leaks else []
    notes = (
        [f"It was trained from scratch, because {labeling.cold_because}."]
        if at.live and labeling.cold_because
        else []
    )
    if found := labeling.contradiction:
        (holds if found.action == "hold" else notes).append(_contradiction_in_words(at, found))
    ruling = _rule(at, material, records, lambda name: examination.examine(exported[name]), arm, holds)
    ruling = replace(ruling, reasons=[*ruling.reasons, *notes])

    card = model_card(at, labeling, material, records, exported[ruling.arm])
    evasion = [asdict(each) for each in examination.evasion[ruling.arm]]
    card |= {"training": trained.details, "giveaways": leaks, "evasion": evasion}
    bundles = {
        name: each.bundle.pack(compress=False) for name, each in exported.items() if name != ruling.arm
    }
    chosen = exported[ruling.arm].bundle
    manifest = chosen.manifest.model_copy(update={"card": card, "typical": typical(at.profile, material)})
    bundles[ruling.arm] = Bundle(manifest, chosen.model).pack()
    return Proposal(ruling, card, bundles, trained.trunk, labeling, material.remembered)


def _record(at: Situation, evidence: Sequence[Evidence], arm: str) -> Record:
    classes, live, since_live = at.stream.classes(at.profile), at.live, []
    if live and live.number + 1 < at.number:
        passed_over = versions.get(at.tx, live.number + 1).period
        since_live = [
            each for each in evidence if each.period > passed_over and (each.versions == live.number).all()
        ]
    return Record(
        against_baseline=compare(evidence, arm, BASELINE, classes),
        against_live=compare(since_live, arm, SERVED, classes),
        against_incumbent=compare(evidence, arm, INCUMBENT, classes),
    )


def _rule(
    at: Situation,
    material: Material,
    records: dict[str, Record],
    examine: Callable[[str], Objections],
    asked_for: str | None,
    holds: list[str],
) -> Ruling:
    if asked_for:
        arm, why = asked_for, f"The arm {asked_for} was asked for."
    elif at.live is None:
        arm, why = BASELINE, "The first version is the baseline."
    elif not len(material.lesson.unlabeled.digests):
        arm, why = BASELINE, "No recent row is unlabeled, so the baseline stands."
    else:
        arm = at.stream.settings.default_arm if at.stream.settings.default_arm in records else BASELINE
        why, record = f"The default arm, {arm}, passes every check.", records[arm].against_baseline
        if record.labels and arm != BASELINE:
            why += f" Its record is {in_words(record)}."
        return rule(records, examine, arm, why, holds)
    return rule({arm: records[arm]}, examine, arm, why, holds)


def _giveaways(at: Situation, material: Material) -> list[str]:
    """Among all labels, and among the new ones alone, since a leak may begin late."""
    labeled, classes = material.lesson.labeled, material.lesson.classes
    columns = set(giveaways(labeled.features, labeled.classes, classes).tolist())
    if not labeled.is_new.all():
        new = labeled.is_new
        columns.update(giveaways(labeled.features[new], labeled.classes[new], classes).tolist())
    names = [at.feature_names[column] for column in sorted(columns)]
    sound = {*at.profile.acknowledged_features, *features_of_the_file(at.profile)}
    return [name for name in names if name not in sound]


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
