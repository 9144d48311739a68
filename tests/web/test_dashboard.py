import os
import shutil
from dataclasses import replace
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright
from weeks import FEATURES, week, with_settings

from driftgate.store import alarms, jobs
from driftgate.web.dashboard import rendering
from driftgate.workflows.admin.setup import init
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.intake.queue import offer, outstanding
from driftgate.workflows.registry import catalogue
from driftgate.workflows.release import channels, overrides
from driftgate.workflows.reporting.explain import explain

MARKUP = "\"'><marquee>x</marquee>"
BROWSER = {"Accept": "text/html"}
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"]
expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("These tests need `chromium` on the PATH.")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=OFFLINE) as browser,
    ):
        yield browser.new_page()


def test_an_analyst_labels_approves_and_rolls_back(trained, listen, secret, page):
    ingest(trained, week(1, labeled=0.3))
    assert run_cycle(with_settings(trained, approval="manual")).decision == "held"
    url, fetched = listen("0.0.0.0"), []
    page.on("request", lambda request: fetched.append(request.url))

    page.goto(f"{url}/queue")
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("wrong or revoked")
    page.get_by_label("Token").fill(secret("admin"))
    page.keyboard.press("Enter")
    page.get_by_label("How many").fill("3")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("Picked 3 to label.")

    first, second, third = (each.id for each in outstanding(trained))
    page.get_by_role("link", name=first, exact=True).focus()
    for key in ("Tab", "ArrowRight", "ArrowRight", "Tab", "Tab", "Tab", "Tab", *"worm", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text("Saved 2 labels")
    assert [explain(trained, name).labels[0].label for name in (first, second)] == ["malware", "worm"]
    assert [each.id for each in outstanding(trained)] == [third]

    page.get_by_role("link", name="Overview").click()
    page.get_by_role("link", name="Review it").click()
    page.get_by_label("Reason").fill("looks sound")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("status")).to_have_text("Version 2 is live.")
    page.get_by_label("Reason").first.fill("false alarms")
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_text("Automatic promotion is paused")).to_be_visible()
    moves = [
        (each.version, each.actor, each.reason) for each in catalogue.list_history(trained, channel="stable")
    ]
    assert moves[1:] == [(2, "token:admin", "looks sound"), (1, "token:admin", "false alarms")]

    page.set_viewport_size({"width": 340, "height": 700})
    backgrounds = set()
    for scheme, path in zip(("light", "dark") * 4, pages_of(first), strict=False):
        page.emulate_media(color_scheme=scheme)
        assert page.goto(url + path).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, path
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    assert all(address.startswith(url) for address in fetched)


def pages_of(sample_id):
    sample = "/sample?" + urlencode({"id": sample_id})
    return [
        "/",
        "/reports/latest",
        "/versions",
        "/versions/2",
        "/compare?before=1&after=2",
        "/queue",
        "/history",
        sample,
    ]


def test_users_text_stays_text_on_every_page(stream, connect):
    for number in range(2):
        rows = week(number, labeled=1 - number / 2).rename(columns={"f0": MARKUP})
        rows[MARKUP] += 3 * number
        ingest(
            stream,
            rows.assign(id=rows["id"] + MARKUP, label=rows["label"].replace("malware", MARKUP), note=MARKUP),
        )
        run_cycle(stream)
    offer(stream, 3)
    catalogue.annotate(stream, 2, add_tags=[MARKUP], note=MARKUP)
    overrides.add_override(stream, "w0-0" + MARKUP, MARKUP, MARKUP)
    channels.set_paused(stream, True, MARKUP)
    client, hostile = connect("admin"), urlencode({"id": MARKUP, "then": MARKUP})
    for path in (*pages_of("w0-0" + MARKUP), f"/sample?{hostile}", f"/sign-in?{hostile}"):
        reply = client.get(path, headers=BROWSER)
        assert "&lt;marquee&gt;" in reply.text and "<marquee" not in reply.text, path
        assert "default-src 'none'" in reply.headers["content-security-policy"]
    assert "<marquee" not in client.get("/reports").text


