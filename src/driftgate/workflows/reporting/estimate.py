"""Estimates each model's rates on all of a period's rows, with a later version as the judge where there is one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from driftgate.drift.hindsight import Judgement, Posterior
from driftgate.drift.rates import estimate_rates, rows_above
from driftgate.drift.report import Summary
from driftgate.errors import VerificationError
from driftgate.estimate import Estimate, Rates, ServedRates
from driftgate.gate.evidence import Evidence
from driftgate.gate.false_alarms import THRESHOLDS
from driftgate.metrics import GREY, malice, true_verdicts, verdicts
from driftgate.recipe import ARMS
from driftgate.records import ABSENT, SERVED, Classes, Floats, Integers, Mask, Sampling
from driftgate.store import features, labels, versions
from driftgate.store.imports import BLOCK_SPAN
from driftgate.workflows.home import Snapshot
from driftgate.workflows.reporting.rows import Rows, traffic_blocks
from driftgate.workflows.snapshot.estimates import judge_of, roles
from driftgate.workflows.snapshot.models import for_versions, load_model

FEWEST_LABELS = 5
MOST_UNFAMILIAR = 0.1


@dataclass(frozen=True)
class Estimator:
    evidence: Evidence
    classes: Classes
    roles: tuple[str | None, tuple[str, ...]]
    posterior: Posterior
    counts: Mask
    """[rows], all but those of a grey class"""
    is_labeled: Mask
    """[rows]"""
    judge: int | None
    is_provisional: bool

    @classmethod
    def of(
        cls, tx: Snapshot, evidence: Evidence, record: "Floats | None", past: Sequence[Summary]
    ) -> Self | None:
        """None where there is too little to go on. record: what the last period's posterior left"""
        classes, rows = tx.classes, len(evidence.keys)
        truth, is_asked, is_fair = np.full(rows, ABSENT), np.zeros(rows, bool), np.zeros(rows, bool)
        stands = (
            np.ones(len(evidence.truth), bool) if evidence.is_set_aside is None else ~evidence.is_set_aside
        )
        truth[evidence.labeled[stands]] = true_verdicts(evidence.truth[stands], classes)
        is_fair[evidence.labeled[stands & evidence.is_fair]] = True
        is_asked[evidence.labeled[stands & (evidence.sampling != Sampling.REPORTED)]] = True
        count = int(stands.sum())
        # Without labels it rests on the model's own confidence, which holds only while the traffic stays familiar.
        carries_on = past and past[-1].estimate and past[-1].estimate.labels >= FEWEST_LABELS
        is_familiar = (evidence.unfamiliarity > 1).mean() <= MOST_UNFAMILIAR
        if count < min(rows, FEWEST_LABELS) and not (carries_on and is_familiar):
            return None

        digests = Rows.of(tx, traffic_blocks(tx, evidence.period)).digests_of(evidence.keys)
        judge = judge_of(tx, evidence.period) if 0 < count < rows else None
        try:
            chances = _probabilities(tx, judge, evidence.keys, digests) if judge else evidence.probabilities
        except VerificationError:
            judge, chances = None, evidence.probabilities
        counts = (truth != GREY) & (
            (truth != ABSENT) | (true_verdicts(chances.argmax(axis=1), classes) != GREY)
        )
        if not counts.any():
            return None
        served = verdicts(evidence.predictions[SERVED], classes)
        arms = [said for model, said in evidence.predictions.items() if model in ARMS]
        judgement = Judgement(
            chances=_by_verdict(chances, classes),
            has_clean=bool(classes.malicious),
            learned=_labels_learned(tx, judge or int(evidence.versions.max())),
            is_hindsight=judge is not None,
            digests=digests,
            truth=truth,
            is_asked=is_asked & counts,
            is_fair=is_fair & counts,
            served=served,
            confidence=_by_verdict(evidence.probabilities, classes)[np.arange(rows), served],
            is_disputed=np.any(
                [served < 0, *((said != ABSENT) & (verdicts(said, classes) != served) for said in arms)], 0
            ),
        )
        is_learned = judge and evidence.period not in labels.periods_labeled_since(tx, judge)
        return cls(
            evidence,
            classes,
            roles(tx),
            Posterior(judgement, record),
            counts,
            truth != ABSENT,
            judge,
            count < rows and not is_learned,
        )

    def estimate(self, period: str) -> Estimate:
        evidence = self.evidence
        others = [
            model
            for model, said in evidence.predictions.items()
            if model != SERVED and (said != ABSENT).all()
        ]
        served = self.rates(self.counts)
        return Estimate(
            **vars(served),
            version=int(np.bincount(evidence.versions).argmax()),
            period=period,
            rows=len(evidence.keys),
            labels=int(self.is_labeled.sum()),
            is_provisional=self.is_provisional,
            judge=self.judge,
            others={
                model: served if self._agrees(model) else self.rates(self.counts, model) for model in others
            },
            by_version=self._by_version(),
            clean_class=self.roles[0],
            grey_classes=self.roles[1],
        )

    def rates(self, rows: Mask, model: str = SERVED) -> Rates:
        said = verdicts(self.evidence.predictions[model], self.classes)
        return estimate_rates(self.posterior, rows & self.counts, said, bool(self.classes.malicious))

    def state(self) -> dict[str, Floats]:
        """What the next period's estimate, and the next versions' thresholds, go on from."""
        found = {"record": self.posterior.record.astype(np.float32)}
        if (
            self.classes.malicious
            and not self.is_provisional
            and (self.evidence.sampling != Sampling.REPORTED).any()
        ):
            scores = malice(self.evidence.probabilities, self.classes)
            found["rows_above"] = rows_above(self.posterior, self.counts, scores, THRESHOLDS)
        return found

    def _by_version(self) -> dict[int, ServedRates]:
        served = {int(each): self.evidence.versions == each for each in np.unique(self.evidence.versions)}
        return {
            version: ServedRates(
                **vars(self.rates(rows)), rows=int(rows.sum()), labels=int(self.is_labeled[rows].sum())
            )
            for version, rows in served.items()
            if len(served) > 1 and self.counts[rows].any()
        }

    def _agrees(self, model: str) -> bool:
        ours, theirs = (verdicts(self.evidence.predictions[each], self.classes) for each in (model, SERVED))
        return np.array_equal(ours, theirs)


def _probabilities(tx: Snapshot, version: int, keys: Integers, digests: Integers) -> Floats:
    """-> [keys, classes]. Each distinct row is scored once, a block at a time."""
    tx = for_versions(tx, version)
    model, (_, first, copy_of) = (
        load_model(tx, version),
        np.unique(digests, return_index=True, return_inverse=True),
    )
    rows, found = np.sort(first), np.zeros((len(keys), len(tx.profile.classes)), np.float32)
    for part in np.split(rows, np.flatnonzero(np.diff(keys[rows] // BLOCK_SPAN)) + 1):
        found[part] = model.predict(features.read(tx, keys[part])).probabilities
    return found[first[copy_of]]


def _by_verdict(probabilities: Floats, classes: Classes) -> Floats:
    """[rows, classes] -> [rows, verdicts]"""
    if not classes.malicious:
        return probabilities
    both = np.column_stack([probabilities[:, classes.clean_index], malice(probabilities, classes)]) + 1e-9
    return np.asarray(both / both.sum(axis=1, keepdims=True))


def _labels_learned(tx: Snapshot, version: int) -> float:
    counts, classes = versions.get(tx, version).card.labels, tx.classes
    total, malicious = sum(counts.values()), sum(counts.get(name, 0) for name in classes.malicious)
    return min(malicious, total - malicious) if classes.malicious else total / len(counts)
