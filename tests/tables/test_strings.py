"""Sets of strings, categories, lists of numbers and nested records, as every format gives them."""

import io
import json
import time
from collections import OrderedDict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from driftgate.errors import InputError
from driftgate.records import StringColumn
from driftgate.tables import limits

RECORDS = [
    {
        "id": "a",
        "histogram": [1, 2, 3],
        "pe": {"size": 10, "flags": ["DLL", "NX", "DLL"]},
        "imports": {"a.dll": ["Open", "Read"], "b.dll": []},
        "sections": [{"name": ".text", "entropy": 6.5312, "size": 512}],
        "urls": ["my-bank.com", " spaced, out "],
    },
    {
        "id": "b",
        "histogram": None,
        "pe": {"size": 20, "flags": []},
        "imports": {"c.dll": ["Open"]},
        "sections": [],
        "urls": ["mybank.com", "", None],
    },
]
STRINGS = [
    {
        *("pe.flags=DLL", "pe.flags=NX", "urls=my-bank.com", "urls= spaced, out "),
        *("imports=a.dll", "imports=a.dll:Open", "imports=a.dll:Read", "imports=b.dll"),
        *("sections=name:.text", "sections=entropy:6.5", "sections=size:512"),
    },
    {"imports=c.dll", "imports=c.dll:Open", "urls=mybank.com"},
]
NUMBERS = ("histogram[0]", "histogram[1]", "histogram[2]", "pe.size")
TOKENS = StringColumn("tokens")


def lines(*records):
    return "\n".join(map(json.dumps, records))


def parquet(table):
    pq.write_table(table, saved := io.BytesIO())
    return saved.getvalue()


def with_a_map(records):
    table, kind = pa.Table.from_pylist(records), pa.map_(pa.string(), pa.list_(pa.string()))
    return table.set_column(3, "imports", pa.array([each["imports"] for each in records], kind))


FORMS = {
    "jsonl": lambda records: lines(*records),
    "json": json.dumps,
    "dictionaries": list,
    "frame": pd.DataFrame,
    "arrow": pa.Table.from_pylist,
    "parquet": lambda records: parquet(pa.Table.from_pylist(records)),
    "parquet with a map": lambda records: parquet(with_a_map(records)),
    "frame from parquet": lambda records: with_a_map(records).to_pandas(),
}


@pytest.mark.parametrize("form", FORMS)
def test_nested_records_read_alike_in_every_form_and_one_at_a_time(read, form):
    table = read(FORMS[form](RECORDS))
    assert (table.layout.features, table.layout.metadata) == (NUMBERS, ())
    assert (table.rows, table.strings) == ([[1, 2, 3, 10], [None, None, None, 20]], STRINGS)
    for row, record in enumerate(RECORDS):
        alone = read(FORMS[form]([record]), NUMBERS, known_strings=table.layout.string_columns)
        assert (alone.rows, alone.strings) == ([table.rows[row]], [STRINGS[row]])


def test_text_is_a_set_or_a_category_by_a_flag(read):
    text = "dlls,Packer,machine\na.dll  B.dll a.dll,upx 3,332.0\n,n/a,34404\n'=1+1,'@home,\n"
    table = read(text, tokens=["dlls"], category=["packer", "machine"])
    assert table.strings == [
        {"dlls=a.dll", "dlls=B.dll", "Packer=upx 3", "machine=332"},
        {"machine=34404"},
        {"dlls==1+1", "Packer=@home"},
    ]
    frame = pd.read_csv(io.StringIO(text))
    assert read(frame, known_strings=table.layout.string_columns).strings == table.strings


def test_lists_that_were_saved_as_text_are_read_as_lists(read):
    saved = pd.DataFrame({"urls": [["a b", "c"], []], "histogram": [[1, 2], [3, 4]]}).to_csv(index=False)
    table = read(saved, ["histogram[0]", "histogram[1]"], known_strings={"urls": TOKENS})
    assert (table.rows, table.strings) == ([[1, 2], [3, 4]], [{"urls=a b", "urls=c"}, set()])
    with pytest.raises(InputError, match="row 1, column 'urls', a list is cut short"):
        read("urls\n\"['a', 'b\"\n", known_strings={"urls": TOKENS})


