import os
import random
import sys

import pandas as pd

from driftgate.binaries.inspection import inspect
from driftgate.binaries.limits import Limits

ENDLESS_RULE = (
    "rule slow { condition: filesize > 9 and for all i in (0..999999999999) : (uint8(i % 9) < 256) }"
)


def test_each_bad_file_gets_a_row_with_its_reason(cli, stream, tmp_path, system_programs, windows_libraries):
    folder, table = tmp_path / "files", tmp_path / "files" / "table.csv"
    folder.mkdir()
    program = system_programs[0].read_bytes()
    (folder / "cut-elf").write_bytes(program[:9000])
    (folder / "cut-pe").write_bytes(windows_libraries["pe-x86"].read_bytes()[:9000])
    (folder / "malformed").write_bytes(b"MZ" + bytes(200))
    (folder / "empty").touch()
    (folder / "huge").touch()
    os.truncate(folder / "huge", 2**36)
    os.mkfifo(folder / "pipe")
    (folder / "loop").symlink_to("loop")
    (folder / "up").symlink_to(".")
    (folder / "dangling").symlink_to("nowhere")
    (folder / os.fsdecode(b"z\xff")).write_bytes(program)
    assert (
        cli("extract", folder, "--label", "clean", "--output", table, "--jobs", 1, "--json").json["read"] == 5
    )
    rows = pd.read_csv(table)
    reasons = {
        path.rpartition("/")[2]: status.split(":")[0] for path, status in rows[["path", "status"]].to_numpy()
    }
    assert reasons == {
        **dict.fromkeys(["cut-elf", "cut-pe"], "truncated"),
        **dict.fromkeys(["loop", "up"], "link loop"),
        **dict.fromkeys(["empty", "z\\xff"], "ok"),
        "malformed": "malformed",
        "huge": "larger than 128 MB",
        "pipe": "not a regular file, but a pipe, a socket or a device",
        "dangling": "unreadable",
    }
    stored = cli("ingest", table, "--json").json
    assert (stored["rows"], stored["new"], stored["labeled"]) == (10, 5, 5)


def test_a_file_that_takes_too_long_is_given_up(tmp_path):
    (tmp_path / "a").write_bytes(bytes(10))
    (tmp_path / "b").write_bytes(bytes(9))
    slow, quick = inspect([tmp_path], Limits(seconds=1), {"slow": ENDLESS_RULE}, jobs=1)
    assert slow.problem.startswith("took over 1 s") and slow.sha256
    assert quick.problem is None and quick.features


def test_a_file_that_needs_too_much_memory_is_given_up(tmp_path):
    (tmp_path / "a").touch()
    os.truncate(tmp_path / "a", 300 * 2**20)
    (tmp_path / "b").write_text("small")
    large, small = inspect([tmp_path], Limits(file_mb=400, memory_mb=256), jobs=1)
    assert "over 256 MB of memory" in large.problem
    assert small.problem is None and small.features


def test_garbled_headers_stop_nothing(tmp_path, marked_programs, windows_libraries):
    rng = random.Random(0)
    for number in range(60):
        content = bytearray((marked_programs[0] if number % 2 else windows_libraries["pe-x86"]).read_bytes())
        for _ in range(12):
            content[rng.choice([rng.randrange(4, 800), -rng.randrange(1, 1800)])] = rng.randrange(256)
        (tmp_path / f"{number:02}").write_bytes(content)
    found = list(inspect([tmp_path], Limits(), jobs=2))
    assert [each.path.name for each in found] == [f"{number:02}" for number in range(60)]
    assert all(each.features or each.problem for each in found)
    assert sum(each.features is not None for each in found) > 50


def test_nothing_is_imported_from_the_folder_that_is_read(tmp_path, monkeypatch):
    (tmp_path / "lief.py").write_text("open('ran', 'w')")
    monkeypatch.chdir(tmp_path)
    assert [each.kind for each in inspect([tmp_path], Limits())] == ["text"]
    assert not (tmp_path / "ran").exists()


def test_without_the_extra_the_commands_say_how_to_get_it(cli, stream, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "lief", None)
    for command, code in ((["extract"], 1), (["scan"], 2), (["rules", "add"], 1)):
        ran = cli(*command, tmp_path)
        assert ran.code == code and "pip install -c constraints.txt '.[binaries]'" in ran.err
