"""The formats in which malware data is published, each with made-up content."""

import gzip
import hashlib
import io
import json
import pickle
import sys
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather
from scipy import sparse
from weeks import with_settings

from driftgate.daemon.inbox_import import import_inbox
from driftgate.errors import InputError
from driftgate.records import Label
from driftgate.tables import limits
from driftgate.tables.choices import Choices
from driftgate.tables.labels import read_labels
from driftgate.workflows.intake.ingest import ingest
from driftgate.workflows.status import status

SHA, MD5 = ([hashlib.new(kind, b"%d" % n).hexdigest() for n in range(200)] for kind in ("sha256", "md5"))
X = np.array([[0, 1.5, 0], [0, 0, 0], [2, 0, 3]])


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def npz(**arrays):
    return written(lambda file: np.savez_compressed(file, **arrays))


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def folder_of(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def sets(table, column):
    return [sorted(s.partition("=")[2] for s in row if s.startswith(f"{column}=")) for row in table.strings]


def ember(number, **fields):
    bad = number % 2
    return {
        "sha256": SHA[number],
        "md5": MD5[number],
        **(fields or {"appeared": "2018-03", "avclass": "zbot" * bad}),
        "label": fields.get("label", bad),
        "histogram": [number, 90 * bad, 3],
        "general": {"size": 100 + number},
        "imports": {"a.dll": ["Sleep"], **({"b.dll": ["Inject"]} if bad else {})},
    }


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def cape(number, day="2026-03-02", keys=("key1",)):
    bad = number % 2
    pe = {"imports": {"A": {"dll": "A.dll", "imports": [{"name": "Sleep"}]}}, "sections": [{"name": ".text"}]}
    return json.dumps(
        {
            "statistics": {"processing": []},
            "target": {"file": {"sha256": SHA[number], "md5": MD5[number], "size": 9, "pe": pe}},
            "info": {"id": number, "started": f"{day} 10:00:00"},
            "detections": [{"family": "Emotet", "details": []}] * bad,
            "malscore": 10.0 * bad,
            "signatures": [{"name": "antivirus_virustotal"}] * bad,
            "behavior": {
                "processes": [{"calls": [{"api": "NtClose"}, {"api": "NtClose"}]}],
                "summary": {"mutexes": ["Global\\a b"], "keys": list(keys)},
            },
            "network": {"hosts": [{"ip": "192.0.2.1"}], "dns": [{"request": "a.invalid"}]},
        },
        indent=1,
    )


TABLE = pa.table({"label": [0, 1, 1], **{f"feature_{n}": X[:, n] for n in range(3)}})
MATRICES = {
    "libsvm": "0 1:1.5\n1\n1 0:2 2:3\n",
    "libsvm with comments": "\ufeff# made up\r\n0 qid:1 1:1.5\r\n\r\n+1 # empty\r\n1.0 0:2 2:3e0",
    "gzipped libsvm": gzip.compress(b"0 1:1.5\n1\n1 0:2 2:3\n"),
    "npz": npz(X=X, y=[0, 1, 1], detections=[0, 40, 50]),
    "npz of other types": npz(data=X.astype(">f4"), labels=np.array([[b"0"], [b"1"], [b"1"]])),
    "feather": written(lambda file: feather.write_feather(TABLE, file)),
    "zip of one table": zipped({"full.csv": TABLE.to_pandas().to_csv(index=False)}),
}


@pytest.mark.parametrize("name", MATRICES)
def test_every_form_of_a_matrix_reads_alike(read, name):
    table = read(MATRICES[name])
    assert (table.rows, table.labels) == (X.tolist(), ["0", "1", "1"])
    assert (table.layout.features, table.metadata) == (("feature_0", "feature_1", "feature_2"), {})


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.dia_array])
def test_scipy_saves_a_matrix_without_labels(read, kind):
    assert read(written(lambda file: sparse.save_npz(file, kind(X)))).rows == X.tolist()


def test_arrays_beside_a_matrix_name_its_rows_and_columns(read):
    days = np.array(["2026-03-02"] * 3, "datetime64[D]")
    saved = npz(X=X, verdict=list("abb"), sha256=SHA[:3], seen_at=days, feature_names=list("pqr"))
    table = read(saved, label_column="verdict", id_column="sha256")
    assert (table.ids, table.labels, table.layout.features) == (SHA[:3], list("abb"), tuple("pqr"))
    assert table.times == ["2026-03-02T00:00:00"] * 3


