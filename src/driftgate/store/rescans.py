"""New features for stored samples. A record is swapped with the blocks, and then holds what a withdrawal restores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import bindparam, select

from driftgate.records import Floats, Integers
from driftgate.store import codec, features, strings
from driftgate.store.database import Transaction
from driftgate.store.imports import BLOCK_SPAN, in_block
from driftgate.store.schema import block_contents, rescans, samples
from driftgate.string_sets import StringSets


@dataclass(frozen=True)
class Scans:
    """Each is [rows], and `values` is [rows, features]."""

    keys: Integers
    digests: Integers
    exact_digests: Integers
    values: Floats
    strings: StringSets

    def __getitem__(self, rows: Integers) -> "Scans":
        return Scans(**{name: column[rows] for name, column in vars(self).items()})


def stage(tx: Transaction, import_id: int, new: Scans) -> None:
    for block_id in np.unique(new.keys // BLOCK_SPAN).tolist():
        packed = _packed(new[np.flatnonzero(new.keys // BLOCK_SPAN == block_id)])
        tx.connection.execute(rescans.insert(), {"import_id": import_id, "block_id": block_id, **packed})


def swap(tx: Transaction, import_id: int, absent: float, *, back: bool = False) -> None:
    """absent: the value of a feature that was added after a row was stored"""
    query = select(rescans.c.id).where(rescans.c.import_id == import_id).order_by(rescans.c.id)
    for number in tx.connection.scalars(query).all()[:: -1 if back else 1]:
        record = tx.connection.execute(select(rescans).where(rescans.c.id == number)).one()
        new = Scans(
            **codec.unpack_arrays(record.digests),
            values=codec.unpack_matrix(record.features),
            strings=strings.unpack(record.strings),
        )
        old = _put(tx, record.block_id, new, absent)
        tx.connection.execute(rescans.update().where(rescans.c.id == number).values(**_packed(old)))
        features.forget(tx)


def _put(tx: Transaction, block_id: int, new: Scans, absent: float) -> Scans:
    """Returns what it replaced. A sample that retention has dropped since is passed over."""
    query = select(samples.c.key, samples.c.digest, samples.c.exact_digest).where(in_block(block_id))
    stored = {
        key: (digest, digest if exact is None else exact)
        for key, digest, exact in tx.connection.execute(query)
    }
    new = new[np.flatnonzero([key in stored for key in new.keys.tolist()])]
    values, places = features.exact_values(tx, block_id), new.keys % BLOCK_SPAN
    sets = features.read_strings(tx, block_id * BLOCK_SPAN + np.arange(len(values)))
    digests, exact = np.array([stored[key] for key in new.keys.tolist()], np.int64).reshape(-1, 2).T
    old = Scans(new.keys, digests, exact, values[places].astype(np.float64), sets[places])

    width, order = max(values.shape[1], new.values.shape[1]), np.arange(len(values))
    order[places] = len(values) + np.arange(len(places))
    wide = [
        np.pad(each.astype(np.float64), ((0, 0), (0, width - each.shape[1])), constant_values=absent)
        for each in (values, new.values)
    ]
    sets = StringSets.joined([sets, new.strings])[order]
    contents = {
        "features": codec.pack_matrix(np.concatenate(wide)[order]),
        "strings": strings.pack(sets) if len(sets.codes) else None,
    }
    tx.connection.execute(block_contents.update().where(block_contents.c.block_id == block_id), contents)
    changed = zip(new.keys.tolist(), new.digests.tolist(), new.exact_digests.tolist(), strict=True)
    if rows := [
        {"at": key, "digest": one, "exact_digest": None if two == one else two} for key, one, two in changed
    ]:
        tx.connection.execute(samples.update().where(samples.c.key == bindparam("at")), rows)
    return old


def _packed(scans: Scans) -> dict[str, Any]:
    digests = {
        name: np.ascontiguousarray(getattr(scans, name)) for name in ("keys", "digests", "exact_digests")
    }
    return {
        "digests": codec.pack_arrays(digests),
        "features": codec.pack_matrix(scans.values),
        "strings": strings.pack(scans.strings),
    }
