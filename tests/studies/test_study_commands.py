"""Each study as a user runs it, on small synthetic weeks."""

import tomllib

import pandas as pd
import pytest
from weeks import flipped, week

from driftgate.config import Settings
from driftgate.workflows.intake.ingest import ingest

SMALL = ("--periods", 2, "--runs", 2, "--epochs", 20)


@pytest.fixture
def study(cli, tmp_path):
    def run(name, *arguments, table=None, output="out", workers=1):
        file = [tmp_path / "<b>weeks.parquet"] if table is not None else []
        if file:
            table.to_parquet(file[0])
        return cli("study", name, *file, *arguments, "--output", tmp_path / output, "--workers", workers)

    return run


def weeks(count, **options):
    return pd.concat([week(number, **options) for number in range(count)])


def test_moons_reports_both_cases_and_draws_their_boundaries(study, tmp_path):
    found = pd.DataFrame(study("moons", "--runs", 1, "--epochs", 2, "--json").json)
    assert found.groupby(["case", "preset"]).size().to_dict() == {
        (case, preset): count
        for case in ("centre", "uniform")
        for preset, count in (("paper", 3), ("tuned", 6))
    }
    accuracy = found.query("case == 'uniform' and preset == 'tuned'").set_index("method")["accuracy"]
    # Chance is 0.5. After two epochs, the methods that follow a running mean still follow their first weights.
    assert accuracy.drop(["temporal-ensembling", "mean-teacher"]).min() > 0.8
    assert (tmp_path / "out/moons.html").read_text().count("<svg") == len(found)


def test_label_ratio_on_the_stored_stream_resumes_and_does_not_depend_on_the_workers(study, stream, tmp_path):
    ingest(stream, weeks(2, labeled=0.9))
    arguments = ("label-ratio", *SMALL, "--ratio", 0.1, "--ratio", 1, "--method", "mean-teacher", "--json")
    first, again = study(*arguments), study(*arguments)
    found = pd.DataFrame(first.json).set_index(["ratio", "method"])
    assert found["labels"].unique().tolist() == [24, 240]
    assert found.loc[(1, "supervised"), "accuracy"] > 0.9
    assert pd.read_csv(tmp_path / "out/label-ratio.csv")["gain"].tolist() == pytest.approx(
        found["gain"].tolist()
    )
    assert "too few runs" in (tmp_path / "out/label-ratio.html").read_text()
    assert first.err.startswith("0 of 6") and again.err.startswith("6 of 6")
    assert study(*arguments, output="parallel", workers=2).json == again.json == first.json
    assert study(*arguments, "--seed", 1).err.startswith("0 of 6")


def test_label_ratio_with_the_services_own_training(study):
    arguments = ("--preset", "default", "--runs", 1, "--ratio", 0.2, "--method", "pseudo-label", "--json")
    found = study("label-ratio", *arguments, table=weeks(1)).json
    assert [row["method"] for row in found] == ["supervised", "pseudo-label"]
    assert min(row["accuracy"] for row in found) > 0.9


def test_decay_shows_a_change_and_tests_no_model_on_rows_that_it_learned_from(study, tmp_path):
    table = pd.concat([weeks(5), flipped(week(5))])
    found = pd.DataFrame(study("decay", *SMALL, "--ratio", 0.5, "--json", table=table).json)
    baseline = found[found["method"] == "supervised"]
    assert (baseline["median"] > 0.8).tolist() == [True, True, True, False]
    assert baseline["median_averaged"].iloc[-1] == pytest.approx(baseline["median"].mean())
    assert set(found.loc[found["unlabeled"] == "newer", "period"]) == {"2025-W06", "2025-W07"}
    page = (tmp_path / "out/decay.html").read_text()
    assert "&lt;b&gt;weeks" in page and "<b>weeks" not in page


def test_tune_ends_in_valid_settings_which_the_checking_period_did_not_choose(study, tmp_path):
    arguments = ("tune", "--periods", 2, "--runs", 1, "--epochs", 4, "--ratio", 0.5)
    ran, other = (
        study(*arguments, table=pd.concat([weeks(3), last])) for last in (week(3), flipped(week(3)))
    )
    text = ran.out.split("# For driftgate.toml")[1]
    recipe, tried = Settings(**tomllib.loads(text)).recipe, pd.read_csv(tmp_path / "out/tune.csv")
    assert len(tried) == 32
    for setting, values in tried.groupby("setting"):
        assert values.set_index("value")["macro_f1"][getattr(recipe, setting)] == values["macro_f1"].max()
    assert other.out.endswith(text) and other.out != ran.out


def test_forest_vs_dnn_on_the_published_clamp_file(study, data_dir):
    reading = (data_dir / "clamp_pe_headers.csv", "--label-column", "class", "--clean-label", 0)
    found = pd.DataFrame(study("forest-vs-dnn", *reading, "--rows", 300, "--epochs", 3, "--json").json)
    assert list(found) == ["classifier", "features", "accuracy", "tpr", "tnr", "ppv"]
    assert len(found.groupby(["classifier", "features"])) == 16
    assert found.set_index(["classifier", "features"]).loc["RF", "VT"].min() > 0.9


def test_budget_shows_that_labels_buy_a_new_family(study, stream):
    later = [week(number, classes=("clean", "adware")) for number in (1, 2, 3)]
    ingest(stream, pd.concat([week(0), *later]).replace({"adware": "malware"}))
    found = pd.DataFrame(study("budget", "--budget", 0, "--budget", 60, "--runs", 1, "--json").json)
    f1 = found.set_index(["model", "budget"])["f1"]
    assert f1["served", 60] > f1["served", 0] + 0.1
    assert f1["frozen", 60] == f1["frozen", 0]


@pytest.mark.parametrize(
    ("arguments", "table", "reason"),
    [
        (["decay"], weeks(1).drop(columns="seen_at"), "has labels in 1. Lower --periods"),
        (["tune"], weeks(6), "needs 2 more"),
        (["budget"], weeks(1), "needs a period after"),
        (["forest-vs-dnn"], weeks(1).drop(columns="label"), "--label-column"),
        (["label-ratio"], weeks(1, classes=("clean",)), "two classes"),
        (["label-ratio", "--periods", 1], weeks(4, rows=40), "Raise --periods"),
        (["label-ratio", "--ratio", 5], None, "Write 5% as 0.05"),
        (["label-ratio", "--method", "pi"], None, "pi-model"),
        (["decay", "--preset", "default", "--epochs", 3], None, "Leave out --epochs"),
        (["decay", "--period", "month"], None, "need a file"),
    ],
)
def test_what_does_not_suit_a_study_is_refused_with_the_reason(study, tmp_path, arguments, table, reason):
    ran = study(*arguments, table=table)
    assert ran.code == 1 and reason in ran.err
    assert not (tmp_path / "out").exists()