def test_an_empty_home_says_what_to_do(connect):
    client = connect()
    for path in ("/", "/reports", "/versions", "/queue"):
        assert "<code>driftgate ingest FILE</code>" in client.get(path).text
    assert "Nothing has happened yet" in client.get("/history").text
    assert "There is no version 4" in client.get("/versions/4", headers=BROWSER).text


def test_the_overview_shows_trouble(trained, connect):
    troubles = ("promotion is paused", "cycle job is failing", "The disk is full.", "The stream is silent")
    assert not any(trouble in connect().get("/").text for trouble in troubles)
    channels.set_paused(trained, True)
    with trained.write() as tx:
        jobs.change(tx, jobs.CYCLE, failures=2, error="The disk is full.")
    text = connect(home=replace(trained.home, now=lambda: trained.now() + timedelta(weeks=4))).get("/").text
    assert all(trouble in text for trouble in troubles)


def test_the_overview_shows_an_alarm_for_a_week(trained, connect):
    with trained.write() as tx:
        alarms.ring(tx, trained.calendar.number(trained.now()), "file refused", MARKUP, trained.now())
    assert "&lt;marquee&gt;" in connect().get("/").text
    later = replace(trained.home, now=lambda: trained.now() + timedelta(days=8))
    assert "marquee" not in connect(home=later).get("/").text


def test_the_first_period_is_not_said_to_have_too_few_rows(trained, connect):
    assert "no earlier period to compare" in connect().get("/").text


@pytest.mark.parametrize(
    ("path", "newer", "older"),
    [
        ("/reports", "/reports/2025-W03", "/reports/2025-W02"),
        ("/versions", "/reports/2025-W03", "/reports/2025-W02"),
        ("/history", "/versions/2", "/versions/1"),
    ],
)
def test_long_lists_come_a_page_at_a_time(two_versions, connect, monkeypatch, path, newer, older):
    monkeypatch.setattr(rendering, "ROWS_PER_PAGE", 1)
    first, second = (connect().get(path, params={"page": number}).text for number in (1, 2))
    assert newer in first and older not in first and f"{path}?page=2" in first
    assert older in second and newer not in second and "?page=3" not in second


def test_a_failure_stays_in_its_stream(stream, connect):
    init(stream.home.path, "other").home.database.close()
    reply = connect().get("/sample?stream=other&id=mistyped", headers=BROWSER)
    assert reply.status_code == 404 and 'href="/queue?stream=other"' in reply.text


def test_a_rollback_takes_a_reason_and_is_not_repeated(two_versions, connect):
    channels.promote(two_versions, 1)
    client = connect("admin")
    assert client.post("/rollback", data={"live": 1, "reason": " "}).status_code == 400
    for _ in range(2):
        client.post("/rollback", data={"live": 1, "reason": "twice"})
        assert catalogue.number_of(two_versions) == 2


def test_a_sample_is_put_right_from_its_page(trained, connect):
    client = connect("admin")
    client.post("/sample/label?id=w0-0", data={"label": "worm"})
    client.post("/sample/override?id=w0-0", data={"label": "clean", "reason": "ours", "expires": "7d"})
    assert "Its label is worm" in client.get("/sample?id=w0-0").text
    assert overrides.list_overrides(trained)[0].expires_at
    client.post("/sample/override/remove?id=w0-0")
    assert not overrides.list_overrides(trained)


def test_an_operator_releases_a_quarantined_week_and_reads_the_checks(trained, listen, secret, page):
    broken = week(1)
    broken[FEATURES] *= 1000
    ingest(trained, broken)
    run_cycle(trained)
    page.goto(f"{listen('0.0.0.0')}/")
    page.get_by_label("Token").fill(secret("admin"))
    page.keyboard.press("Enter")
    page.locator(".banner").get_by_role("link", name="2025-W03").click()
    expect(page.get_by_text("the feature extractor looks broken").first).to_be_visible()
    page.get_by_label("Reason").fill("the units changed")
    page.get_by_role("button", name="Release").click()
    expect(page.get_by_role("status")).to_contain_text("2025-W03 is released")
    page.goto(page.url.split("/reports")[0] + f"/versions/{run_cycle(trained).version}")
    expect(page.get_by_role("rowheader", name="Misses on the reference")).to_be_visible()
