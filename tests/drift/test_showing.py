import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from driftgate.errors import NotFoundError
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake.labels import set_label
from driftgate.workflows.reporting.explain import explain

MARKUP = "<b id=x>[/red]$\\bad{$"


@pytest.fixture
def odd_id(fresh_weeks):
    """A sample of an outbreak, in a stream whose ids, features, metadata and one class hold markup."""
    for week in (2, 3, 4):
        table = fresh_weeks.draw(week, labeled=True)
        if week == 4:
            table = pd.concat(
                [table.assign(f7=table.f7 + 1), table[:40].assign(f10=6, f11=6, id=table.id + "+")]
            )
        table = table.assign(id=MARKUP + table.id, note=MARKUP + "\x1b[2J").replace("malware", MARKUP)
        fresh_weeks.report(table.rename(columns=lambda name: MARKUP + name if name[0] in "fn" else name))
        run_cycle(fresh_weeks.stream)
    return table.id.iloc[-1]


def test_users_text_stays_text_on_pages_that_fit_a_phone_and_load_nothing(cli, odd_id, tmp_path):
    pages = tmp_path / "report.html", tmp_path / "sample.html"
    for arguments, page in zip((("drift", "show"), ("explain", odd_id)), pages, strict=True):
        shown = cli(*arguments, "--html", page)
        assert shown.code == 0
        assert "<b id=x>[/red]" in shown.out
        assert "\x1b[2J" not in shown.out
        assert "&lt;b id=x&gt;" in page.read_text()
        assert "<b id=x>" not in page.read_text()
        assert not re.search(r"<script|src=|href=\"(?!#|data:)", page.read_text())
    assert pages[0].read_text().count("<svg") >= 3

    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        tab = browser.new_page(viewport={"width": 360, "height": 700})
        for page in pages:
            tab.goto(page.as_uri())
            assert tab.evaluate("document.documentElement.scrollWidth") == 360
            assert "<b id=x>" in tab.inner_text("main")
            tab.keyboard.press("Tab")
            assert tab.evaluate("document.activeElement.textContent") == "Skip to the content"
        light = tab.evaluate("getComputedStyle(document.body).backgroundColor")
        tab.emulate_media(color_scheme="dark")
        assert tab.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_scripts_get_json_and_an_exit_status(cli, weeks):
    weeks.report(weeks.draw(3, labeled=True).assign(f19=8))
    checked = cli("drift", "show", "--json", "--check")
    shown = json.loads(checked.out)
    assert (checked.code, shown["period"], shown["alarm"]) == (3, "2026-W03", True)
    assert (shown["drifted_features"], shown["comparison"]["against"]) == (["f19"], "supervised")
    assert cli("drift", "show").code == 0
    assert cli("drift", "show", "2026-W02", "--check").code == 0
    assert [each["alarm"] for each in cli("drift", "list", "--json").json] == [
        False,
        True,
    ]
    assert "features" in cli("drift", "list").out


def test_reports_without_a_model_labels_or_rows_have_pages(cli, weeks, tmp_path):
    weeks.report(weeks.draw(4))
    for period, words in (("W02", "No model was live"), ("W03", "Too little data"), ("W04", "No labels yet")):
        assert words in cli("drift", "show", f"2026-{period}", "--html", tmp_path / "page.html").out
        assert words in (tmp_path / "page.html").read_text()
    assert "Version 1 (supervised) was promoted" in cli("drift", "show", "2026-W02").out


def test_showing_a_report_loads_no_slow_library(trained_home):
    command = [sys.executable, "-X", "importtime", "-c", "from driftgate.cli.main import main; main()"]
    done = subprocess.run([*command, "drift", "show", "--home", trained_home], capture_output=True, text=True)
    loaded = set(re.findall(r"\| +(\w+)", done.stderr))
    assert done.returncode == 0
    assert "sqlalchemy" in loaded
    assert not loaded & {"river", "scipy", "matplotlib", "pandas", "torch", "onnxruntime"}


def test_explain_names_the_cause_the_version_and_the_labels(weeks):
    table = weeks.draw(3)
    table.loc[0, ["f0", "f1"]] = 3, 0
    weeks.report(table)
    set_label(weeks.stream, table.id[0], "malware")
    set_label(weeks.stream, table.id[0], "clean", source="vendor")
    weeks.go_live()
    found = explain(weeks.stream, table.id[0])
    assert (found.verdict.version, found.verdict.prediction, found.verdict.served) == (1, "malware", True)
    assert found.live_verdict.version == 2
    assert found.reasons[0].feature == "f0"
    assert found.reasons[0].contribution > 0
    assert [(event.label, event.stands) for event in found.labels] == [("malware", True), ("clean", False)]
    assert table.id[0] not in [near.id for near in found.neighbours]
    assert [near.label for near in found.neighbours].count("malware") >= 3


def test_explain_before_any_model_and_of_an_unknown_id(cli, fresh_weeks):
    table = fresh_weeks.draw(2)
    fresh_weeks.report(table)
    assert "no verdict" in cli("explain", table.id[0]).out
    with pytest.raises(NotFoundError, match="no sample 'nobody'"):
        explain(fresh_weeks.stream, "nobody")
