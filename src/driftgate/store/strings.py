"""Sets of strings as bytes, and their part in a sample's digest."""

import numpy as np
import xxhash

from driftgate.records import Integers
from driftgate.store import codec
from driftgate.string_sets import StringSets

FEWEST_ROWS = 100
FEWEST_SHARED = 3


def pack(strings: StringSets) -> bytes:
    """Each distinct string is written once, and a sample costs at most four bytes for each that it has."""
    _, offsets, text = strings.names.buffers()
    ends = np.frombuffer(offsets, np.int64)[strings.names.offset :][: len(strings.names) + 1]
    arrays = {
        "sizes": strings.sizes.astype(np.int32),
        "codes": strings.codes.astype(np.uint16 if len(strings.names) <= 2**16 else np.int32, copy=False),
        "lengths": np.diff(ends).astype(np.int32),
        "text": np.frombuffer(text or b"", np.uint8)[ends[0] : ends[-1]],
    }
    return codec.pack_arrays(arrays, compress=True)


def unpack(packed: bytes) -> StringSets:
    import pyarrow as pa

    arrays = codec.unpack_arrays(packed)
    starts, ends = (np.append(0, np.cumsum(arrays[name], dtype=np.int64)) for name in ("sizes", "lengths"))
    names = pa.Array.from_buffers(
        pa.large_string(), len(ends) - 1, [None, pa.py_buffer(ends), pa.py_buffer(arrays["text"])]
    )
    names.validate()
    return StringSets(starts, arrays["codes"].astype(np.int32, copy=False), names)


def digests(of_numbers: Integers, strings: StringSets) -> tuple[Integers, Integers]:
    """Two hashes of each row, [rows]: one of all that it has, and one by which its repeats are known.

    Copies of one sample often differ in a temporary file's name or a random key, which no model could use. So the
    second leaves out the strings that no other of these rows has, if there are enough rows to tell.
    """
    if not len(strings.codes):
        return of_numbers, of_numbers
    names = strings.names.cast("large_binary").to_pylist()
    hashes = np.fromiter(map(xxhash.xxh3_64_intdigest, names), np.uint64, len(names)).view(np.int64)
    hashes, is_shared = hashes[strings.codes], (strings.counts() > 1)[strings.codes]

    def by_row(values: Integers) -> Integers:
        """A sum, which wraps around, so that the order of a row's strings does not matter."""
        return np.diff(np.append(0, np.cumsum(values))[strings.starts])

    exact = of_numbers + by_row(hashes)
    can_tell = (len(strings) >= FEWEST_ROWS) & (by_row(is_shared.astype(np.int64)) >= FEWEST_SHARED)
    return exact, np.where(can_tell, of_numbers + by_row(hashes * is_shared), exact)
