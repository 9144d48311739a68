import gzip
import os
import sys
import time
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from daemon.running import eventually
from weeks import week, with_settings

from driftgate.daemon import children, failures, inbox, inbox_import
from driftgate.daemon.failures import record_failure
from driftgate.daemon.inbox_import import import_inbox
from driftgate.daemon.upkeep import Upkeep
from driftgate.store import alarms, features, samples
from driftgate.store.database import DatabaseError
from driftgate.tables.choices import Choices
from driftgate.workflows.intake.imports import list_imports
from driftgate.workflows.intake.ingest import IngestOptions, ingest
from driftgate.workflows.intake.labels import export_labels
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
    import_inbox(prompt)
    assert (status(prompt).samples, status(prompt).labeled) == (200, 30)

    (folder / "a.csv").write_text(csv(week(1, labeled=0)))
    import_inbox(prompt)
    assert left_in(prompt) == [f"_done/default/{name}.csv" for name in ("a", "a~2", "b", "c")]


def test_remembered_columns_need_no_flags(prompt):
    names = {"id": "sha256", "label": "verdict"}
    choices = Choices(id_column="sha256", label_column="verdict")
    ingest(prompt, week(0, labeled=0).rename(columns=names), IngestOptions(choices))
    (prompt.home.inbox / "a.csv").write_text(csv(week(1).rename(columns=names)))
    (prompt.home.inbox / "b.csv").write_text(csv(week(0)[["id", "label"]].rename(columns=names)))
    import_inbox(prompt)
    assert (status(prompt).samples, status(prompt).labeled) == (400, 400)


def test_a_folder_feeds_its_stream_and_a_stray_one_is_named(prompt, caplog):
    other = prompt.home.add_stream("android", "week", None)
    for name in ("android", "andriod"):
        (prompt.home.inbox / name).mkdir()
        (prompt.home.inbox / name / "a.csv").write_text(csv(week(0)))
    import_inbox(prompt)
    import_inbox(other)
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
    import_inbox(prompt)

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
    monkeypatch.setattr(inbox_import, "ingest", fail)
    with pytest.raises(DatabaseError):
        import_inbox(prompt)
    assert left_in(prompt) == ["a.csv"]


def drop(stream, name, content):
    """As the newest file."""
    path = stream.home.inbox / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    os.utime(path, ns=(time.time_ns(),) * 2)


def reasons(stream):
    return sorted(path.read_text() for path in stream.home.inbox.glob("_refused/default/*.reason.txt"))


LONG_NAMES = ["n" * 250 + ".csv", "é" * 125 + ".csv", "a." + "n" * 253]


@pytest.mark.parametrize("name", [*LONG_NAMES, "_done", "_refused", "line\nbreak"], ids=range(6))
def test_any_name_can_come_again_and_again(prompt, name):
    for number, content in enumerate([csv(week(0, rows=5)), "no table\n1,2\n", csv(week(1, rows=5)), "\0"]):
        taken = (prompt.home.inbox / name).is_dir()
        drop(prompt, f"{number}.csv" if taken else name, content)
        import_inbox(prompt)
    assert (status(prompt).samples, len(reasons(prompt)), len(left_in(prompt))) == (10, 2, 6)
    assert inbox.complete_files(prompt) == []


def test_odd_items_are_moved_aside_and_the_next_file_is_read(prompt):
    drop(prompt, os.fsdecode(b"caf\xe9.csv"), csv(week(0)))
    drop(prompt, "expands.gz", gzip.compress(b"x\n" + b"1\n" * 6_000_000, 1))
    (prompt.home.inbox / "nowhere").symlink_to("n" * 300)
    (prompt.home.inbox / "loop").symlink_to("loop")
    os.mkfifo(prompt.home.inbox / "pipe")
    drop(prompt, "good.csv", csv(week(1)))
    import_inbox(prompt)
    assert status(prompt).samples == 200
    causes = ["caf\\xe9.csv: Its name is not UTF-8", "over 5,000,000 rows", "is a link", "is a link"]
    assert all(cause in reason for cause, reason in zip(causes, reasons(prompt), strict=True))


def test_a_reason_never_replaces_a_refused_file(prompt):
    for name in ("a.reason.txt", "a"):
        drop(prompt, name, "\0")
    import_inbox(prompt)
    assert len(left_in(prompt)) == 4


@pytest.mark.parametrize(
    "fault", [DatabaseError("The value is too large."), MemoryError(), OSError(5, "I/O")]
)
def test_a_file_that_alone_keeps_failing_is_moved_aside(prompt, monkeypatch, fault):
    def fail_on_a(stream, path, **options):
        if path.name == "a.csv":
            raise fault
        return ingest(stream, path, **options)

    monkeypatch.setattr(inbox_import, "ingest", fail_on_a)
    drop(prompt, "a.csv", csv(week(0)))
    for _ in range(inbox_import.MOST_TRIES + 1):
        with pytest.raises(type(fault)):
            import_inbox(prompt)
        record_failure(prompt, "inbox", "It failed.")
    drop(prompt, "b.csv", csv(week(1)))
    import_inbox(prompt)
    assert (status(prompt).samples, status(prompt).failures) == (200, [])
    assert "a.csv: It failed again and again" in reasons(prompt)[0]


