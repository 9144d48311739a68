"""Sets a new or a held version beside the live one: on the reference, on recent traffic and on new labels."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from driftgate.bundle import Scores, decide
from driftgate.card import Check
from driftgate.distances import squared_distances
from driftgate.gate import agreement, flips, questions, vetoes
from driftgate.gate.evidence import FAIR
from driftgate.gate.reference import Paired, check_reference, check_reversal, limits
from driftgate.metrics import GREY, malice, places_in_groups, true_verdicts, verdicts
from driftgate.records import ABSENT, Integers, Mask, Matrix, Sampling
from driftgate.store.memory import Memory
from driftgate.workflows.cycle.inputs import CycleInputs
from driftgate.workflows.cycle.training import follows_the_limit, has_new_rule
from driftgate.workflows.snapshot.models import LoadedVersion, StreamModel

MOST_LABELS_CHECKED = 5000
MOST_NEIGHBOURS = 3000
MOST_COPIES = 0.005
"""The share of the traffic that copies of one row count for. More would let one flood decide everything."""

Protected = Callable[[], Iterator[Matrix]]
"""Gives the protected set a block at a time, since it may be of any size."""


class LiveComparison:
    """Sets models that were trained on these labels beside the live version."""

    def __init__(self, inputs: CycleInputs, live: LoadedVersion, memory: Memory, features: Matrix) -> None:
        self.inputs, self.live, self.memory, self.features = inputs, live, memory, features
        self.classes = inputs.classes
        self.truth = true_verdicts(memory.classes, self.classes)
        digests = inputs.traffic.digests
        self.counted = np.flatnonzero(places_in_groups(digests) < MOST_COPIES * len(digests))
        # A correction contradicts the live version by its nature, as a report does.
        is_asked = ~np.isin(memory.keys, live.memory.keys) & (memory.sampling != Sampling.REPORTED)
        is_asked &= (memory.seen_by > live.version.number) & (self.truth != GREY)
        self.asked_rows = self._some(is_asked, MOST_LABELS_CHECKED)

    def check(self, model: StreamModel, on_traffic: Scores) -> tuple[list[Check], dict[str, float]]:
        """Also gives the slide."""
        inputs, reference = self.inputs, self.inputs.reference
        allowed, threshold = limits(self.classes, inputs.policy), model.predictor.manifest.threshold
        on_reference = Paired(
            self._verdicts(model, reference.features),
            self._live_verdicts(self._live_on_reference, threshold),
            true_verdicts(reference.labels.classes, self.classes),
        )
        slide = {} if has_new_rule(inputs) else self.live.version.card.slide
        stands = ~reference.is_corrected
        traffic = self._traffic(on_traffic, threshold, np.zeros(len(self.memory), bool))
        checks, slide = check_reference(
            on_reference[stands],
            reference.labels.is_held_out[stands],
            allowed,
            slide,
            traffic,
            is_disputed=len(self._reports_against) >= agreement.FEWEST_SCATTERED,
        )
        checks = [*agreement.check_agreement(self.asked, self.classes, inputs.calendar.name), *checks]
        checks += self._check_reports()
        checks += check_reversal(on_reference, len(self.live.memory))

        return [*checks, *self._check_flips(model, on_traffic, allowed)], slide

    def check_protected(self, model: StreamModel, protected: Protected) -> list[Check]:
        pairs = [
            [self._verdicts(each, rows) == 1 for each in (model, self.live.model)] for rows in protected()
        ]
        if not (pairs and self.classes.malicious):
            return []
        flagged, live_flagged = np.concatenate(pairs, axis=1)
        return [vetoes.check_protected(flagged, live_flagged, self.inputs.settings.protected_limit)]

    def settle(self, held: LoadedVersion, protected: Protected) -> questions.Answer:
        memory, inputs = self.memory, self.inputs
        is_later = (memory.seen_by > held.version.number) & ~memory.is_in(held.memory)
        rows = self._some(
            is_later & np.isin(memory.sampling, (*FAIR, Sampling.QUESTION)), MOST_LABELS_CHECKED
        )
        new, live = (self._verdicts(each.model, self.features[rows]) for each in (held, self.live))
        on_traffic = held.model.predict(inputs.traffic.features)
        traffic = self._traffic(on_traffic, held.model.predictor.manifest.threshold, is_later)
        later, objections = Paired(new, live, self.truth[rows]), held.version.card.objections
        answer = questions.settle(objections, traffic, later, self.classes, inputs.policy)
        # The protected set may have grown while the version was held.
        vetoed = answer.outcome == "confirmed" and any(
            check.result != "passed" for check in self.check_protected(held.model, protected)
        )
        return replace(answer, outcome="open") if vetoed else answer

    def agrees_with(self, model: StreamModel, among: Mask) -> Mask:
        """Of these labels, those that the model gets right: [labels]"""
        found: Mask = among.copy()
        found[among] = self._verdicts(model, self.features[among]) == self.truth[among]
        return found

    def disputed(self, among: Mask) -> Mask:
        """Of these labels, those that the live version has not learned and does not firmly agree with: [labels]

        A wrong label that agrees with a doubtful verdict would only confirm the live version in its mistake.
        """
        found: Mask = among & ~self.memory.is_in(self.live.memory) & (self.truth != GREY)
        scores = self.live.model.predict(self.features[found])
        differs = verdicts(scores.predictions, self.classes) != self.truth[found]
        found[found] = differs | ~_is_sure(scores)
        return found

    def outvoted(self) -> Mask:
        """The trusted labels of a group to which the newest fair labels give another verdict: [labels]"""
        asked, found = self.asked, np.zeros(len(self.memory), bool)
        is_recent = agreement.latest_if_at_odds(asked)
        for verdict in np.unique(asked.live[asked.is_contradicted & is_recent]):
            old = self._some(self.memory.is_in(self.live.memory) & (self.truth == verdict), MOST_NEIGHBOURS)
            if len(old) > agreement.NEIGHBOURS:
                recent, rng = (
                    self.features[self.asked_rows[is_recent]],
                    np.random.default_rng(self.inputs.seed),
                )
                differs = (asked.truth != verdict)[is_recent]
                is_against = differs & (asked.live == verdict)[is_recent]
                found[old] = agreement.outvoted(
                    *squared_distances(self.features[old], recent, rng), differs, is_against
                )
        return found

    def reversed_by(self, model: StreamModel) -> Mask:
        """The trusted labels that the live version gets right and this model does not: [labels]"""
        new, live = (self._verdicts(each, self.features) for each in (model, self.live.model))
        return np.asarray(self.memory.is_in(self.live.memory) & (live == self.truth) & (new != self.truth))

    @cached_property
    def asked(self) -> agreement.AskedLabels:
        rows, model = self.asked_rows, self.live.model
        scores = model.predict(self.features[rows])
        is_sure = _is_sure(scores) & (scores.unfamiliarity <= 1)
        known, counts = np.unique(true_verdicts(self.live.memory.classes, self.classes), return_counts=True)
        is_sure &= np.isin(self.memory.classes[rows], model.classes)
        is_sure &= np.isin(self.truth[rows], known[counts >= agreement.FEWEST_KNOWN])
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

    def _check_flips(self, model: StreamModel, on_traffic: Scores, allowed: dict[str, float]) -> list[Check]:
        inputs, memory = self.inputs, self.memory
        vouches = agreement.may_vouch(self.asked, self.live.version.card.checks)
        # Samples that were withdrawn and ingested again say nothing of the traffic that the live version has not seen.
        withdrawn = self.live.memory.digests[~np.isin(self.live.memory.keys, memory.keys)]
        withdrawn = withdrawn if inputs.labels.cold_because else withdrawn[:0]
        speaks = vouches & ~np.isin(memory.digests[self.asked_rows], withdrawn)
        rows = self.asked_rows[speaks]
        sample = Paired(self._verdicts(model, self.features[rows]), self.asked.live[speaks], self.truth[rows])
        is_believed, is_new = np.ones(len(memory), bool), ~memory.is_in(self.live.memory)
        is_believed[self.asked_rows[~vouches]] = False
        threshold, is_correction = (
            model.predictor.manifest.threshold,
            np.isin(memory.keys, self.live.memory.keys),
        )
        windows = [self._traffic(on_traffic, threshold, is_believed)]
        is_reported = is_new & ((memory.sampling == Sampling.REPORTED) | is_correction)
        is_witness = is_believed & is_new & ~is_correction
        held = [each for each in inputs.waiting if each.card.needs_labels and each.period < inputs.period]
        is_unanswered = bool(held) and not (is_new & (memory.sampling == Sampling.QUESTION)).any()
        if is_reported.any() or is_unanswered:
            # A report explains the flips that are like it. If it goes against a sure verdict, it needs another.
            traffic = self._traffic(on_traffic, threshold, is_believed & ~self._against_sure(is_reported))
            if is_unanswered:  # later labels then decide, but not those that caused the doubt
                windows = [self._by_likeness(traffic, is_witness & (memory.seen_by > held[0].number))]
            else:
                windows.append(self._by_likeness(traffic, is_witness))
            # What is reported may not have been there before.
            windows.append(windows[0][inputs.traffic.periods[self.counted] == inputs.period])
        caution, usual = (
            flips.caution(self.classes),
            flips.usual_flips([v.card.checks for v in inputs.earlier]),
        )
        harms = [flips.estimate_harm(each, sample, caution, is_untaught=not is_new.any()) for each in windows]
        return flips.check_flips(harms, allowed, usual)

    def _against_sure(self, among: Mask) -> Mask:
        """Of these labels, those that contradict a verdict that the live version is sure of: [labels]"""
        scores, found = self.live.model.predict(self.features[among]), np.zeros(len(among), bool)
        differs = verdicts(scores.predictions, self.classes) != self.truth[among]
        found[among] = differs & _is_sure(scores)
        return found

    def _traffic(self, scores: Scores, threshold: float, is_believed: Mask) -> Paired:
        """The recent rows that count, with the newest of these labels where one has the same features."""
        order = np.flatnonzero(is_believed)[np.argsort(self.memory.seen_by[is_believed], kind="stable")]
        known = dict(zip(self.memory.digests[order].tolist(), self.truth[order].tolist(), strict=True))
        truth = np.array(
            [known.get(digest, ABSENT) for digest in self.inputs.traffic.digests.tolist()], np.int64
        )
        live = self._live_verdicts(self._live_on_traffic, threshold)
        new = verdicts(scores.predictions, self.classes)
        if self.classes.malicious:
            ours, theirs = (
                malice(each.probabilities, self.classes) for each in (scores, self._live_on_traffic)
            )
            lower = min(threshold, self.live.model.predictor.manifest.threshold)
            new = np.where(flips.is_jitter(ours, theirs, lower), live, new)
        return Paired(new, live, truth)[self.counted]

    def _by_likeness(self, traffic: Paired, is_witness: Mask) -> Paired:
        """Guesses the truth of each flip without a label.

        It is right if it is nearer to one of these labels that says so than to any trusted one that says otherwise.
        """
        unknown = np.flatnonzero((traffic.new != traffic.live) & (traffic.truth == ABSENT))
        rows, where = traffic[unknown], self.counted[unknown]
        if not (is_witness.any() and len(unknown)):
            return traffic
        values, digests, truth = (
            self.inputs.traffic.features[where],
            self.inputs.traffic.digests[where],
            traffic.truth.copy(),
        )
        truth[unknown] = np.where(
            self._is_like(is_witness, values, digests, rows.new, rows.live), rows.new, rows.live
        )
        return replace(traffic, truth=truth)

    def _is_like(
        self, is_witness: Mask, values: Matrix, digests: Integers, claimed: Integers, live: Integers
    ) -> Mask:
        """Whether each row is nearer to a witness of its claim than to a trusted label with the live verdict."""
        witnesses, reference = self._some(is_witness, MOST_NEIGHBOURS), self.inputs.reference
        trusted = self._some(self.memory.is_in(self.live.memory), MOST_NEIGHBOURS)
        corrected = reference.is_corrected  # these speak for what they were trusted to be
        known = np.concatenate(
            [self.features[witnesses], self.features[trusted], reference.features[corrected]]
        )
        said = np.append(
            self.truth[trusted], true_verdicts(reference.labels.classes[corrected], self.classes)
        )
        _, distances = squared_distances(values, known, np.random.default_rng(self.inputs.seed))
        is_for = (self.truth[witnesses] == claimed[:, None]) | (self.truth[witnesses] == GREY)
        theirs = self.memory.digests[witnesses]
        is_for &= (digests[:, None] != theirs) | (places_in_groups(theirs) > 0)  # no label is its own witness
        counts = np.hstack([is_for, said == live[:, None]])
        return np.asarray(
            (np.where(counts, distances, np.inf).argmin(axis=1) < len(witnesses)) & counts.any(axis=1)
        )

    @cached_property
    def _reports_against(self) -> Integers:
        """New reports that contradict a sure verdict."""
        is_new = ~np.isin(self.memory.keys, self.live.memory.keys)
        is_reported = is_new & (self.memory.sampling == Sampling.REPORTED) & (self.truth != GREY)
        return self._some(self._against_sure(is_reported), MOST_NEIGHBOURS)

    def _check_reports(self) -> list[Check]:
        rows, is_new = self._reports_against, ~np.isin(self.memory.keys, self.live.memory.keys)
        if not len(rows):
            return []
        values, said = self.features[rows], self._verdicts(self.live.model, self.features[rows])
        is_like = self._is_like(is_new, values, self.memory.digests[rows], self.truth[rows], said)
        return [agreement.check_reports(is_like)]

    def _verdicts(self, model: StreamModel, features: Matrix) -> Integers:
        return verdicts(model.predict(features).predictions, self.classes)

    def _live_verdicts(self, scores: Scores, threshold: float) -> Integers:
        """What a person's new limit or classes cost is not the new model's fault, so the live one bears them too."""
        said = (
            decide(scores.probabilities, self.classes, threshold)
            if follows_the_limit(self.inputs)
            else scores.predictions
        )
        return verdicts(said, self.classes)

    def _some(self, which: Mask, most: int) -> Integers:
        return np.sort(np.random.default_rng(self.inputs.seed).permutation(np.flatnonzero(which))[:most])


def _is_sure(scores: Scores) -> Mask:
    """Of its verdict, which under a raised threshold need not be its likeliest class."""
    return np.asarray(
        scores.probabilities[np.arange(len(scores.predictions)), scores.predictions] >= agreement.SURE
    )
