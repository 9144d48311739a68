from collections import Counter
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from databases import database_url  # noqa: F401
from weeks import FEATURES, FIRST_MONDAY, week, with_settings

from driftgate.client.pulling import pull
from driftgate.records import Label, Sampling
from driftgate.store import memory, reports, schema, versions
from driftgate.tables.choices import Choices
from driftgate.workflows.cycle import training
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake.ingest import IngestOptions, ingest
from driftgate.workflows.intake.labels import add_labels
from driftgate.workflows.intake.predictions import record_predictions
from driftgate.workflows.intake.queue import offer, outstanding
from driftgate.workflows.reporting import write
from driftgate.workflows.scoring import load_scorer
from driftgate.workflows.snapshot.evidence import period_evidence
from driftgate.workflows.status import status


def accuracy(scorer, stream, frame):
    return (scorer.score_frame(frame, stream.now())["prediction"] == frame["label"]).mean()


def evidence_of(stream, number):
    with stream.read() as tx:
        return period_evidence(tx, stream.calendar.number(FIRST_MONDAY) + number)


def version(stream, number):
    with stream.read() as tx:
        return versions.get(tx, number)


def test_unlabeled_weeks_make_a_version_that_clients_can_pull(trained, tmp_path):
    assert version(trained, 1).arm == "supervised"
    assert run_cycle(trained).version is None
    ingest(trained, week(1, labeled=0))
    result = run_cycle(trained)
    assert (result.version, result.arm, result.decision) == (2, "pseudo-label", "promoted")
    assert version(trained, 2).trunk == version(trained, 1).trunk, "pseudo-labels must not reach the trunk"
    assert status(trained).labeled == 200
    published = trained.home.published
    got = pull(published, published / "metadata" / "1.root.json", tmp_path / "client")
    assert got.version == 2
    assert accuracy(got.scorer(), trained, week(9)) > 0.95


def test_without_two_classes_there_is_no_model_and_status_says_why(stream):
    ingest(stream, week(0, labeled=0))
    assert (run_cycle(stream).version, "No sample has a label" in status(stream).next) == (None, True)
    assert len(offer(stream, 5)) == 5
    ingest(stream, week(1, classes=["clean"]))
    assert (run_cycle(stream).version, "second class" in status(stream).next) == (None, True)
    ingest(stream, week(2))
    assert run_cycle(stream).version == 1


def test_a_new_class_counts_against_the_old_model_and_is_learned_by_the_next(trained):
    frame = week(1, classes=("clean", "malware", "adware"))
    ingest(trained, frame)
    assert run_cycle(trained).decision == "promoted"
    evidence = evidence_of(trained, 1)
    assert (evidence.truth == 2).sum() == (frame["label"] == "adware").sum()
    assert not any((predicted == 2).any() for predicted in evidence.predictions.values())
    assert accuracy(load_scorer(trained), trained, week(9, classes=["adware"])) > 0.9


def test_blank_constant_and_new_features_keep_scores_finite(trained):
    frame = week(1).assign(f0=np.nan, f1=7, extra=1.0)
    frame.loc[::20, "f2"] = np.nan
    ingest(trained, frame, IngestOptions(add_features=True))
    assert run_cycle(trained).decision == "promoted"
    scorer = load_scorer(trained)
    assert scorer.manifest.features == (*FEATURES, "extra")
    assert np.isfinite(scorer.score(np.full((1, 13), np.nan), None, trained.now()).probabilities).all()
    assert accuracy(scorer, trained, frame) > 0.9


def test_a_scheduled_cycle_leaves_the_open_period_and_its_labels_for_later(trained):
    during, after = (FIRST_MONDAY + timedelta(days=days) for days in (16, 21))
    stream = replace(trained, home=replace(trained.home, now=lambda: during))
    ingest(stream, pd.concat([week(1, labeled=0.1), week(2, labeled=0.2)], ignore_index=True))
    assert run_cycle(stream, ended_only=True).period == "2025-W03"
    assert run_cycle(stream, ended_only=True).version is None
    stream = replace(trained, home=replace(trained.home, now=lambda: after))
    assert run_cycle(stream, ended_only=True).period == "2025-W04"
    assert [version(stream, number).card.new_labels for number in (2, 3)] == [20, 40]


