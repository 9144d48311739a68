import hashlib
import random
import re
import struct
import subprocess
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftgate.binaries.appending import appended
from driftgate.binaries.columns import EXTRACTOR, FEATURES, FIRST_EXTRACTOR, OPCODES, OTHER
from driftgate.binaries.content import strings
from driftgate.binaries.extraction import extract, identify
from driftgate.binaries.opcodes import count_opcodes
from driftgate.binaries.plausibility.byte_pairs import TABLES

NOISE = random.Random(0).randbytes(4096)


def features_of(content):
    return dict(zip(FEATURES, extract(content).features, strict=True))


def as_bytes(content):
    return np.frombuffer(content, np.uint8)


def test_other_features_or_tables_need_another_name():
    digest = hashlib.sha256(" ".join(FEATURES).encode() + TABLES.read_bytes()).hexdigest()
    assert (EXTRACTOR, digest[:12]) == ("driftgate-binaries-2", "4e7ad1461192")


def objdump_counts(path):
    """Instructions by name, not counting a prefix as one."""
    command = ["objdump", "-dz", "-Mintel", "--no-show-raw-insn", path]
    listing = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    listing = re.sub(r"xchg +ax,ax", "nop", listing)
    return Counter(re.findall(r":\t(?:(?:rep[nz]*|lock|data16|[c-gs]s|notrack|bnd) +)*(\S+)", listing))


def test_opcode_counts_agree_with_objdump(objdump, system_programs, windows_libraries):
    for path in [*system_programs[:6], *windows_libraries.values()]:
        theirs, found = objdump_counts(path), features_of(path.read_bytes())
        ours = {name: found[f"op_{name}"] for name in OPCODES}
        # The two tools spell a few rare instructions differently. Those count as differences here.
        differences = sum(abs(count - theirs[name]) for name, count in ours.items() if name != OTHER)
        differences += abs(ours[OTHER] - sum(count for name, count in theirs.items() if name not in ours))
        assert differences < 0.02 * theirs.total(), path
        assert found["instructions"] == pytest.approx(theirs.total(), rel=0.02)
        assert found["op_ret"] == pytest.approx(theirs["ret"], rel=0.02)
        assert sum(count for name, count in found.items() if name.startswith("op_")) == found["instructions"]


def test_the_sweep_crosses_batches_and_bad_bytes():
    assert count_opcodes([as_bytes(b"\x55\x06\x48\x89\xe5" * 5000)], "x86-64") == {
        "push": 5000,
        "invalid": 5000,
        "mov": 5000,
    }
    assert count_opcodes([as_bytes(bytes.fromhex("1f2003d5 c0035fd6"))], "arm64") == {"nop": 1, "ret": 1}


def test_pe_headers_sections_and_imports(windows_libraries):
    for kind, path in windows_libraries.items():
        found, features = extract(path.read_bytes()), features_of(path.read_bytes())
        assert (found.kind, found.problem, features[f"kind_{kind}"]) == (kind, None, 1)
        assert (
            features["is_library"] == 1
            and features["exports"] > 80
            and features["writable_code_sections"] == 0
        )
        assert {"kernel32.dll", ".text", "malloc"} <= {
            name for names in found.names.values() for name in names
        }


def test_an_elf_without_a_section_table_still_has_its_code(marked_programs):
    content = bytearray(marked_programs[0].read_bytes())
    whole = features_of(bytes(content))
    content[0x28:0x30], content[0x3C:0x40] = bytes(8), bytes(4)
    bare = features_of(bytes(content))
    assert extract(bytes(content)).problem is None
    assert bare["op_call"] == whole["op_call"] > 0 and bare["entry_outside_code"] == 0


