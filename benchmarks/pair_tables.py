"""Learns the extractor's tables of byte pairs and string pairs from clean programs.

    python benchmarks/pair_tables.py FOLDER...

New tables change every file's features, so raise the number in `EXTRACTOR` with them.
"""

import sys
from pathlib import Path

import numpy as np

from driftgate.binaries.content import strings
from driftgate.binaries.plausibility.byte_pairs import STEPS_A_BIT, STRIDES, TABLES, PairTable, pairs_of
from driftgate.binaries.plausibility.log_likelihood import best_threshold, surprisals

LARGEST = 2**20
HELD_BACK = 5
ALPHABETS = {"bytes": (0, 256), "strings": (32, 127)}


def programs(folders):
    paths = sorted(path for folder in folders for path in Path(folder).rglob("*") if not path.is_symlink())
    contents = (path.read_bytes() for path in paths if path.is_file() and path.stat().st_size <= LARGEST)
    return [np.frombuffer(each, np.uint8) for each in contents if each.startswith((b"\x7fELF", b"MZ"))]


def learn(what, clean):
    counted = [data for number, data in enumerate(clean) if number % HELD_BACK]
    counts = sum(np.bincount(pairs, minlength=2**16) for data in counted for pairs in pairs_of(data))
    steps = np.round(surprisals(counts, counts.sum(), 2**16) * STEPS_A_BIT).clip(0, 255).astype(np.uint8)
    table = PairTable(steps, STRIDES[what], np.inf)
    good = np.concatenate([table.windows(data) for data in clean[::HELD_BACK]])
    bad = table.windows(np.random.default_rng(0).integers(*ALPHABETS[what], 2**20, np.uint8))
    limit = best_threshold(good, bad)
    print(
        f"{what}: {limit:.2f} bits, passed by {np.mean(good > limit):.2%} of held-back clean windows", end=" "
    )
    print(f"and {np.mean(bad > limit):.2%} of random ones")
    return {what: steps, f"{what}_limit": limit}


if __name__ == "__main__":
    found = programs(sys.argv[1:])
    print(f"{len(found)} programs, {sum(data[0] == ord('M') for data in found)} of them PE")
    np.savez_compressed(
        TABLES, **learn("bytes", found), **learn("strings", [strings(data) for data in found])
    )
