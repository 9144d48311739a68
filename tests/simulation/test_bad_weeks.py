"""Ordinary bad weeks on a synthetic stream, each with its right result."""

import numpy as np
import pandas as pd
import pytest

from driftgate.records import Sampling
from driftgate.store import memory
from driftgate.workflows.admin import setup
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake import quarantine
from driftgate.workflows.intake.ingest import IngestOptions, ingest
from driftgate.workflows.intake.queue import offer, outstanding
from driftgate.workflows.release import channels
from driftgate.workflows.reporting.views import view_report
from driftgate.workflows.scoring import load_scorer
from driftgate.workflows.snapshot.evidence import period_evidence
from driftgate.workflows.status import status
from simulation import stories
from simulation.compose import LIGHT
from simulation.history import FIRST_WEEK, WEEKS, History
from simulation.worlds import CLEAN, Synthetic

FULL_SIZE = {"arms": LIGHT["arms"]}


@pytest.fixture
def history(tmp_path):
    def of(weeks, families=False, settings=LIGHT):
        world = Synthetic.malware(np.random.default_rng(0), families=families)
        return History(tmp_path / "home", world, seed=0, weeks=weeks, **settings)

    return of


def run(history):
    """The live version stays healthy throughout, and the last week's version goes live."""
    history.run()
    assert not history.faults + history.changes_missed, history.log()
    assert history.marks[history.number].detection > 0.85, history.log()
    assert history.marks[history.number].false_alarms < 0.015, history.log()
    assert history.results[history.number].decision == "promoted", history.log()
    return history


def name(week):
    return WEEKS.name(FIRST_WEEK + week)


def evidence_of(history, week):
    with history.stream.read() as tx:
        return period_evidence(tx, FIRST_WEEK + week)


def remembered(history):
    with history.stream.read() as tx:
        return memory.of_version(tx, history.newest())


def with_reports(history, like_malware, count, weeks, share=0.04):
    draw = stories.new_group(history, history.weeks[1:], like_malware, share)
    for week in history.weeks[1 : weeks + 1]:
        week.extra.append(stories.reported(draw, count))
    return draw


@pytest.mark.parametrize("like_malware", [False, True], ids=["a missed family", "a flagged installer"])
def test_correct_reports_are_learned_and_nothing_else_changes(history, like_malware):
    told = history(3, settings=FULL_SIZE)
    rows = with_reports(told, like_malware, 80, weeks=2)(500)
    run(told)
    assert (told.verdicts(rows, 1) == rows.labels).mean() < 0.5
    assert (told.verdicts(rows) == rows.labels).mean() > 0.9
    assert told.newest().card.labels[CLEAN] > 1700


def test_reports_of_false_alarms_are_learned_when_they_are_the_only_labels(history):
    told = history(4, settings=FULL_SIZE)
    rows = with_reports(told, True, 15, weeks=4)(500)
    stories.no_labels(told, 1, 4)
    run(told)
    assert (told.verdicts(rows) == CLEAN).mean() > 0.9
    assert (remembered(told).sampling[~remembered(told).is_initial] == Sampling.REPORTED).sum() == 60


@pytest.mark.parametrize("fault", ["too large", "blank", "a quarter zero"])
def test_a_week_from_a_broken_extractor_is_quarantined(history, fault):
    told = history(2)
    told.weeks[1].extractor.append(stories.fault(told, fault))
    told.weeks[1].is_whole = True
    told.weeks[1].after.append(lambda: offered.extend(offer(told.stream, 2000, periods=1)))
    offered = []
    run(told)
    assert (told.results[1].version, offered, status(told.stream).quarantined) == (None, [], [name(1)])
    [(week, kind, message)] = [alarm for alarm in told.alarms() if alarm[0]]
    assert (week, kind, "Check the extractor" in message) == (1, "extractor", True)
    assert [finding.signal for finding in view_report(told.stream, name(1)).report.alarms] == ["extractor"]
    assert FIRST_WEEK + 1 not in remembered(told).periods
    assert told.newest().card.false_alarms.threshold < 0.7


