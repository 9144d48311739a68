from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pandas as pd
from weeks import week

from driftgate import api


def test_an_override_binds_score_python_and_a_client_until_removed(served, gate, cli, pulled, tmp_path):
    rows = week(2).drop(columns="label")
    rows.to_csv(tmp_path / "rows.csv", index=False)

    def verdicts():
        assert cli("score", tmp_path / "rows.csv", "--output", tmp_path / "out.csv").code == 0
        on_client = pulled(served).scorer().score_frame(rows, datetime.now(UTC))
        found = [
            list(each["prediction"])
            for each in (pd.read_csv(tmp_path / "out.csv"), gate.score(rows), on_client)
        ]
        assert found[0] == found[1] == found[2]
        return found[0]

    before = verdicts()
    row = before.index("malware")
    assert (
        cli("override", "add", rows["id"][row], "Clean", "--reason", "ours", "--json").json["name"] == "clean"
    )
    assert verdicts() == [*before[:row], "clean", *before[row + 1 :]]
    assert cli("override", "remove", rows["id"][row], "--reason", "learned").code == 0
    assert verdicts() == before
    assert [event.reason.split(": ")[1] for event in gate.models.history()[-2:]] == ["ours", "learned"]


def test_an_override_expires_with_no_further_pull(served, cli, pulled):
    assert (
        "No stored sample" in cli("override", "add", "x", "malware", "--reason", "r", "--expires", "2h").err
    )
    rows = week(0).query("label == 'clean'")[:1].assign(id="x")
    scorer = pulled(served).scorer()
    for hours, expected in ((1, "malware"), (3, "clean")):
        now = datetime.now(UTC) + timedelta(hours=hours)
        later = api.Driftgate(replace(served, home=replace(served.home, now=lambda now=now: now)))
        assert scorer.score_frame(rows, now)["prediction"].item() == expected
        assert later.score(rows)["prediction"].item() == expected
        assert later.overrides.list()[0].is_expired == (expected == "clean")


def test_mistakes_are_refused(gate, cli):
    for arguments, words in [
        (("add", "x", "cleen", "--reason", "r"), "'clean'"),
        (("add", "x", "clean", "--reason", " "), "needs a reason"),
        (("add", "", "clean", "--reason", "r"), "id is empty"),
        (("add", "x", "clean", "--reason", "r", "--expires", "soon"), "7d"),
        (("add", "x", "clean", "--reason", "r", "--expires", "999999w"), "7d"),
        (("add", "x", "clean", "--reason", "r", "--expires", "2020-01-01"), "has passed"),
        (("remove", "x"), "no override"),
    ]:
        ran = cli("override", *arguments)
        assert ran.code == 1
        assert words in ran.err
    assert gate.overrides.list() == []
