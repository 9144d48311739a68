"""From a cycle's inputs to the version that it proposes. Nothing here reads or writes."""

from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.metadata import version

import numpy as np

from driftgate.bundle import Bundle
from driftgate.card import Change, ModelCard, Window
from driftgate.gate.agreement import contradicting_periods
from driftgate.gate.comparison import compare
from driftgate.gate.decision import Record, Ruling, in_words, rule
from driftgate.gate.reference import goes_against_reference, is_of_the_reference, limits
from driftgate.phrases import counted
from driftgate.records import BASELINE, INCUMBENT, SERVED, Matrix, Sampling
from driftgate.workflows.cycle.checking import Examination, Findings
from driftgate.workflows.cycle.executables import typical
from driftgate.workflows.cycle.inputs import CycleInputs
from driftgate.workflows.cycle.labels import ChosenLabels, without
from driftgate.workflows.cycle.live_comparison import LiveComparison, Protected
from driftgate.workflows.cycle.training import Attempt, Exported, export, train_arms
from driftgate.workflows.snapshot.models import LoadedVersion

LIBRARIES = ("driftgate", "torch", "lightgbm", "scikit-learn", "numpy", "onnx", "onnxruntime")
PATIENCE = 2
"""Periods for which labels that stopped a version may wait for others to bear them out."""


@dataclass(frozen=True)
class Proposal:
    ruling: Ruling
    card: ModelCard
    bundles: dict[str, bytes]
    trunk: bytes
    labels: ChosenLabels
    features: Matrix
    """[labels, the stream's features]"""


def propose(
    inputs: CycleInputs, protected: Protected, arm: str | None, refuted: LoadedVersion | None
) -> Proposal | None:
    """None while the labels have fewer than two classes. refuted: a held version that labels spoke against

    It learns from all the labels, except those that other labels have refuted. If that fails, and earlier cycles
    failed on labels that nothing has borne out since, it tries again without those.
    """
    labels, memory = inputs.labels, inputs.labels.memory
    if inputs.live is None:
        return _try(inputs, labels, protected, arm)
    comparison = LiveComparison(inputs, inputs.live, memory, inputs.labeled_features)
    if anew := _after_reversal(inputs, comparison):
        return _try(inputs, anew, protected, arm)
    failed = [each for each in inputs.waiting if each.card.objections and not each.card.giveaways]
    is_suspect = np.isin(
        memory.seen_by, [v.number for v in failed if refuted or v.period <= inputs.period - PATIENCE]
    )
    if refuted:  # further reports that say the same as it did are no better
        is_suspect |= comparison.agrees_with(
            refuted.model, (memory.sampling == Sampling.REPORTED) & ~memory.is_initial
        )
    disputed = comparison.disputed(is_suspect)
    fewer = without(labels, disputed, inputs.trusted) if disputed.any() else None
    if not refuted and not contradicting_periods(comparison.asked):
        # A group that has changed its class is learned only once its old labels are out of the way.
        labels = replace(labels, memory=memory[~comparison.outvoted()])
    first = _try(inputs, fewer if fewer and refuted else labels, protected, arm)
    if refuted or not (first and fewer) or first.ruling.decision == "promoted":
        return first
    second = _try(inputs, fewer, protected, arm)
    return second if second and second.ruling.decision == "promoted" else first


def _after_reversal(inputs: CycleInputs, comparison: LiveComparison) -> ChosenLabels | None:
    """If period after period contradicts the live version, old and new labels cannot both be learned."""
    periods, memory = contradicting_periods(comparison.asked), inputs.labels.memory
    if len(periods) < 2 or periods[-1] != comparison.asked.periods.max():
        return None
    if not (memory.seen_by[memory.periods == periods[-1]] == inputs.number).any():
        return None
    since = memory[(memory.periods >= periods[0]) & ~memory.is_in(inputs.trusted)]
    if len(np.unique(since.learned.classes)) < 2:
        return None
    why = f"the labels since {inputs.calendar.name(periods[0])} go on contradicting the earlier ones"
    return replace(inputs.labels, memory=since, cold_because=why)


def _try(
    inputs: CycleInputs, labels: ChosenLabels, protected: Protected, asked_for: str | None
) -> Proposal | None:
    if len(np.unique(labels.memory.learned.classes)) < 2:
        return None
    arms = list(dict.fromkeys([BASELINE, *inputs.settings.arms, asked_for or BASELINE]))
    attempt = train_arms(inputs, labels, arms)
    exported = {name: export(inputs, attempt, name) for name in arms}
    records = {name: _record(inputs, name) for name in arms}
    examination = Examination(inputs, attempt, exported[BASELINE], protected)
    examine = cache(lambda name: examination.examine(exported[name]))
    arm, why, is_open = _first_in_line(inputs, records, asked_for)
    ruling = rule(
        records if is_open else {arm: records[arm]},
        lambda name: examine(name).checks,
        arm,
        why,
        has_new_labels=not labels.memory.is_in(inputs.trusted).all(),
    )

    chosen, findings, notes = exported[ruling.arm], examine(ruling.arm), _notes(inputs, labels)
    if any(is_of_the_reference(check) and check.result != "passed" for check in ruling.checks):
        findings = replace(findings, slide={})  # it goes live only once that loss has been accepted
    if examination.comparison and goes_against_reference(
        ruling.checks, limits(inputs.classes, inputs.policy)
    ):
        labels = _after_change(inputs, labels, examination.comparison, chosen)
        discarded = int(
            (
                ~np.isin(inputs.trusted.keys, labels.memory.keys) & inputs.trusted.is_in(inputs.labels.memory)
            ).sum()
        )
        if discarded:
            notes.append(
                f"If it goes live, {counted(discarded, 'earlier label')} that it goes against will count no more."
            )
    ruling = replace(ruling, reasons=[*ruling.reasons, *notes])
    card = _card(
        inputs, replace(attempt, labels=labels), ruling, records, chosen, findings, examination.giveaways
    )
    bundles = {
        name: each.bundle.pack(compress=False) for name, each in exported.items() if name != ruling.arm
    }
    facts = {"card": card.model_dump(mode="json"), "typical": typical(inputs.profile, attempt)}
    bundles[ruling.arm] = Bundle(chosen.bundle.manifest.model_copy(update=facts), chosen.bundle.model).pack()
    return Proposal(ruling, card, bundles, attempt.trained.trunk, labels, inputs.features_of(labels.memory))


