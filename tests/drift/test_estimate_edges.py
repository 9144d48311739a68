"""The estimate when people change their minds, and when a period is unusual."""

import pandas as pd
import pytest
from weeks import week, with_settings

from driftgate.api import Driftgate
from driftgate.drift.alarms import measure_estimate, usual_quality
from driftgate.estimate import Estimate, Interval
from driftgate.reports.estimate_page import estimate_card
from driftgate.workflows.intake.imports import list_imports, withdraw
from driftgate.workflows.snapshot import estimates
from driftgate.workflows.status import monitored


def send(service, table, labels=30):
    """The queue's picks get their labels."""
    service.ingest(table.drop(columns="label"))
    ids = [each.id for each in service.queue(labels)]
    service.import_labels(table[table.id.isin(ids)][["id", "label"]])


def judged(service, period="2025-W03"):
    service.write_reports()
    estimate = service.report(period).report.estimate
    return estimate.judge, estimate.is_provisional


@pytest.fixture
def service(trained):
    """Version 1 served 2025-W03, and version 2 has judged it."""
    service = Driftgate(trained)
    send(service, week(1))
    assert service.update().decision == "promoted"
    assert judged(service) == (2, False)
    return service


def test_a_judge_that_learned_withdrawn_labels_is_replaced(service, trained):
    send(service, week(2))
    service.import_labels(week(1)[["id", "label"]][:5], source="feed")
    service.update()
    assert judged(service) == judged(service, "2025-W04") == (3, False)
    withdraw(trained, max(each.id for each in list_imports(trained)))
    assert judged(service) == (None, True)
    service.update()
    assert judged(service) == judged(service, "2025-W04") == (4, False)


def test_a_judge_that_was_rolled_back_is_replaced_once(service):
    service.models.rollback("It flags too much.")
    send(service, week(2))
    service.update()
    assert judged(service) == (3, False)
    revision = service.report("2025-W03").revision
    service.update()
    assert service.report("2025-W03").revision == revision


def test_a_version_made_during_a_quarantine_does_not_judge_that_period(service, cli):
    service.quarantine.add("2025-W03", "The sandbox was down.")
    service.update()
    assert "its rows say nothing of the model" in cli("drift", "show").out
    assert not any(each.estimate for each in service.report(by="f0").sliced.slices)
    service.quarantine.release("2025-W03")
    assert judged(service) == (None, True)
    service.update()
    assert judged(service) == (4, False)


def test_a_version_that_is_queued_behind_a_canary_judges(trained):
    service = Driftgate(with_settings(trained, canary_for="1d"))
    for number in (1, 2):
        send(service, week(number))
        service.update()
    assert service.status().queued == 3
    assert judged(service, "2025-W04") == (3, False)


def test_late_labels_of_an_old_period_are_judged_too(service, monkeypatch):
    monkeypatch.setattr(estimates, "RECENT_PERIODS", 1)
    monkeypatch.setattr(estimates, "REVISED_PERIODS", 1)
    send(service, week(2))
    service.import_labels(week(1)[["id", "label"]][:5], source="feed")
    assert judged(service) == (2, True)
    service.update()
    assert judged(service) == (3, False)


def test_two_versions_in_one_period_each_get_their_own_estimate(service):
    table = week(2, rows=500)
    for part in (table[:200], table[200:]):
        send(service, part)
        assert service.update().decision == "promoted"
    estimate = service.report().report.estimate
    assert estimate.in_words.startswith("Versions 2 and 3 caught")
    assert {version: part.rows for version, part in estimate.by_version.items()} == {2: 200, 3: 300}
    for version, part in estimate.by_version.items():
        quality = service.models.show(version, quality=True).quality
        assert (quality.is_estimate, quality.f1) == (True, pytest.approx(part.f1.value))


def test_naming_the_clean_class_revises_the_estimates(stream, cli):
    def renamed(table):
        return table.assign(label=table.label.replace("clean", "ours"))

    service = Driftgate(stream)
    service.ingest(renamed(week(0)))
    service.update()
    table = renamed(week(1))
    table.loc[:60, "label"] = "ours"
    service.ingest(table)
    assert service.write_reports().report.estimate.f1 is None
    assert cli("init", "--clean-label", "ours").code == 0
    report = service.write_reports().report
    assert (report.estimate.clean_class, service.status().estimate) == ("ours", report.estimate)
    assert "because version 1 was made for another limit, threshold or clean class" in report.verdict


def test_a_breach_of_a_new_limit_is_not_blamed_on_the_old_threshold(trained):
    service, table = Driftgate(with_settings(trained, false_alarm_limit=0.001)), week(1)
    table.loc[:30, "label"] = "clean"
    service.ingest(table)
    assert "limit of 0.1%, because version 1 was made for another" in service.write_reports().report.verdict


def test_a_period_with_next_to_no_malware_is_no_fall_and_barely_counts(service):
    usual = service.reports()
    table = week(2, classes=("clean",))
    flagged = week(3, rows=8, classes=("malware",)).assign(seen_at=table.seen_at[0])
    service.ingest(pd.concat([table, flagged.assign(label=["malware"] + ["clean"] * 7)]))
    send(service, week(4))
    service.write_reports()
    odd, last = service.reports()[-2:]
    assert odd.estimate.f1.value < 0.5
    assert "fall" not in measure_estimate(odd.estimate, usual, 0.01)
    assert usual_quality([*usual, odd]) == usual_quality(usual)
    quality = service.models.show(2, quality=True).quality
    assert last.estimate.f1.value - 0.1 < quality.f1 < last.estimate.f1.value


def test_unlabeled_rows_get_credit_only_beside_the_baseline_of_the_same_cycle():
    def gains(**others):
        def estimate(accuracy, **more):
            return Estimate(
                None, None, None, Interval(accuracy, 0, 1),
                version=2, period="2025-W03", rows=200, labels=30, is_provisional=False, judge=3, **more,
            )  # fmt: skip

        card = estimate_card(estimate(0.9, others={name: estimate(each) for name, each in others.items()}))
        return str(card)

    assert "unlabeled rows bought about 5.0" in gains(supervised=0.85, frozen=0.8, **{"pi-model": 0.9})
    after_a_rollback = gains(supervised=0.95, frozen=0.9, **{"pi-model": 0.96})
    assert "unlabeled rows" not in after_a_rollback
    assert "Retraining" not in after_a_rollback


def test_a_fixed_threshold_is_shown_as_set_and_named_as_the_cause_of_false_alarms(stream):
    service = Driftgate(with_settings(stream, threshold=0.12345))
    service.ingest(week(0, rows=600).assign(label=lambda rows: rows.label.where(rows.index > 60, "clean")))
    service.update()
    assert "above 0.12345, as the setting" in service.status().false_alarms
    (alarm,) = (each for each in monitored(stream)[0] if each.kind == "false alarms")
    assert "the setting `threshold` fixes the threshold" in alarm.message
