import hashlib
import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from driftgate.binaries.columns import EXTRACTOR
from driftgate.client import Scorer, installed
from driftgate.client.scan import Scanner
from driftgate.records import Override


def folder_of(folder, files):
    folder.mkdir()
    for file in files:
        shutil.copy(file, folder)
    return folder


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_from_two_folders_to_verdicts_on_a_client(
    cli, stream, tmp_path, system_programs, marked_programs, windows_libraries
):
    clean, bad = (
        folder_of(tmp_path / "clean", system_programs[:40]),
        folder_of(tmp_path / "bad", marked_programs[2:]),
    )
    assert cli("extract", clean, "--label", "clean", "--jobs", 1, "--json").json["new"] == 40
    assert cli("extract", bad, "--label", "malware", "--output", tmp_path / "bad.csv", "--jobs", 1).code == 0
    assert cli("ingest", tmp_path / "bad.csv", "--json").json["labeled"] == 10
    assert cli("update", "--json").json["decision"] == "promoted"

    published, client = stream.home.published, tmp_path / "client"
    pull = ("pull", published, "--root", published / "metadata" / "1.root.json", "--into", client)
    assert cli(*pull).code == 0
    manifest = installed(client).bundle().manifest
    assert manifest.extractor == EXTRACTOR
    assert {each["disguise"]: each["caught"] for each in manifest.card["evasion"]} == {
        "clean features added": 10,
        "clean bytes appended": 10,
    }

    def scan(*paths):
        ran = cli("scan", *paths, "--pulled", client, "--home", tmp_path / "none", "--jobs", 1, "--json")
        return ran.code, {Path(each["path"]).name: each for each in json.loads(ran.out)}

    good, marked, dll = system_programs[40:45], marked_programs[:2], windows_libraries["pe-x86-64"]
    new = folder_of(tmp_path / "new", [*good, *marked, dll])
    (new / "padded").write_bytes(marked[0].read_bytes() + good[0].read_bytes() * 20)
    (new / "cut").write_bytes(good[0].read_bytes()[:9000])
    code, found = scan(new)
    assert code == 1
    assert {name: each["verdict"] for name, each in found.items()} == {
        **{path.name: "clean" for path in good},
        **{path.name: "malicious" for path in marked},
        "padded": "malicious",
        "zlib1.dll": "unknown",
        "cut": "error",
    }
    assert all(each["reasons"] and each["version"] == 1 for each in found.values())
    assert (found["padded"]["layer"], found["padded"]["name"]) == ("model", "malware")
    assert scan(good[0], dll)[0] == 0
    assert scan(good[0], tmp_path / "missing")[0] == 2

    rule = tmp_path / "compressors.yar"
    rule.write_text('import "pe" rule zlib { condition: pe.exports("deflate") }')
    assert cli("rules", "add", rule).code == 0
    assert cli(*pull).code == 0
    code, found = scan(dll)
    assert (code, found[dll.name]["layer"], found[dll.name]["name"]) == (1, "rule", "compressors:zlib")
    assert cli("scan", dll).out.startswith(f"{dll}: compressors:zlib FOUND (rule, version 1")

    current, now = installed(client), datetime.now(UTC)
    overrides = [
        Override(digest(dll), "clean", "our own build"),
        Override(digest(good[0]).upper(), "malware", "recalled"),
        Override(digest(marked[0]), "clean", "has expired", now),
    ]
    scanner = Scanner(Scorer(current.bundle(), 1, overrides), current.rules)
    assert [(each.verdict, each.layer) for each in scanner.scan([dll, good[0], marked[0]], now, jobs=1)] == [
        ("clean", "override"),
        ("malicious", "override"),
        ("malicious", "model"),
    ]

    assert cli("rules", "remove", "compressors").code == cli(*pull).code == 0
    assert installed(client).rules == {}

    other = tmp_path / "other.csv"
    other.write_text((tmp_path / "bad.csv").read_text().replace(EXTRACTOR, "driftgate-binaries-0"))
    for command in ("ingest", "score"):
        ran = cli(command, other)
        assert ran.code == 1 and "has features from driftgate-binaries-0" in ran.err


def test_a_model_of_other_features_is_refused_with_the_exit_code_of_an_error(cli, trained, system_programs):
    ran = cli("scan", system_programs[0])
    assert ran.code == 2 and "another program" in ran.err


def test_labels_come_from_a_list_by_digest_path_or_name(cli, tmp_path, system_programs, monkeypatch):
    files = system_programs[:4]
    folder_of(tmp_path / "files", files)
    monkeypatch.chdir(tmp_path)
    ids = [digest(files[0]).upper(), f"./files/{files[1].name}", files[2].name, "absent"]
    pd.DataFrame({"id": ids, "label": ["a", "b", "c", "d"]}).to_csv("labels.csv", index=False)
    done = cli(
        "extract", "files", "--labels", "labels.csv", "--output", "out.parquet", "--jobs", 1, "--json"
    ).json
    assert (done["labeled"], done["unmatched_labels"]) == (3, 1)
    labels = pd.read_parquet("out.parquet").set_index("id")["label"].fillna("")
    assert [labels[digest(file)] for file in files] == ["a", "b", "c", ""]


def test_rules_that_would_fail_on_a_client_are_refused(cli, stream, tmp_path):
    good, bad = tmp_path / "good.yar", tmp_path / "bad.yar"
    good.write_text("rule good { condition: false }")
    for source, message in [
        ("rule broken { condition: ", "do not compile"),
        (f'include "{good}"', "do not compile"),
        ("// nothing", "no rule"),
    ]:
        bad.write_text(source)
        assert message in cli("rules", "add", good, bad).err
    assert cli("rules", "list", "--json").json == []
    assert "no rules named" in cli("rules", "remove", "good").err
