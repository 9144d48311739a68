"""A stream whose signal is in its strings, from ingest to a pulled client."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from sqlalchemy import select
from weeks import FIRST_MONDAY, week, with_settings

from driftgate.client import Client
from driftgate.daemon.inbox_import import import_inbox
from driftgate.errors import InputError
from driftgate.records import SERVED
from driftgate.reports.report_page import report_html
from driftgate.store import blocks, features, quarantines, schema, strings, versions
from driftgate.tables.choices import Choices
from driftgate.web.app import create_app
from driftgate.workflows.admin.backup import back_up, restore
from driftgate.workflows.admin.checkup import check
from driftgate.workflows.admin.retention import drop_old_samples
from driftgate.workflows.cycle.run import run_cycle
from driftgate.workflows.home import Home
from driftgate.workflows.intake.imports import withdraw
from driftgate.workflows.intake.ingest import IngestOptions, ingest
from driftgate.workflows.intake.queue import offer
from driftgate.workflows.registry.diff import diff
from driftgate.workflows.replay.run import ReplayPlan, replay
from driftgate.workflows.reporting.explain import explain
from driftgate.workflows.reporting.groups import group_members
from driftgate.workflows.reporting.observe import observe
from driftgate.workflows.reporting.views import view_report
from driftgate.workflows.scoring import load_scorer, score_frame
from driftgate.workflows.snapshot.evidence import period_evidence
from driftgate.workflows.status import status


def apps(number, rows=300, families=("old",), labeled=1.0):
    """Each has 8 of 30 usual imports and a junk one. Malware also has 3 of its family's 6."""
    rng, records = np.random.default_rng(number), []
    for row in range(rows):
        family = rng.choice(families) if rng.random() < 0.3 else None
        imports = [*(f"usual{n}.dll" for n in rng.permutation(30)[:8]), f"junk-{number}-{row}"]
        imports += [f"{family}{n}.dll" for n in rng.permutation(6)[:3]] if family else []
        label = ("malware" if family else "clean") if row < labeled * rows else None
        seen_at = (FIRST_MONDAY + pd.Timedelta(weeks=number)).isoformat()
        records.append({"id": f"w{number}-{row}", "seen_at": seen_at, "label": label, "imports": imports})
    return records


def accuracy(stream, records):
    said = score_frame(stream, pd.DataFrame(records), "stable").prediction
    return (said == [each["label"] for each in records]).mean()


def vocabulary(stream):
    return set(load_scorer(stream).manifest.vocabulary)


def pulled(stream, folder):
    published = stream.home.published
    return Client(published, next(published.rglob("1.root.json")), folder, refresh_seconds=None)


@pytest.fixture
def learned(stream):
    ingest(stream, apps(0))
    assert run_cycle(stream).decision == "promoted"
    return stream


def test_every_door_scores_raw_records_alike(learned, cli, tmp_path):
    records, file = apps(1, 60), learned.home.inbox / "week.jsonl"
    file.write_text("\n".join(map(json.dumps, records)))
    assert accuracy(learned, records) > 0.97
    assert not any("junk" in name for name in vocabulary(learned))

    expected = score_frame(learned, pd.DataFrame(records), "stable").p_malware
    assert cli("score", file, "--output", tmp_path / "out.parquet").code == 0
    http = TestClient(create_app(learned.home, "127.0.0.1"), "http://127.0.0.1")
    url = next(path for path in http.app.openapi()["paths"] if path.endswith("/score")).format(
        stream="default"
    )
    client = pulled(learned, tmp_path / "pulled")
    import_inbox(with_settings(learned, inbox_settles="0s"))
    observe(learned)
    with learned.read() as tx:
        stored = period_evidence(tx, max(blocks.rows_by_period(tx)))
    for scores in (
        pd.read_parquet(tmp_path / "out.parquet").p_malware,
        [row["p_malware"] for row in http.post(url, json=records).json()["rows"]],
        [http.post(url, json=each).json()["rows"][0]["p_malware"] for each in records],
        client.score(records).p_malware,
        client.score(pd.DataFrame(records)).p_malware,
        stored.probabilities[:, 1],
    ):
        np.testing.assert_allclose(scores, expected, atol=1e-6)
    with pytest.raises(InputError, match="lacks the stream's feature 'imports'"):
        client.score([{"import": ["old1.dll"]}])


