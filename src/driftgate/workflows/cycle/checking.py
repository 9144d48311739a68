"""The last check: runs the gate on the very bytes that would be published, beside the live version."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftgate.bundle import Scores, decide
from driftgate.card import Check, Evasion
from driftgate.distances import squared_distances
from driftgate.gate import agreement, flips, questions, vetoes
from driftgate.gate.evasion import check_evasion, measure_evasion, with_clean_features
from driftgate.gate.giveaway import check_giveaways, giveaways
from driftgate.gate.leash import check_leash
from driftgate.gate.reference import Paired, check_reference, check_reversal, limits
from driftgate.gate.sampling import FAIR
from driftgate.metrics import places_in_groups, true_verdicts, verdicts
from driftgate.records import ABSENT, Integers, Mask, Matrix, Sampling
from driftgate.store.memory import Memory
from driftgate.workflows.cycle.executables import features_of_the_file, file_disguises
from driftgate.workflows.cycle.inputs import CycleInputs, Loaded
from driftgate.workflows.cycle.training import Attempt, Exported, has_new_rule
from driftgate.workflows.models import StreamModel, columns_of

PARITY_ROWS = 64
KNOWN_ROWS_OF_A_CLASS = 400
MOST_KNOWN_ROWS = 2000
MOST_LABELS_CHECKED = 5000
MOST_NEIGHBOURS = 2000
MOST_COPIES = 0.005
"""The share of the traffic that copies of one row count for. More would let one flood decide everything."""

Protected = Callable[[], Iterator[Matrix]]
"""Gives the protected set a block at a time, since it may be of any size."""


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
        self.beside = inputs.live and BesideLive(inputs, inputs.live, memory, attempt.features)

    def examine(self, arm: Exported) -> Findings:
        inputs, on_known = self.inputs, arm.model.predict(self.known).predictions
        live = inputs.live.model if inputs.live else None
        live_on_known = live.predict(self.known).predictions if live else None
        checks = [self._export(arm), vetoes.check_collapse(on_known, live_on_known, self.classes)]
        checks.append(check_giveaways(self.giveaways))
        evasion, limit = self._evasion(arm.model, on_known), inputs.settings.evasion_limit
        if limit is not None:
            before = self._evasion(live, live_on_known) if live and live_on_known is not None else []
            of_live = {each.disguise: each for each in before}
            checks += [check_evasion(each, of_live.get(each.disguise), limit) for each in evasion]
        on_traffic = arm.model.predict(inputs.traffic.features).predictions
        if arm is not self.baseline:
            checks.append(check_leash(on_traffic, self._baseline_on_traffic, self.classes))
        if not self.beside:
            return Findings(checks, evasion, {})
        beside_live, slide = self.beside.check(arm.model, on_traffic)
        return Findings([*beside_live, *self._protected(arm.model, self.beside), *checks], evasion, slide)

    @cached_property
    def giveaways(self) -> list[str]:
        """Among all labels, and among the new ones alone, since a leak may begin late."""
        labeled, classes, profile = (
            self.attempt.lesson.labeled,
            self.attempt.lesson.classes,
            self.inputs.profile,
        )
        columns = set(giveaways(labeled.features, labeled.classes, classes).tolist())
        if not (new := labeled.is_new).all():
            columns.update(giveaways(labeled.features[new], labeled.classes[new], classes).tolist())
        sound = {*profile.acknowledged_features, *features_of_the_file(profile)}
        return [
            name for column in sorted(columns) if (name := self.inputs.feature_names[column]) not in sound
        ]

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
            disguises={"clean features added": with_clean_features, **file_disguises(self.inputs.profile)},
            seed=self.inputs.seed,
        )

    def _protected(self, model: StreamModel, beside: "BesideLive") -> list[Check]:
        pairs = [
            [self._flagged(each.predict(rows).predictions) for each in (model, beside.live.model)]
            for rows in self.protected()
        ]
        if not pairs:
            return []
        flagged, live_flagged = np.concatenate(pairs, axis=1)
        return [vetoes.check_protected(flagged, live_flagged, self.inputs.settings.protected_limit)]

    def _flagged(self, predictions: Integers) -> Mask:
        return np.isin(predictions, self.classes.malicious_indices)


class BesideLive:
    """Sets models that were trained on these labels beside the live version."""

    def __init__(self, inputs: CycleInputs, live: Loaded, memory: Memory, features: Matrix) -> None:
        self.inputs, self.live, self.memory, self.features = inputs, live, memory, features
        self.classes = inputs.classes
        self.truth = true_verdicts(memory.classes, self.classes)
        digests = inputs.traffic.digests
        self.counted = np.flatnonzero(places_in_groups(digests) < MOST_COPIES * len(digests))
        # A correction contradicts the live version by its nature, as a report does.
        is_asked = ~np.isin(memory.keys, live.memory.keys) & (memory.sampling != Sampling.REPORTED)
        is_asked &= (memory.seen_by > live.version.number) & (self.truth != ABSENT)
        self.asked_rows = self._some(is_asked, MOST_LABELS_CHECKED)

    def check(self, model: StreamModel, on_traffic: Integers) -> tuple[list[Check], dict[str, float]]:
        """on_traffic: its predictions. Also gives the slide."""
        inputs, reference = self.inputs, self.inputs.reference
        allowed, threshold = limits(self.classes, inputs.policy), model.predictor.manifest.threshold
        on_reference = Paired(
            self._verdicts(model, reference.features),
            self._live_verdicts(self._live_on_reference, threshold),
            true_verdicts(reference.labels.classes, self.classes),
        )
        slide = {} if has_new_rule(inputs) else self.live.version.card.slide
        stands = ~reference.is_corrected
        checks, slide = check_reference(
            on_reference[stands], reference.labels.is_held_out[stands], allowed, slide
        )
        checks = [*agreement.check_agreement(self.asked, inputs.calendar.name), *checks]
        checks += check_reversal(on_reference, len(self.live.memory))

        vouches = agreement.may_vouch(self.asked, self.live.version.card.checks)
        rows = self.asked_rows[vouches]
        sample = Paired(
            self._verdicts(model, self.features[rows]), self.asked.live[vouches], self.truth[rows]
        )
        is_believed = np.ones(len(self.memory), bool)
        is_believed[self.asked_rows[~vouches]] = False
        traffic = self._traffic(on_traffic, threshold, is_believed)
        if any(each.card.needs_labels and each.period < inputs.period for each in inputs.waiting):
            traffic = self._with_neighbours(traffic, is_believed)
        usual = flips.usual_flips([each.card.checks for each in inputs.earlier])
        harms = flips.estimate_harm(
            traffic,
            sample,
            flips.caution(self.classes),
            is_untaught=bool(self.memory.is_in(self.live.memory).all()),
        )
        return [*checks, *flips.check_flips(harms, allowed, usual)], slide

    def settle(self, held: Loaded) -> questions.Answer:
        memory, inputs = self.memory, self.inputs
        is_later = (memory.seen_by > held.version.number) & ~memory.is_in(held.memory)
        rows = self._some(
            is_later & np.isin(memory.sampling, (*FAIR, Sampling.QUESTION)), MOST_LABELS_CHECKED
        )
        new, live = (self._verdicts(each.model, self.features[rows]) for each in (held, self.live))
        later = Paired(new, live, self.truth[rows])
        on_traffic = held.model.predict(inputs.traffic.features).predictions
        traffic = self._traffic(on_traffic, held.model.predictor.manifest.threshold, is_later)
        return questions.settle(held.version.card.objections, traffic, later, self.classes, inputs.policy)

    def disputed(self, among: Mask) -> Mask:
        """Of these labels, those that the live version has not learned and does not firmly agree with: [labels]

        A wrong label that agrees with a doubtful verdict would only confirm the live version in its mistake.
        """
        found: Mask = among & ~self.memory.is_in(self.live.memory) & (self.truth != ABSENT)
        scores = self.live.model.predict(self.features[found])
        differs = verdicts(scores.predictions, self.classes) != self.truth[found]
        found[found] = differs | (scores.probabilities.max(axis=1) < agreement.SURE)
        return found

    def reversed_by(self, model: StreamModel) -> Mask:
        """The trusted labels that the live version gets right and this model does not: [labels]"""
        new, live = (self._verdicts(each, self.features) for each in (model, self.live.model))
        return np.asarray(self.memory.is_in(self.live.memory) & (live == self.truth) & (new != self.truth))

    @cached_property
    def asked(self) -> agreement.AskedLabels:
        rows, model = self.asked_rows, self.live.model
        scores = model.predict(self.features[rows])
        is_sure = (scores.probabilities.max(axis=1) >= agreement.SURE) & (scores.unfamiliarity <= 1)
        is_sure &= np.isin(self.memory.classes[rows], model.classes)
        said = verdicts(scores.predictions, self.classes)
        return agreement.AskedLabels(
            self.memory.periods[rows], self.memory.sampling[rows], self.truth[rows], said, is_sure
        )

    @cached_property
    def _live_on_reference(self) -> Scores:
        return self.live.model.predict(self.inputs.reference.features)

    @cached_property
    def _live_on_traffic(self) -> Scores:
        return self.live.model.predict(self.inputs.traffic.features)

    def _traffic(self, predictions: Integers, threshold: float, is_believed: Mask) -> Paired:
        """The recent rows that count, with the newest of these labels where one has the same features."""
        order = np.flatnonzero(is_believed)[np.argsort(self.memory.seen_by[is_believed], kind="stable")]
        known = dict(zip(self.memory.digests[order].tolist(), self.truth[order].tolist(), strict=True))
        truth = np.array(
            [known.get(digest, ABSENT) for digest in self.inputs.traffic.digests.tolist()], np.int64
        )
        live = self._live_verdicts(self._live_on_traffic, threshold)
        return Paired(verdicts(predictions, self.classes), live, truth)[self.counted]

    def _with_neighbours(self, traffic: Paired, is_believed: Mask) -> Paired:
        """Nobody has answered the gate, so each flip without a label takes that of the nearest labeled row."""
        unknown = np.flatnonzero((traffic.new != traffic.live) & (traffic.truth == ABSENT))
        is_new, is_believed = ~self.memory.is_in(self.live.memory), is_believed & (self.truth != ABSENT)
        rows = np.concatenate(
            [self._some(is_believed & which, MOST_NEIGHBOURS) for which in (is_new, ~is_new)]
        )
        if not len(rows):
            return traffic
        flipped, rng = (
            self.inputs.traffic.features[self.counted[unknown]],
            np.random.default_rng(self.inputs.seed),
        )
        truth = traffic.truth.copy()
        truth[unknown] = self.truth[rows][
            squared_distances(flipped, self.features[rows], rng)[1].argmin(axis=1)
        ]
        return Paired(traffic.new, traffic.live, truth)

    def _verdicts(self, model: StreamModel, features: Matrix) -> Integers:
        return verdicts(model.predict(features).predictions, self.classes)

    def _live_verdicts(self, scores: Scores, threshold: float) -> Integers:
        """What a person's new limit or classes cost is not the new model's fault, so the live one bears them too."""
        said = (
            decide(scores.probabilities, self.classes, threshold)
            if has_new_rule(self.inputs)
            else scores.predictions
        )
        return verdicts(said, self.classes)

    def _some(self, which: Mask, most: int) -> Integers:
        return np.sort(np.random.default_rng(self.inputs.seed).permutation(np.flatnonzero(which))[:most])


def _some_of_each_class(classes: Integers, seed: int) -> Integers:
    rng, groups = (
        np.random.default_rng(seed),
        [np.flatnonzero(classes == index) for index in np.unique(classes)],
    )
    each = min(KNOWN_ROWS_OF_A_CLASS, MOST_KNOWN_ROWS // len(groups) + 1)
    return rng.permutation(np.concatenate([rng.permutation(group)[:each] for group in groups]))
