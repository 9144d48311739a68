import inspect
import io
import os
import subprocess
import sys

import pandas as pd
import pytest
from weeks import week

from driftgate.api import Driftgate
from driftgate.cli.output import say
from driftgate.tables.choices import IngestFlags


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path


def test_a_week_in_the_life(cli, stream, tmp_path):
    first, second = saved(week(0), tmp_path / "a.csv"), saved(week(1, labeled=0), tmp_path / "b.csv")
    assert cli("ingest", first, "--json").json.items() >= {"rows": 200, "new": 200, "labeled": 200}.items()
    assert (
        cli("update", "--json").json.items()
        >= {"version": 1, "decision": "promoted", "arm": "supervised"}.items()
    )
    assert cli("update", "--json").json["version"] is None
    assert "200 rows, 200 new, 0 labeled (2025-W03)" in cli("ingest", second).out

    cli("labels", "queue", "--count", 8, "--output", tmp_path / "queue.csv")
    queue = pd.read_csv(tmp_path / "queue.csv")
    queue["label"] = queue["id"].map(week(1).set_index("id")["label"])
    assert cli("labels", "import", saved(queue, tmp_path / "queue.csv"), "--json").json["new"] == 8
    assert "Version 2 (pseudo-label, through 2025-W03) was promoted" in cli("update").out
    expected = {"samples": 400, "labeled": 208, "features": 12, "periods": 2, "stable": 2}
    assert cli("status", "--json").json.items() >= expected.items()
    assert len(cli("labels", "export", "--json").json) == 208

    shuffled = week(5).sample(frac=1, random_state=0).assign(other=1)
    cli(
        "score", saved(shuffled[shuffled.columns[::-1]], tmp_path / "c.csv"), "--output", tmp_path / "out.csv"
    )
    scores = pd.read_csv(tmp_path / "out.csv")
    assert list(scores)[:5] == ["id", "prediction", "p_clean", "p_malware", "version"]
    assert scores["id"].tolist() == shuffled["id"].tolist()
    assert (scores["prediction"].to_numpy() == shuffled["label"].to_numpy()).mean() > 0.95
    assert cli("status", "--json").json["samples"] == 400

    published = stream.home.published
    pulled = cli(
        "pull", published, "--root", published / "metadata/1.root.json", "--into", tmp_path / "c", "--json"
    )
    assert pulled.json["version"] == 2


def test_ids_that_look_like_formulas_stay_text_and_still_match(cli, trained, tmp_path):
    ids = ["=1+1", "<b>x</b>", "[bold]y", "@SUM(A1)", "-2", "007"]
    cli("ingest", saved(week(1, rows=6, labeled=0).assign(id=ids), tmp_path / "a.csv"))
    cli("labels", "queue", "--count", 6, "--output", tmp_path / "queue.csv")
    queue = pd.read_csv(tmp_path / "queue.csv", dtype=str)
    assert not queue["id"].str.startswith(("=", "@")).any()
    assert all(name in cli("labels", "queue", "--outstanding").out for name in ids)
    done = cli("labels", "import", saved(queue.assign(label="clean"), tmp_path / "queue.csv"), "--json").json
    assert (done["new"], done["waiting"]) == (6, 0)


def test_empty_and_bad_files_do_not_stop_the_good_ones(cli, stream, tmp_path):
    (tmp_path / "empty.csv").touch()
    bad = week(1).astype({"f3": object})
    bad.loc[4, "f3"] = "oops"
    files = [
        saved(week(0), tmp_path / "good.csv"),
        tmp_path / "empty.csv",
        saved(week(0)[:0], tmp_path / "head.csv"),
    ]
    ran = cli("ingest", *files)
    assert (ran.code, ran.out.count(": empty.")) == (0, 2)
    ran = cli("ingest", saved(bad, tmp_path / "bad.csv"), saved(week(2), tmp_path / "more.csv"))
    assert ran.code == 1
    assert all(part in ran.err for part in ("bad.csv", "'f3'", "oops"))
    assert cli("status", "--json").json["samples"] == 400


