import numpy as np
import pytest

from driftgate.card import Check, Policy
from driftgate.gate.broken_features import FeatureSummary, symptoms
from driftgate.gate.evidence import PeriodLabels, how_chosen
from driftgate.gate.flips import check_flips, estimate_harm
from driftgate.gate.questions import choose_questions, settle
from driftgate.gate.reference import Paired, check_reference, limits
from driftgate.metrics import GREY
from driftgate.records import ABSENT, Classes, Sampling

CLASSES = Classes(("clean", "malware"), "clean")
LIMITS = limits(CLASSES, Policy())
NONE = Paired(*np.zeros((3, 0), int))


def paired(*groups):
    """Each group is a count, then the new verdict, the live one and the truth."""
    return Paired(*np.repeat([group[1:] for group in groups], [group[0] for group in groups], axis=0).T)


def stopped_by(checks):
    return [check.name for check in checks if check.result != "passed"]


@pytest.mark.parametrize(
    ("false_alarms", "misses", "expected"),
    [(8, 8, []), (15, 0, ["false alarms on the reference"]), (0, 20, ["misses on the reference"])],
)
def test_errors_on_the_reference_may_rise_only_so_far(false_alarms, misses, expected):
    reference = paired((1000, 0, 0, 0), (false_alarms, 1, 0, 0), (200, 1, 1, 1), (misses, 0, 1, 1))
    assert (
        stopped_by(check_reference(reference, np.ones(len(reference.truth), bool), LIMITS, {}, NONE)[0])
        == expected
    )


@pytest.mark.parametrize(("traffic", "is_stopped"), [(paired((2, 0, 1, ABSENT)), True), (NONE, False)])
def test_small_losses_add_up_if_the_traffic_shows_them_too(traffic, is_stopped):
    slide, stops = {}, []
    for _ in range(3):
        checks, slide = check_reference(
            paired((970, 1, 1, 1), (25, 0, 1, 1)), np.ones(995, bool), LIMITS, slide, traffic
        )
        stops.append(bool(stopped_by(checks)))
    assert stops == [False, False, is_stopped]


@pytest.mark.parametrize(
    ("truth", "sample", "usual", "expected"),
    [
        (ABSENT, NONE, {}, ["newly flagged"]),
        (ABSENT, NONE, {"newly flagged": 0.05}, []),
        (ABSENT, paired((12, 1, 0, 1)), {}, []),
        (ABSENT, paired((6, 1, 0, 1), (6, 1, 0, 0)), {}, ["newly flagged"]),
        (1, NONE, {}, []),
    ],
)
def test_many_flips_need_labels_that_bear_them_out(truth, sample, usual, expected):
    traffic = paired((850, 0, 0, ABSENT), (100, 1, 1, ABSENT), (50, 1, 0, truth))
    assert stopped_by(check_flips([estimate_harm(traffic, sample, caution=1)], LIMITS, usual)) == expected


@pytest.mark.parametrize(
    ("later", "outcome"),
    [
        ([(18, 0, 1, 0), (3, 1, 1, 1), (3, 0, 0, 0)], "confirmed"),
        ([(18, 0, 1, 1), (3, 1, 1, 1), (3, 0, 0, 0)], "refuted"),
        ([(18, 0, 1, 0), (3, 1, 1, 0), (3, 0, 0, 0)], "open"),  # everything is labeled clean
        ([(18, 0, 1, 0), (3, 1, 1, 0), (3, 0, 0, 1)], "open"),  # every label is flipped
        ([(18, 0, 1, GREY), (3, 1, 1, 1), (3, 0, 0, 0)], "confirmed"),
        ([(3, 0, 1, 0), (3, 1, 1, 1), (3, 0, 0, 0)], "open"),
    ],
)
def test_answers_settle_a_version_only_if_the_controls_are_right(later, outcome):
    traffic = paired((850, 0, 0, ABSENT), (100, 1, 1, ABSENT), (50, 0, 1, ABSENT))
    objections = [Check("misses on the reference", "needs labels", 0.3, 0, "")]
    assert settle(objections, traffic, paired(*later), CLASSES, Policy()).outcome == outcome


