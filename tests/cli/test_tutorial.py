"""The steps of docs/tutorial.md, run in order as they stand."""

import re
import shlex
import subprocess
from pathlib import Path

import pandas as pd
from weeks import QUICK_TRAINING

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_tutorial_leads_from_a_table_to_a_client_that_scores(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}

    def run(line):
        program, *arguments = shlex.split(line)
        if program == "export":
            monkeypatch.setenv(*arguments[0].split("="))
        elif program == "driftgate":
            ran = cli(*arguments)
            assert ran.code == 0, (line, ran.err)
        else:
            subprocess.run([program, *arguments], check=True)
        if arguments == ["init"]:
            with Path("detector/driftgate.toml").open("a") as settings:
                settings.write(QUICK_TRAINING)

    for language, code in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                run(line)

    verdicts = names["verdicts"]
    assert set(verdicts["version"]) == {2}
    assert (verdicts["prediction"] == pd.read_csv("truth.csv")["label"]).mean() > 0.95
    assert Path("report.html").exists()
    assert "d" in cli("drift", "show", "--json").json["drifted_features"]
