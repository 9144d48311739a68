"""Turns the bytes of one file into its features. `inspection` runs this under caps."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from driftgate.binaries import columns
from driftgate.binaries.content import content_features, entropy_of
from driftgate.binaries.opcodes import MODES, count_opcodes
from driftgate.binaries.plausibility.byte_pairs import Bytes
from driftgate.binaries.programs import Program, read_elf, read_pe

READERS = {b"\x7fELF": read_elf, b"MZ": read_pe}
OTHER_KINDS = {
    "mach-o": (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe"),
    "zip": (b"PK\x03\x04",),
    "gzip": (b"\x1f\x8b",),
    "pdf": (b"%PDF",),
    "ole": (b"\xd0\xcf\x11\xe0",),
    "script": (b"#!",),
}
NAMES_KEPT = 3
LONGEST_NAME = 40


@dataclass(frozen=True)
class Extracted:
    kind: str
    features: list[float]
    """In the order of `columns.FEATURES`. What a file does not have counts 0."""
    names: dict[str, list[str]]
    """A few of the names behind each hashed feature."""
    problem: str | None


def extract(content: bytes, extractor: str = columns.EXTRACTOR) -> Extracted:
    data = np.frombuffer(content, np.uint8)
    kind, program, problem = identify(content, extractor)
    end = program.end if program else len(data)
    found = content_features(data[:end]) | {columns.kind_column(kind): 1}
    if program and len(appended := _overlay(program, data)):
        overlay = content_features(appended)
        found |= {f"overlay_{name}": overlay[name] for name in columns.OVERLAY}
    names = _hashed_names(program) if program else {}
    if program:
        found |= program.header | _structure(program, data) | _opcodes(program, data)
        found |= {column: len(members) for column, members in names.items()}
    features = [float(found.get(name, 0)) for name in columns.FEATURES]
    kept = {column: [_shown(name) for name in members[:NAMES_KEPT]] for column, members in names.items()}
    return Extracted(kind, features, kept, problem)


def identify(content: bytes, extractor: str = columns.EXTRACTOR) -> tuple[str, Program | None, str | None]:
    """-> kind, program, problem"""
    read = next((reader for magic, reader in READERS.items() if content.startswith(magic)), None)
    if read is None:
        plain = "empty" if not content else "data" if b"\0" in content else "text"
        kind = next((kind for kind, magics in OTHER_KINDS.items() if content.startswith(magics)), plain)
        return kind, None, None
    program = read(content)
    if program is None:
        return columns.DAMAGED, None, "malformed: it begins like a program, but its headers cannot be read"
    if extractor == columns.FIRST_EXTRACTOR:
        program = replace(program, tables=())
    if (end := max([program.end, *(table.stop for table in program.tables)])) > len(content):
        problem = f"truncated: its headers describe {end:,} bytes, and it has {len(content):,}"
        return columns.DAMAGED, program, problem
    return f"{program.family}-{program.machine}", program, None


def _overlay(program: Program, data: Bytes) -> Bytes:
    """What follows the program, before, between and after its tables."""
    starts = [program.end, *(table.stop for table in program.tables)]
    stops = [*(table.start for table in program.tables), len(data)]
    parts = [data[start:stop] for start, stop in zip(starts, stops, strict=True)]
    return np.concatenate(parts) if program.tables else parts[0]


def _structure(program: Program, data: Bytes) -> dict[str, float]:
    sections = program.sections
    code = [section for section in sections if section.is_code]
    rest = [section for section in sections if not section.is_code]
    entropies = [(each.is_code, entropy_of(data[each.offset : each.offset + each.size])) for each in sections]
    entered = next((each for each in code if 0 <= program.entry - each.address < each.loaded_size), None)
    return {
        "entry_outside_code": bool(program.entry) and entered is None,
        "entry_place": (program.entry - entered.address) / entered.loaded_size if entered else 0,
        "sections": len(sections),
        "code_sections": len(code),
        "writable_code_sections": sum(section.is_writable for section in code),
        # Code that is not in the file gets there by unpacking.
        "hollow_sections": sum(section.loaded_size > 2 * section.size for section in code),
        "code_bytes": sum(section.size for section in code),
        "writable_bytes": sum(section.size for section in rest if section.is_writable),
        "read_only_bytes": sum(section.size for section in rest if not section.is_writable),
        "code_entropy": max((bits for is_code, bits in entropies if is_code), default=0),
        "section_entropy_max": max((bits for _, bits in entropies), default=0),
        "libraries": len(program.libraries),
        "imports": len(program.imports),
    }


def code_of(program: Program, data: Bytes) -> Iterator[Bytes]:
    """Each byte of code once, however many sections claim it."""
    spans = sorted((each.offset, each.offset + each.size) for each in program.sections if each.is_code)
    done = 0
    for start, end in spans:
        yield data[max(start, done) : end]
        done = max(done, end)


def _opcodes(program: Program, data: Bytes) -> dict[str, float]:
    counts = count_opcodes(code_of(program, data), program.machine) if program.machine in MODES else Counter()
    named = {f"op_{name}": counts[name] for name in columns.OPCODES}
    return {
        **named,
        f"op_{columns.OTHER}": counts.total() - sum(named.values()),
        "instructions": counts.total(),
    }


def _hashed_names(program: Program) -> dict[str, list[bytes]]:
    sections = [section.name for section in program.sections]
    groups = {"section": sections, "library": program.libraries, "import": program.imports}
    members = defaultdict(list)
    for group, names in groups.items():
        for name in filter(None, names):
            raw = name.encode() if isinstance(name, str) else name
            members[columns.bucket_column(group, zlib.crc32(raw) % columns.BUCKETS[group])].append(raw)
    return members


def _shown(name: bytes) -> str:
    return name[:LONGEST_NAME].decode(errors="replace")