DIES_ON_A = """
import os, sys
from driftgate.daemon import inbox_import, worker
store = inbox_import._store
inbox_import._store = lambda stream, path: os.kill(os.getpid(), 9) if path.name == "a.csv" else store(stream, path)
sys.exit(worker.main(*sys.argv[1:]))
"""


@pytest.mark.parametrize("database_url", [None])
def test_a_file_that_kills_the_job_is_moved_aside(prompt, monkeypatch):
    monkeypatch.setenv("DRIFTGATE_INBOX_SETTLES", "0s")
    monkeypatch.setattr(children, "WORKER", (sys.executable, "-c", DIES_ON_A))
    monkeypatch.setattr(failures, "FIRST_DELAY", timedelta(0))
    drop(prompt, "a.csv", csv(week(0, labeled=0)))
    drop(prompt, "b.csv", csv(week(1, labeled=0)))
    daemon = children.Children(prompt.home)
    try:
        eventually(lambda: daemon.tick() or "_done/default/b.csv" in left_in(prompt))
    finally:
        daemon.end()
    assert "a.csv: The job ended 3 times while it read this file. Its process was ended" in reasons(prompt)[0]


WHOLE = "id,seen_at,label,x\na,2025-01-06,clean,1.5\nb,2025-01-06,malware,123456\nc,2025-01-06,clean,7\n"


def stored(stream, *ids):
    with stream.read() as tx:
        keys = [samples.by_id(tx, [name])[name].key for name in ids]
        return features.read(tx, np.array(keys)).ravel().tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_whole_file_replaces_what_a_broken_transfer_left(prompt, encoding):
    for name, upto, value in (("a.csv", "3456", 12), ("a.csv", "56", 1234)):
        drop(prompt, name, WHOLE[: WHOLE.index(upto)].encode(encoding))
        import_inbox(prompt)
        assert stored(prompt, "b") == [value]
    drop(prompt, "again.csv", WHOLE.encode(encoding))
    import_inbox(prompt)
    assert stored(prompt, "a", "b", "c") == [1.5, 123456, 7]
    assert (status(prompt).samples, status(prompt).labeled, reasons(prompt)) == (3, 3, [])


def test_the_whole_file_may_come_back_gzipped(prompt):
    packed = gzip.compress(WHOLE.encode())
    for content in (WHOLE[: WHOLE.index("3456")], packed[:30], packed):
        drop(prompt, "a", content)
        import_inbox(prompt)
    assert (stored(prompt, "a", "b", "c"), len(reasons(prompt))) == ([1.5, 123456, 7], 1)


def test_rows_without_ids_are_not_doubled_by_the_whole_file(prompt):
    for text in ("x,y\n1,2\n3,4", "x,y\n1,2\n3,45\n"):
        drop(prompt, "a.csv", text)
        import_inbox(prompt)
    assert status(prompt).samples == 2


@pytest.mark.parametrize("cuts", [(1, 40, 99), (255,), (256,), (3, 280)])
def test_rows_without_ids_are_not_doubled_after_a_cut_at_a_lines_end(prompt, cuts):
    rows = week(0, rows=300).drop(columns="id")
    for end in (*cuts, 300, 300):
        drop(prompt, "a.csv", csv(rows[:end]))
        import_inbox(prompt)
        assert (status(prompt).samples, status(prompt).labeled) == (end, end)


def test_a_lost_inbox_comes_back_private(prompt):
    prompt.home.inbox.rmdir()
    Upkeep(prompt.home).tick()
    assert prompt.home.inbox.stat().st_mode & 0o777 == 0o700


def test_the_whole_file_of_labels_takes_back_a_cut_id(prompt):
    ingest(prompt, week(0, labeled=0))
    for text in ("label,id\nclean,w0-5\nmalware,w0-1", "label,id\nclean,w0-5\nmalware,w0-12\n"):
        drop(prompt, "labels.csv", text)
        import_inbox(prompt)
    assert sorted(pd.concat(map(pd.DataFrame, export_labels(prompt)))["id"]) == ["w0-12", "w0-5"]


def test_no_other_file_takes_away_one_without_a_final_line_break(prompt):
    first = WHOLE[: WHOLE.index("3456")]
    for text in (first, WHOLE + "d,2025-01-06,clean,oops\n", WHOLE.replace("1.5", "2.5"), first + "\n"):
        drop(prompt, "a.csv", text)
        import_inbox(prompt)
    assert [each.state for each in list_imports(prompt)] == ["visible"]
    assert (stored(prompt, "a", "b"), len(reasons(prompt))) == ([1.5, 12], 2)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells who has a file open.")
def test_a_file_is_left_while_its_writer_has_it_open(prompt):
    lines = csv(week(0)).splitlines(keepends=True)
    with (prompt.home.inbox / "a.csv").open("w") as file:
        file.writelines(lines[:100])
        file.flush()
        import_inbox(prompt)
        assert status(prompt).samples == 0
        file.writelines(lines[100:])
    import_inbox(prompt)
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
