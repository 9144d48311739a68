"""No command replaces a file that may hold a person's work. Its own earlier output it may."""

import errno
import os

import pandas as pd
import pytest
from weeks import week

from driftgate.errors import ConflictError
from driftgate.studies.findings import Findings
from driftgate.tables import writing
from driftgate.tables.outputs import Output
from driftgate.workflows.intake import queue
from driftgate.workflows.intake.ingest import ingest


@pytest.fixture
def database_url():
    return


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def is_refused(cli):
    def run(file, *command):
        before = file.read_bytes()
        ran = cli(*command)
        return ran.code == 1 and "is left as it is" in ran.err and file.read_bytes() == before

    return run


def test_every_command_replaces_its_own_output_and_nothing_else(
    trained, cli, is_refused, tmp_path, monkeypatch
):
    week(1).to_csv("new.csv", index=False)
    ingest(trained, week(1))
    cli("update")
    (tmp_path / "clean.txt").write_text("the quick brown fox jumps over the lazy dog\n" * 200)
    (tmp_path / "junk.txt").write_text("xqzv kjwq zzxq\n" * 20)
    commands = {
        "scores.csv": "score new.csv --output scores.csv",
        "scores.parquet": "score new.csv --output scores.parquet",
        "report.html": "drift show --html report.html",
        "why.html": "explain w1-0 --html why.html",
        "memory.csv": "models labels --output memory.csv",
        "model.zip": "models export --output model.zip",
        "model/manifest.json": "models export --output model",
        "model/model.onnx": "models export --output model",
        "pairs.json": "plausibility learn --clean clean.txt --gibberish junk.txt --output pairs.json",
    }
    for number, (name, line) in enumerate(commands.items()):
        file, command = tmp_path / name, line.split()
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / f"state {number}"))
        assert [cli(*command).code for _ in range(2)] == [0, 0], line
        own = file.read_bytes()
        for content in (own + b"checked by Ada", b"Ada's notes"):
            file.write_bytes(content)
            assert is_refused(file, *command), line

        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / f"another user's state {number}"))
        assert is_refused(file, *command), line
        assert not list(file.parent.glob(f"{file.name}.replaced-*"))
        file.write_bytes(edited := own[:-1] + b" " if file.suffix != ".parquet" else own)
        assert cli(*command).code == 0, line
        assert edited in [each.read_bytes() for each in file.parent.glob(f"{file.name}*")]


@pytest.mark.parametrize(
    "command",
    [
        "replay missing.csv --predictions",
        "replay missing.csv --revealed",
        "replay missing.csv --html",
        "extract . --output",
    ],
)
def test_long_work_is_refused_before_it_begins(command, is_refused, tmp_path):
    (file := tmp_path / "mine.csv").write_text("id,label\na,clean\n")
    assert is_refused(file, *command.split(), file)


def test_a_study_writes_none_of_its_files_if_one_was_edited(tmp_path):
    def write(score):
        rows = pd.DataFrame({"score": [score]})
        Findings("moons", "", "", rows, [], details={"runs": rows}).write(tmp_path)

    write(1)
    write(2)
    (tmp_path / "moons-runs.csv").write_text("score,remark\n2,odd\n")
    with pytest.raises(ConflictError, match=r"moons-runs\.csv is left as it is"):
        write(3)
    assert (tmp_path / "moons.csv").read_text() == "score\n2\n"


def test_a_file_that_is_saved_during_the_work_is_spared(tmp_path):
    output = Output(path := tmp_path / "scores.csv", "scores")
    path.write_text("Ada's notes")
    with pytest.raises(ConflictError):
        output.write(b"scores")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["Ada's notes"]


def test_a_link_is_followed_and_a_private_file_stays_private(tmp_path):
    (real := tmp_path / "real.html").touch(0o600)
    (link := tmp_path / "link.html").symlink_to(real)
    Output(link, "page").write(b"page")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "page", 0o600)


def test_a_queue_is_replaced_only_when_all_that_is_in_it_is_stored(trained, cli, is_refused, tmp_path):
    ingest(trained, week(1, labeled=0))
    file = tmp_path / "queue.csv"
    ask = "labels", "queue", "--count", 4, "--output", file
    cli(*ask)
    filled = pd.read_csv(file).assign(label=["clean", "malware", "clean", None])
    filled.to_csv(file, index=False)
    cli("labels", "import", file)
    text = file.read_text()
    for edited in (
        text.replace(",malware,", ",clean,"),
        text.replace("id,label", "id,verdict"),
        text.replace(",,", ",,malware,"),
        "ask Bob about the second\n" + text,
        text + "done by Ada,,\n",
        filled.assign(notes="ask Bob").to_csv(index=False),
        filled.assign(reason="looks like an installer").to_csv(index=False),
        "\0\1 not a table",
    ):
        file.write_text(edited)
        assert is_refused(file, *ask), edited
        assert is_refused(file, "labels", "export", file), edited
    assert len(queue.outstanding(trained)) == 1

    filled.to_csv(file, index=False, sep=";", encoding="utf-8-sig", lineterminator="\r\n")
    assert cli(*ask).code == 0
    assert pd.read_csv(file)["label"].isna().all()


def test_an_export_that_undoes_a_correction_is_spared(trained, cli, is_refused, tmp_path, monkeypatch):
    file = tmp_path / "labels.csv"
    cli("labels", "export", file)
    old = file.read_text()
    cli("labels", "set", "w0-0", "worm")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user's state"))
    assert cli("labels", "export", file).code == 0
    file.write_text(old)
    assert is_refused(file, "labels", "export", file)


def test_offers_that_a_full_disk_kept_from_their_file_are_taken_back(trained, cli, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    ingest(trained, week(1, labeled=0))
    monkeypatch.setattr(writing, "_write_csv", fail)
    assert "No space left" in cli("labels", "queue", "--output", "queue.csv").err
    assert queue.outstanding(trained) == []
