"""The strings that each sample has, held sparsely, and the one way from them to a model's matrix.

A string is named with its column, as in `imports=wininet.dll`. A vocabulary is a list of such names.
Arrow is loaded only when it is used, since a server that scores numbers can do without it.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from driftgate.records import Floats, Integers, Mask, Matrix

if TYPE_CHECKING:
    import pyarrow as pa

TEXT = "large_string"
LONGEST_NAME = 512
_UNFIT = re.compile(r"[\x00-\x1f]|^(?:[^,[{]*[,[{]){17}")


@dataclass(frozen=True)
class StringSets:
    """Compressed sparse rows: row r has `names[codes[starts[r]:starts[r + 1]]]`, each of them once."""

    starts: Integers
    """[rows + 1]"""
    codes: NDArray[np.int32]
    """[values]"""
    names: "pa.Array"
    """[distinct strings]"""

    @classmethod
    def empty(cls, rows: int) -> Self:
        import pyarrow as pa

        return cls(np.zeros(rows + 1, np.int64), np.zeros(0, np.int32), pa.nulls(0, TEXT))

    @classmethod
    def of(cls, rows: int, columns: Iterable[tuple[str, Integers, "pa.Array"]]) -> Self:
        """Each column is its name, the row of each of its strings, and those strings."""
        import pyarrow as pa
        import pyarrow.compute as pc

        pairs, names = [np.zeros(0, np.int64)], [pa.nulls(0, TEXT)]
        for column, owners, strings in columns:
            encoded = strings.dictionary_encode()
            pairs.append((owners << 32) + encoded.indices.to_numpy() + sum(map(len, names)))
            before, between = pa.scalar(column, TEXT), pa.scalar("=", TEXT)
            names.append(pc.binary_join_element_wise(before, encoded.dictionary.cast(TEXT), between))
        ordered = np.sort(np.concatenate(pairs))
        ordered = ordered[np.diff(ordered, prepend=-1) > 0]
        starts = np.searchsorted(ordered, np.arange(rows + 1) << 32)
        return cls(starts, ordered.astype(np.int32), pa.concat_arrays(names))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        import pyarrow as pa

        if len(parts) < 2:
            return parts[0] if parts else cls.empty(0)
        encoded = pa.concat_arrays([part.names for part in parts]).dictionary_encode()
        renumbered = np.split(encoded.indices.to_numpy(), np.cumsum([len(part.names) for part in parts]))
        codes = [new[part.codes] for part, new in zip(parts, renumbered, strict=False)]
        starts = np.cumsum(np.concatenate([[0], *(part.sizes for part in parts)]))
        return cls(starts, np.concatenate(codes), encoded.dictionary)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: Integers | slice) -> Self:
        chosen = np.arange(len(self))[rows]
        if np.array_equal(chosen, np.arange(len(self))):
            return self
        sizes = self.sizes[chosen]
        starts = np.append(0, np.cumsum(sizes))
        places = np.repeat(self.starts[chosen] - starts[:-1], sizes) + np.arange(starts[-1])
        return self._compacted(starts, self.codes[places])

    @property
    def sizes(self) -> Integers:
        """[rows]"""
        return np.diff(self.starts)

    @property
    def owners(self) -> Integers:
        """[values], the row of each"""
        return np.repeat(np.arange(len(self)), self.sizes)

    def only(self, rows: Mask) -> Self:
        """With the other rows left empty."""
        return self._compacted(np.append(0, np.cumsum(self.sizes * rows)), self.codes[rows[self.owners]])

    def counts(self, rows: Mask | None = None) -> Integers:
        """[distinct strings], how many of these rows have each"""
        codes = self.codes if rows is None else self.codes[np.repeat(rows, self.sizes)]
        return np.bincount(codes, minlength=len(self.names))

    def are_among(self, names: Collection[str]) -> Mask:
        """[distinct strings]"""
        return self._places(list(names)) >= 0

    def are_of(self, column: str) -> Mask:
        """[distinct strings]"""
        import pyarrow.compute as pc

        return np.asarray(pc.starts_with(self.names, f"{column}="))

    def filled(self, column: str) -> Mask:
        """[rows], whether each has any string of this column"""
        return np.diff(np.append(0, np.cumsum(self.are_of(column)[self.codes]))[self.starts]) > 0

    def named(self, codes: Integers, most: int, ignored: Collection[str]) -> list[str]:
        """The first of these that may be features. Malware writes its own strings, and some would burst a manifest."""
        names = (
            name
            for at in range(0, len(codes), most)
            for name in self.names.take(codes[at : at + most]).to_pylist()
        )
        fit = (name for name in names if len(name) <= LONGEST_NAME and not _UNFIT.search(name))
        return list(islice((name for name in fit if not is_ignored(name, ignored)), most))

    def cells(self, vocabulary: Sequence[str]) -> tuple[Integers, Integers]:
        """The row and the place in the vocabulary of each 1 in the matrix. Other strings count for nothing."""
        places = self._places(vocabulary)[self.codes]
        return self.owners[places >= 0], places[places >= 0]

    def matrix(self, numbers: Floats, vocabulary: Sequence[str]) -> Matrix:
        """[rows, numbers] -> [rows, numbers + vocabulary]"""
        matrix = np.zeros((len(self), numbers.shape[1] + len(vocabulary)), np.float32)
        matrix[:, : numbers.shape[1]] = numbers
        matrix[:, numbers.shape[1] :][self.cells(vocabulary)] = 1
        return matrix

    def _places(self, names: Sequence[str]) -> Integers:
        """[distinct strings], where each is among these, or -1"""
        import pyarrow as pa
        import pyarrow.compute as pc

        return np.asarray(pc.index_in(self.names, pa.array(names, TEXT)).fill_null(-1))

    def _compacted(self, starts: Integers, codes: NDArray[np.int32]) -> Self:
        is_used = np.zeros(len(self.names), bool)
        is_used[codes] = True
        return type(self)(starts, (np.cumsum(is_used, dtype=np.int32) - 1)[codes], self.names.filter(is_used))


def is_ignored(name: str, ignored: Collection[str]) -> bool:
    """By its own name or by that of its column."""
    return name in ignored or any(name.startswith(f"{column}=") for column in ignored)
