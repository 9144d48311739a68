"""Runs the gate's vetoes on the very bytes that would be published."""

from functools import cached_property

import numpy as np

from driftgate.bundle import decide
from driftgate.gate import vetoes
from driftgate.gate.decision import Objections
from driftgate.gate.evasion import Evasion, check_evasion, too_easily_evaded, with_clean_features
from driftgate.gate.leash import leash
from driftgate.records import Integers, Mask, Matrix
from driftgate.store import blocks, features
from driftgate.workflows.cycle.executables import file_disguises
from driftgate.workflows.cycle.exporting import Exported
from driftgate.workflows.cycle.labeling import Labeling
from driftgate.workflows.cycle.material import Material
from driftgate.workflows.cycle.situation import Situation
from driftgate.workflows.models import StreamModel, columns_of

PARITY_ROWS = 64
KNOWN_ROWS_OF_A_CLASS = 400
MOST_KNOWN_ROWS = 2000


class Examination:
    def __init__(self, at: Situation, labeling: Labeling, material: Material, baseline: Exported) -> None:
        self.at, self.material, self.baseline = at, material, baseline
        self.classes = at.stream.classes(at.profile)
        rows = _some_of_each_class(at, labeling.memory.learned.classes)
        self.known, self.known_truth = material.remembered[rows], labeling.memory.classes[rows]
        self.evasion: dict[str, list[Evasion]] = {}
        """Of each arm that was examined."""

    def examine(self, arm: Exported) -> Objections:
        on_known = arm.model.predict(self.known).predictions
        found = [*self._parity(arm), *vetoes.collapsed(on_known, self.known_truth, self.classes)]
        found += self._evasion(arm, on_known)
        if arm is not self.baseline:
            found += leash(
                arm.model.predict(self.material.recent).predictions, self._baseline_on_recent, self.classes
            )
        live = self.at.live_model
        if live is None:
            return Objections(found, [])
        found += self._protected(arm.model, live)
        return Objections(found, self._regressions(arm.model, live))

    @cached_property
    def _baseline_on_recent(self) -> Integers:
        return self.baseline.model.predict(self.material.recent).predictions

    def _parity(self, arm: Exported) -> list[str]:
        rows = np.concatenate([self.known[:PARITY_ROWS], self.material.recent[-PARITY_ROWS:]])
        probe = rows[:, columns_of(self.at.feature_names, self.at.profile)]
        return vetoes.export_differs(arm.trained.probabilities(probe), arm.model.predictor.predict(probe))

    def _evasion(self, arm: Exported, on_known: Integers) -> list[str]:
        flagged, limit = self._flagged(on_known), self.at.stream.settings.evasion_limit
        found = self.evasion[arm.bundle.manifest.arm] = check_evasion(
            lambda rows: self._flagged(arm.model.predict(rows).predictions),
            caught=self.known[flagged & self._flagged(self.known_truth)],
            clean=self.known[~flagged & (self.known_truth == self.classes.clean_index)],
            disguises={"clean features added": with_clean_features, **file_disguises(self.at.profile)},
            seed=self.at.seed,
        )
        return [] if limit is None else too_easily_evaded(found, limit)

    def _protected(self, model: StreamModel, live: StreamModel) -> list[str]:
        at, flagged, live_flagged = self.at, [np.zeros(0, bool)], [np.zeros(0, bool)]
        for block in blocks.protected(at.tx):
            rows = features.read_block(at.tx, at.profile, block)
            flagged.append(self._flagged(model.predict(rows).predictions))
            live_flagged.append(self._flagged(live.predict(rows).predictions))
        limit = at.stream.settings.protected_limit
        return vetoes.newly_flags_protected(np.concatenate(flagged), np.concatenate(live_flagged), limit)

    def _regressions(self, model: StreamModel, live: StreamModel) -> list[str]:
        """Both at the live threshold: what a higher one misses is the false-alarm limit's doing, not the model's."""
        threshold, held_out = live.predictor.manifest.threshold, self.material.held_out

        def verdicts(rows: Matrix) -> list[Integers]:
            return [
                decide(each.predict(rows).probabilities, self.classes, threshold) for each in (model, live)
            ]

        flagged, live_flagged = map(self._flagged, verdicts(self.known[self._flagged(self.known_truth)]))
        on_held_out, live_on_held_out = verdicts(held_out)
        return [
            *vetoes.newly_misses(flagged, live_flagged, self.at.stream.settings.newly_missed_limit),
            *vetoes.worse_on_holdout(on_held_out, live_on_held_out, self.material.held_out_truth),
        ]

    def _flagged(self, predictions: Integers) -> Mask:
        return np.isin(predictions, self.classes.malicious_indices)


def _some_of_each_class(at: Situation, classes: Integers) -> Integers:
    groups = [np.flatnonzero(classes == index) for index in np.unique(classes)]
    each = min(KNOWN_ROWS_OF_A_CLASS, at.row_limit(MOST_KNOWN_ROWS) // len(groups) + 1)
    rows = np.concatenate([group[at.sample(len(group), each)] for group in groups])
    return np.random.default_rng(at.seed).permutation(rows)
