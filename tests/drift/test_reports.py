import numpy as np
import pandas as pd
import pytest

from driftgate.errors import NotFoundError
from driftgate.records import Label
from driftgate.store import alarms, blocks, predictions
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.intake.labels import add_labels
from driftgate.workflows.intake.queue import offer
from driftgate.workflows.reporting import write
from driftgate.workflows.reporting.observe import observe
from driftgate.workflows.reporting.views import list_reports, view_report


def signals(report):
    return [finding.signal for finding in report.alarms]


def rung(weeks):
    with weeks.stream.read() as tx:
        return [(weeks.stream.calendar.name(alarm.period), alarm.kind) for alarm in alarms.find(tx)]


def label(weeks, table, names):
    add_labels(weeks.stream, [Label(*pair) for pair in zip(table.id, map(str, names), strict=True)])
    observe(weeks.stream)


def test_a_quiet_week_raises_nothing(weeks):
    view = weeks.view(weeks.draw(3, labeled=True))
    assert not view.report.alarms
    assert not view.report.drifted_features
    assert view.report.traffic.columns.constant == ("f19",)
    assert view.report.performance.is_estimate
    assert view.report.performance.quality["served"].accuracy > 0.9
    assert view.report.performance.quality["online"].accuracy > 0.8
    assert (view.comparison.outcome, view.comparison.labels) == ("unclear", 500)


def test_a_period_with_one_row_or_none_has_too_little_data(weeks):
    one = weeks.draw(4, rows=1).assign(f0=1000, label="clean")
    for report in (weeks.report(one), view_report(weeks.stream, "2026-W03").report):
        assert report.verdict.startswith("Too little data")
        assert not report.alarms
    with pytest.raises(NotFoundError, match="2026-W02 to 2026-W04"):
        view_report(weeks.stream, "2026-W09")


def test_a_blank_feature_is_named_while_the_rest_are_scored(fresh_weeks):
    fresh_weeks.report(fresh_weeks.draw(2).assign(f5=np.nan))
    table = fresh_weeks.draw(3).assign(f5=np.nan)
    report = fresh_weeks.report(table.assign(f6=table.f6 + 1))
    assert report.traffic.columns.empty == ("f5",)
    assert report.drifted_features == ("f6",)


@pytest.mark.parametrize(("blank", "drifted"), [(0.0, ()), (0.4, ("f5",))])
def test_a_rise_in_blanks_is_flagged(weeks, blank, drifted):
    table = weeks.draw(3)
    table.loc[table.index < blank * len(table), "f5"] = np.nan
    report = weeks.report(table)
    assert report.drifted_features == drifted
    assert np.isfinite(report.traffic.predictions.now.confidence)


def test_a_constant_that_changes_is_drift(weeks):
    assert weeks.report(weeks.draw(3).assign(f19=8)).drifted_features == ("f19",)


def test_a_new_column_is_named(weeks):
    report = weeks.report(weeks.draw(3, labeled=True).assign(added=np.arange(500)), add_features=True)
    assert report.traffic.columns.new == ("added",)


def test_a_tiny_shift_in_many_rows_raises_no_alarm(fresh_weeks):
    fresh_weeks.report(fresh_weeks.draw(2, rows=20_000))
    table = fresh_weeks.draw(3, rows=100_000)
    table[[f"f{n}" for n in range(19)]] += 0.02
    report = fresh_weeks.report(table)
    assert not report.alarms
    assert not report.drifted_features
    assert (report.traffic.rows, report.traffic.since_previous.rows_after) == (100_000, 10_000)


def test_a_large_shift_in_few_rows_rings_once(weeks):
    shifted = [table.assign(f7=table.f7 + 1) for table in (weeks.draw(3), weeks.draw(4))]
    first, second = (weeks.report(table) for table in shifted)
    assert signals(first) == ["features"]
    assert "f7" in first.verdict
    assert not second.alarms
    assert (second.traffic.since_previous.drifted, second.traffic.since_learned.drifted) == ((), ("f7",))
    assert rung(weeks) == [("2026-W03", "features")]


def test_labels_that_change_meaning_ring_in_a_new_revision(weeks, monkeypatch):
    table = weeks.draw(3)
    assert not weeks.report(table).alarms
    monkeypatch.setattr(write, "describe_traffic", None)  # the rows are the same, so that part is reused
    label(weeks, table[:50], np.where(table.f2[:50] > 0, "malware", "clean"))
    view = view_report(weeks.stream)
    assert (view.revision, signals(view.report), view.report.drifted_features) == (2, ["errors"], ())


def test_noisy_labels_ring_once_and_then_count_as_usual(weeks):
    reports = []
    for week, noise in enumerate((0.35, 0.35, 0.35, 0.9), 3):
        table = weeks.draw(week, rows=300, labeled=True)
        table.loc[table.index < noise * 300, "label"] = table.label.map(
            {"clean": "malware", "malware": "clean"}
        )
        reports.append(weeks.report(table))
    assert [signals(report) for report in reports] == [["errors"], [], [], ["fall", "errors"]]
    assert reports[2].signals["errors"] == 0
    assert "wrong more often than its confidence suggests" in reports[2].verdict