def test_only_a_bundle_with_strings_has_a_format_that_the_first_release_refuses(trained):
    def manifest():
        with trained.read() as tx:
            packed = versions.artifact(tx.connection, versions.get(tx, versions.newest_number(tx)).bundle)
        return json.loads(zipfile.ZipFile(io.BytesIO(packed)).read("manifest.json"))

    assert manifest()["format"] == 1 and {"string_columns", "vocabulary_size"}.isdisjoint(manifest())
    ingest(trained, week(1).assign(packer=["upx", "none"] * 100), IngestOptions(Choices(category=["packer"])))
    run_cycle(trained)
    assert (manifest()["format"], manifest()["card"]["parent"]) == (2, 1)
    assert set(manifest()["features"][12:]) == {"packer=upx", "packer=none"}
    assert not view_report(trained).report.alarms


def test_a_bounded_vocabulary_follows_the_families_while_the_trunk_stays_warm(stream):
    stream = with_settings(stream, training=stream.settings.training | {"vocabulary": 30})
    ingest(stream, apps(0))
    run_cycle(stream)
    first = vocabulary(stream)
    for number, family in enumerate(("second", "third"), 1):
        ingest(stream, apps(number, families=("old", "old", "old", family)))
        assert run_cycle(stream).decision == "promoted"
        assert load_scorer(stream).manifest.card["parent"] == number
        assert len(vocabulary(stream)) == 30 and f"imports={family}0.dll" in vocabulary(stream)
    assert accuracy(stream, apps(9, families=("old", "second", "third"))) > 0.95
    assert set(diff(stream, 1, 3).features_dropped) == first - vocabulary(stream) != set()


def test_reports_groups_and_explanations_name_strings_that_no_model_uses(learned):
    records = apps(1, families=("<b>=new",), labeled=0)
    ingest(learned, records)
    observe(learned)
    view = view_report(learned)
    risen = view.report.traffic.since_previous.risen
    assert {each.name for each in risen} == {f"imports=<b>=new{n}.dll" for n in range(6)}
    assert not any(each.is_used for each in risen) and risen[0].name in view.report.drifted_features
    assert view.report.alarms and f"{risen[0].name!r} rose from 0% to" in view.report.verdict
    assert {"outbreak", "features"} <= {each.signal for each in view.report.alarms}
    assert report_html(view).count("The string ") == 1
    assert "not yet" in report_html(view) and "<b>=new" not in report_html(view)
    assert "new" in view.report.traffic.groups[0].marks[0].feature
    members = set(group_members(learned, 1).ids)
    assert members and members <= {each["id"] for each in records if len(each["imports"]) > 9}
    assert any("new" in name for name in explain(learned, min(members)).unused_examples)
    caught = next(each["id"] for each in apps(0) if each["label"] == "malware")
    assert explain(learned, caught).reasons[0].feature.startswith("imports=old")
    assert len(offer(learned, 10)) == 10


def test_a_steady_week_of_strings_is_no_news(learned):
    ingest(learned, apps(1))
    observe(learned)
    report = view_report(learned).report
    assert not report.alarms and not report.drifted_features


