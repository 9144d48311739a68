"""The estimate and the threshold, through the real service, against truth that it never sees."""

import numpy as np
import pytest
from fastapi.testclient import TestClient
from simulation.compose import LIGHT
from simulation.history import History
from simulation.worlds import CLEAN, Synthetic

from driftgate.drift.hindsight import Judgement, Posterior
from driftgate.drift.rates import estimate_rates
from driftgate.records import ABSENT
from driftgate.web.app import create_app
from driftgate.workflows.intake.queue import offer
from driftgate.workflows.registry import catalogue
from driftgate.workflows.reporting.observe import observe
from driftgate.workflows.reporting.views import list_reports, view_report
from driftgate.workflows.status import status


def history(tmp_path, weeks, **settings):
    world = Synthetic.malware(np.random.default_rng(0))
    world.rows = 1500
    return History(tmp_path / "home", world, seed=0, weeks=weeks, **LIGHT, **settings)


def true_rates(told, week, version):
    table = told.imports[week, "traffic"][1]
    rows = told.world.draw(1)
    rows.values = table.filter(regex=r"^f\d").to_numpy()
    flagged, malware = told.verdicts(rows, version) != CLEAN, table.id.map(told.truth).to_numpy() != CLEAN
    return {
        "f1": 2 * (flagged & malware).sum() / (flagged.sum() + malware.sum()),
        "missed": (~flagged[malware]).mean(),
    }


def test_it_holds_the_truth_leads_every_view_and_rings_when_a_family_changes(tmp_path, cli):
    told = history(tmp_path, 4)
    family, clean = told.world.clusters[3], told.world.clusters[0]
    away = told.world.new_cluster(False, CLEAN, 0).centre - clean.centre
    told.weeks[4].before.append(lambda: setattr(family, "centre", 0.4 * family.centre + away))
    told.run()
    summaries = list_reports(told.stream)
    assert summaries[0].estimate is None
    for week, summary in enumerate(summaries[1:], 1):
        estimate, truth = summary.estimate, true_rates(told, week, summary.version)
        assert estimate.f1.low <= truth["f1"] <= estimate.f1.high, (week, estimate, truth)
        assert ("fall" in summary.alarms) == (week == 4), (week, estimate, truth)
    calm = summaries[3].estimate
    assert (calm.version, calm.judge, calm.is_provisional, calm.labels) == (3, 4, False, 50)
    assert calm.f1.high - calm.f1.low < 0.2
    assert {"supervised", "frozen"} <= calm.others.keys()
    assert catalogue.show(told.stream, 3, with_quality=True).quality.f1 == pytest.approx(calm.f1.value)

    last = summaries[-1].estimate
    assert view_report(told.stream).report.verdict.startswith(last.in_words)
    assert last.in_words in cli("--home", told.stream.home.path, "status").out
    shown = cli("--home", told.stream.home.path, "drift", "list", "--json").json[-1]["estimate"]
    assert shown["missed"] == vars(last.missed)
    with TestClient(create_app(told.stream.home, "127.0.0.1"), base_url="http://127.0.0.1") as client:
        assert (
            f'bound="value",figure="f1",model="served",stream="default"}} {last.f1.value}'
            in client.get("/metrics").text
        )


def test_it_is_provisional_until_labels_and_a_cycle_have_come(tmp_path):
    told = history(tmp_path, 1).run()
    told.weeks.append(told.weeks[-1])
    told.number += 1
    told.send(told.world.draw(1500))
    observe(told.stream)
    first = view_report(told.stream).report
    assert (first.estimate.is_provisional, first.estimate.labels) == (True, 0)
    assert "provisional until it has labels" in first.verdict
    assert status(told.stream).estimate.version == 1

    ids = [each.id for each in offer(told.stream, 50)]
    told.label(ids, [told.truth[key] for key in ids])
    observe(told.stream)
    assert "provisional until a cycle has learned" in view_report(told.stream).report.verdict
    told._cycle()
    final = view_report(told.stream).report.estimate
    assert (final.is_provisional, final.version, final.judge) == (False, 2, 3)


def test_with_no_labels_there_is_none(tmp_path):
    told = history(tmp_path, 1)
    told.weeks[1].queue = []
    assert [summary.estimate for summary in list_reports(told.run().stream)] == [None, None]


def test_a_strict_limit_is_kept_and_its_cost_is_stated(tmp_path):
    told = history(tmp_path, 5, false_alarm_limit=0.001).run()
    now = status(told.stream)
    assert now.threshold > 0.6
    assert "points of detection" in now.false_alarms
    marks = told.mark(rows=told.world.draw(60_000))
    assert marks.false_alarms < 0.002
    assert marks.detection > 0.7


def test_a_fixed_threshold_is_obeyed_and_its_breach_of_the_limit_rings(tmp_path):
    told = history(tmp_path, 1, threshold=0.02)
    told.weeks[1].is_whole = True
    report = view_report(told.run().stream).report
    assert status(told.stream).threshold == 0.02
    assert told.mark().false_alarms > 0.02
    assert "false alarms" in report.summary.alarms
    assert "above the limit of 1%, because the setting `threshold`" in report.verdict


def test_random_labels_reveal_what_both_versions_are_sure_of_and_wrong_about():
    rng, rows = np.random.default_rng(0), 4000
    served = (np.arange(rows) < 400).astype(int)
    truth, known = served | (rng.random(rows) < 0.1), rng.random(rows) < 0.1
    chances = np.where(served[:, None] == [0, 1], 0.995, 0.005)
    judgement = Judgement(
        chances, True, 5000, True, np.arange(rows), np.where(known, truth, ABSENT), known, known, served,
        chances.max(axis=1), np.zeros(rows, bool),
    )  # fmt: skip
    missed = estimate_rates(Posterior(judgement, None), np.ones(rows, bool), served, has_clean=True).missed
    assert missed.low <= (truth > served).sum() / truth.sum() <= missed.high
    assert missed.low > 0.25
