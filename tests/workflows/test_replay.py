import tomllib

import numpy as np
import pandas as pd
import pytest
from weeks import FEATURES, QUICK_TRAINING, flipped, week

from driftgate.config import Settings
from driftgate.errors import ConflictError, InputError
from driftgate.workflows.replay.run import ReplayPlan, replay
from driftgate.workflows.status import status

SETTINGS = Settings(**tomllib.loads(QUICK_TRAINING))


def history():
    """Noisy enough that any change in what a model learns moves some verdicts."""
    table = pd.concat([week(number, rows=300) for number in range(4)], ignore_index=True)
    table[FEATURES] += np.random.default_rng(0).normal(0, 3, (len(table), len(FEATURES))).astype(np.float32)
    return table


def run(table, settings=SETTINGS, **plan):
    done = replay(table, ReplayPlan(**{"budget": 12, "initial_labels": 0.5} | plan), settings)
    return pd.concat(map(pd.DataFrame, done.predictions()), ignore_index=True), pd.DataFrame(done.revealed)


@pytest.mark.parametrize("select", ["queue", "random"])
def test_only_revealed_labels_reach_a_model(select):
    table = history()
    predictions, revealed = run(table, select=select)
    assert revealed.groupby("period").size().tolist() == [150, 12, 12, 12]
    assert list(predictions) == [
        "id",
        "period",
        "served",
        "supervised",
        "frozen",
        "pi-model",
        "pseudo-label",
        "score",
    ]
    assert ((predictions["score"] > 0.99) <= (predictions["served"] != "clean")).all()
    assert predictions["id"].tolist() == table["id"][300:].tolist()

    is_revealed = table["id"].isin(revealed["id"])
    hidden_flipped = table.assign(label=table["label"].where(is_revealed, flipped(table)["label"]))
    pd.testing.assert_frame_equal(run(hidden_flipped, select=select)[0], predictions)

    some_revealed = is_revealed & table["id"].str.startswith("w1-") & (np.arange(len(table)) % 2 == 0)
    changed = run(
        table.assign(label=table["label"].mask(some_revealed, flipped(table)["label"])), select=select
    )[0]
    assert (changed["served"] != predictions["served"]).any()


def test_no_label_reaches_back_in_time():
    table = history()
    predictions = run(table)[0]
    scrambled = table.copy()
    scrambled.loc[600:, "label"] = np.random.default_rng(0).choice(["adware", "clean", "malware"], 600)
    after = run(scrambled)[0]
    up_to_k = predictions["period"] <= "2025-W04"
    pd.testing.assert_frame_equal(after[up_to_k], predictions[up_to_k])
    assert (after["supervised"] != predictions["supervised"]).any()


def test_delayed_labels_arrive_late():
    revealed = run(history(), label_delay=2)[1].query("period > '2025-W02'")
    assert set(zip(revealed["period"], revealed["revealed_in"], strict=True)) == {("2025-W03", "2025-W05")}


def test_the_start_grows_until_two_classes_are_seen_and_undefined_figures_are_counted(tmp_path):
    weeks = [week(0, classes=["clean"]), week(1), week(2, classes=["clean"]), week(4), week(5)]
    table = pd.concat(weeks).sample(frac=1, random_state=0).reset_index(drop=True)
    done = replay(table, ReplayPlan(until="2025-W06", keep=tmp_path / "kept"), SETTINGS)
    assert [each.period for each in done.periods] == ["2025-W04", "2025-W06"]
    served = done.summary()["served"]
    assert (served["skipped"]["f1"], served["skipped"]["false_alarms"]) == (1, 0)
    assert served["f1"] > 0.95
    assert status(done.stream).stable == 3


def test_a_replay_touches_no_live_home_or_database(trained):
    with pytest.raises(ConflictError, match="is in use"):
        run(history(), keep=trained.home.path)
    run(
        history(),
        Settings(database=f"sqlite:///{trained.home.path}/driftgate.db", training=SETTINGS.training),
    )
    assert (status(trained).samples, status(trained).stable) == (200, 1)


def test_one_period_is_too_few():
    with pytest.raises(InputError, match="--period"):
        run(history(), period="month")


@pytest.mark.parametrize(
    ("name", "plan"), [("gas_drift", {"period": "month"}), ("kronodroid", {"until": "2019-W08"})]
)
def test_real_streams_replay_and_beat_doing_nothing_or_match_it(data_dir, name, plan):
    summary = replay(data_dir / f"{name}.parquet", ReplayPlan(budget=20, **plan), SETTINGS).summary()
    assert summary["served"]["pooled"]["accuracy"] >= max(0.7, summary["frozen"]["pooled"]["accuracy"])
