"""Features that any file has: its bytes' histogram, entropy and plausibility, and its strings."""

import numpy as np
from numpy.typing import NDArray

from driftgate.binaries.columns import BYTES, PLAUSIBILITY
from driftgate.binaries.plausibility.byte_pairs import BLOCK, Bytes, pair_tables
from driftgate.records import Floats, Integers

WINDOW = 2048
DENSE_BITS = 7.2
"""Code and text stay under this entropy. Compressed and encrypted data do not."""
SHORTEST_STRING = 6
NEWLINE = 10

_WINDOW_OFFSETS = np.arange(BLOCK) // WINDOW * 256
_BITS_OF_COUNT = -np.arange(WINDOW + 1) / WINDOW * np.log2(np.arange(WINDOW + 1).clip(1) / WINDOW)


def content_features(data: Bytes) -> dict[str, float]:
    counts, windows = _counts_and_window_entropies(data)
    shares, text, tables = counts / max(1, len(data)), strings(data), pair_tables()
    plausibility = (*tables["bytes"].figures(data), *tables["strings"].figures(text))
    return {
        "size": len(data),
        "entropy": float(entropy(shares)),
        "window_entropy_max": windows.max() if len(windows) else float(entropy(shares)),
        "dense_windows": int((windows > DENSE_BITS).sum()),
        "strings": int(np.count_nonzero(text == NEWLINE)),
        "string_bytes": len(text),
        **dict(zip(BYTES, shares.tolist(), strict=True)),
        **dict(zip(PLAUSIBILITY, plausibility, strict=True)),
    }


def entropy(shares: Floats) -> Floats:
    """In bits. [..., 256] -> [...]"""
    return np.asarray((shares * np.log2(1 / np.where(shares > 0, shares, 1))).sum(axis=-1))


def entropy_of(data: Bytes) -> float:
    blocks = (np.bincount(data[at : at + BLOCK], minlength=256) for at in range(0, len(data), BLOCK))
    return float(entropy(sum(blocks, np.zeros(256)) / max(1, len(data))))


def strings(data: Bytes) -> Bytes:
    """The runs of printable ASCII, then those in UTF-16 as Windows has them. A newline ends each."""
    return np.concatenate([_runs(data), _runs(data[: len(data) // 2 * 2].view("<u2"))])


def _runs(characters: NDArray[np.unsignedinteger]) -> Bytes:
    kept = np.zeros(len(characters) + 1, bool)
    places = len(characters) - SHORTEST_STRING + 1
    if places > 0:
        printable, starts = characters - 32 < 95, np.ones(places, bool)
        for shift in range(SHORTEST_STRING):
            starts &= printable[shift : shift + places]
        # One place more than the run, for its newline.
        for shift in range(SHORTEST_STRING + 1):
            kept[shift : shift + places] |= starts
    found = np.append(characters, characters.dtype.type(NEWLINE))[kept]
    return np.where(found - 32 < 95, found, NEWLINE).astype(np.uint8)


def _counts_and_window_entropies(data: Bytes) -> tuple[Integers, Floats]:
    """-> [256], [whole windows]"""
    total, entropies = np.zeros(256, np.int64), [np.zeros(0)]
    for start in range(0, len(data), BLOCK):
        block = data[start : start + BLOCK]
        cells = (len(block) // WINDOW + 1) * 256
        counts = np.bincount(_WINDOW_OFFSETS[: len(block)] + block, minlength=cells).reshape(-1, 256)
        total += counts.sum(axis=0)
        entropies.append(_BITS_OF_COUNT[counts[:-1]].sum(axis=1))
    return total, np.concatenate(entropies)
