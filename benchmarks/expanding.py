"""Sends small inputs that expand through each door, and prints what became of them and the peak memory.

    python benchmarks/expanding.py [DOOR,DOOR [PART OF A NAME ...]]

The doors are ingest, labels, score, http and inbox. The memory is that of the largest process. Linux only.
"""

import gzip
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
import zipfile
from pathlib import Path

MB = 2**20
DRIFTGATE = [sys.executable, "-m", "driftgate"]
HEADER = b"id,label,x\n"
XML = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
CELL = "<c><v>1</v></c>"
ODS = "urn:oasis:names:tc:opendocument:xmlns"


def repeated(start: bytes, unit: bytes, megabytes: int, end: bytes = b"") -> bytes:
    """Gzipped, as one member for each megabyte."""
    return (
        gzip.compress(start) + gzip.compress(unit * max(1, MB // len(unit))) * megabytes + gzip.compress(end)
    )


def zipped(members: dict[str, str]) -> bytes:
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return saved.getvalue()


def parquet(rows: int, groups: int = 1, **columns: object) -> bytes:
    """Each column repeats its one value."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    def repeat(value: object) -> pa.Array:
        if isinstance(value, str):
            return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [value])
        return pa.repeat(value, rows)

    table = pa.table(
        {name: repeat(value) for name, value in ({"id": "a", "label": "clean", "x": 1} | columns).items()}
    )
    with pq.ParquetWriter(
        saved := io.BytesIO(), table.schema, compression="zstd", store_schema=False
    ) as writer:
        for _ in range(groups):
            writer.write_table(table)
    return saved.getvalue()


def xlsx(rows: str, shared: str = "a", strings: str = "") -> bytes:
    import openpyxl

    openpyxl.Workbook().save(empty := io.BytesIO())
    with zipfile.ZipFile(empty) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    head = "".join(f'<c t="inlineStr"><is><t>{name}</t></is></c>' for name in ("id", "label", "x"))
    sheet = f"<worksheet {XML}><sheetData><row>{head}</row>{rows}</sheetData></worksheet>"
    table = f"<sst {XML} {strings}><si><t>{shared}</t></si></sst>"
    return zipped(members | {"xl/worksheets/sheet1.xml": sheet, "xl/sharedStrings.xml": table})


def ods() -> bytes:
    cell = (
        '<table:table-cell table:number-columns-repeated="16000" office:value-type="float" office:value="1"/>'
    )
    row = f'<table:table-row table:number-rows-repeated="6000">{cell}</table:table-row>'
    content = (
        f'<office:document-content xmlns:office="{ODS}:office:1.0" xmlns:table="{ODS}:table:1.0"><office:body>'
        f'<office:spreadsheet><table:table table:name="a">{row}</table:table></office:spreadsheet></office:body>'
        "</office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def wide(columns: int, megabytes: int) -> bytes:
    header = b"id,label,x," + b",".join(b"f%d" % n for n in range(columns)) + b"\n"
    return repeated(header, b"a,clean,1" + b",0" * columns + b"\n", megabytes)


def row(**cells: object) -> bytes:
    return json.dumps({"id": "a", "label": "clean", "x": 1} | cells, separators=(",", ":")).encode() + b"\n"


def tensor(shape: list[int], datatype: str = "FP32", **rest: object) -> bytes:
    return json.dumps(
        {"inputs": [{"name": "features", "shape": shape, "datatype": datatype, **rest}]}
    ).encode()


OPEN_TENSOR = tensor([1, 1], data=[])[:-4]
TABLES = {
    "Parquet dictionary string": lambda: parquet(4000, id="a" * 2 * MB),
    "Parquet, many strings under the cell limit": lambda: parquet(60_000, source="a" * 500_000),
    "Parquet run lengths": lambda: parquet(1_000_000, 100),
    "Parquet of many short texts": lambda: parquet(65_536, 3, **{f"t{n}": "ab" for n in range(75)}),
    "Parquet of the most labels": lambda: parquet(1_700_000, known_at="2025-01-06"),
    "Parquet page of one long list": lambda: parquet(1, source=[False] * 40_000_000),
    "xlsx shared string": lambda: xlsx('<row><c t="s"><v>0</v></c></row>' * 4000, "a" * 2 * MB),
    "xlsx far cell": lambda: xlsx('<row r="1048576"><c r = "XFD1048576"><v>1</v></c></row>'),
    "xlsx cells without places": lambda: xlsx(f"<row>{CELL * 16_000}</row>" + f"<row>{CELL}</row>" * 5000),
    "xlsx declared strings": lambda: xlsx("", strings='uniqueCount="4000000000"'),
    "ods repeats": ods,
    "JSON long key over nested keys": lambda: row(**{"k" * 2 * MB: dict.fromkeys(map(str, range(90_000)), 1)}),
    "JSON array of {}, gzipped": lambda: repeated(b"[", b"{},", 200, b"{}]"),
    "JSON Lines of {}, gzipped": lambda: repeated(b"", b"{}\n", 200),
    "JSON array of {}": lambda: b"[" + b"{}," * 1_600_000 + b"{}]",
    "JSON sparse keys": lambda: b"".join(row(**{f"k{n}": 1}) for n in range(90_000)),
    "JSON list of sparse objects": lambda: row(source=[{f"k{n}": 1} for n in range(200_000)]),
    "JSON deep nesting": lambda: b'{"a":' * 500_000 + b"1" + b"}" * 500_000,
    "CSV rows, gzipped": lambda: repeated(HEADER, b"a,clean,1\n", 2000),
    "CSV blank lines, gzipped": lambda: repeated(HEADER + b"a,clean,1\n", b"\n", 4000),
    "CSV long cells, gzipped": lambda: repeated(b"id,label,x,source\n", b"a,clean,1," + b"a" * 900_000 + b"\n", 4000),
    "CSV of 99,000 columns, gzipped": lambda: wide(99_000, 1500),
    "CSV of one line, gzipped": lambda: repeated(b"", b"a", 4000),
    "UTF-16, gzipped": lambda: repeated(HEADER.decode().encode("utf-16"), "語語,語,1\n".encode("utf-16-le"), 2000),
    "Parquet padding, gzipped": lambda: repeated(b"PAR1", b"\0", 4000),
}  # fmt: skip
TENSORS = {
    "tensor of nested lists": lambda: OPEN_TENSOR + b"[[[[[[[[0]]]]]]]]," * 280_000 + b"0]}]}",
    "tensor of zeros, gzipped": lambda: repeated(OPEN_TENSOR, b"0,", 60, b"0]}]}"),
    "tensor of 4 GB, gzipped": lambda: repeated(OPEN_TENSOR, b"0,", 4000, b"0]}]}"),
    "tensor of declared rows": lambda: tensor([2**31 - 1, 0], data=[]),
    "tensor of the most rows": lambda: tensor([500_000, 1], data=[0] * 500_000),
}


def prepare(folder: Path, names: list[str]) -> None:
    for name in names:
        (folder / name).write_bytes((TABLES | TENSORS)[name]())
        assert (folder / name).stat().st_size <= 5 * MB, name
    rows = (f"s{n},2025-01-06,{('clean', 'malware')[n % 2]},{n % 2 + n / 2000}\n" for n in range(400))
    (folder / "first.csv").write_text("id,seen_at,label,x\n" + "".join(rows))
    for arguments in (["init"], ["ingest", folder / "first.csv"], ["update"]):
        subprocess.run([*DRIFTGATE, *arguments], check=True, stdout=subprocess.DEVNULL)


def peak_mb(process: subprocess.Popen[str]) -> int:
    """Waits for it. The figure covers the children that it has waited for."""
    return os.wait4(process.pid, 0)[2].ru_maxrss // 1024


def by_command(door: str, file: Path) -> tuple[str, int]:
    arguments = {
        "ingest": ["ingest", file, "--dry-run", "--add-features"],
        "labels": ["labels", "import", file],
        "score": ["score", file, "--output", file.with_name("scores.parquet")],
    }[door]
    file.with_name("scores.parquet").unlink(missing_ok=True)
    process = subprocess.Popen(
        [*DRIFTGATE, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    return process.stdout.read().replace(str(file), ""), peak_mb(process)


def by_daemon(door: str, file: Path) -> tuple[str, int]:
    command = [*DRIFTGATE, "serve", "--port", "0"]
    daemon = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    entries = map(json.loads, daemon.stderr)
    url = next(entry["url"] for entry in entries if "url" in entry)
    if door == "inbox":
        shutil.copy(file, file.parent / "home/inbox/input")
        said = next(entry["message"] for entry in entries if "file" in entry)
        time.sleep(2)  # for the daemon to wait for its job
    else:
        route = "/v2/models/default/infer" if file.name in TENSORS else "/api/streams/default/score"
        try:
            said = f"200, {len(urllib.request.urlopen(url + route, file.read_bytes()).read()):,} bytes"
        except urllib.error.HTTPError as error:
            said = f"{error.code}, {error.read().decode()}"
    urllib.request.urlopen(f"{url}/healthz").close()
    daemon.terminate()
    return said, peak_mb(daemon)


def main(doors: str = "ingest,labels,score,http,inbox", *parts: str) -> None:
    names = [name for name in TABLES | TENSORS if not parts or any(part in name for part in parts)]
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(DRIFTGATE_HOME=f"{folder}/home", DRIFTGATE_INBOX_SETTLES="0s")
        if not os.fork():  # A process's peak starts at its parent's, so this one stays small.
            prepare(Path(folder), names)
            os._exit(0)
        os.wait()
        for file in (Path(folder, name) for name in names):
            for door in (door for door in doors.split(",") if door == "http" or file.name in TABLES):
                started = time.monotonic()
                said, peak = (by_daemon if door in ("http", "inbox") else by_command)(door, file)
                figures = (
                    f"{file.stat().st_size // 1024:5} kB {time.monotonic() - started:5.1f} s {peak:4} MB"
                )
                print(f"{file.name:43} {door:6} {figures}  {' '.join(said.split())[:120]}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