def test_libsvm_keeps_its_indices_whatever_a_file_uses(read):
    assert read("1 3:5\n", ["feature_1", "feature_3"], absent_is_zero=True).rows == [[0, 5]]
    wide = read(f"1 7:1 2000000000:1 # {SHA[0]}\n0 7:1 # {SHA[1]}\n")
    assert (wide.ids, sets(wide, "features")) == (SHA[:2], [["2000000000", "7"], ["7"]])
    assert read("1 7:1 50000:1\n", ["feature_7", "feature_8"], skip_extra=True).rows == [[1, 0]]
    assert read("1 7:2 2000000000:3\n").rows == [[2, 3]]


def test_apigraph_is_read_as_it_is_published(read, tmp_path):
    month = npz(X_train=X, y_train=[0, 17, 4], y_mal_family=["a", "b"])
    folder = folder_of(tmp_path, {"2012-01to2012-12_selected.npz": month, "2013-01_selected.npz": month})
    table = read(folder)
    assert (table.rows, table.labels) == (X.tolist() * 2, ["benign", "malware", "malware"] * 2)
    assert table.metadata == {"family": [None, "17", "4"] * 2}
    assert [time[:7] for time in table.times] == ["2012-01"] * 3 + ["2013-01"] * 3
    assert read(folder / "2013-01_selected.npz").ids == table.ids[3:]


def test_ember_needs_no_flags(read):
    table = read(lines(ember(0), ember(1), ember(2) | {"label": -1}))
    assert (table.ids, table.labels, table.times[0]) == (SHA[:3], ["0", "1", None], "2018-03-01T00:00:00")
    assert (table.layout.family_column, table.metadata["avclass"]) == ("avclass", [None, "zbot", None])
    assert table.rows[1] == [1, 90, 3, 101] and list(table.layout.string_columns) == ["imports"]


@pytest.mark.parametrize("form", [json.dumps, list, pd.DataFrame])
def test_what_ember2024_knows_only_after_labeling_is_no_feature(read, form):
    later = {"detection_ratio": "50/70", "family_confidence": 0.9, "week_id": 3, "last_analysis_date": 1}
    later |= {name: ["ransom"] for name in ("behavior", "packer", "group")} | {"caps": [{"Capability": "a"}]}
    table = read(form([ember(1, first_submission_date=1704067200, family="zbot", **later)]))
    assert (table.times, table.layout.family_column) == (["2024-01-01T00:00:00"], "family")
    assert (
        table.layout.clean_label == "0"
        and table.rows == [[1, 90, 3, 101]]
        and list(table.layout.string_columns) == ["imports"]
    )


@pytest.mark.parametrize("packed", [False, True])
def test_drebin_lists_are_sets_and_folders_may_date_and_label_them(read, tmp_path, packed):
    files = {
        f"2026-03/benign/{SHA[0]}": "",
        f"2026-03/malware/{SHA[1]}.txt": b"url::my-bank.com\r\n\r\ncall::a b\xff\r\n",
        "sha256_family.csv": "sha256,family\n",
    }
    table = read(zipped(files) if packed else folder_of(tmp_path, files))
    assert (table.ids, table.labels, table.times[1]) == (
        SHA[:2],
        ["benign", "malware"],
        "2026-03-01T00:00:00",
    )
    assert sets(table, "features") == [[], ["call::a b\\xff", "url::my-bank.com"]]