def test_a_new_packer_is_named_and_the_flag_is_remembered(stream, cli, tmp_path):
    for number, packers in enumerate((["red", "blue"], ["red", "blue", "green"])):
        week(number, 120).assign(packer=packers * (120 // len(packers))).to_csv(tmp_path / f"{number}.csv")
    assert "--category packer" in cli("ingest", "--dry-run", tmp_path / "0.csv").out
    assert (
        "withdraw import" in (said := cli("ingest", tmp_path / "0.csv").out) and "--category packer" in said
    )
    withdraw(stream, cli("imports", "list", "--json").json[0]["id"])
    for arguments in ([tmp_path / "0.csv", "--category", "packer"], [tmp_path / "1.csv"]):
        assert cli("ingest", *arguments).code == cli("update").code == 0
    assert "'packer=green' rose from 0% to 33%" in " ".join(cli("drift", "show").out.split())
    assert "green" in cli("drift", "show", "--by", "packer", "--json").out


def test_text_that_is_no_feature_is_watched_too(stream):
    for number, packers in enumerate((["red", "blue"], ["red", "blue", "green"])):
        rows = week(0, 120).assign(id=lambda rows, n=number: rows.id + f"-{n}", batch=f"batch {number}")
        rows = rows.assign(seen_at=week(number, 1).seen_at[0], f0=rows.f0 + number / 1000)
        ingest(stream, rows.assign(packer=packers * (120 // len(packers))))
    observe(stream)
    view = view_report(stream)
    assert [each.name for each in view.report.traffic.since_previous.risen] == ["packer=green"]
    assert "'packer=green' rose from 0% to 33%" in view.report.verdict and not view.report.alarms


@pytest.mark.parametrize(("change", "symptom"), [(lambda name: None, "blank"), (str.upper, "other strings")])
def test_a_week_whose_strings_are_gone_or_all_renamed_is_quarantined(stream, change, symptom):
    ingest(stream, apps(0))
    ingest(stream, apps(1, families=("other",)))
    ingest(stream, [each | {"imports": list(map(change, each["imports"]))} for each in apps(2)])
    observe(stream)
    with stream.read() as tx:
        [found] = quarantines.in_force(tx).values()
    assert found.period == stream.calendar.parse("2025-W04") and f"{symptom} ('imports')" in found.reason


def test_a_column_that_only_malware_fills_is_held_as_a_leak_and_can_be_ignored(stream):
    tagged = [
        each | {"tags": [f"av{n % 9}"] * (each["label"] == "malware")} for n, each in enumerate(apps(0))
    ]
    ingest(stream, tagged)
    result = run_cycle(stream)
    assert result.decision == "held" and "'tags'" in " ".join(result.reasons)
    stream = with_settings(stream, ignored_features=("tags", "imports=old0.dll"))
    assert run_cycle(stream).decision == "promoted"
    assert not any(name.startswith("tags") or "old0" in name for name in vocabulary(stream))
    assert accuracy(stream, apps(1)) > 0.95


def test_junk_hides_no_repeat_yet_an_id_stands_for_its_exact_strings(stream):
    first = apps(0, 150)
    copies = [
        each | {"id": f"copy{n}", "imports": [*each["imports"][:8], f"tmp{n}"]}
        for n, each in enumerate(first)
    ]
    ingest(stream, first + copies)
    observe(stream)
    clean = sum(each["label"] == "clean" for each in first)
    assert view_report(stream).report.traffic.distinct == 300 - clean
    assert ingest(stream, [each | {"imports": each["imports"][::-1] * 2} for each in first[:5]]).new == 0
    with pytest.raises(InputError, match="already stands for a sample with other features"):
        ingest(stream, [each | {"imports": [*each["imports"], "more"]} for each in first[:1]] + copies)


def test_strings_are_stored_exactly_thinned_with_their_rows_and_checked(stream):
    stream = with_settings(stream, keep_unlabeled=1, evidence_periods=1)
    odd = ["", "ünï\0code", "x" * 5000, "," * 100, "A", "a"]
    records = [each | {"imports": each["imports"] + odd} for each in apps(0, labeled=0.5)]
    ingest(stream, records + [each for number in (1, 2, 3) for each in apps(number, 20)])
    run_cycle(stream)
    assert vocabulary(stream) & {f"imports={name}" for name in odd} == {"imports=A", "imports=a"}
    assert drop_old_samples(stream) == 150 and not check(stream.home).problems
    with stream.write() as tx:
        block = blocks.find(tx)[0]
        stored = features.read_strings(tx, features.keys_of([block]))
        assert set(stored[:1].names.to_pylist()) == {f"imports={n}" for n in records[0]["imports"] if n}
        assert not stored.sizes[150:].any() and "imports=junk-0-200" not in stored.names.to_pylist()
        of_block = schema.block_contents.c.block_id == block.id
        packed = tx.connection.scalar(select(schema.block_contents.c.strings).where(of_block))
        swapped = strings.pack(strings.unpack(packed)[::-1])
        tx.connection.execute(schema.block_contents.update().where(of_block).values(strings=swapped))
    assert check(stream.home).problems


def test_a_column_that_has_always_been_empty_can_become_strings(stream):
    ingest(stream, week(0).assign(packer=None))
    run_cycle(stream)
    packed = week(1).assign(packer=["upx", "aspack"] * 100)
    with pytest.raises(InputError, match="'f0' is read as numbers already"):
        ingest(stream, packed, IngestOptions(Choices(category=["packer", "f0"])))
    ingest(stream, packed, IngestOptions(Choices(category=["packer"])))
    assert run_cycle(stream).decision == "promoted"
    assert vocabulary(stream) == {"packer=upx", "packer=aspack"}
    assert accuracy(stream, packed.to_dict("records")) > 0.9


def test_a_column_that_has_vanished_can_be_ignored(stream):
    ingest(stream, week(0).assign(urls=[["a"]] * 200))
    assert (
        ingest(stream, week(1).drop(columns="f0"), IngestOptions(Choices(ignore=["urls", "f0"]))).new == 200
    )


def test_one_record_may_be_sent_over_many_lines(learned):
    post = TestClient(create_app(learned.home, "127.0.0.1"), "http://127.0.0.1").post
    records = apps(9, 2)
    bodies = json.dumps(records[0], indent=2), " \r\n".join(map(json.dumps, records))
    one, both = (post("/api/streams/default/score", content=body).json()["rows"] for body in bodies)
    assert (one, len(both)) == (both[:1], 2)


def test_withdrawing_the_first_file_forgets_its_columns(stream):
    withdraw(stream, ingest(stream, apps(0, 5)).import_id)
    assert ingest(stream, week(0, 5)).new == 5 and status(stream).features == 12


def test_a_column_that_the_live_version_uses_can_be_withdrawn(trained):
    packed = week(1).assign(packer=["upx", "none"] * 100)
    added = ingest(trained, packed, IngestOptions(Choices(category=["packer"])))
    assert run_cycle(trained).decision == "promoted"
    withdraw(trained, added.import_id)
    ingest(trained, week(2))
    assert len(offer(trained, 5)) == 0 and run_cycle(trained).decision == "promoted"
    assert load_scorer(trained).manifest.format == 1 and diff(trained, 2, 3).features_dropped


def test_rows_that_list_only_what_they_have_make_a_good_model(stream):
    def keyed(number):
        return [dict.fromkeys(each.pop("imports"), 1) | each for each in apps(number)]

    for number in range(2):
        ingest(stream, keyed(number))
        assert run_cycle(stream).decision == "promoted"
    said = load_scorer(stream).score_frame(keyed(2), stream.now()).prediction
    assert (said == [each["label"] for each in apps(2)]).mean() > 0.95


def test_a_restored_backup_has_the_strings(learned, tmp_path):
    restore(back_up(learned.home, tmp_path / "backup"), tmp_path / "restored")
    restored = Home.open(tmp_path / "restored")
    assert not check(restored).problems
    assert explain(restored.stream(), "w0-1") == explain(learned, "w0-1")
    restored.database.close()


def test_a_replay_takes_strings(stream):
    table = pd.DataFrame([each for number in range(3) for each in apps(number, 150)])
    table["imports"] = table.imports.str.join(" ")
    done = replay(table, ReplayPlan(budget=10, choices=Choices(tokens=["imports"])), stream.settings)
    assert done.summary()[SERVED]["f1"] > 0.95


def test_a_labs_file_goes_from_ingest_to_a_client_that_scores_as_the_server_does(
    stream, cli, data_dir, tmp_path
):
    file = data_dir / "feeds" / "pe_with_imports.csv"
    roles = "--id-column SHA1 --label-column Label --ignore FirstSeenDate"
    flags = "--tokens ImportedDlls --tokens ImportedSymbols --category Identify"
    assert set(flags.split()) <= set(cli("ingest", file, "--dry-run", *roles.split()).out.split())
    assert (
        cli("init", "--clean-label", "0").code == cli("ingest", file, *f"{roles} {flags}".split()).code == 0
    )
    assert cli("update", "--json").json["decision"] == "promoted"
    assert cli("score", file, "--output", tmp_path / "out.parquet").code == 0
    served, client = pd.read_parquet(tmp_path / "out.parquet"), pulled(stream, tmp_path / "pulled")
    assert "ImportedDlls=kernel32.dll" in client.manifest.features
    for records in (
        pd.read_csv(file),
        json.loads(pd.read_csv(file).to_json(orient="records", double_precision=15)),
    ):
        np.testing.assert_allclose(client.score(records).p_1, served.p_1, atol=1e-6)
