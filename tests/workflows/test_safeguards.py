"""No worse model goes live, and the service finds its way back."""

import numpy as np
import pandas as pd
import pytest
from weeks import FEATURES, flipped, week, with_settings

from driftgate.errors import ConflictError
from driftgate.records import Label
from driftgate.store import alarms, versions
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake.imports import list_imports, withdraw
from driftgate.workflows.intake.ingest import IngestOptions, ingest
from driftgate.workflows.intake.labels import add_labels
from driftgate.workflows.intake.quarantine import quarantine
from driftgate.workflows.release import channels
from driftgate.workflows.scoring import load_scorer
from driftgate.workflows.status import status


def live_accuracy(stream, frame):
    return (load_scorer(stream).score_frame(frame, stream.now())["prediction"] == frame["label"]).mean()


def cycle_on(stream, frame, options=None):
    ingest(stream, frame, options)
    return run_cycle(stream)


def true_labels(number):
    return [Label(row.id, row.label) for row in week(number).itertuples()]


def test_a_flipped_week_stays_out_until_it_is_corrected(trained):
    result = cycle_on(trained, flipped(week(1)))
    assert (result.decision, status(trained).stable) == ("held", 1)
    assert "labels of 2025-W03 contradict" in result.reasons[0]
    with trained.read() as tx:
        assert "version held" in {alarm.kind for alarm in alarms.find(tx)}
    assert cycle_on(trained, week(2, labeled=0)).decision == "held"
    add_labels(trained, true_labels(1))
    assert run_cycle(trained).decision == "promoted"
    assert live_accuracy(trained, week(9)) > 0.95


def test_a_flipped_week_is_set_aside_when_later_labels_disown_it(trained):
    cycle_on(trained, flipped(week(1)))
    result = cycle_on(trained, week(2))
    assert (result.decision, "set aside" in " ".join(result.reasons)) == ("promoted", True)
    assert run_cycle(trained, from_scratch=True).decision == "promoted"
    assert live_accuracy(trained, week(9)) > 0.95


def test_a_lasting_change_of_meaning_waits_for_a_person_who_is_told_its_cost(trained):
    results = [cycle_on(trained, flipped(week(number))) for number in (1, 2, 3)]
    assert ([each.decision for each in results], status(trained).stable) == (["held"] * 3, 1)
    assert "discards most of the 200 labels" in results[-1].reasons[0]
    assert "`driftgate models promote 4`" in status(trained).stalled
    channels.promote(trained, 4)
    assert cycle_on(trained, flipped(week(4))).decision == "promoted"
    assert live_accuracy(trained, flipped(week(9))) > 0.95

    withdraw(trained, list_imports(trained)[-1].id, "unrelated to the change")
    assert run_cycle(trained).decision == "promoted"
    assert live_accuracy(trained, flipped(week(9))) > 0.95


def test_after_a_bad_week_went_live_withdrawing_it_restores_a_sound_model(trained):
    done = ingest(trained, flipped(week(1, rows=600)))
    channels.promote(trained, run_cycle(trained).version, "confirmed in error")
    assert live_accuracy(trained, week(9)) < 0.7
    withdraw(trained, done.import_id, "flipped")
    result = run_cycle(trained)
    assert (result.decision, "withdrawn" in result.reasons[-1]) == ("promoted", True)
    assert live_accuracy(trained, week(9)) > 0.95


def test_after_a_bad_week_went_live_correcting_it_restores_a_sound_model(trained):
    channels.promote(trained, cycle_on(trained, flipped(week(1))).version, "confirmed in error")
    add_labels(trained, true_labels(1))
    result = run_cycle(trained)
    assert (result.decision, "were corrected" in " ".join(result.reasons)) == ("promoted", True)
    assert live_accuracy(trained, week(9)) > 0.95


def test_after_a_rollback_the_next_cycle_starts_from_what_is_live(trained):
    cycle_on(trained, week(1))
    channels.rollback(trained)
    result = cycle_on(trained, week(2))
    assert (result.decision, status(trained).stable) == ("held", 1)
    with trained.read() as tx:
        third = versions.get(tx, 3)
    assert (third.parent, third.card.new_labels) == (1, 400)


def test_a_week_flooded_with_one_cluster_does_no_harm(trained):
    flood = week(1, rows=3000, labeled=0)
    flood[FEATURES] = np.random.default_rng(0).normal(0.8, 0.05, (3000, 12))
    cycle_on(trained, flood)
    cycle_on(trained, week(2, labeled=0))
    assert live_accuracy(trained, week(9, rows=1000)) > 0.97


def test_an_arm_that_collapses_is_passed_over_and_does_not_go_live_when_asked_for(trained):
    ruinous = trained.settings.training | {
        "consistency_weight": 1e6,
        "adversarial_radius": 50,
        "arm_steps": 200,
        "trees": "none",
    }
    stream = with_settings(
        trained, training=ruinous, arms=("virtual-adversarial",), default_arm="virtual-adversarial"
    )
    result = cycle_on(stream, week(1, labeled=0.1))
    assert (result.arm, result.decision) == ("supervised", "promoted")
    assert "The virtual-adversarial model was passed over." in result.reasons[1]
    forced = run_cycle(stream, arm="virtual-adversarial")
    assert (forced.decision != "promoted", status(stream).stable) == (True, 2)


def leaky(number):
    frame = week(number)
    return frame.assign(f0=(frame["label"] == "malware") * 30)


def test_a_giveaway_holds_the_version_until_it_is_acknowledged(stream):
    result = cycle_on(stream, leaky(0))
    assert (result.decision, status(stream).stable, "'f0'" in result.reasons[0]) == ("held", None, True)
    channels.promote(stream, 1)
    assert cycle_on(stream, leaky(1)).decision == "promoted"


def test_a_giveaway_that_begins_late_can_be_ignored(trained):
    assert cycle_on(trained, leaky(1)).decision == "held"
    stream = with_settings(trained, ignored_features=("f0",))
    assert run_cycle(stream).decision == "promoted"
    assert load_scorer(stream).manifest.features == tuple(FEATURES[1:])
    assert cycle_on(stream, leaky(2)).decision == "promoted"


def test_no_version_may_newly_flag_the_protected_set(trained):
    tools = week(50, rows=50, classes=["adware"]).assign(label="clean")
    tools[FEATURES] -= 1
    ingest(trained, tools, IngestOptions(protected=True))
    lookalikes = week(1, classes=["adware"]).assign(label="malware")
    lookalikes[FEATURES] -= 1
    result = cycle_on(trained, pd.concat([lookalikes, week(2)], ignore_index=True))
    assert (result.decision, status(trained).stable) == ("rejected", 1)
    assert "of the 50 protected" in result.reasons[0]
    assert (status(trained).samples, status(trained).protected) == (600, 50)
    with pytest.raises(ConflictError, match="--reason"):
        channels.promote(trained, result.version)


def test_with_manual_approval_a_person_promotes(trained):
    stream = with_settings(trained, approval="manual")
    assert (cycle_on(stream, week(1)).decision, status(stream).stable) == ("held", 1)
    assert "Version 2 was held" in status(stream).next
    channels.promote(stream, 2)
    assert status(stream).stable == 2


def test_updates_that_stop_for_lack_of_labels_ring(trained):
    quarantine(trained, "2025-W02")
    assert "Every period is in quarantine" in status(trained).next
    assert "release a period from quarantine" in cycle_on(trained, week(1, labeled=0)).reasons[0]
    with trained.read() as tx:
        assert "updates stopped" in {alarm.kind for alarm in alarms.find(tx)}
