"""The examples in docs/registry.md and docs/python.md, run as they stand."""

import re
import shlex
import tomllib
from pathlib import Path

from weeks import QUICK_TRAINING, week

from driftgate import api
from driftgate.config import Settings

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert found
    return found


def test_the_registrys_examples(gate, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks("registry.md", "sh")).splitlines():
        ran = cli(*shlex.split(line)[1:])
        assert ran.code == 0, (line, ran.err)
    assert gate.models.show().tags == ["audited"]
    assert Settings(**tomllib.loads(*blocks("registry.md", "toml"))).canary_for


def test_the_python_examples(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    api.init("detector").close()
    with Path("detector/driftgate.toml").open("a") as settings:
        settings.write(QUICK_TRAINING)
    week(0).to_csv("history.csv", index=False)
    week(1).drop(columns="label").to_csv("this_week.csv", index=False)
    truth = week(1).set_index("id")["label"]
    names = {"ask_analyst": truth.get}
    exec("".join(blocks("python.md", "python")), names)
    assert "2 was live, and now 1" in capsys.readouterr().out
    assert (names["verdicts"]["prediction"].to_numpy() == truth).mean() > 0.9
    assert set(names["trained_on"]["id"]) == set(week(0)["id"])


def test_python_scores_by_the_streams_own_id_column_and_names_its_actor(stream):
    rows = week(0).rename(columns={"id": "sha256"})
    with api.connect(stream.home.path, actor="pipeline") as gate:
        gate.ingest(rows, api.Choices(id_column="sha256"))
        gate.update()
        gate.overrides.add("w0-5", "clean", "ours")
        assert gate.score(rows[5:7])["overridden"].to_dict() == {5: True, 6: False}
        assert gate.models.history()[-1].actor == "pipeline"
