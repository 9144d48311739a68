"""Exports an arm, and runs the gate's checks on the very bytes that would be published."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from driftgate.bundle import Bundle, Manifest, sha256
from driftgate.gate import vetoes
from driftgate.gate.comparison import compare
from driftgate.gate.decision import Candidate
from driftgate.gate.evidence import Evidence
from driftgate.gate.false_alarms import FalseAlarms, set_threshold
from driftgate.gate.leash import leash
from driftgate.learning.model import Model
from driftgate.records import BASELINE, INCUMBENT, SERVED, Floats, Integers, Mask
from driftgate.store import blocks, features, versions
from driftgate.workflows.cycle.labeling import Labeling
from driftgate.workflows.cycle.material import Material
from driftgate.workflows.cycle.situation import Situation
from driftgate.workflows.evidence import recent_evidence
from driftgate.workflows.models import StreamModel, columns_of, for_stream

PARITY_ROWS = 128
KNOWN_ROWS_OF_A_CLASS = 500
MOST_KNOWN_ROWS = 2000


@dataclass(frozen=True)
class Examined:
    bundle: Bundle
    false_alarms: FalseAlarms | None
    candidate: Candidate


class Examination:
    """What every arm of a cycle is checked against. Examine the baseline first."""

    def __init__(self, at: Situation, labeling: Labeling, material: Material) -> None:
        self.at, self.material, self.classes = at, material, at.stream.classes(at.profile)
        self.columns = columns_of(at.feature_names, at.profile)
        memory = labeling.memory
        known = _some_of_each_class(at, memory.classes, ~memory.is_held_out)
        self.known, self.known_truth = material.remembered[known], memory.classes[known]
        self.known_malware = self._flagged(self.known_truth)
        self.held_out, self.held_out_truth = (
            material.remembered[memory.is_held_out],
            memory.classes[memory.is_held_out],
        )
        self.evidence = recent_evidence(at.stream, at.tx, at.profile, at.period)
        self.live_rules = at.live_model if not _overrules_old_labels(labeling) else None
        if self.live_rules:
            self.live_on_known = self.live_rules.predict(self.known).predictions
            self.live_on_held_out = self.live_rules.predict(self.held_out).predictions
        self.baseline_on_recent: Integers | None = None

    def examine(self, arm: str, trained: Model) -> Examined:
        false_alarms = self._false_alarms(trained)
        bundle = self._bundle(arm, trained, false_alarms.threshold if false_alarms else 0.5)
        model = for_stream(bundle, self.at.profile)
        on_known, on_recent = (model.predict(rows).predictions for rows in (self.known, self.material.recent))
        if arm == BASELINE:
            self.baseline_on_recent = on_recent
        assert self.baseline_on_recent is not None
        probe = np.concatenate([self.known[:PARITY_ROWS], self.material.recent[:PARITY_ROWS]])[
            :, self.columns
        ]
        found = [
            *vetoes.export_differs(trained.probabilities(probe), model.predictor.predict(probe)),
            *vetoes.collapsed(on_known, self.known_truth, self.classes),
            *(leash(on_recent, self.baseline_on_recent, self.classes) if arm != BASELINE else ()),
            *self._protected(model),
        ]
        candidate = Candidate(
            arm=arm,
            vetoes=found,
            regressions=list(self._regressions(model, on_known)),
            against_baseline=compare(self.evidence, arm, BASELINE, self.classes),
            against_live=compare(self._while_live_was_stale(), arm, SERVED, self.classes),
            against_incumbent=compare(self.evidence, arm, INCUMBENT, self.classes),
        )
        return Examined(bundle, false_alarms, candidate)

    def _bundle(self, arm: str, trained: Model, threshold: float) -> Bundle:
        graph, classes = trained.export(threshold), self.material.lesson.classes
        manifest = Manifest(
            stream=self.at.stream.name,
            arm=arm,
            features=self.at.feature_names,
            classes=classes.names,
            clean_class=classes.clean,
            grey_classes=classes.grey,
            threshold=threshold,
            absent_is_zero=self.at.profile.absent_is_zero,
            extractor=self.at.profile.extractor,
            model_sha256=sha256(graph),
        )
        return Bundle(manifest, graph)

    def _false_alarms(self, trained: Model) -> FalseAlarms | None:
        """From held-out rows as this model scores them, and random picks as they were scored at the time."""
        malicious = self.material.lesson.classes.malicious_indices
        if not malicious:
            return None
        clean = self.held_out[self.held_out_truth == self.classes.clean_index][:, self.columns]
        scores = trained.probabilities(clean)[:, malicious].sum(axis=1) if len(clean) else np.zeros(0)
        picked_scores, picked_weights = self._clean_random_picks()
        weights = np.concatenate([np.ones(len(scores)), picked_weights])
        return set_threshold(
            np.concatenate([scores, picked_scores]), weights, self.at.stream.settings.false_alarm_limit
        )

    def _clean_random_picks(self) -> tuple[Floats, Floats]:
        scores, weights = [np.zeros(0)], [np.zeros(0)]
        for period in self.evidence:
            chosen = (period.pick_probabilities < 1) & (period.truth == self.classes.clean_index)
            scores.append(
                period.probabilities[period.labeled[chosen]][:, self.classes.malicious_indices].sum(axis=1)
            )
            weights.append(period.weights[chosen])
        weight = np.concatenate(weights)
        return np.concatenate(scores), weight / weight.mean() if len(weight) else weight

    def _protected(self, model: StreamModel) -> list[str]:
        at, flagged, live_flagged = self.at, [np.zeros(0, bool)], [np.zeros(0, bool)]
        if at.live_model is None:
            return []
        for block in blocks.protected(at.tx):
            rows = features.read_block(at.tx, at.profile, block)
            flagged.append(self._flagged(model.predict(rows).predictions))
            live_flagged.append(self._flagged(at.live_model.predict(rows).predictions))
        limit = at.stream.settings.protected_limit
        return vetoes.newly_flags_protected(np.concatenate(flagged), np.concatenate(live_flagged), limit)

    def _regressions(self, model: StreamModel, on_known: Integers) -> Iterator[str]:
        if not self.live_rules:
            return
        flagged, live_flagged = (
            self._flagged(each[self.known_malware]) for each in (on_known, self.live_on_known)
        )
        yield from vetoes.newly_misses(flagged, live_flagged, self.at.stream.settings.newly_missed_limit)
        on_held_out = model.predict(self.held_out).predictions
        yield from vetoes.worse_on_holdout(on_held_out, self.live_on_held_out, self.held_out_truth)

    def _while_live_was_stale(self) -> Sequence[Evidence]:
        """Periods in which the arms were newer than the version that is live now."""
        live = self.at.live
        if live is None or live.number + 1 == self.at.number:
            return []
        passed_over = versions.get(self.at.tx, live.number + 1).period
        return [
            each
            for each in self.evidence
            if each.period > passed_over and (each.versions == live.number).all()
        ]

    def _flagged(self, predictions: Integers) -> Mask:
        return np.isin(predictions, self.classes.malicious_indices)


def _overrules_old_labels(labeling: Labeling) -> bool:
    return labeling.contradiction is not None and labeling.contradiction.action == "accept"


def _some_of_each_class(at: Situation, classes: Integers, among: Mask) -> Integers:
    groups = [np.flatnonzero(among & (classes == index)) for index in np.unique(classes[among])]
    each = min(KNOWN_ROWS_OF_A_CLASS, at.row_limit(MOST_KNOWN_ROWS) // len(groups) + 1)
    rows = np.concatenate([group[at.sample(len(group), each)] for group in groups])
    return np.random.default_rng(at.seed).permutation(rows)
