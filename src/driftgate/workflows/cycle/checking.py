"""The last check: runs the gate on the very bytes that would be published, beside the live version."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from driftgate.card import Check, Evasion
from driftgate.gate import vetoes
from driftgate.gate.evasion import check_evasion, measure_evasion
from driftgate.gate.label_leaks import check_label_leaks, leaking_features
from driftgate.gate.vetoes import check_distance
from driftgate.grafts import additive_features, grafted
from driftgate.records import Integers, Mask
from driftgate.workflows.cycle.executables import features_of_the_file, file_disguises
from driftgate.workflows.cycle.inputs import CycleInputs
from driftgate.workflows.cycle.live_comparison import LiveComparison, Protected
from driftgate.workflows.cycle.training import Attempt, Exported
from driftgate.workflows.snapshot.models import StreamModel, columns_of

PARITY_ROWS = 64
KNOWN_ROWS_OF_A_CLASS = 400
MOST_KNOWN_ROWS = 2000


@dataclass(frozen=True)
class Findings:
    checks: list[Check]
    evasion: list[Evasion]
    slide: dict[str, float]


class Examination:
    """Of the arms of one attempt."""

    def __init__(
        self, inputs: CycleInputs, attempt: Attempt, baseline: Exported, protected: Protected
    ) -> None:
        self.inputs, self.attempt, self.baseline, self.protected = inputs, attempt, baseline, protected
        self.classes, memory = inputs.classes, attempt.labels.memory
        rows = _some_of_each_class(memory.learned.classes, inputs.seed)
        self.known, self.known_truth = attempt.features[rows], memory.classes[rows]
        self.comparison = (
            LiveComparison(inputs, inputs.live, memory, attempt.features) if inputs.live else None
        )

    def examine(self, arm: Exported) -> Findings:
        inputs, on_known = self.inputs, arm.model.predict(self.known).predictions
        live = inputs.live.model if inputs.live else None
        live_on_known = live.predict(self.known).predictions if live else None
        checks = [self._export(arm), vetoes.check_collapse(on_known, live_on_known, self.classes)]
        checks.append(check_label_leaks(self.giveaways))
        evasion, limit = self._evasion(arm.model, on_known), inputs.settings.evasion_limit
        if limit is not None or self.attempt.trained.details["hardening"]:
            before = self._evasion(live, live_on_known) if live and live_on_known is not None else []
            of_live = {each.disguise: each for each in before}
            checks += [check_evasion(each, of_live.get(each.disguise), limit) for each in evasion]
        on_traffic = arm.model.predict(inputs.traffic.features)
        if arm is not self.baseline:
            checks.append(check_distance(on_traffic.predictions, self._baseline_on_traffic, self.classes))
        if not self.comparison:
            return Findings(checks, evasion, {})
        beside_live, slide = self.comparison.check(arm.model, on_traffic)
        return Findings(
            [*beside_live, *self.comparison.check_protected(arm.model, self.protected), *checks],
            evasion,
            slide,
        )

    @cached_property
    def giveaways(self) -> list[str]:
        """Among all labels, and among the new ones alone, since a leak may begin late."""
        labeled, classes, profile = (
            self.attempt.training_set.labeled,
            self.attempt.training_set.classes,
            self.inputs.profile,
        )
        columns = set(leaking_features(labeled.features, labeled.classes, classes).tolist())
        if not (new := labeled.is_new).all():
            columns.update(leaking_features(labeled.features[new], labeled.classes[new], classes).tolist())
        sound = {*profile.acknowledged_features, *features_of_the_file(profile)}
        names = [
            *(self.inputs.feature_names[column] for column in sorted(columns)),
            *self.inputs.strings.giveaways,
        ]
        return [name for name in names if name not in sound]

    @cached_property
    def _is_additive(self) -> Mask:
        """Where no feature can be added to, the check assumes the worst: that all can."""
        found = additive_features(self.known)
        return found if found.any() else ~found

    @cached_property
    def _baseline_on_traffic(self) -> Integers:
        return self.baseline.model.predict(self.inputs.traffic.features).predictions

    def _export(self, arm: Exported) -> Check:
        rows = np.concatenate([self.known[:PARITY_ROWS], self.inputs.traffic.features[-PARITY_ROWS:]])
        probe = rows[:, columns_of(self.inputs.feature_names, self.inputs.profile)]
        return vetoes.check_export(
            arm.trained.probabilities(probe), arm.model.predictor.predict(probe).probabilities
        )

    def _evasion(self, model: StreamModel, on_known: Integers) -> list[Evasion]:
        flagged = self._flagged(on_known)
        return measure_evasion(
            lambda rows: self._flagged(model.predict(rows).predictions),
            caught=self.known[flagged & self._flagged(self.known_truth)],
            clean=self.known[~flagged & (self.known_truth == self.classes.clean_index)],
            disguises={
                "clean features added": partial(grafted, is_additive=self._is_additive),
                **file_disguises(self.inputs.profile),
            },
            seed=self.inputs.seed,
        )

    def _flagged(self, predictions: Integers) -> Mask:
        return np.isin(predictions, self.classes.malicious_indices)


def _some_of_each_class(classes: Integers, seed: int) -> Integers:
    rng, groups = (
        np.random.default_rng(seed),
        [np.flatnonzero(classes == index) for index in np.unique(classes)],
    )
    each = min(KNOWN_ROWS_OF_A_CLASS, MOST_KNOWN_ROWS // len(groups) + 1)
    return rng.permutation(np.concatenate([rng.permutation(group)[:each] for group in groups]))