def test_late_labels_join_the_stored_predictions_and_revise_the_report(trained):
    for number in (1, 2):
        ingest(trained, week(number, labeled=0))
        run_cycle(trained)
    before = evidence_of(trained, 1)
    add_labels(trained, [Label(row.id, row.label) for row in week(1).head(30).itertuples()])
    assert version(trained, run_cycle(trained).version).card.new_labels == 30
    after = evidence_of(trained, 1)
    assert (len(after.truth), set(after.versions)) == (30, {1})
    assert (after.probabilities == before.probabilities).all()
    with trained.read() as tx:
        assert reports.latest(tx, after.period).revision == 2


def test_only_bulk_labels_are_held_out_and_for_good(trained):
    assert version(trained, 1).card.held_out == 0
    ingest(trained, week(1, rows=2000))
    run_cycle(trained)
    run_cycle(trained, from_scratch=True)
    with trained.read() as tx:
        second, third = (memory.of_version(tx, versions.get(tx, number)) for number in (2, 3))
    held_out = set(second.keys[second.is_held_out])
    assert 70 < len(held_out) < 130
    assert held_out == set(third.keys[third.is_held_out])


def test_the_memory_of_labels_is_bounded(trained):
    stream = with_settings(trained, training=trained.settings.training | {"memory_rows": 250})
    for number in (1, 2):
        ingest(stream, week(number))
        assert sum(version(stream, run_cycle(stream).version).card.labels.values()) == 250


def test_an_incumbents_verdicts_are_compared_with_and_never_learned(trained):
    frame = week(1)
    frame["vendor"] = np.where(np.arange(200) < 100, frame["label"], "clean")
    ingest(trained, frame, IngestOptions(Choices(incumbent_column="vendor")))
    card = version(trained, run_cycle(trained).version).card
    assert card.features == 12
    assert {each.outcome for each in card.comparisons if each.against == "incumbent"} == {"better"}


def test_the_queue_offers_a_sample_once_and_records_its_chance(trained):
    ingest(trained, week(1, labeled=0.5))
    first, second = offer(trained, 20), offer(trained, 20)
    ids = {each.id for each in first + second}
    assert len(ids) == 40
    assert ids <= set(week(1)["id"][100:])
    assert all(each.reason and 0 < each.probability <= 1 for each in first)
    truth = week(1).set_index("id")["label"]
    add_labels(trained, [Label(each.id, truth[each.id]) for each in first])
    assert {each.id for each in outstanding(trained)} == {each.id for each in second}
    evidence = evidence_of(trained, 1)
    kinds = Counter(map(Sampling, evidence.sampling))
    assert kinds == {Sampling.REPORTED: 100, Sampling.DELIBERATE: 15, Sampling.RANDOM: 5}
    assert (evidence.weights[~evidence.is_fair] == 1).all()
    assert evidence.weights.sum() == pytest.approx(200)
    assert min(each.probability for each in first) < 1


def test_a_source_may_be_declared_a_random_sample(trained):
    ingest(trained, week(1, labeled=0.25))
    record_predictions(trained)
    assert not evidence_of(trained, 1).is_fair.any()
    assert (evidence_of(with_settings(trained, random_sources=("Ingest",)), 1).weights == 4).all()


def test_a_setting_that_a_release_adds_or_drops_causes_no_cold_start(trained):
    with trained.write() as tx:
        card = versions.get(tx, 1).card.model_dump(mode="json")
        card["settings"]["dropped_since"] = card["settings"].pop("half_life")
        tx.connection.execute(schema.versions.update().values(card=card))
    assert run_cycle(trained).version is None
    ingest(trained, week(1))
    assert version(trained, run_cycle(trained).version).parent == 1
    changed = with_settings(trained, training=trained.settings.training | {"hidden": [8]})
    assert "`hidden` changed" in version(trained, run_cycle(changed).version).card.cold_start_because


def test_no_transaction_is_open_during_training(trained, monkeypatch):
    in_use, train = [], training.train

    def watched(*arguments):
        in_use.append(trained.home.database.engine.pool.checkedout())
        return train(*arguments)

    monkeypatch.setattr(training, "train", watched)
    ingest(trained, week(1))
    run_cycle(trained)
    assert in_use == [0]


def test_a_report_that_fails_does_not_stop_the_cycle(trained, monkeypatch):
    ingest(trained, week(1))
    monkeypatch.setattr(write, "describe_traffic", None)
    assert run_cycle(trained).decision == "promoted"
    with trained.read() as tx:
        assert reports.stale(tx)
