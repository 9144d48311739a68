"""The dashboard in Chromium, as an analyst and an operator use it."""

import os
import shutil
from dataclasses import replace
from datetime import timedelta

import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright
from weeks import FEATURES, week, with_settings

from driftgate.daemon import worker
from driftgate.daemon.inbox_import import import_inbox
from driftgate.reports.report_page import report_html
from driftgate.workflows.admin import tokens
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.intake.queue import offer, outstanding
from driftgate.workflows.registry import catalogue
from driftgate.workflows.release import overrides
from driftgate.workflows.reporting.explain import explain
from driftgate.workflows.reporting.views import view_report

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("These tests need `chromium` on the PATH.")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=OFFLINE) as opened,
    ):
        yield opened


@pytest.fixture
def visit(browser, stream):
    """Signs a new person in, in a browser of their own. No page may fail in its script or ask another site."""
    faults = []

    def person(url, name, scope, path="/", **options):
        page = browser.new_page(base_url=url, **options)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
        page.secret = tokens.create(stream.home, name, scope)
        page.goto(path)
        sign_in(page)
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        return page

    yield person
    for context in browser.contexts:
        context.close()
    assert not faults


@pytest.fixture
def queued(trained):
    ingest(trained, week(1, labeled=0))
    offer(trained, 4)
    return [each.id for each in outstanding(trained)]


def sign_in(page, secret=None):
    page.get_by_label("Token").fill(secret or page.secret)
    page.keyboard.press("Enter")


def row(page, sample_id):
    return page.get_by_role("group", name=f"Class of {sample_id}", exact=True)


def press(page, name):
    page.get_by_role("button", name=name).click()


def labels(stream, sample_id):
    return [(each.label, each.by) for each in explain(stream, sample_id).labels]