def test_cape_reports_give_behaviour_and_never_the_sandboxs_verdict(read, save, tmp_path):
    files = {f"{n}/reports/report.json": cape(n) for n in range(2)} | {"0/files.json": "[]", "0/binary": "MZ"}
    table = read(folder_of(tmp_path, files))
    assert (table.ids, table.metadata["family"], table.rows) == (SHA[:2], [None, "Emotet"], [[9, 1]] * 2)
    assert {name: found for name in table.layout.string_columns if (found := sets(table, name)[1])} == {
        "behavior.summary.keys": ["key1"],
        "behavior.summary.mutexes": ["Global\\a b"],
        "behavior.calls": ["NtClose"],
        "network.domains": ["a.invalid"],
        "network.hosts": ["192.0.2.1"],
        "pe.sections": [".text"],
        "pe.libraries": ["A.dll"],
        "pe.imports": ["Sleep"],
    }
    reduced = {"behavior": {"summary": {}}, "static": {"pe": {"imports": [{"dll": "B.dll", "imports": []}]}}}
    alone = read(save(json.dumps(reduced), f"{SHA[5]}.json"))
    assert (alone.ids, sets(alone, "pe.libraries")) == ([SHA[5]], [["B.dll"]])
    assert read(lines({"target": 1, "x": 2})).rows == [[1, 2]]


@pytest.mark.parametrize(
    "text",
    [
        "{0}\t-\t[]\n{1}\tzbot\n{2}\tSINGLETON:{2}\n",
        "{1}\tzbot\tZEUS\t0\tpeexe,upx\r\n\r\n",
        "{0}\t3\t\n{1}\t52\tCLASS:backdoor|30,FAM:zbot|19,UNK:other|2\n{2}\t9\tFILE:packed|2\n",
    ],
)
def test_avclass_is_read_as_it_writes(save, text):
    assert read_labels(save(text.format(*MD5)), Choices()) == [Label(MD5[1], "zbot", family="zbot")]


BAZAAR = f"""####
# Made-up rows #
#
# "first_seen_utc","sha256_hash","md5_hash","file_name","signature","vtpercent"
"2026-03-02 09:00:00", "{SHA[0]}", "{MD5[0]}", "a, b.exe", "FamOne", "n/a"
"2026-03-03 09:00:00", "{SHA[1]}", "{MD5[1]}", "c"d.js", "n/a", "12.50"
# Number of entries: 2"""


@pytest.mark.parametrize("choices", [Choices(), Choices(id_column="sha256_hash", label_column="signature")])
@pytest.mark.parametrize(
    "content",
    [BAZAAR, BAZAAR.replace("\n", "\r"), zipped({"full.csv": BAZAAR})],
    ids=["recent", "cr", "full"],
)
def test_malwarebazaar_is_read_as_it_is_exported(save, content, choices):
    assert read_labels(save(content), choices) == [Label(SHA[0], "FamOne", family="FamOne", hashes=(MD5[0],))]


class Boom:
    def __reduce__(self):
        return pytest.fail, ("It was unpickled.",)


def tar(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))


def sparse_npz(**changes):
    arrays = {"format": "csr", "shape": [1, 3], "data": [1.0], "indices": [0], "indptr": [0, 1]}
    return npz(**arrays | changes)


