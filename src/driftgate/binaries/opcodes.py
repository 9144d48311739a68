"""Counts instructions by name, in one linear sweep of the code."""

import ctypes
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

import capstone
import numpy as np

from driftgate.binaries.columns import INVALID
from driftgate.binaries.plausibility.byte_pairs import Bytes
from driftgate.records import Integers

MODES = {
    "x86": (capstone.CS_ARCH_X86, capstone.CS_MODE_32),
    "x86-64": (capstone.CS_ARCH_X86, capstone.CS_MODE_64),
    "arm64": (capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
}
BATCH = 4096
_INSTRUCTION = capstone._cs_insn
_ID_ONLY = np.dtype({"names": ["id"], "formats": [np.uintc], "itemsize": ctypes.sizeof(_INSTRUCTION)})


def count_opcodes(code: Iterable[Bytes], machine: str) -> Counter[str]:
    disassembler = _disassembler(machine)
    counts = np.zeros(max(capstone.x86.X86_INS_ENDING, capstone.arm64.ARM64_INS_ENDING), np.int64)
    for part in code:
        for ids in _instruction_ids(disassembler, part):
            counts += np.bincount(ids, minlength=len(counts))
    named = Counter[str]()
    for number in np.flatnonzero(counts).tolist():
        named[disassembler.insn_name(number) if number else INVALID] += int(counts[number])
    return named


def _instruction_ids(disassembler: capstone.Cs, code: Bytes) -> Iterator[Integers]:
    """Calls capstone's C function, since its Python objects cost three times what the decoding does."""
    done = 0
    while done < len(code):
        found = ctypes.POINTER(_INSTRUCTION)()
        rest = ctypes.cast(code.ctypes.data + done, ctypes.POINTER(ctypes.c_char))
        count = capstone._cs.cs_disasm(
            disassembler.csh, rest, len(code) - done, done, BATCH, ctypes.byref(found)
        )
        if not count:
            if disassembler.errno() == capstone.CS_ERR_MEM:
                raise MemoryError
            return
        records = (_INSTRUCTION * count).from_address(ctypes.addressof(found.contents))
        ids = np.frombuffer(records, _ID_ONLY)["id"].astype(np.int64)
        done = records[-1].address + records[-1].size
        capstone._cs.cs_free(found, count)
        yield ids


@cache
def _disassembler(machine: str) -> capstone.Cs:
    disassembler = capstone.Cs(*MODES[machine])
    # Bytes that are no instruction get the id 0, and the sweep goes on.
    disassembler.skipdata = True
    return disassembler
