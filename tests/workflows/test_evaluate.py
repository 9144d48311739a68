import io
import os
import threading

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from scipy.stats import norm
from sklearn.metrics import f1_score, roc_auc_score, roc_curve
from weeks import FEATURES, week, with_settings

from driftgate import api
from driftgate.drift import evaluation
from driftgate.errors import InputError
from driftgate.tables.choices import Choices
from driftgate.web.app import create_app
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.evaluate import EvaluateOptions, evaluate
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.scoring import score_frame


def noisy(rows=3000, **options):
    """Rows on which the small model makes both kinds of error."""
    table = week(9, rows, **options)
    table[FEATURES] += np.random.default_rng(1).normal(0, 2, (rows, len(FEATURES))).astype(np.float32)
    return table


def saved(table, path):
    table.to_csv(path, index=False)
    return path


def test_the_figures_are_those_of_the_scores_and_nothing_is_stored(trained, cli, tmp_path):
    table, before = noisy(), cli("status", "--json").json
    table.loc[:9, "label"] = None
    found = cli("evaluate", saved(table, tmp_path / "t.csv"), "--json").json
    scores = score_frame(trained, table[10:], "stable")
    is_malware, flagged = table.label[10:] == "malware", scores.prediction == "malware"
    assert (found["rows"], found["unlabeled"], found["learned"]) == (2990, 10, 0)
    assert found["f1"] == pytest.approx(f1_score(is_malware, flagged))
    assert found["missed"] == pytest.approx(1 - flagged[is_malware].mean())
    assert found["false_alarms"] == pytest.approx(flagged[~is_malware].mean())
    assert found["roc_auc"] == pytest.approx(roc_auc_score(is_malware, scores.p_malware))
    alarms, caught, _ = roc_curve(is_malware, scores.p_malware, drop_intermediate=False)
    for rate in (0.001, 0.01):
        assert found["detection_at"][str(rate)] == pytest.approx(caught[alarms <= rate].max())
    assert all(low < found[name] < high for name, (low, high) in found["intervals"].items())
    assert "no lower bound on the detection at 0.1%" in found["notes"][0]
    assert cli("status", "--json").json == before


def test_too_few_clean_rows_show_no_rate(trained):
    found = evaluate(trained, noisy(400), EvaluateOptions())
    assert found.detection_at["0.001"] is None
    assert (found.curve[0].limit, found.curve[0].low) == (0.01, 0)
    assert "cannot show the detection at 0.1%" in found.notes[0]


@pytest.mark.parametrize("clean", [300, 1000, 10_000])
def test_the_intervals_hold_the_truth(clean):
    rng, held = np.random.default_rng(0), []
    truth = np.repeat([0, 1], [clean, 300])
    caught, alarms = norm.sf(norm.isf(0.01) - 3), norm.sf(2)
    f1 = 600 * norm.sf(-1) / (300 + 300 * norm.sf(-1) + clean * alarms)
    for _ in range(150):
        scores, others = rng.normal(size=(2, len(truth))) + 3 * truth
        found = evaluation.marks("", 2, truth, 1 * (scores > 2), scores, has_clean=True)
        [at] = [point for point in found.curve if point.limit == 0.01]
        missed = evaluation.differences(truth, 1 * (scores > 2), 1 * (others > 3), has_clean=True)["missed"]
        low, high = found.intervals["f1"]
        held.append(
            [at.low <= caught <= at.high, low <= f1 <= high, missed.low <= norm.cdf(-1) - 0.5 <= missed.high]
        )
    assert np.mean(held, axis=0).min() >= 0.92


def test_confusing_malicious_classes_is_no_miss_and_grey_rows_are_no_errors(trained):
    table = noisy(600)
    plain = evaluate(trained, table, EvaluateOptions())
    renamed = table.assign(label=table.label.map({"clean": "Benign", "malware": "emotet"}))
    pua = week(3, 50).assign(label="pua")
    found = evaluate(
        with_settings(trained, grey_classes=("pua",)), pd.concat([renamed, pua]), EvaluateOptions()
    )
    assert (found.f1, found.missed, found.false_alarms) == (plain.f1, plain.missed, plain.false_alarms)
    assert "no class 'emotet'" in found.notes[0]


def test_with_no_clean_class_it_gives_accuracy(stream, cli, tmp_path):
    ingest(stream, week(0, classes=("adware", "malware")))
    run_cycle(stream)
    table = noisy(300, classes=("adware", "malware", "clean"))
    found = evaluate(
        stream, table.assign(av="adware"), EvaluateOptions(choices=Choices(incumbent_column="av"))
    )
    assert found.accuracy == (score_frame(stream, table, 1).prediction == table.label).mean()
    assert (found.f1, found.curve, found.incumbent.differences["errors"].outcome) == (None, (), "better")
    assert "Accuracy" in cli("evaluate", saved(table, tmp_path / "t.csv"), "--by", "label").out


def test_learned_rows_are_told_apart_even_under_other_ids(trained):
    new = noisy(300)
    found = evaluate(trained, pd.concat([week(0)[:120], new]).drop(columns="id"), EvaluateOptions())
    assert (found.learned, found.without_learned.f1) == (120, evaluate(trained, new, EvaluateOptions()).f1)
    assert "Version 1 learned from 120 of these 420" in found.notes[0]


def test_a_version_that_ignores_a_feature_knows_its_rows_by_id(stream):
    ingest(stream, week(0))
    run_cycle(with_settings(stream, ignored_features=("f0",)))
    assert evaluate(stream, pd.concat([week(0)[:120], week(1)]), EvaluateOptions()).learned == 120