def test_whatever_pandas_saves_of_a_list_is_read_back_or_refused(read):
    cells = [["C:\\x", "it's", "a\nb", None], [{"name": ".text", "x": True}], {"a.dll": ["f"]}]
    frame = pd.DataFrame({"s": cells, "h": [[1, None]] * 3})
    known = {"known": ["h[0]", "h[1]"], "known_strings": {"s": TOKENS}}
    table = read(frame.to_csv(index=False), **known)
    assert (table.rows, table.strings) == ([[1, None]] * 3, read(frame, **known).strings)
    for cell in (np.array(["a", "b"]), "[{'name': '.te"):
        with pytest.raises(InputError, match="cut short, or is not JSON"):
            read(pd.DataFrame({"s": [cell]}).to_csv(index=False), tokens=["s"])


def test_a_category_is_one_string_however_it_is_written(read):
    text = 'signed,name\ntrue,"{""a"\nFALSE,b\n'
    expected = [{"signed=True", 'name={"a'}, {"signed=False", "name=b"}]
    for source in (text, pd.read_csv(io.StringIO(text))):
        assert read(source, category=["signed", "name"]).strings == expected


@pytest.mark.parametrize(
    ("cells", "strings"),
    [
        ([("a", "b"), {"a"}, np.array(["c"])], [{"a", "b"}, {"a"}, {"c"}]),
        ([OrderedDict({"a.dll": ("f",)}), {7: ["g"]}], [{"a.dll", "a.dll:f"}, {"7", "7:g"}]),
        ([{"a.dll": [None, "f"]}], [{"a.dll", "a.dll:f"}]),
        ([{"a.dll": ["f"]}, {"b.dll": [17]}], [{"a.dll", "a.dll:f"}, {"b.dll", "b.dll:17"}]),
        ([{"name": "a"}, [{"name": "a"}, {"name": "b"}]], [{"name", "name:a"}, {"name:a", "name:b"}]),
        ([[[".text", 5], [".text", 7]]], [{".text", ".text:5", ".text:7"}]),
    ],
)
def test_untidy_collections_are_one_set(read, cells, strings):
    table = read([{"n": 1, "s": cell} for cell in cells])
    assert list(table.layout.string_columns) == ["s"]
    assert table.strings == [{f"s={string}" for string in row} for row in strings]


@pytest.mark.parametrize("form", ["jsonl", "json", "dictionaries"])
def test_a_byte_that_is_no_utf8_does_not_stop_a_file(read, form):
    table = read(FORMS[form]([{"s": ["a\udc80", "😀", "\\udc81"], "c": "\ud800"}]), category=["c"])
    assert table.strings == [{"s=a\\udc80", "s=😀", "s=\\udc81", "c=\\ud800"}]


@pytest.mark.parametrize(
    ("form", "nothing"), [("jsonl", None), ("jsonl", {}), ("jsonl", []), ("frame", None), ("frame", {})]
)
def test_a_record_whose_object_is_empty_reads_alone_as_it_does_among_others(read, form, nothing):
    records = [{"n": 1, "pe": {"size": 0.5, "flags": ["NX"]}}, {"n": 2, "pe": nothing}]
    table = read(FORMS[form](records))
    known = {"known": table.layout.features, "known_strings": table.layout.string_columns}
    alone = read(FORMS[form](records[1:]), **known, add_features=True)
    assert (alone.rows, alone.strings) == (table.rows[1:], table.strings[1:]) == ([[2, None]], [set()])
    with pytest.raises(InputError, match=r"lacks the stream's feature 'pe\.size'"):
        read(FORMS[form]([{"n": 2, "pe": {"bytes": 1, "flags": []}}]), **known)


def test_rows_that_hold_nothing_are_not_dropped_in_silence(read):
    with pytest.raises(InputError, match="all empty objects"):
        read([{}], ["a"], absent_is_zero=True)


def test_a_set_that_pandas_has_spread_over_columns_is_refused(read):
    frame = pd.json_normalize([{"imports": {"a.dll": ["f"]}}, {"imports": None}])
    with pytest.raises(InputError, match="lacks the stream's feature 'imports'"):
        read(frame, known_strings={"imports": TOKENS}, skip_extra=True)


