import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from html import unescape
from urllib.parse import urlencode

import pytest
from weeks import flipped, week, with_settings

from driftgate.daemon.inbox_import import import_inbox
from driftgate.store import jobs, samples, versions
from driftgate.store.database import DatabaseError
from driftgate.web.dashboard import rendering
from driftgate.web.dashboard.links import with_links
from driftgate.workflows.admin import tokens
from driftgate.workflows.admin.setup import init
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.intake import imports, inbox_state, quarantine
from driftgate.workflows.intake.answers import Answer, save_answers
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.intake.queue import offer
from driftgate.workflows.registry import catalogue
from driftgate.workflows.release import channels, overrides
from driftgate.workflows.reporting import lookup
from driftgate.workflows.reporting.explain import explain
from driftgate.workflows.reporting.observe import observe
from driftgate.workflows.reporting.views import view_report
from driftgate.workflows.status import status

MARKUP = "\"'><marquee>x</marquee>"
BROWSER = {"Accept": "text/html"}


def hidden(reply, action):
    """The hidden fields of the page's form that posts there."""
    form = reply.text.partition(f'<form method="post" action="{action}"')[2].partition("</form>")[0]
    found = re.findall(r'type="hidden" name="(.*?)" value="(.*?)"', form)
    return {unescape(name): unescape(value) for name, value in found}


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
        "/imports",
        "/sample?id=W0-1",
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
    (stream.home.inbox / "<marquee>.csv").write_text("\0")
    import_inbox(with_settings(stream, inbox_settles="0s"))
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
    for path in ("/", "/reports", "/versions", "/queue", "/imports"):
        assert "<code>driftgate ingest FILE</code>" in client.get(path).text
        assert "inbox" in client.get(path).text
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


def test_an_alarm_outlasts_a_few_rows_of_the_next_period_and_names_its_version(two_versions, connect, cli):
    ingest(two_versions, flipped(week(2)))
    ingest(two_versions, week(3, rows=25))
    observe(two_versions)
    channels.rollback(two_versions)
    found = status(two_versions)
    assert (found.stable, found.estimate.version, found.estimate.period) == (1, 2, "2025-W04")
    assert (found.attention[0].severity, found.attention[0].period) == ("bad", "2025-W04")
    text = connect().get("/").text
    assert 'class="verdict bad"' in text and "Version 2 caught" in text and "live model" not in text
    assert 'href="/labels?period=2025-W04"' in text and "driftgate labels queue" not in text
    assert "2025-W04: Version 2" in cli("status").out
    assert 'driftgate_alarm_active{stream="default"} 1' in connect().get("/metrics").text
    doubted = lookup.contradicted(two_versions, "2025-W04")
    assert len(doubted) > 150 and all(each.label != each.called for each in doubted)
    assert doubted[0].id in connect().get("/labels?period=2025-W04").text
    assert "/reports/2025-W04" in connect().get("/alarms").text


def test_versions_are_not_compared_on_the_first_few_rows_of_a_period(two_versions, cli):
    ingest(two_versions, week(2, rows=12))
    assert cli("models", "diff", 1, 2, "--json").json["disagreement"]["period"] == "2025-W03"
    assert "window.last" not in cli("models", "diff", 1, 2).out


def test_labels_that_were_set_aside_are_listed(trained, connect):
    with trained.write() as tx:
        samples.set_role(tx, [samples.by_id(tx, ["w0-7"])["w0-7"].key], "set aside")
    assert [each.id for each in lookup.set_aside(trained)] == ["w0-7"]
    assert "w0-7" in connect().get("/labels").text


def test_a_cycle_with_nothing_new_says_so(trained, connect):
    assert "It made version 1." in connect().get("/").text
    run_cycle(trained)
    assert "Nothing is new since the last cycle." in connect().get("/").text