REFUSED = {
    "a pickle, which is not read": pickle.dumps(Boom()),
    "pickled objects": npz(X=X, y=np.array([Boom()] * 3)),
    "an HDF5 file": b"\x89HDF\r\n\x1a\n\0\0",
    "an SQLite database": b"SQLite format 3\0",
    "an ARFF file": "% made up\n@RELATION apps\n@attribute a numeric\n",
    "XML or HTML": "<?xml version='1.0'?>\n<rows/>",
    "a tar archive": gzip.compress(written(tar)),
    "`driftgate extract`": b"MZ\x90\0\3\0\0\0",
    "zip archive of 'a.csv', 'b.csv'": zipped({"a.csv": "x\n1\n", "b.csv": "x\n1\n"}),
    "damaged or cut short": npz(X=X)[:-30],
    "has 'X_train', 'X_test'": npz(X_train=X, X_test=X),
    r"shape \(2,\), for 3 rows": npz(X=X, y=[0, 1]),
    "It is damaged .*ind": sparse_npz(indices=[7]),
    "It is not valid JSON .* Copy the report": cape(0)[:-9],
    "`histogram` is no list of numbers": lines(ember(0) | {"histogram": ["1", "2"]}),
    "not valid libsvm": "1 1:1\n1 2:x\n",
    "In 'b.json': It is not valid JSON": zipped({"a.json": cape(0), "b.json": cape(1)[:-9]}),
    "In 'b': It is no list": zipped({"a": "url::a\n", "b": "hello"}),
    "Line 2, 'done', is not a digest": f"{MD5[0]}\tzbot\ndone\n",
    "over 5,000,000 rows": sparse_npz(format="coo", shape=[10**10, 3], row=[0], col=[0]),
    "the limit is 100,000": sparse_npz(shape=[1, 10**10], data=[2.0]),
    "rows of 1 column": written(lambda file: feather.write_feather(pa.table({"x": pa.nulls(10**7)}), file)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_read_is_named(read, cause):
    with pytest.raises(InputError, match=cause):
        read(REFUSED[cause])


def a_week(kind, number):
    """File names and contents. Odd samples are malware, and tend to have other features."""
    day, rows, rng = (
        f"2025-01-{6 + 7 * number:02}",
        range(60 * number, 60 * number + 60),
        np.random.default_rng(number),
    )
    has = {n: np.flatnonzero(rng.random(30) < np.where((np.arange(30) + n) % 2, 0.75, 0.1)) for n in rows}
    role = ["benign", "malware"]
    if kind == "cape":
        return {f"{role[n % 2]}/{n}.json": cape(n, day, map("key{}".format, has[n])) for n in rows}
    if kind == "drebin":
        return {f"{day}/{role[n % 2]}/{SHA[n]}": "".join(map("call::{}\n".format, has[n])) for n in rows}
    if kind == "libsvm":
        return {f"{day}.svm": "".join(f"{n % 2}{''.join(map(' {}:1'.format, has[n]))}\n" for n in rows)}
    return {f"{day}.npz": npz(X=[np.isin(range(30), has[n]) for n in rows], y=[n % 2 for n in rows])}


@pytest.mark.parametrize("kind", ["cape", "drebin", "libsvm", "npz"])
def test_a_folder_is_replayed_and_scored(cli, stream, tmp_path, kind):
    weeks = [a_week(kind, number) for number in range(3)]
    history = folder_of(tmp_path / "history", weeks[0] | weeks[1])
    replayed = cli("replay", history, "--budget", 5, "--keep", tmp_path / "kept")
    assert replayed.code == 0, replayed.err
    scored = cli("score", folder_of(tmp_path / "new", weeks[2]), "--home", tmp_path / "kept")
    assert scored.code == 0, scored.err
    assert pd.read_csv(io.StringIO(scored.out))["prediction"].value_counts().min() >= 27


def test_the_inbox_takes_reports_folders_archives_and_label_feeds(stream):
    prompt, inbox = with_settings(stream, inbox_settles="0s"), stream.home.inbox
    folder_of(inbox, {"a.json": cape(0), "b.zip": zipped({"1.json": cape(1)}), "default/day/2.json": cape(2)})
    import_inbox(prompt)
    folder_of(inbox, {"bazaar.csv": BAZAAR, "avclass.txt": f"{MD5[2].upper()}\tzbot\n"})
    import_inbox(prompt)
    assert (status(stream).samples, status(stream).labeled) == (3, 2)
    assert len(list((inbox / "_done" / "default").iterdir())) == 5


def test_a_real_ember_record_is_read_whole_and_a_file_without_headers_may_follow(stream, data_dir):
    record = json.loads((data_dir / "feeds" / "ember_record.jsonl").read_text())
    layout = ingest(stream, data_dir / "feeds" / "ember_record.jsonl").layout
    assert (layout.metadata, layout.ignored, status(stream).clean_class) == ((), (), "0")
    assert len(layout.features) > 256 + 256 + 96 and "header.coff.machine" in layout.string_columns
    assert ingest(stream, [record | {"sha256": SHA[0], "header": {}, "section": {}, "imports": {}}]).new == 1


@pytest.mark.skipif(sys.platform != "linux", reason="The caps hold on Linux.")
def test_arrays_and_archives_that_expand_are_refused(read, monkeypatch):
    zeros = np.zeros((2**15, 2**10))
    bombs = (
        npz(X=zeros),
        written(
            lambda file: feather.write_feather(pa.table({"x": zeros.ravel()}), file, "zstd", chunksize=2**25)
        ),
    )
    monkeypatch.setattr(limits.Allowance, "memory", 200 * 2**20)
    for bomb in bombs:
        with pytest.raises(InputError, match="over 200 MB of memory"):
            read(bomb)