@pytest.mark.parametrize("form", ["jsonl", "frame", "parquet"])
def test_ignore_takes_a_whole_object_or_list_or_a_part(read, form):
    table = read(FORMS[form](RECORDS), ignore=["imports", "histogram", "pe.flags", "sections"])
    assert (table.layout.features, list(table.layout.string_columns)) == (("pe.size",), ["urls"])
    later = read(FORMS[form](RECORDS), NUMBERS, ignore=["pe", "histogram"], known_strings={"urls": TOKENS})
    assert later.rows == [[None] * 4] * 2


def test_an_object_of_counts_is_a_set_by_a_flag(read):
    table = read(lines({"api": {"Open": 1, "Read": 12, "Write": 0}}, {"api": {}}), tokens=["api"])
    assert table.strings == [{"api=Open", "api=Read", "api=Read:12"}, set()]


@pytest.mark.parametrize("form", ["jsonl", "frame", "parquet"])
def test_a_stream_of_numbers_keeps_lists_as_metadata_until_a_flag_names_them(read, form):
    source = FORMS[form]([each | {"x": 1} for each in RECORDS])
    known = ["x", "pe.size"] if form == "jsonl" else ["x"]
    table = read(source, known, absent_is_zero=True, add_features=True)
    assert (list(table.layout.features), table.layout.string_columns) == (known, {})
    assert table.layout.likely_strings["urls"] == "tokens"
    assert read(source, known, tokens=["urls"]).strings[1] == {"urls=mybank.com"}


def test_a_list_of_another_length_is_refused_and_lists_of_many_lengths_are_not_numbers(read):
    rows = [{"x": 1, "bytes": [1, 2]}] * 9
    with pytest.raises(
        InputError, match="row 10, column 'bytes', the list has 1 number where the stream has 2"
    ):
        read(lines(*rows, {"x": 1, "bytes": [1]}))
    with pytest.raises(InputError, match="row 1, column 'bytes', a list of 2 numbers is needed"):
        read(lines({"bytes": ["one", 2]}), ["bytes[0]", "bytes[1]"])
    ports = lines({"x": 1, "ports": [80]}, {"x": 1, "ports": [80, 4444]})
    assert read(ports).layout.likely_strings == {"ports": "tokens"}
    assert read(ports, tokens=["ports"]).strings == [{"ports=80"}, {"ports=80", "ports=4444"}]


def test_a_column_of_strings_may_be_absent_only_if_records_left_it_out_from_the_start(read):
    known = read(lines({"dlls": ["a"], "urls": ["u"]}, {"dlls": []})).layout.string_columns
    assert read(lines({"dlls": ["b"]}), known_strings=known).strings == [{"dlls=b"}]
    for lacking, name in (({"urls": ["u"]}, "dlls"), ({"dlls": [], "urls.http": ["u"]}, "urls")):
        with pytest.raises(InputError, match=f"lacks the stream's feature '{name}'"):
            read(lines(lacking), known_strings=known)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"tokens": ["nope"]}, "no column 'nope'.*--tokens"),
        ({"category": ["label"]}, "cannot be a feature"),
        ({"category": ["x"]}, "read as numbers already"),
        ({"category": ["dlls"]}, "read as --tokens already"),
        ({"tokens": ["note"], "category": ["note"]}, "read as --tokens already"),
        ({"tokens": ["note"], "ignore": ["note"]}, "is ignored"),
    ],
)
def test_a_flag_that_cannot_take_effect_is_refused(read, flags, cause):
    with pytest.raises(InputError, match=cause):
        read("x,label,dlls,note\n1,clean,a,b\n", ["x"], known_strings={"dlls": TOKENS}, **flags)


def test_names_that_are_data_match_exactly(read):
    for known, new in (("url::mybank.com", "url::my-bank.com"), ("getvalue", "get_Value")):
        table = read(lines({new: 1}), [known], absent_is_zero=True)
        assert (table.layout.features, table.rows) == ((known, new), [[0, 1]])
    assert read("File Size\n3\n", ["file_size"], absent_is_zero=True).rows == [[3]]