def test_a_dry_run_shows_the_reading(cli, stream, tmp_path):
    week(0).assign(note="x").to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False)
    shown = cli("ingest", tmp_path / "a.csv", "--dry-run").out
    assert all(part in shown for part in ("delimiter ';'", "decimal mark ','", "200 new", "note", "2025-W02"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["status", "--home", "nowhere"], "driftgate init"),
        (["--stream", "typo", "status"], "no stream 'typo', only default"),
        (["ingest", "missing.csv"], "no such file"),
        (["ingest", "a.csv", "--seen-at", "soon"], "--seen-at"),
        (["score", "a.csv"], "No version is stable"),
        (["update", "--arm", "magic"], "pseudo-label"),
        (["labels", "set", "nobody", "clean"], "no sample 'nobody'"),
        (["imports", "withdraw", "7"], "no import 7"),
        (["imports", "withdraw", "7", "--reason", "\udcff"], "a byte that is not text"),
        (["init", "--stream", "../up"], "cannot name a stream"),
        (["init", "--home", "new", "--database", "not a url"], "not a database URL"),
        (["replay", "a.csv", "--predictions", "out.txt"], "--predictions"),
    ],
)
def test_a_mistake_gets_one_message(cli, stream, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    ran = cli(*arguments)
    assert (ran.code, ran.out, ran.err.count("\n")) == (1, "", 1)
    assert message in ran.err
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('shedule = "10s"', "no setting `shedule`; the nearest is `schedule`"),
        ('schedule = "often"', "neither a cron line"),
        ("training = { member = 2 }", "nearest is `members`"),
        ('arms = ["magic"]', "'magic'"),
        ("false_alarm_limit = 5", "`false_alarm_limit` is wrong"),
        ("seed =", "not valid TOML"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(cli, stream, line, message):
    (stream.home.path / "driftgate.toml").write_text(line)
    assert message in cli("status").err


def test_init_can_be_repeated_but_not_change_what_is_stored(cli, trained):
    assert cli("init", "--clean-label", "malware").code == 0
    assert cli("status", "--json").json.items() >= {"clean_class": "malware", "stable": 1}.items()
    assert "already holds samples by week" in cli("init", "--period", "day").err


def test_replay_writes_its_files(cli, stream, tmp_path):
    table = saved(pd.concat(map(week, range(3))), tmp_path / "<i>history.csv")
    files = {
        "--predictions": tmp_path / "p.parquet",
        "--revealed": tmp_path / "r.csv",
        "--html": tmp_path / "r.html",
    }
    result = cli(
        "replay", table, "--budget", 5, *(part for pair in files.items() for part in pair), "--json"
    ).json
    predictions = pd.read_parquet(files["--predictions"]).merge(pd.read_csv(table), on="id")
    by_period = (predictions["served"] == predictions["label"]).groupby(predictions["period"]).mean()
    assert result["served"]["accuracy"] == pytest.approx(by_period.mean())
    assert len(pd.read_csv(files["--revealed"])) == 210
    assert "Replay of &lt;i&gt;history.csv" in files["--html"].read_text()


def test_status_loads_no_numerical_library(trained):
    command = [sys.executable, "-X", "importtime", "-m", "driftgate", "status", "--home", trained.home.path]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "version 1 (supervised)" in ran.stdout
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "sqlalchemy" in loaded
    assert not loaded & {"numpy", "torch", "pandas", "alembic"}


def test_showing_a_version_loads_no_heavy_library(trained):
    command = [sys.executable, "-X", "importtime", "-m", "driftgate", "models", "show"]
    ran = subprocess.run([*command, "--home", trained.home.path], capture_output=True, text=True, check=True)
    assert "Labels learned  200 (200 of them new)" in ran.stdout
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert not loaded & {"torch", "pandas", "scipy", "matplotlib", "onnxruntime", "jinja2"}


def test_a_terminal_without_unicode_shows_a_version(trained):
    command = [sys.executable, "-m", "driftgate", "models", "show", "--home", trained.home.path]
    ran = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (ran.returncode, ran.stderr) == (0, b"")
    assert b"SHA-256" in ran.stdout


def test_the_python_api_takes_every_flag_of_ingest():
    def keywords(function):
        found = inspect.signature(function).parameters.values()
        return {each.name: each.default for each in found if each.kind == each.KEYWORD_ONLY}

    assert keywords(Driftgate.ingest) == keywords(IngestFlags)


def test_the_queue_spares_a_file_until_its_labels_are_imported(cli, trained, tmp_path):
    cli("ingest", saved(week(1, labeled=0), tmp_path / "a.csv"))
    file = tmp_path / "queue.csv"
    ask = "labels", "queue", "--count", 4, "--output", file
    cli(*ask)
    assert "Fill in the labels" in cli("labels", "import", file).out
    filled = saved(pd.read_csv(file).assign(label="clean"), file).read_text()
    assert "4 labels that nobody has imported" in cli(*ask).err
    assert file.read_text() == filled
    cli("labels", "import", file)
    assert cli(*ask).code == 0
    assert pd.read_csv(file)["label"].isna().all()


def test_a_file_that_cannot_take_the_queue_uses_up_no_offers(cli, trained, tmp_path):
    cli("ingest", saved(week(1, labeled=0), tmp_path / "a.csv"))
    (tmp_path / "queue.txt").touch()
    assert cli("labels", "queue", "--output", tmp_path / "queue.txt").code == 1
    assert cli("labels", "queue", "--outstanding", "--json").json == []


@pytest.mark.parametrize(
    ("command", "rows"), [("labels queue", 50), ("labels export", 200), ("models labels", 200)]
)
def test_a_table_on_standard_output_has_nothing_else_in_it(cli, trained, tmp_path, command, rows):
    cli("ingest", saved(week(1, labeled=0), tmp_path / "a.csv"))
    ids = pd.read_csv(io.StringIO(cli(*command.split(), "--output", "-").out))["id"]
    assert (len(ids), ids.str.fullmatch(r"w\d-\d+").all()) == (rows, True)


def test_a_name_can_neither_steer_the_terminal_nor_break_the_output(capsys):
    say("\x1b[2J \u202etxt.exe \udcff 日本語\nnext")
    assert capsys.readouterr().out == "\\x1b[2J \\u202etxt.exe \\udcff 日本語\nnext\n"