@pytest.mark.parametrize(("misses", "outcome"), [(0.06, "confirmed"), (0.3, "refuted")])
def test_being_as_good_as_the_live_version_overrules_only_a_small_loss_on_the_reference(misses, outcome):
    traffic = paired((850, 0, 0, ABSENT), (100, 1, 1, ABSENT), (4, 0, 1, ABSENT), (4, 1, 0, ABSENT))
    later = paired((2, 0, 1, 0), (2, 0, 1, 1), (2, 1, 0, 0), (2, 1, 0, 1), (3, 1, 1, 1), (3, 0, 0, 0))
    objections = [Check("misses on the reference", "needs labels", misses, 0, "")]
    assert settle(objections, traffic, later, CLASSES, Policy()).outcome == outcome


def test_calling_everything_clean_is_never_confirmed_by_its_accuracy():
    traffic, later = (
        paired((600, 0, 0, ABSENT), (400, 0, 1, ABSENT)),
        paired((14, 0, 1, 0), (4, 0, 1, 1), (6, 0, 0, 0)),
    )
    objections = [Check("newly cleared", "needs labels", 1, 0, "")]
    assert settle(objections, traffic, later, CLASSES, Policy()).outcome != "confirmed"


def test_questions_cover_both_directions_and_both_controls():
    rows = paired((900, 0, 0, 0), (50, 1, 1, 0), (45, 1, 0, 0), (5, 0, 1, 0))
    flips, controls = choose_questions(rows.new, rows.live, 50, np.random.default_rng(0))
    assert (np.bincount(rows.new[flips]).tolist(), np.bincount(rows.new[controls]).tolist()) == (
        [5, 13],
        [3, 3],
    )


@pytest.mark.parametrize(
    ("rows", "offered", "verdicts", "chance", "expected"),
    [
        (4, 0, [0, 0, 0, 1], np.nan, Sampling.WHOLE),
        (4, 0, [1, 1, 1, 1], np.nan, Sampling.REPORTED),
        (99, 0, [0, 0, 0, 1], np.nan, Sampling.REPORTED),
        (99, 4, [0, 0, 0, 0], 0.1, Sampling.RANDOM),
        (99, 40, [0, 0, 0, 1], 0.1, Sampling.RANDOM),
        (99, 40, [1, 1, 1, 1], 0.1, Sampling.REPORTED),
        (99, 4, [0, 0, 0, 1], 1, Sampling.DELIBERATE),
    ],
)
def test_how_a_label_was_chosen(rows, offered, verdicts, chance, expected):
    labels = PeriodLabels(rows, offered, np.array(verdicts), np.full(4, chance), *np.zeros((2, 4), bool))
    assert set(how_chosen(labels)) == {expected}


@pytest.mark.parametrize("are_flags", [False, True])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda rows: rows, []),
        (lambda rows: rows * 2, []),
        (lambda rows: np.where(np.arange(40) < 2, np.nan, rows), []),
        (lambda rows: np.vstack([rows[:100], np.tile(rows[0], (400, 1))]), []),
        (lambda rows: rows * 1000, ["far out of scale"]),
        (lambda rows: rows / 1000, ["far out of scale"]),
        (lambda rows: rows * np.nan, ["blank"]),
        (lambda rows: np.vstack([rows[:250], rows[250:] * np.nan]), ["blank"]),
        (lambda rows: np.where(np.arange(40) < 10, 0, rows), ["constant"]),
        (np.zeros_like, ["constant"]),
    ],
)
def test_the_symptoms_of_a_broken_extractor(are_flags, change, expected):
    values = np.random.default_rng(0).normal(size=(2, 500, 40))
    before, now = (values > 0.7 if are_flags else values).astype(np.float32)
    summaries = [
        FeatureSummary.of(rows, np.array([hash(row.tobytes()) for row in rows]))
        for rows in (before, change(now))
    ]
    assert list(symptoms(*summaries)) == expected