def test_every_door_says_where_a_version_stands_now(trained, connect, cli):
    manual, client = with_settings(trained, approval="manual"), connect("admin")

    def states():
        listed = [each.state for each in catalogue.list_versions(trained)]
        assert listed == [catalogue.show(trained, n + 1).state for n in range(len(listed))]
        return listed

    for number in (1, 2):
        ingest(trained, week(number))
        run_cycle(manual)
    assert states() == ["live", "superseded", "held"]
    assert "Roll back" not in client.get("/versions").text
    assert "Approve version 3" in client.get("/compare?before=1&after=3").text

    channels.promote(trained, 3, channel="canary")
    assert states() == ["live", "superseded", "on canary"]
    client.post("/canary/withdraw", data={"seen": 1, "reason": "an old page"})
    assert states()[2] == "on canary"
    client.post("/canary/withdraw", data={"seen": 2, "reason": "noisy"})
    assert states() == ["live", "superseded", "withdrawn"]

    channels.promote(trained, 3)
    assert states() == ["replaced", "superseded", "live"]
    for text in (
        client.get("/versions/3").text,
        client.get("/reports/2025-W04").text,
        cli("models", "show").out,
    ):
        assert "approves it" not in text and "version held" not in text
    assert "Roll back to version 1" in client.get("/versions").text

    channels.rollback(trained, "flags our installer")
    assert states() == ["live", "superseded", "rolled back"]
    bad, good = (client.get(f"/versions/{number}").text for number in (3, 1))
    assert "flags our installer" in bad and "Approve" not in bad and "flags our installer" not in good
    assert "flags our installer" in cli("models", "history", 3).out
    assert "Approval is manual" in channels.after_resuming(manual)


def test_a_move_that_is_recorded_but_not_published_says_so(trained, connect, cli):
    with trained.write() as tx:
        versions.add(tx, replace(versions.get(tx, 1), number=2, decision="held"))
    shutil.rmtree(trained.home.published)
    trained.home.published.write_text("in the way")
    client = connect("admin")
    reply = client.post("/versions/2/promote", data={"reason": "sound", "seen": 1}, follow_redirects=True)
    assert "Version 2 is live. That is recorded, but clients do not have it yet" in reply.text
    assert "Version 1 is live. That is recorded" in cli("models", "rollback").err


def test_each_file_of_the_inbox_shows_its_present_state(trained, connect):
    stream, inbox, client = with_settings(trained, inbox_settles="0s"), trained.home.inbox, connect("admin")

    def states(**dropped):
        for name, text in dropped.items():
            (inbox / f"{name}.csv").write_text(text if isinstance(text, str) else text.to_csv(index=False))
        import_inbox(stream)
        return {each.name.removesuffix(".csv"): each.state for each in inbox_state.list_files(stream)}

    (inbox / "andriod").mkdir()
    broken = week(1).assign(f0="oops")
    assert states(a=broken, b=broken, c=broken, d="", e=week(0), f=week(2).assign(extra=1)) == {
        **dict.fromkeys("abcf", "refused"),
        "d": "empty",
        "e": "nothing new",
        "andriod": "not read",
    }
    advice = (inbox / "_refused/default/f.csv.reason.txt").read_text()
    assert "takes no flags" in advice and f"driftgate ingest {inbox}/_refused/default/f.csv" in advice

    assert states(a=week(1).drop(columns="f1"))["a"] == "refused"
    assert "lacks the stream" in client.get("/imports").text
    assert "a" not in states(a=week(1))
    mended = inbox / "_refused/default/b.csv"
    week(3).to_csv(mended, index=False)
    ingest(stream, mended)
    week(1).drop(columns="f7").to_csv(inbox / "_refused/default/c.csv", index=False)
    client.post("/inbox/read", data={"file": "c.csv"})
    assert "f7" in inbox_state.refusal(stream, "c.csv").message
    client.post("/inbox/dismiss", data={"file": "c.csv"})
    assert 'name="add_features"' in client.get("/imports").text
    assert 'role="alert"' in client.post("/inbox/read", data={"file": "f.csv", "ignore": "f2"}).text
    assert client.post("/inbox/read", data={"file": "f.csv", "ignore": "extra"}).status_code == 303
    assert states().items() >= {"b": "mended", "c": "dismissed"}.items() and status(stream).samples == 800
    assert "file refused" not in [each.kind for each in status(stream).attention]


