"""What a period's unlabeled rows probably are, as draws from a posterior.

The judge is the version that has learned the period's labels or, until there is one, the version that served it.
Its own chance e of being wrong on a row is recalibrated to

    e' = sigmoid(slope * logit(e) + offset),  e'' = e' + (1 - e') * blind spot

The judge has learned the labels, so they cannot test it directly. They test what it implies: how often the served
verdict is wrong, among rows of which the served version was about equally sure.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from driftgate.metrics import effective_count, sureness
from driftgate.records import ABSENT, Floats, Integers, Mask

DRAWS = 1000
CANDIDATES = 3000
CELL_WIDTH = 0.5
LEAST_ERROR = 1e-6
COPY_VOTES = 20

# The prior has heavy tails, and widens for a judge that learned from few labels. docs/drift.md says how it was chosen.
SLOPE, SLOPE_SPREAD = 1.1, 0.06
OFFSET, OFFSET_SPREAD, SIDE_SPREAD = -0.55, 0.12, 0.12
DISPUTED_OFFSET, DISPUTED_SPREAD = 0.4, 1.0
BLIND_LABELS, MOST_BLIND, BLIND_SPREAD = 0.3, 0.01, 1.3
PLENTY_OF_LABELS, MOST_DOUBT, DOUBT_OFFSET = 2000, 4, -0.2
PERIOD_SPREAD, PERIOD_BLIND_SPREAD = 0.25, 0.7
TAILS = 4
SURPRISE, SURPRISES = 0.01, 1000
FEWEST_EFFECTIVE = 25
ENOUGH_NEW_LABELS, LAG_OFFSET = 50, 0.25
UNTAUGHT_SHARE = 0.12
# The record fades, and faster for a judge that is still changing fast.
# Labels of one period are less independent than the likelihood takes them to be.
RECORD_KEPT, MOST_LABELS_RECORDED, LABEL_WEIGHT = 0.85, 50, 0.8
SHARPNESS_WEIGHT = 0.5


@dataclass(frozen=True)
class Judgement:
    """Each array is [rows]. Classes are verdicts here; see `metrics.verdicts`."""

    chances: Floats
    """[rows, verdicts], the judge's"""
    has_clean: bool
    learned: float
    """How many labels the judge learned of the rarer verdict, or with no clean class, of an average class."""
    is_hindsight: bool
    digests: Integers
    truth: Integers
    """ABSENT where there is no label"""
    is_asked: Mask
    """Whether the row has a label that was chosen without knowing what it would say."""
    is_fair: Mask
    """Whether the row has a label from a fair sample."""
    served: Integers
    confidence: Floats
    """The served version's probability for its verdict."""
    is_disputed: Mask
    """Whether the arms disagreed. The queue draws such rows more often."""