def test_every_flip_is_written_with_who_was_right(trained, cli, tmp_path):
    ingest(trained, week(1))
    run_cycle(trained)
    table, flips = noisy().set_index("id", drop=False), tmp_path / "flips.csv"
    table.iloc[::5, 2] = None
    command = "evaluate", saved(table, tmp_path / "t.csv"), "--model", 2, "--against", 1, "--flips", flips
    found, written = cli(*command, "--json").json, pd.read_csv(flips, index_col="id")
    old, new = (score_frame(trained, table, number).prediction for number in (1, 2))
    assert list(written.index) == list(table.id[old != new])
    assert found["against"]["flips"] == len(written) > 0
    right = pd.Series(np.where(new == table.label, "version 2", "version 1"), table.id)[table.label.notna()]
    assert written.right.dropna().equals(right[old != new])
    assert (written.change == "missed").sum() == found["against"]["differences"]["missed"]["only_ours"]

    assert "Version 2 against version 1" in cli(*command, "--html", tmp_path / "page.html").out
    assert "<svg" in (tmp_path / "page.html").read_text()
    flips.write_text(edited := flips.read_text() + "checked by Ada")
    assert "is left as it is" in cli(*command).err
    assert flips.read_text() == edited

    client = TestClient(create_app(trained.home, "127.0.0.1"), "http://127.0.0.1")
    address, body = "/api/streams/default/evaluate?model=2&against=1", (tmp_path / "t.csv").read_bytes()
    assert client.post(address, content=body).json() == found | {"table": "the upload"}
    assert pd.read_csv(
        io.BytesIO(client.post(f"{address}&flips=true", content=body).content), index_col="id"
    ).equals(written)
    with api.connect(trained.home.path) as gate:
        assert gate.evaluate(table, 2, against=1).against.f1 == found["against"]["f1"]


def test_an_incumbent_may_give_scores_or_verdicts(trained, tmp_path):
    table = noisy()
    is_malware = table.label == "malware"
    scores = (np.random.default_rng(0).normal(size=len(table)) + is_malware).round(2)

    def incumbent(column, **writing):
        table.assign(av=column).to_csv(path := tmp_path / "t.csv", index=False, **writing)
        found = evaluate(
            trained, path, EvaluateOptions(choices=Choices(incumbent_column="av")), tmp_path / "f.csv"
        )
        assert len(pd.read_csv(tmp_path / "f.csv")) == found.incumbent.flips
        return found, found.incumbent

    ours, theirs = incumbent(scores, sep=";", decimal=",")
    assert theirs.roc_auc == pytest.approx(roc_auc_score(is_malware, scores))
    assert 0 <= ours.false_alarms - theirs.false_alarms < 0.005
    assert theirs.differences["missed"].outcome == "better"
    flagged = scores > 1
    for column in (flagged, 1 * flagged, flagged.map({True: "Trojan.Agent", False: "benign"})):
        assert incumbent(column)[1].f1 == pytest.approx(f1_score(is_malware, flagged))
    assert incumbent(scores.where(table.index < 1000))[1].rows == 1000


def test_any_column_slices_a_table_that_comes_through_a_pipe(trained, tmp_path):
    table = noisy().assign(customer=np.arange(3000) % 6)
    table.loc[(table.customer == 4) & (table.label == "malware"), FEATURES] -= 1
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=(table.to_csv(index=False),), daemon=True).start()
    found = evaluate(trained, pipe, EvaluateOptions(by="Customer"))
    assert [(each.value, each.kind) for each in found.worse_slices] == [("4", "missed")]
    assert found.slices[4].missed == evaluate(trained, table[table.customer == 4], EvaluateOptions()).missed


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table.drop(columns="label"), {}, "no column 'label'"),
        (lambda table: table.assign(label=None), {}, "no labeled row"),
        (lambda table: table[:0], {}, "no labeled row"),
        (lambda table: table.assign(label=table.index % 2), {}, "Write the labels as the stream does"),
        (lambda table: table.drop(columns="f3"), {}, "lacks the stream's feature 'f3'"),
        (lambda table: table, {"by": "customer"}, "no column 'customer'"),
        (lambda table: table, {"against": "incumbent"}, "nothing to compare with"),
        (lambda table: table, {"choices": Choices(incumbent_column="av")}, "no column 'av'"),
        (lambda table: table, {"choices": Choices(label_column="truth")}, "no column 'truth'"),
    ],
)
def test_what_cannot_be_evaluated_is_refused(trained, change, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(trained, change(week(1)), EvaluateOptions(**options))


def test_a_stream_of_strings_is_evaluated_and_sliced_by_a_category(stream):
    def apps(number):
        rng, table = np.random.default_rng(number), week(number)[["id", "seen_at", "label"]]
        imports = [
            [f"lib{n}" for n in rng.choice(60, 8)]
            + [f"evil{n}" for n in rng.choice(4, 2)] * (label == "malware")
            for label in table.label
        ]
        return table.assign(imports=imports, kind=rng.choice(["exe", "dll"], len(table)))

    with api.connect(stream.home.path) as gate:
        gate.ingest(apps(0), Choices(category=("kind",)))
        gate.update()
        found = gate.evaluate(pd.concat([apps(0)[:50], apps(1)]).drop(columns="id"), by="kind")
        assert (found.learned, {each.value for each in found.slices}) == (50, {"exe", "dll"})
        assert found.without_learned.f1 > 0.8
        gate.ingest(apps(1))
        gate.write_reports()
        assert {each.value for each in gate.report(by="kind").sliced.slices} == {"exe", "dll"}