def test_blank_rows_are_unfamiliar(trained):
    rows = np.zeros((2, 12))
    rows[0, 0] = rows[1, :] = np.nan
    assert load_scorer(trained).score(rows, None, trained.now()).unfamiliar.tolist() == [False, True]


def test_a_column_that_starts_to_be_filled_is_no_outbreak(stream):
    rng = np.random.default_rng(0)
    for week, late in enumerate((np.nan, rng.integers(2, size=200))):
        frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=["a", "b", "c"])
        labels = np.where(frame["a"] + frame["b"] > 0, "malware", CLEAN)
        ingest(stream, frame.assign(late=late, label=labels, seen_at=WEEKS.start(FIRST_WEEK + week)))
        run_cycle(stream)
    report = view_report(stream).report
    assert (report.traffic.groups, report.traffic.columns.new, report.drifted_features) == (
        (),
        ("late",),
        ("late",),
    )
    assert "outbreak" not in [finding.signal for finding in report.alarms]


@pytest.mark.parametrize("story", ["a feed of malware", "only malware is returned", "an outbreak"])
def test_the_false_alarm_limit_holds_when_malware_dominates(history, story):
    told = history(6)
    for week in told.weeks[1:]:
        if story == "a feed of malware":
            week.queue, week.extra = [], [stories.reported(stories.of_side(told, True), 100)]
        elif story == "only malware is returned":
            week.analyst.append(lambda names: np.where(names != CLEAN, names, None))
    if story == "an outbreak":
        stories.an_outbreak(told, 1, 4)
    run(told)
    assert max(marks.false_alarms for marks in told.marks.values()) < 0.015, told.log()


def test_rows_that_are_dated_ahead_wait_for_their_period(history):
    told = history(2)
    stories.rows_dated_ahead(told, 1)
    run(told)
    assert (told.results[2].period, told.newest().card.held_out > 50) == (name(2), True)
    assert set(told.sent[1]).isdisjoint(told.imports[1, "ahead"][1]["id"])
    found = status(told.stream)
    assert (found.samples_dated_ahead, found.last_period, view_report(told.stream).report.period) == (
        60,
        name(2),
        name(2),
    )
    told.time = WEEKS.start(FIRST_WEEK + 49)
    assert run_cycle(told.stream, ended_only=True).period == name(48)


def test_rows_that_are_withdrawn_and_ingested_again_are_no_evidence(history):
    told = history(1)
    stories.withdrawn_and_ingested_again(told, 1)
    run(told)
    assert (len(evidence_of(told, 0).truth), len(evidence_of(told, 1).truth)) == (0, 50)


def test_a_flipped_queue_is_held_asked_about_and_set_aside_until_it_is_corrected(history):
    told = history(2, settings=FULL_SIZE)
    told.weeks[1].analyst.append(lambda names: stories.other_labels(told, names))
    told.weeks[2].queue = [24]
    told.weeks[2].analyst.append(lambda names: (asked.extend(outstanding(told.stream)), names)[1])
    asked = []
    run(told)
    assert (told.results[1].decision, asked[0].settles) == ("held", 2)
    assert {"version held", "labels set aside"} <= {kind for _, kind, _ in told.alarms()}
    before = len(remembered(told))
    told.label(told.sent[1], [told.truth[key] for key in told.sent[1]])
    run_cycle(told.stream)
    after = len(remembered(told))
    assert run_cycle(told.stream, from_scratch=True).decision == "promoted"
    assert before < after == len(remembered(told)) == 2000 + 50 + 24