def test_late_labels_that_show_the_live_model_worse_than_the_baseline_ring(weeks):
    table = weeks.draw(3)
    ingest(weeks.stream, table)
    with weeks.stream.write() as tx:
        classes = tx.profile.classes
        right = np.array([classes.index(name) for name in weeks.truth(table)])
        served = np.where(np.arange(500) < 40, 1 - right, right)
        chances = np.where(served[:, None] == [0, 1], 0.9, 0.1).astype(np.float32)
        by_model = {"served": served, "supervised": right}
        (block,) = blocks.unscored(tx)
        predictions.add(tx, block.id, predictions.BlockPredictions(1, by_model, chances, np.zeros(500)))
    label(weeks, table, weeks.truth(table))
    view = view_report(weeks.stream)
    assert view.comparison.outcome == "worse"
    missed = (weeks.truth(table)[:40] == "malware").sum() / (weeks.truth(table) == "malware").sum()
    assert view.comparison.difference == pytest.approx(-missed, abs=0.01)
    assert rung(weeks) == [("2026-W03", "worse")]
    (contrast,) = view.report.performance.contrasts
    assert contrast.newly_missed.count == (weeks.truth(table)[:40] == "malware").sum()
    assert contrast.newly_missed.count + contrast.newly_flagged.count == 40


def test_the_queues_hard_cases_are_no_alarm(weeks):
    weeks.report(weeks.draw(3, labeled=True))
    table = weeks.draw(4, rows=5000)
    weeks.report(table)
    picked = table[table.id.isin([each.id for each in offer(weeks.stream, 60)])]
    label(weeks, picked, weeks.truth(picked))
    report = view_report(weeks.stream).report
    assert report.performance.errors >= 3
    assert not report.performance.is_estimate
    assert not report.alarms


def test_an_outbreak_rings_while_its_period_is_open_and_only_once(weeks):
    assert not weeks.report(weeks.draw(3)).alarms
    family = weeks.draw(3, rows=30).assign(f10=5, f11=-5, f12=5)
    (group,) = weeks.report(family).traffic.groups
    assert set(group.examples) <= set(family.id)
    assert {mark.feature for mark in group.marks} == {"f10", "f11", "f12"}
    assert rung(weeks).count(("2026-W03", "outbreak")) == 1
    weeks.report(weeks.draw(3, rows=100))
    assert rung(weeks).count(("2026-W03", "outbreak")) == 1


def test_a_returning_family_that_the_model_still_knows_is_shown_but_is_no_alarm(weeks):
    def with_family(week):
        family = weeks.draw(week, rows=40).assign(f0=3, f10=5, f11=-5, f12=5, label="malware")
        return pd.concat([weeks.draw(week, labeled=True), family])

    for table in (with_family(3), *(weeks.draw(week, labeled=True) for week in (4, 5, 6))):
        ingest(weeks.stream, table)
    run_cycle(weeks.stream)
    (group,) = weeks.report(with_family(7)).traffic.groups
    assert group.share > 3 * group.share_before
    assert (group.labeled_as, group.called, group.is_new) == ("malware", "malware", False)


@pytest.mark.parametrize(("offset", "expected"), [(0, []), (6, ["outbreak"])])
def test_a_flood_of_copies_rings_only_if_the_row_is_unfamiliar(weeks, offset, expected):
    copies = weeks.draw(3, rows=300)
    copies[[f"f{n}" for n in range(19)]] = 0.1 + offset
    assert signals(weeks.report(pd.concat([weeks.draw(3), copies]))) == expected


def test_an_absent_class_has_no_recall_and_a_new_class_counts_as_errors(weeks):
    table = weeks.draw(3, labeled=True)
    table = table[table.label == "clean"].reset_index(drop=True)
    table.loc[:49, "label"] = "ransomware"
    performance = weeks.report(table).performance
    recall = performance.quality["served"].recall
    assert (recall["malware"], recall["ransomware"]) == (None, 0)
    assert performance.errors >= 50


def test_repeats_conflicts_and_a_label_leak_are_reported(weeks):
    first = weeks.draw(3, labeled=True)
    weeks.report(first)
    weeks.go_live()
    again = first[:10].assign(id=[f"again{n}" for n in range(10)], seen_at="2026-01-19")
    again.loc[0, "label"] = {"clean": "malware", "malware": "clean"}[again.label[0]]
    report = weeks.report(pd.concat([again, weeks.draw(4, rows=100, labeled=True)]))
    assert (report.performance.repeats.labels, report.performance.new_rows.labels) == (10, 100)
    assert report.labels.conflicting.examples == ("again0",)
    leaking = weeks.draw(5, labeled=True)
    assert weeks.report(leaking.assign(f9=(leaking.label == "malware") * 1.0)).labels.giveaway == ("f9",)


def test_a_backfill_gets_reports_but_wakes_nobody_for_the_past(fresh_weeks):
    tables = [fresh_weeks.draw(week, rows=100) for week in range(2, 20)]
    tables[2]["f3"] += 3
    fresh_weeks.report(pd.concat(tables))
    found = list_reports(fresh_weeks.stream)
    assert len(found) == 18
    assert [summary.period for summary in found if summary.alarms] == ["2026-W04"]
    assert not rung(fresh_weeks)