def test_of_two_analysts_who_save_at_once_one_hears_of_the_other(trained):
    ingest(trained, week(1, labeled=0))

    def save(who, name):
        own = replace(trained, home=replace(trained.home, actor=who))
        return save_answers(own, [Answer(f"w1-{row}", name, seen=0) for row in range(5)])

    with ThreadPoolExecutor() as pool:
        both = list(pool.map(save, ("ada", "bob"), ("clean", "malware")))
    assert sorted(len(each.doubts) for each in both) == [0, 5]
    assert len(explain(trained, "w1-0").labels) == 1


def test_a_bad_answer_is_named_and_holds_up_no_other(trained):
    ingest(trained, week(1, labeled=0))
    names = ["Clean", "claen", "unknown", "benign", "clean.", "x" * 600, "worm"]
    answers = [Answer(f"w1-{row}", name) for row, name in enumerate(names)]
    saved = save_answers(trained, [*answers, Answer("gone", "clean")], ["benign", "clean.", "worm"])
    assert sorted(each.answer.sample_id for each in saved.doubts) == [
        "gone",
        *(f"w1-{n}" for n in range(1, 6)),
    ]
    assert status(trained).classes == ["clean", "malware", "worm"]


def test_a_session_ends_in_time_and_only_our_own_forms_outlive_it(stream, connect):
    client, own = connect(host="0.0.0.0"), {"Origin": "http://127.0.0.1", **BROWSER}
    client.post("/sign-in", data={"token": tokens.create(stream.home, "ada", "label")})
    later = connect(host="0.0.0.0", home=replace(stream.home, now=lambda: stream.now() + timedelta(hours=13)))
    later.cookies = client.cookies
    assert (client.get("/").status_code, later.get("/").status_code) == (200, 401)
    for each, headers, is_kept in ((later, own, True), (client, own, True), (later, BROWSER, False)):
        assert (
            "my words" in each.post("/pause", data={"reason": "my words"}, headers=headers).text
        ) == is_kept
    assert not catalogue.list_history(stream)


def test_search_takes_part_of_an_id_in_either_case(trained, connect):
    client = connect()
    assert client.get("/sample?id=W0-199").headers["location"] == "/sample?id=w0-199"
    assert [each.id for each in lookup.search(trained, "-19")] == ["w0-19", *(f"w0-19{n}" for n in range(10))]
    assert client.get("/sample?id=%25").status_code == 404


def test_a_version_is_evaluated_on_an_upload(two_versions, connect):
    table = {"table": ("held-out.csv", week(5).to_csv(index=False))}
    text = connect().post("/versions/2/evaluate", files=table, data={"against": "1"}).text
    assert "Version 2 on held-out.csv" in text and "Version 2 against version 1" in text


@pytest.mark.parametrize(
    ("sentence", "shown"),
    [
        ("Label more from `driftgate labels queue`.", 'Label more from <a href="/queue">the queue</a>.'),
        ("Run `driftgate update`, <b>.", '<a href="/#cycle">Run a cycle</a>, &lt;b&gt;.'),
        ("See `driftgate db <b>`.", "See <code>driftgate db &lt;b&gt;</code>."),
    ],
)
def test_a_command_that_the_dashboard_can_do_becomes_a_link(sentence, shown):
    assert with_links(str, sentence) == shown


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
    assert client.post("/rollback", data={"seen": 3, "reason": " "}).status_code == 400
    for _ in range(2):
        client.post("/rollback", data={"seen": 3, "reason": "twice"})
        assert catalogue.number_of(two_versions) == 2


def test_a_sample_is_put_right_from_its_page(trained, connect):
    client = connect("admin")
    client.post("/sample/label?id=w0-0", data={"label": "worm", "new-class": "worm"})
    client.post("/sample/override?id=w0-0", data={"label": "clean", "reason": "ours", "expires": "7d"})
    text = client.get("/sample?id=w0-0").text
    assert "Its label is worm, from admin" in text and 'class="headline">An override makes it clean' in text
    assert overrides.list_overrides(trained)[0].expires_at
    client.post("/sample/override/remove?id=w0-0", data={"seen": "clean"})
    assert not overrides.list_overrides(trained)