def test_a_held_version_goes_live_by_itself_once_labels_bear_it_out(history):
    told = history(2)
    with_reports(told, False, 80, weeks=1, share=0.15)
    stories.no_labels(told, 1, 1)
    run(told)
    assert told.results[1].decision == "held"
    assert "Version 2 was held, and labels have borne it out" in told.results[2].reasons[-1]
    assert told.newest().parent == 2
    for check in told.results[2].checks[:3]:
        assert check.live is not None


def test_a_held_version_is_checked_on_a_protected_set_that_came_later(history):
    told = history(2)
    draw = with_reports(told, False, 80, weeks=1, share=0.15)
    stories.no_labels(told, 1, 1)
    tools = pd.DataFrame(draw(20).values).add_prefix("f").assign(label=CLEAN)
    told.weeks[2].before.append(lambda: ingest(told.stream, tools, IngestOptions(protected=True)))
    assert (told.run().live, told.results[2].decision) == (1, "rejected")


def test_wrong_reports_that_the_queue_refutes_are_set_aside(history):
    told = history(2)
    draw = stories.new_group(told, told.weeks[1:], False, 0.1)
    told.world.clusters[-1].label = CLEAN
    for week in told.weeks[1:]:
        week.extra.append(stories.reported(draw, 40, "malware"))
    run(told)
    assert (told.results[1].decision, "set aside" in " ".join(told.results[2].reasons)) == ("held", True)


def test_a_week_that_is_labeled_all_clean_does_not_go_live(history):
    told = history(2)
    told.weeks[1].is_whole = True
    told.weeks[1].analyst.append(lambda names: np.full(len(names), CLEAN, object))
    assert run(told).results[1].decision == "held"


def test_calling_the_queue_five_times_leaves_the_weights_summing_to_the_rows(history):
    told = history(1)
    stories.the_queue_is_called_five_times(told, 1)
    assert evidence_of(run(told), 1).weights.sum() == pytest.approx(500)


def test_the_next_update_applies_a_changed_limit_or_class(history):
    told = history(0, families=True)
    told.initial = 8000
    for cluster in told.world.clusters:
        cluster.spread = 1.6  # the classes overlap, so there are false alarms to give up
    told.run()

    def updated(**settings):
        told.change_settings(**settings)
        assert run_cycle(told.stream).decision == "promoted"
        assert run_cycle(told.stream).version is None
        return load_scorer(told.stream).manifest

    lenient = load_scorer(told.stream).manifest.threshold
    assert updated(false_alarm_limit=0.001).threshold > lenient
    assert updated(grey_classes=("family-0",)).grey_classes == ("family-0",)
    assert updated(protected_limit=0.5).card["policy"]["protected_limit"] == 0.5
    setup.init(told.stream.home.path, clean_label="family-1").home.database.close()
    assert updated().clean_class == "family-1"


@pytest.mark.parametrize(
    "story", ["a_group_changes_its_class", "labels_reverse_their_meaning", "the_extractor_changes_for_good"]
)
def test_a_real_change_is_followed(history, story):
    told = history(5 if "extractor" in story else 3)
    stories.STORIES[story](told, 1)
    told.run()
    assert not told.faults + told.changes_missed, told.log()


def test_a_second_cycle_without_a_new_version_rings(history):
    told = history(2)
    told.weeks[1].before.append(lambda: channels.set_paused(told.stream, True))
    told.run()
    [(week, _, message)] = [alarm for alarm in told.alarms() if alarm[1] == "updates stopped"]
    assert (week, "`driftgate models resume`" in message) == (2, True)
    assert status(told.stream).stalled == message


def test_a_person_may_quarantine_a_period_that_was_learned_and_release_it(history):
    told = run(history(2))
    quarantine.quarantine(told.stream, name(1), "the sandbox was down")
    assert "which is in quarantine" in " ".join(run_cycle(told.stream).reasons)
    assert FIRST_WEEK + 1 not in remembered(told).periods
    quarantine.release(told.stream, name(1))
    assert run_cycle(told.stream).decision == "promoted"
    assert (remembered(told).periods == FIRST_WEEK + 1).sum() == 50