def test_rows_that_list_only_what_they_have_need_no_flag(read):
    table = read(lines({"size": 5, "a": 1}, {"size": 0, "b": 1}))
    assert (table.layout.absent_is_zero, table.rows) == (True, [[5, 1, 0], [0, 0, 1]])
    measures = read(lines({"a": 0.5}, {"b": 2}, {"c": 0}))
    assert (measures.layout.absent_is_zero, measures.rows[0]) == (False, [0.5, None, None])


def test_text_that_looks_like_sets_or_categories_is_pointed_out(read):
    rows = range(60)
    frame = pd.DataFrame(
        {
            "x": rows,
            "packer": [("upx 3.0", "aspack", None)[row % 3] for row in rows],
            "dlls": [f"a{row % 5}.dll b{row % 7}.dll" for row in rows],
            "path": [f"/tmp/{row}" for row in rows],
            "built": [f"2026-01-0{1 + row % 3}" for row in rows],
            "family": [("zbot", "emotet")[row % 2] for row in rows],
        }
    )
    assert read(frame.to_csv(index=False)).layout.likely_strings == {"packer": "category", "dlls": "tokens"}


@pytest.mark.parametrize("form", ["jsonl", "frame"])
def test_cost_follows_the_strings_that_are_present(read, monkeypatch, form):
    monkeypatch.setattr(limits, "UNISOLATED_BYTES", 2**30)  # So that its time is this process's.
    records = [{"imports": {f"lib{n}_{k}.dll": ["f"] for k in range(40)}} for n in range(3000)]
    source, started = FORMS[form](records), time.process_time()
    table = read(source)
    assert table.layout.columns == ("imports",) and len(table.strings[-1]) == 80
    assert time.process_time() - started < 20


def test_lists_past_the_limits_are_refused(read):
    with pytest.raises(InputError, match=r"1,001 columns of lists.*--tokens"):
        read(lines({f"lib{n}": ["f"] for n in range(1001)}))
    with pytest.raises(InputError, match="row 2, column 's', a string is over the limit of 1 MB"):
        read([{"s": ["a"]}, {"s": ["a" * (2**20 + 1)]}])


@pytest.mark.parametrize("form", ["jsonl", "parquet"])
def test_chunks_of_strings_are_bounded_and_in_order(read, monkeypatch, form):
    monkeypatch.setattr(limits, "CHUNK_STRINGS", 100)
    monkeypatch.setattr("driftgate.tables.source.isolated", lambda _, parser, *rest: parser(*rest))
    table = read(FORMS[form]([{"s": [f"{row}-{n}" for n in range(10)]} for row in range(50)]))
    assert [min(each) for each in table.strings] == [f"s={row}-0" for row in range(50)]
    assert max(len(chunk.strings.codes) for chunk in table.chunks) <= 100


def test_long_lists_keep_their_rows_when_types_change_midway(read, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_STRINGS", 40_000)
    records = [
        {"id": f"r{n}", "x": None if 60 < n < 90 else n, "s": [f"{n}-{k}" for k in range(1000)]}
        for n in range(200)
    ]
    table = read(records)
    assert (table.ids, table.rows) == ([each["id"] for each in records], [[each["x"]] for each in records])
    assert [min(each) for each in table.strings] == [f"s={n}-0" for n in range(200)]


def test_a_real_ember_record_is_read_whole(read, data_dir):
    record = json.loads((data_dir / "feeds" / "ember_record.jsonl").read_text())
    text = ["header.coff.machine", "header.optional.subsystem", "header.optional.magic", "section.entry"]
    table = read([record], id_column="sha256", time_column="appeared", category=text)
    values = dict(zip(table.layout.features, table.rows[0], strict=True))
    assert table.layout.metadata == table.layout.ignored == ()
    assert [values[f"histogram[{place}]"] for place in range(256)] == record["histogram"]
    imported = {f"imports={dll}:{name}" for dll, names in record["imports"].items() for name in names if name}
    assert imported | {"section.sections=name:.text", "section.entry=.text"} <= table.strings[0]