def test_an_old_page_undoes_no_decision_that_it_has_not_seen(trained, connect):
    with trained.write() as tx:
        versions.add(tx, replace(versions.get(tx, 1), number=2, decision="held"))
    channels.set_paused(trained, True)
    client = connect("admin")
    old = client.get("/versions")
    channels.promote(trained, 2)
    channels.rollback(trained)  # so version 1 is live, as on that page
    for action in ("/versions/2/promote", "/resume"):
        reply = client.post(action, data=hidden(old, action) | {"reason": "sound"}, follow_redirects=True)
        assert "Nothing was changed" in reply.text and "Your reason was: sound" in reply.text
    assert status(trained).stable == 1 and status(trained).paused
    client.post("/resume", data=hidden(client.get("/"), "/resume"))
    assert not status(trained).paused


def test_an_old_page_neither_replaces_nor_removes_an_override_to_another_class(trained, connect):
    client, add, remove = connect("admin"), "/sample/override?id=w0-0", "/sample/override/remove?id=w0-0"
    overrides.add_override(trained, "w0-0", "clean", "ours")
    old = client.get("/sample?id=w0-0")
    overrides.add_override(trained, "w0-0", "malware", "it was hijacked")
    for action in (add, remove):
        client.post(action, data=hidden(old, action) | {"label": "clean", "reason": "ours"})
        assert [each.name for each in overrides.list_overrides(trained)] == ["malware"]
    client.post(remove, data=hidden(client.get("/history"), remove))
    assert not overrides.list_overrides(trained)


def test_the_second_analyst_hears_of_another_family_and_keeping_theirs_stores_nothing(trained, connect):
    ingest(trained, week(1, labeled=0))
    client, action = connect("label"), "/sample/label?id=w1-0"
    old = hidden(client.get("/sample?id=w1-0"), action)
    save_answers(trained, [Answer("w1-0", "malware", "emotet")])
    for name, asked in (("clean", "labeled it malware"), ("malware", "named its family emotet")):
        doubt = client.post(action, data=old | {"label": name, "family": "qakbot"})
        assert asked in doubt.text
        client.post("/labels", data=hidden(doubt, "/labels") | {"whose:w1-0": "theirs"})
        assert explain(trained, "w1-0").family == "emotet"
    client.post("/labels", data=hidden(doubt, "/labels") | {"whose:w1-0": "own"})
    assert explain(trained, "w1-0").family == "qakbot"


def test_a_form_is_kept_while_the_database_is_out_of_reach(stream, connect, secret, monkeypatch):
    def out_of_reach(*_):
        raise DatabaseError("The database is out of reach.")

    client, own = connect(), {"Origin": "http://127.0.0.1", **BROWSER}
    client.post("/sign-in", data={"token": secret("admin")})
    with monkeypatch.context() as patch:
        patch.setattr(tokens, "of_session", out_of_reach)
        failed = client.post("/pause", data={"reason": "my words"}, headers=own)
    assert failed.status_code == 503
    client.post("/pause", data=hidden(failed, "/pause"), headers=own)
    assert status(stream).paused.reason == "my words"


def test_a_matter_outlasts_a_new_periods_first_rows_in_a_stream_that_was_never_judged(stream, connect):
    ingest(stream, week(0, rows=400, labeled=0))
    ada = replace(stream, home=replace(stream.home, actor="token:ada"))
    quarantine.quarantine(ada, "2025-W02", "see `driftgate status`")
    ingest(stream, week(1, rows=35, labeled=0))
    assert "quarantined by ada: see `driftgate status`" in connect().get("/").text


def test_a_report_of_rows_that_were_learned_and_came_again_does_not_deny_their_labels(two_versions, connect):
    ingest(two_versions, week(2))
    run_cycle(two_versions)
    imports.withdraw(two_versions, imports.list_imports(two_versions)[-1].id)
    ingest(two_versions, week(2))
    observe(two_versions)
    assert "trained on its 200 labeled rows" in view_report(two_versions).report.verdict
    text = connect().get("/reports/latest").text
    assert not any(untrue in text for untrue in ("No labels yet", "has a label yet", "until it has labels"))