def test_an_analyst_labels_by_keyboard_and_confirms_a_new_class(trained, queued, listen, visit):
    page, (first, second, third, fourth) = visit(listen("0.0.0.0"), "ada", "label", "/queue"), queued
    page.get_by_role("link", name=first, exact=True).focus()
    for key in ("Tab", "ArrowRight", "ArrowRight", *["Tab"] * 4, *"worm", *["Tab"] * 3, *"claen", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text("Saved 1 label")
    expect(page.get_by_text("Did you mean clean?")).to_be_visible()
    row(page, third).get_by_label("clean").check()
    page.get_by_label("Make “worm” a new class").check()
    press(page, "Save labels")
    expect(page.get_by_role("status")).to_contain_text("New classes: 'worm'")
    assert [labels(trained, each)[0][0] for each in (first, second, third)] == ["malware", "worm", "clean"]
    assert [each.id for each in outstanding(trained)] == [fourth]


@pytest.mark.parametrize("has_script", [True, False])
def test_choices_outlast_picking_and_a_look_at_a_sample(trained, queued, listen, visit, has_script):
    page = visit(listen("0.0.0.0"), "ada", "label", "/queue", java_script_enabled=has_script)
    row(page, queued[0]).get_by_label("malware").check()
    row(page, queued[1]).get_by_role("combobox").fill("worm")
    page.get_by_role("link", name=queued[2], exact=True).click()
    page.get_by_role("link", name="Queue", exact=True).click() if has_script else page.go_back()
    page.get_by_label("How many").fill("2")
    page.keyboard.press("Enter") if has_script else press(page, "Pick samples")
    expect(page.get_by_role("status")).to_have_text("Picked 2 to label.")
    expect(row(page, queued[0]).get_by_label("malware")).to_be_checked()
    expect(row(page, queued[1]).get_by_role("combobox")).to_have_value("worm")
    assert len(outstanding(trained)) == 6


def test_a_session_outlives_a_restart_and_work_outlives_the_session(trained, queued, listen, visit):
    page, ahead = visit(listen("0.0.0.0"), "ada", "label"), [timedelta()]
    page.goto(listen("0.0.0.0", replace(trained.home, now=lambda: trained.now() + ahead[0])) + "/queue")
    row(page, queued[0]).get_by_label("malware").check()
    ahead[0] = timedelta(hours=13)
    press(page, "Save labels")
    expect(page.get_by_role("alert")).to_have_text("Your session has ended.")
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("wrong or revoked")
    assert not labels(trained, queued[0])
    sign_in(page)
    expect(page.get_by_role("status")).to_contain_text("Saved 1 label")
    assert labels(trained, queued[0]) == [("malware", "token:ada")]


def test_the_second_of_two_analysts_is_told_and_decides(trained, queued, listen, visit):
    url = listen("0.0.0.0")
    ada, bob = (visit(url, name, "label", "/queue") for name in ("ada", "bob"))
    for page, names in ((ada, ("clean", "clean", "clean")), (bob, ("malware", "malware", "clean"))):
        for sample_id, name in zip(queued, names, strict=False):
            row(page, sample_id).get_by_label(name).check()
        press(page, "Save labels")
        expect(page.get_by_role("status")).to_be_visible()
    expect(bob.get_by_text("ada labeled it clean. You chose malware.")).to_have_count(2)
    row(bob, queued[1]).get_by_label("Change it to malware").check()
    press(bob, "Save labels")
    expect(bob.get_by_role("status")).to_contain_text("Saved 1 label")
    first = ("clean", "token:ada")
    assert [labels(trained, each) for each in queued[:3]] == [
        [first],
        [first, ("malware", "token:bob")],
        [first],
    ]


def press_thrice(page, name):
    """Two posts at once, as from a double click, and then the click itself."""
    button = page.get_by_role("button", name=name, exact=True)
    replies = button.evaluate(
        """({form}) => Promise.all([1, 2].map(async () => (await fetch(form.getAttribute("action"),
            {method: "POST", body: new URLSearchParams(new FormData(form)), redirect: "manual"})).type))"""
    )
    assert replies == ["opaqueredirect"] * 2
    button.click()


def test_an_operator_approves_and_rolls_back_and_each_form_acts_once(trained, listen, visit):
    ingest(trained, week(1, labeled=0.3))
    assert run_cycle(with_settings(trained, approval="manual")).decision == "held"
    page = visit(listen("0.0.0.0"), "olga", "admin")
    page.get_by_role("link", name="Review version 2").click()
    page.get_by_role("link", name="Compare it with version 1").click()
    page.get_by_label("Reason").fill("looks sound")
    press_thrice(page, "Approve version 2")
    expect(page.get_by_role("status")).to_have_text("Version 2 is live.")
    page.get_by_label("Reason").first.fill("false alarms")
    press_thrice(page, "Roll back to version 1")
    expect(page.get_by_role("status")).to_contain_text("Rolled back: version 1 is live.")
    moves = [
        (each.version, each.actor, each.reason) for each in catalogue.list_history(trained, channel="stable")
    ]
    assert moves[1:] == [(2, "token:olga", "looks sound"), (1, "token:olga", "false alarms")]

    page.goto("/queue")
    press_thrice(page, "Pick samples")
    expect(page.get_by_role("status")).to_have_text("Picked 30 to label.")
    page.get_by_role("searchbox").fill("W0-199")
    page.keyboard.press("Enter")
    page.get_by_label("Reason").fill("ours")
    press_thrice(page, "Override")
    expect(page.get_by_text("An override makes it clean")).to_be_visible()
    press_thrice(page, "Remove the override")
    expect(page.get_by_role("status")).to_have_text("The override is removed.")
    assert (len(outstanding(trained)), overrides.list_overrides(trained)) == (30, [])
    assert [each.action for each in catalogue.list_history(trained)].count("override") == 2


def test_an_operator_releases_a_quarantined_week_and_follows_the_cycle(trained, listen, visit):
    broken = week(1)
    broken[FEATURES] *= 1000
    ingest(trained, broken)
    run_cycle(trained)
    page = visit(listen("0.0.0.0"), "olga", "admin")
    page.get_by_role("link", name="See the quarantine").click()
    page.get_by_label("Reason").fill("the units changed")
    press(page, "Release it")
    expect(page.get_by_role("status")).to_contain_text("2025-W03 is released")
    page.goto("/")
    press(page, "Run a cycle now")
    expect(page.get_by_text("waits for the daemon")).to_be_visible()
    worker.work(trained, "cycle")
    expect(page.get_by_text("It made version 2.")).to_be_visible()


def test_every_page_fits_a_phone_and_axe_finds_no_fault(two_versions, listen, visit):
    stream, rows = two_versions, week(2, labeled=0.5)
    ingest(stream, pd.concat([rows, rows[:40].assign(f0=9, f1=-9, id=rows["id"] + "a" * 64, label=None)]))
    run_cycle(with_settings(stream, approval="manual"))
    offer(stream, 3)
    overrides.add_override(stream, "w0-0", "clean", "ours")
    week(3).assign(extra=1).to_csv(stream.home.inbox / "wider.csv", index=False)
    import_inbox(with_settings(stream, inbox_settles="0s"))
    page = visit(listen("0.0.0.0"), "olga", "admin", viewport={"width": 390, "height": 800})
    paths = [
        "/",
        "/queue",
        "/reports",
        "/reports/latest",
        "/versions",
        "/versions/3",
        "/compare?before=2&after=3",
        "/imports",
        "/history",
        "/alarms",
        "/sample?id=w0-0",
        "/sample?id=W2-1",
        "/sign-in",
    ]
    for number, path in enumerate([*paths, None]):
        page.emulate_media(color_scheme=("light", "dark")[number % 2])
        assert page.goto(path).ok if path else not page.set_content(report_html(view_report(stream)))
        wide = "[...document.querySelectorAll('html, .scroll')].filter(e => e.scrollWidth > e.clientWidth).length"
        assert page.evaluate(wide) == 0, path
        found = Axe().run(page)
        assert not found.violations_count, (path, found.generate_report())
    page.get_by_role("button", name="Detection").first.click()
    expect(page.get_by_text("The share of the malware that was flagged.")).to_be_visible()
