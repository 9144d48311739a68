"""Arrays as bytes: exact, as narrow as the values allow, and compressed where that pays."""

import json
from typing import Any

import numpy as np
import xxhash
import zstandard
from numpy.typing import NDArray
from safetensors.numpy import load, save

from driftgate.records import Floats, Integers

PLAIN, COMPRESSED = b"p", b"z"
PROBE_BYTES = 2**16
MATRIX_HEADER = np.dtype([("kind", "S2"), ("rows", "<u4"), ("columns", "<u4"), ("padding", "V5")])
BITS = "b1"


def pack_arrays(arrays: dict[str, NDArray[Any]], *, compress: bool = False) -> bytes:
    """Without `compress`, their beginning decides whether they are."""
    saved = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    return COMPRESSED + zstandard.compress(saved, 1) if compress else _squeeze(saved)


def unpack_arrays(packed: bytes) -> dict[str, NDArray[Any]]:
    return load(bytes(_expand(packed)))


def pack_json(value: object) -> bytes:
    return _squeeze(json.dumps(value).encode())


def unpack_json(packed: bytes) -> Any:
    return json.loads(bytes(_expand(packed)))


def pack_matrix(values: Floats) -> bytes:
    """values: [rows, features]"""
    narrow = _narrowest(values)
    is_binary = narrow.dtype == np.uint8 and narrow.max(initial=0) <= 1
    header = np.array((BITS if is_binary else narrow.dtype.str[1:], *values.shape, b""), MATRIX_HEADER)
    body = np.packbits(narrow, axis=1) if is_binary else np.ascontiguousarray(narrow)
    return _squeeze(body.reshape(-1).view(np.uint8).data, header.tobytes())


def unpack_matrix(packed: bytes, rows: Integers | None = None) -> NDArray[Any]:
    """The chosen rows, or all, in the narrow type that they were stored in."""
    kind, count, columns, _ = np.frombuffer(packed, MATRIX_HEADER, 1)[0].item()
    body = _expand(memoryview(packed)[MATRIX_HEADER.itemsize :])
    chosen = slice(None) if rows is None else rows
    if kind.decode() == BITS:
        bits = np.frombuffer(body, np.uint8).reshape(count, (columns + 7) // 8)
        return np.unpackbits(bits[chosen], axis=1, count=columns)
    return np.frombuffer(body, "<" + kind.decode()).reshape(count, columns)[chosen]


def digests(values: Floats, absent: float) -> Integers:
    """A hash of each row as a model sees it, which features that are added later do not change.

    values: [rows, features] -> [rows]
    """
    if not values.shape[1]:
        return np.full(len(values), xxhash.xxh3_64_intdigest(b""), np.uint64).view(np.int64)
    rounded = np.add(values, np.float32(0), dtype=np.float32)  # adding zero turns -0.0 into 0.0
    missing = np.isnan(rounded)
    if missing.any():
        rounded[missing] = np.nan  # one bit pattern for all NaNs
    bits = rounded.view(np.uint32)
    bits ^= np.float32(absent).view(np.uint32)
    width = bits.shape[1]
    ends = np.full(len(bits), width)
    if not bits[:, -1].all():
        ends -= (bits != 0)[:, ::-1].argmax(axis=1)
        ends[~bits.any(axis=1)] = 0
    flat = bits.reshape(-1).data
    spans = zip(range(0, bits.size, width), ends.tolist(), strict=True)
    hashes = [xxhash.xxh3_64_intdigest(flat[start : start + end]) for start, end in spans]
    return np.array(hashes, np.uint64).view(np.int64)


def _narrowest(values: Floats) -> NDArray[Any]:
    with np.errstate(invalid="ignore", over="ignore"):
        # The first row usually rules a type out without a pass over the rest.
        if (values[:1].astype(np.uint8) == values[:1]).all():
            small = values.astype(np.uint8)
            if (small == values).all():
                return small
        single = values.astype(np.float32, copy=False)
    return single if single is values or np.array_equal(single, values, equal_nan=True) else values


def _squeeze(content: bytes | memoryview, header: bytes = b"") -> bytes:
    probe = content[:PROBE_BYTES]
    if len(zstandard.compress(probe, 1)) < 0.8 * len(probe):
        return header + COMPRESSED + zstandard.compress(content, 1)
    return b"".join((header, PLAIN, content))


def _expand(packed: bytes | memoryview) -> bytes | memoryview:
    body = memoryview(packed)[1:]
    return zstandard.decompress(body) if packed[:1] == COMPRESSED else body
