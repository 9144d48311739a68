import os
import sys
import time

import pytest
from weeks import week, with_settings

from driftgate.daemon import inbox, unloading
from driftgate.daemon.unloading import unload_inbox
from driftgate.daemon.upkeep import Upkeep
from driftgate.store import alarms
from driftgate.store.database import DatabaseError
from driftgate.tables.choices import Choices
from driftgate.workflows.ingest import IngestOptions, ingest
from driftgate.workflows.status import status


@pytest.fixture
def prompt(stream):
    return with_settings(stream, inbox_settles="0s")


def csv(frame):
    return frame.to_csv(index=False)


def left_in(stream):
    root = stream.home.inbox
    return sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())


def test_samples_labels_and_an_empty_file(prompt):
    folder, rows = prompt.home.inbox, week(0)
    (folder / "a.csv").write_text(csv(rows.drop(columns="label")))
    (folder / "b.csv").write_text(csv(rows[["id", "label"]][:30].assign(reason="unsure", source="vendor")))
    (folder / "c.csv").touch()
    unload_inbox(prompt)
    assert (status(prompt).samples, status(prompt).labeled) == (200, 30)

    (folder / "a.csv").write_text(csv(week(1, labeled=0)))
    unload_inbox(prompt)
    assert left_in(prompt) == [f"_done/default/{name}.csv" for name in ("a", "a~2", "b", "c")]


def test_remembered_columns_need_no_flags(prompt):
    names = {"id": "sha256", "label": "verdict"}
    choices = Choices(id_column="sha256", label_column="verdict")
    ingest(prompt, week(0, labeled=0).rename(columns=names), IngestOptions(choices))
    (prompt.home.inbox / "a.csv").write_text(csv(week(1).rename(columns=names)))
    (prompt.home.inbox / "b.csv").write_text(csv(week(0)[["id", "label"]].rename(columns=names)))
    unload_inbox(prompt)
    assert (status(prompt).samples, status(prompt).labeled) == (400, 400)


def test_a_folder_feeds_its_stream_and_a_stray_one_is_named(prompt, caplog):
    other = prompt.home.add_stream("android", "week", None)
    for name in ("android", "andriod"):
        (prompt.home.inbox / name).mkdir()
        (prompt.home.inbox / name / "a.csv").write_text(csv(week(0)))
    unload_inbox(prompt)
    unload_inbox(other)
    assert (status(prompt).samples, status(other).samples) == (0, 200)
    upkeep = Upkeep(prompt.home)
    upkeep.tick()
    upkeep.tick()
    assert [message.split()[0] for message in caplog.messages if "is not read" in message] == [
        "inbox/andriod"
    ]


def test_a_bad_file_is_moved_aside_with_its_reason_and_blocks_no_other(prompt, tmp_path):
    folder = prompt.home.inbox
    ingest(prompt, week(0))
    (folder / "a.csv").write_text(csv(week(1).rename(columns=lambda name: name.replace("f", "other"))))
    (tmp_path / "elsewhere.csv").write_text(csv(week(3)))
    (folder / "b.csv").symlink_to(tmp_path / "elsewhere.csv")
    (folder / "c.csv").write_text(csv(week(2)))
    unload_inbox(prompt)

    assert (status(prompt).samples, status(prompt).failures) == (400, [])
    assert "lacks the stream's features" in (folder / "_refused/default/a.csv.reason.txt").read_text()
    assert "is a link" in (folder / "_refused/default/b.csv.reason.txt").read_text()
    assert not list(folder.glob("*.csv"))
    with prompt.read() as tx:
        assert [alarm.kind for alarm in alarms.find(tx)] == ["file refused"]


def test_a_database_that_fails_makes_no_file_bad(prompt, monkeypatch):
    def fail(*_, **__):
        raise DatabaseError("The database failed.")

    (prompt.home.inbox / "a.csv").write_text(csv(week(0)))
    monkeypatch.setattr(unloading, "ingest", fail)
    with pytest.raises(DatabaseError):
        unload_inbox(prompt)
    assert left_in(prompt) == ["a.csv"]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells who has a file open.")
def test_a_file_is_left_while_its_writer_has_it_open(prompt):
    lines = csv(week(0)).splitlines(keepends=True)
    with (prompt.home.inbox / "a.csv").open("w") as file:
        file.writelines(lines[:100])
        file.flush()
        unload_inbox(prompt)
        assert status(prompt).samples == 0
        file.writelines(lines[100:])
    unload_inbox(prompt)
    assert status(prompt).samples == 200


def test_a_file_must_rest_and_one_that_ends_mid_line_must_rest_longer(stream, monkeypatch):
    stream, text = with_settings(stream, inbox_settles="1h"), csv(week(0))
    for name, content in {
        "whole.csv": text,
        "cut.csv": text[:-3],
        "a.csv.part": text,
        ".a.csv": text,
    }.items():
        (stream.home.inbox / name).write_text(content)
    os.utime(stream.home.inbox / "whole.csv", (0, 0))  # as `cp -p` would leave it
    start = time.time()

    def complete_after(hours):
        monkeypatch.setattr(time, "time", lambda: start + 3600 * hours)
        return [path.name for path in inbox.complete_files(stream)]

    assert [complete_after(hours) for hours in (0, 2, 7)] == [[], ["whole.csv"], ["whole.csv", "cut.csv"]]