@given(st.lists(st.sampled_from([b"a", b"word", b"~ ", b"\0", b"\xff", b"\n", b"w\0i\0d\0"])).map(b"".join))
@settings(derandomize=True, deadline=None)
def test_strings_are_the_printable_runs(content):
    wide = "".join(map(chr, np.frombuffer(content[: len(content) // 2 * 2], "<u2")))
    expected = [
        run + "\n" for text in (content.decode("latin-1"), wide) for run in re.findall("[ -~]{6,}", text)
    ]
    assert strings(as_bytes(content)).tobytes().decode() == "".join(expected)


def test_padding_hides_no_noise_and_another_alphabet_is_no_string(licences):
    text = (licences / "GPL-3").read_bytes() * 10
    gibberish = bytes(33 + byte % 94 for byte in NOISE[:200])
    clean, padded = features_of(text), features_of(NOISE + b"\n" + gibberish + text)
    for what in ("bytes", "strings"):
        assert padded[f"{what}_implausibility"] == pytest.approx(clean[f"{what}_implausibility"], abs=0.2)
        assert padded[f"{what}_implausible_windows"] > 5 > clean[f"{what}_implausible_windows"] / 10
    assert features_of("Κανείς δεν ξέρει τόσα. ".encode() * 99)["strings_implausible_windows"] == 0


def test_what_is_appended_to_a_program_changes_only_its_overlay(marked_programs):
    content = marked_programs[0].read_bytes()
    before, after = features_of(content), features_of(content + NOISE)
    changed = {name: value for name, value in after.items() if value != before[name]}
    assert len(changed) == 4 and all(name.startswith("overlay_") for name in changed)
    assert (changed["overlay_size"], changed["overlay_dense_windows"]) == (4096, 2)


def test_the_evasion_check_appends_as_cat_does(marked_programs, system_programs):
    tail = system_programs[0].read_bytes()
    for head in (marked_programs[0].read_bytes(), (b"#!/bin/sh\n" + NOISE)[:4096]):
        rows = [np.array([extract(content).features], np.float32) for content in (head, tail, head + tail)]
        worked_out = appended(rows[0], rows[1], FEATURES)
        for name, value, real in zip(FEATURES, worked_out[0], rows[2][0], strict=True):
            windows = 2 if name.endswith("_windows") else 0
            assert value == pytest.approx(real, rel=0.1 if "worst" in name else 0.01, abs=windows), name


def signed(content):
    content = bytearray(content + bytes(-len(content) % 8))
    optional = struct.unpack_from("<I", content, 0x3C)[0] + 24
    directories = optional + (112 if content[optional + 1] == 2 else 96)
    struct.pack_into("<II", content, directories + 32, len(content), 8 + len(NOISE))
    return bytes(content) + struct.pack("<IHH", 8 + len(NOISE), 0x200, 2) + NOISE


def with_symbols(content):
    content = bytearray(content[: identify(content)[1].end])
    struct.pack_into("<II", content, struct.unpack_from("<I", content, 0x3C)[0] + 12, len(content), 100)
    return bytes(content) + bytes(1800) + struct.pack("<I", 11) + b"symbol\0"


@pytest.mark.parametrize("changes", [[signed], [with_symbols], [with_symbols, signed]])
def test_a_signature_and_a_symbol_table_are_no_overlay(windows_libraries, changes):
    for path in windows_libraries.values():
        content = path.read_bytes()
        for change in changes:
            content = change(content)
        assert features_of(content)["overlay_size"] == 0
        assert features_of(content + NOISE)["overlay_size"] == len(NOISE)
        assert extract(content[:-1000]).problem.startswith("truncated")
        first = extract(content[:-1000], FIRST_EXTRACTOR)
        assert first.problem is None and first.features[FEATURES.index("overlay_size")] > 800


def test_a_stream_keeps_the_extractor_that_it_began_with(cli, stream, tmp_path, windows_libraries):
    (tmp_path / "a.dll").write_bytes(signed(windows_libraries["pe-x86"].read_bytes()))
    extract_it = "extract", tmp_path / "a.dll", "--jobs", 1, "--json"
    assert cli(*extract_it, "--extractor", FIRST_EXTRACTOR).json["new"] == 1
    assert cli(*extract_it, "--output", tmp_path / "a.csv").json["extractor"] == FIRST_EXTRACTOR
    assert cli("ingest", tmp_path / "a.csv", "--json").json["new"] == 0
