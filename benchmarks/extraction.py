"""Compares `driftgate extract` with parsing objdump's output, in opcode counts and in time.

    python benchmarks/extraction.py [FILE...]

By default: every ELF program in /usr/bin up to 8 MB, and the PE files of Debian's libz-mingw-w64.
Exits 1 if a file's counts differ by more than 2%, or if extraction is not twice as fast.
"""

import os
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from driftgate.binaries.extraction import code_of, identify
from driftgate.binaries.opcodes import count_opcodes

MNEMONIC = re.compile(
    rb":\t(?:(?:rep[nz]*|lock|data16|addr32|[c-gs]s|notrack|bnd|rex[.WRXB]*) +)*(xchg +ax,ax|\S+)"
)
# Each tool's names for one instruction, and the name that both are given.
SAME = {
    r"xchg +ax,ax": "nop",
    r"\(bad\)|\.byte": "invalid",
    r"(movs|stos|lods|scas|cmps|ins|outs|pushf|popf|pusha|popa)[bwdql]?": r"\1",
    r"(fu?com)(ip|pi)": r"\1ip",
    r"faddp": "fadd",
    r"fwait": "wait",
    r"fn(stsw|stcw|stenv|init|clex|save)": r"f\1",
}


def objdump_counts(path):
    command = ["objdump", "-dz", "-Mintel", "--no-show-raw-insn", path]
    listing = subprocess.run(command, capture_output=True, check=True).stdout
    return Counter({name.decode(): count for name, count in Counter(MNEMONIC.findall(listing)).items()})


def disagreement(path, theirs):
    """The differences of all names, summed, as a share of objdump's count. A swap of names counts twice."""
    content = path.read_bytes()
    _, program, _ = identify(content)
    ours = _mapped(count_opcodes(code_of(program, np.frombuffer(content, np.uint8)), program.machine))
    theirs = _mapped(theirs)
    return ((ours - theirs).total() + (theirs - ours).total()) / theirs.total()


def _mapped(counts):
    mapped = Counter()
    for name, count in counts.items():
        renamed = (match.expand(new) for old, new in SAME.items() if (match := re.fullmatch(old, name)))
        mapped[next(renamed, name)] += count
    return mapped


def default_files():
    files = [path for path in sorted(Path("/usr/bin").iterdir()) if path.is_file() and not path.is_symlink()]
    elf = [path for path in files if path.stat().st_size <= 8 * 2**20 and path.read_bytes()[:4] == b"\x7fELF"]
    return elf + sorted(Path("/usr").glob("*-w64-mingw32/lib/zlib1.dll"))


def timed(work):
    """-> result, seconds on the clock, seconds of CPU in this process and its children"""
    clock, cpu = time.perf_counter(), sum(os.times()[:4])
    return work(), time.perf_counter() - clock, sum(os.times()[:4]) - cpu


def main():
    files = [Path(name) for name in sys.argv[1:]] or default_files()
    with TemporaryDirectory() as folder:
        program = Path(sys.executable).with_name("driftgate")
        command = [program, "extract", *files, "--jobs", "1", "--output", Path(folder, "features.parquet")]
        _, our_clock, our_cpu = timed(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))
    counts, their_clock, their_cpu = timed(lambda: [objdump_counts(path) for path in files])
    gaps = [disagreement(path, theirs) for path, theirs in zip(files, counts, strict=True)]
    megabytes, instructions = (
        sum(path.stat().st_size for path in files) / 2**20,
        sum(map(Counter.total, counts)),
    )
    print(f"{len(files)} files, {megabytes:.0f} MB, {instructions:,} instructions")
    print(f"disagreement: median {np.median(gaps):.3%}, worst {max(gaps):.3%} ({files[np.argmax(gaps)]})")
    print(f"driftgate extract, all features: {our_clock:.1f} s, {our_cpu:.1f} s of CPU")
    print(f"objdump and parsing, opcodes only: {their_clock:.1f} s, {their_cpu:.1f} s of CPU")
    print(f"ratio: {their_clock / our_clock:.2f} by the clock, {their_cpu / our_cpu:.2f} in CPU")
    sys.exit(max(gaps) > 0.02 or their_cpu < 2 * our_cpu)


if __name__ == "__main__":
    main()