class Posterior:
    def __init__(self, judgement: Judgement, record: "Floats | None") -> None:
        """record: [CANDIDATES], the log-likelihood of each candidate calibration on earlier periods' labels"""
        self._rng, self._judgement = np.random.default_rng(0), judgement
        self._chances = _with_copies(judgement)
        self._best, self._errors = self._chances.argmax(axis=1), 1 - self._chances.max(axis=1) + LEAST_ERROR
        # Rows that differ in nothing that the calibration sees share a cell.
        levels = np.round(logit(self._errors) / CELL_WIDTH).astype(np.int64)
        cells = 4 * levels + 2 * judgement.is_disputed + self._best * judgement.has_clean
        self._cells, self._cell = np.unique(cells, return_inverse=True)

        fair = int(judgement.is_fair.sum())
        doubt = float(np.clip(np.sqrt(PLENTY_OF_LABELS / max(judgement.learned, 1)), 1, MOST_DOUBT))
        candidates, record = self._prior(doubt), np.zeros(CANDIDATES) if record is None else record
        record = record + _sharpness(judgement, np.exp(candidates[:, 0]))
        self._wrong = self._calibrated(candidates)
        self.record = RECORD_KEPT**doubt * record + self._log_likelihood() * min(
            1, MOST_LABELS_RECORDED / max(fair, 1)
        )

        # A judge that got few new labels has found few of the new errors.
        lag = np.log(ENOUGH_NEW_LABELS / np.clip((judgement.truth != ABSENT).sum(), 5, ENOUGH_NEW_LABELS))
        shift = np.array([0, LAG_OFFSET * lag, LAG_OFFSET * lag, 0, 0, 0])
        spread = np.array([0, *[PERIOD_SPREAD * (doubt + lag / 4)] * 3, *[PERIOD_BLIND_SPREAD] * 2])
        spread *= (1 if judgement.is_hindsight else 2) * (1 if fair else 1.3)
        noise = shift + spread * self._rng.standard_normal(candidates.shape)
        drawn, log_prior = self._with_surprises(candidates[self._resampled(record, CANDIDATES)] + noise)
        self._wrong = self._calibrated(drawn)
        taught = self._wrong[self._resampled(self._log_likelihood(), DRAWS, log_prior)]
        # A dozen labels can mislead a wide prior, so some draws do without them.
        untaught = int(
            DRAWS * UNTAUGHT_SHARE * (doubt - 1) * min(1, MOST_LABELS_RECORDED / max(fair, 1)) ** 2
        )
        self._wrong = np.concatenate([taught[untaught:], self._calibrated((candidates + noise)[:untaught])])

    def is_counted(self, rows: Mask) -> bool:
        """Whether all these rows have labels."""
        return bool((self._judgement.truth[rows] != ABSENT).all())

    def count(self, rows: Mask, verdicts: Integers | int, *, with_chance: bool = True) -> Floats:
        """How many of these rows truly have these verdicts: [draws]. Without chance, how many are expected to."""
        truth, wanted = self._judgement.truth, np.broadcast_to(verdicts, rows.shape)
        rest = np.flatnonzero(rows & (truth == ABSENT))
        is_best, (used, cell) = (
            self._best[rest] == wanted[rest],
            np.unique(self._cell[rest], return_inverse=True),
        )
        if_wrong = np.where(
            is_best, -1, (self._chances[rest, wanted[rest]] + LEAST_ERROR) / self._errors[rest]
        )
        wrong = self._wrong[:, used]
        if with_chance and len(rest):
            # Copies of a row are right or wrong together.
            _, copy_of, copies = np.unique(
                self._judgement.digests[rest], return_inverse=True, return_counts=True
            )
            trials = (
                np.round(np.bincount(cell) ** 2 / np.bincount(cell, copies[copy_of])).clip(1).astype(np.int64)
            )
            wrong = self._rng.binomial(trials, wrong) / trials
        return np.asarray(
            (rows & (truth == wanted)).sum() + is_best.sum() + wrong @ np.bincount(cell, if_wrong)
        )

    def _prior(self, doubt: float) -> Floats:
        """[CANDIDATES, 6]: the log of the slope; the offsets of passed, flagged and disputed rows; the logits of
        the blind spots among passed and flagged rows. Each candidate keeps its place from period to period.
        """
        z = np.random.default_rng(0).standard_t(TAILS, (CANDIDATES, 7))
        blind = min(MOST_BLIND, BLIND_LABELS / max(self._judgement.learned, 1)) + self._errors.mean() ** 2
        flagged = (
            float(self._best.mean()) * self._judgement.has_clean
        )  # Few clean rows hide few false alarms.
        offset = OFFSET + DOUBT_OFFSET * (doubt - 1) + doubt * OFFSET_SPREAD * z[:, 1:2]
        return np.column_stack(
            [
                np.log(SLOPE) + doubt**1.3 * SLOPE_SPREAD * z[:, 0],
                offset + doubt**1.3 * SIDE_SPREAD * z[:, 2:4],
                DISPUTED_OFFSET + DISPUTED_SPREAD * z[:, 4],
                np.log([blind, blind * min(1, (1.01 - flagged) / max(flagged, 0.01))])
                + BLIND_SPREAD * z[:, 5:],
            ]
        )

    def _calibrated(self, parameters: Floats) -> Floats:
        """[draws, 6] -> [draws, cells], the chance that the judge is wrong"""
        logits, is_disputed, side = self._cells // 4 * CELL_WIDTH, self._cells // 2 % 2, self._cells % 2
        wrong = expit(
            np.exp(parameters[:, :1]) * logits + parameters[:, 1 + side] + parameters[:, 3:4] * is_disputed
        )
        return np.asarray(wrong + (1 - wrong) * expit(parameters[:, 4 + side]))

    def _log_likelihood(self) -> Floats:
        given, total = self._judgement, np.zeros(len(self._wrong))
        strata = 4 * sureness(given.confidence) + 2 * given.is_disputed + given.served * given.has_clean
        for stratum in np.unique(strata[given.is_fair]):
            rest = (strata == stratum) & (given.truth == ABSENT)
            if rest.any():
                right = np.clip(
                    self.count(rest, given.served, with_chance=False) / rest.sum(), 1e-6, 1 - 1e-6
                )
                hits = (given.served == given.truth)[(strata == stratum) & given.is_fair]
                total += hits.sum() * np.log(right) + (~hits).sum() * np.log1p(-right)
        return LABEL_WEIGHT * total

    def _with_surprises(self, drawn: Floats) -> tuple[Floats, Floats]:
        """Now and then a period has a blind spot of any size. Enough draws have one for the labels to choose from.

        -> the draws, and the log of each one's prior weight
        """
        is_surprise = np.arange(CANDIDATES) < SURPRISES
        sides = np.array([[True, False], [False, True], [True, True]])[np.arange(CANDIDATES) % 3]
        drawn[:, 4:] = np.where(
            sides & is_surprise[:, None], self._rng.uniform(-6, 2, sides.shape), drawn[:, 4:]
        )
        return drawn, np.log(
            np.where(is_surprise, SURPRISE / SURPRISES, (1 - SURPRISE) / (CANDIDATES - SURPRISES))
        )

    def _resampled(self, log_likelihood: Floats, count: int, log_prior: "Floats | float" = 0.0) -> Integers:
        """A few draws must not get all the weight, or the interval would close on them."""
        while effective_count(softmax(log_likelihood)) < FEWEST_EFFECTIVE:
            log_likelihood = 0.8 * log_likelihood
        log_weights = log_likelihood + log_prior
        capped = np.minimum(log_weights, np.sort(log_weights)[-FEWEST_EFFECTIVE])
        return self._rng.choice(len(capped), count, p=softmax(capped))


def _sharpness(judgement: Judgement, slopes: Floats) -> Floats:
    """The log-likelihood of each slope on the served version's own confidence. Its successor is much like it."""
    rows = np.flatnonzero(judgement.is_asked)
    logits = (
        logit(judgement.confidence[rows].clip(0.01, 0.99))
        * np.where(judgement.served == judgement.truth, 1, -1)[rows]
    )
    levels, counts = np.unique(np.round(logits, 1), return_counts=True)
    each = np.log(0.01 + expit(slopes[:, None] * levels)) @ counts
    return np.asarray(SHARPNESS_WEIGHT * each * min(1, 4 * MOST_LABELS_RECORDED / max(len(rows), 1)))


def _with_copies(judgement: Judgement) -> Floats:
    """The labels of a row's copies outvote the judge."""
    _, copy_of = np.unique(judgement.digests, return_inverse=True)
    votes, known = np.zeros((copy_of.max() + 1, judgement.chances.shape[1])), judgement.truth >= 0
    np.add.at(votes, (copy_of[known], judgement.truth[known]), COPY_VOTES)
    votes = votes[copy_of] + judgement.chances
    return np.asarray(votes / votes.sum(axis=1, keepdims=True))