def _after_change(
    inputs: CycleInputs, labels: ChosenLabels, comparison: LiveComparison, chosen: Exported
) -> ChosenLabels:
    """One that fails on the reference goes live only if the stream has changed, so it leaves stale labels behind."""
    memory = labels.memory
    first = memory.periods[~memory.is_in(inputs.trusted)].min(initial=inputs.period)
    change = Change(int(first), inputs.number, comparison.live.version.number)
    return replace(labels, memory=memory[~comparison.reversed_by(chosen.model)], change=change)


def _record(inputs: CycleInputs, arm: str) -> Record:
    evidence, live, since_live = inputs.evidence, inputs.live, []
    if live and inputs.waiting:
        since_live = [
            each
            for each in evidence
            if each.period > inputs.waiting[0].period and (each.versions == live.version.number).all()
        ]
    beside = partial(compare, model=arm, classes=inputs.classes, limit=inputs.settings.false_alarm_limit)
    return Record(
        against_baseline=beside(evidence, against=BASELINE),
        against_live=beside(since_live, against=SERVED),
        against_incumbent=beside(evidence, against=INCUMBENT),
        against_default=beside(evidence, against=inputs.settings.default_arm),
    )


def _first_in_line(
    inputs: CycleInputs, records: dict[str, Record], asked_for: str | None
) -> tuple[str, str, bool]:
    """-> the arm, the reason to give if it passes, and whether other arms may compete"""
    if asked_for:
        return asked_for, f"The arm {asked_for} was asked for.", False
    if inputs.live is None:
        return BASELINE, "The first version is the baseline.", False
    if not len(inputs.unlabeled.digests):
        return BASELINE, "No recent row is unlabeled, so the baseline stands.", False
    arm = inputs.settings.default_arm if inputs.settings.default_arm in records else BASELINE
    why, record = f"The default arm, {arm}, is within the limit of each check.", records[arm].against_baseline
    if record.labels and arm != BASELINE:
        why += f" Its record is {in_words(record)}."
    return arm, why, True


def _notes(inputs: CycleInputs, labels: ChosenLabels) -> list[str]:
    notes = []
    if inputs.number > 1 and labels.cold_because:
        notes.append(f"It was trained from scratch, because {labels.cold_because}.")
    if "set aside" in labels.roles:
        notes.append(set_aside_in_words(inputs, labels))
    return notes


def set_aside_in_words(inputs: CycleInputs, labels: ChosenLabels) -> str:
    keys, memory = labels.roles["set aside"], inputs.labels.memory
    periods = ", ".join(
        map(inputs.calendar.name, np.unique(memory.periods[np.isin(memory.keys, keys)])[-5:].tolist())
    )
    return (
        f"{counted(len(keys), 'label')} of {periods} made the model worse, and nothing bore them out, so they were "
        "set aside. A sample counts again once it gets a new label."
    )


def _card(
    inputs: CycleInputs,
    attempt: Attempt,
    ruling: Ruling,
    records: dict[str, Record],
    chosen: Exported,
    findings: Findings,
    giveaways: list[str],
) -> ModelCard:
    labels, training_set, settings, name = (
        attempt.labels,
        attempt.training_set,
        inputs.settings,
        inputs.calendar.name,
    )
    counts = np.bincount(training_set.labeled.classes, minlength=len(training_set.classes.names)).tolist()
    comparisons = [
        each for r in records.values() for each in (r.against_baseline, r.against_live, r.against_incumbent)
    ]
    return ModelCard(
        version=inputs.number,
        parent=inputs.live.version.number if inputs.live and not labels.cold_because else None,
        cold_start_because=labels.cold_because,
        window=Window(name(inputs.period - int(training_set.labeled.ages.max())), name(inputs.period)),
        features=len(training_set.feature_names),
        labels=dict(zip(training_set.classes.names, counts, strict=True)),
        new_labels=int(training_set.labeled.is_new.sum()),
        held_out=int(labels.memory.is_held_out.sum()),
        unlabeled=len(training_set.unlabeled.digests),
        false_alarms=chosen.false_alarms,
        comparisons=[each for each in comparisons if each.labels and each.model != each.against],
        preset=settings.preset,
        settings=settings.recipe.model_dump(mode="json"),
        ignored_features=sorted(settings.ignored_features),
        seed=inputs.seed,
        libraries=_library_versions(),
        training=attempt.trained.details,
        giveaways=giveaways,
        evasion=findings.evasion,
        policy=inputs.policy,
        checks=ruling.checks,
        slide=findings.slide,
        quarantined=inputs.quarantined,
        change=labels.change,
        chosen_settings=sorted(settings.training),
    )


@cache
def _library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}
