"""Matrices whose columns are only numbered: libsvm's text, and the arrays that numpy and scipy save."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftgate.errors import InputError
from driftgate.phrases import listed
from driftgate.tables import limits
from driftgate.tables.choices import Choices
from driftgate.tables.formats.folders import Member
from driftgate.tables.grid import PLAIN_NAMES, Grid, Nested, check_width
from driftgate.tables.limits import Allowance
from driftgate.tables.names import hash_columns

_LIBSVM_ROW = re.compile(rb"[-+]?[\d.,]+(?P<pair>([ \t]+qid:\d+)?[ \t]+\d+:[-+\d.eE]+(\s|$))?")
SET_COLUMN = "features"
WIDEST_MATRIX = 10_000
"""If a stream begins with a wider one of zeros and ones, its rows are sets, whose cost follows the ones."""
_LABEL_ARRAYS = ("y", "Y", "y_train", "y_test", "labels", "target")
_APIGRAPH_WIDTH = 1159


@dataclass(frozen=True)
class Matrix:
    values: Any
    """[rows, features], numpy's or scipy's"""
    others: dict[str, Any] = field(default_factory=dict)
    """Columns such as the label, each [rows]."""
    names: Sequence[str] = ()


class MatrixGrid(Grid):
    def __init__(
        self,
        files: Sequence[Member],
        read: Callable[[Member, Choices], Matrix],
        allowance: Allowance,
        choices: Choices,
    ) -> None:
        self.format = "libsvm" if read is read_libsvm else "npz"
        self.absent_is_zero = read is read_libsvm  # It does not say how wide it is.
        self._matrices: list[Matrix] = []
        for file in files:
            with file.reading():
                self._matrices.append(self._checked(read(file, choices), file, allowance))
        found = [each.values for each in self._matrices]
        width = max(each.shape[1] for each in found)
        is_wide = SET_COLUMN in choices.tokens or (width > WIDEST_MATRIX and not allowance.known_features)
        self._is_set = is_wide and all(hasattr(each, "nnz") and (each.data == 1).all() for each in found)
        if self._is_set:
            self._places = {SET_COLUMN: 0}
        elif self.absent_is_zero:
            check_width(len(used := np.unique(np.concatenate([each.indices for each in found]))))
            self._places = {f"feature_{place}": place for place in used.tolist()}
        else:
            check_width(width)
            names = self._matrices[0].names or [f"feature_{place}" for place in range(width)]
            self._places = {name: place for place, name in enumerate(names)}
        for each in found if self.absent_is_zero else ():
            each.resize(each.shape[0], width)
        self._others = list(dict.fromkeys(name for each in self._matrices for name in each.others))
        super().__init__([*self._others, *(self._places if self._is_set or self.absent_is_zero else names)])
        self._places = dict(zip(self.columns[len(self._others) :], self._places.values(), strict=True))

    def _checked(self, matrix: Matrix, file: Member, allowance: Allowance) -> Matrix:
        from scipy import sparse

        (rows, width), values, first = matrix.values.shape, matrix.values, (self._matrices or [matrix])[0]
        if rows > (most := allowance.rows(1)):
            raise allowance.refusal(f"It makes over {most:,} rows")
        if not self.absent_is_zero and (width, matrix.names) != (first.values.shape[1], first.names):
            raise InputError(
                "Its features are not those of the first file. Give each kind a folder of its own."
            )
        if sparse.issparse(values) or 4 * np.count_nonzero(values) < values.size:
            values = sparse.csr_array(values if values.dtype != np.float16 else values.astype(np.float32))
            values.sum_duplicates()
            values.eliminate_zeros()
        by_path = {name: [cell] * rows for name, cell in file.said_by_path.items() if cell}
        return Matrix(values, by_path | matrix.others, matrix.names)

    def has_more_rows_than(self, most: int) -> bool:
        return sum(each.values.shape[0] for each in self._matrices) > most

    def nested(self) -> dict[str, Nested]:
        return {SET_COLUMN: "list"} if self._is_set else {}

    def declared_numeric(self) -> set[str]:
        return set() if self._is_set else set(self._places)

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for matrix, rows in self._slices(len(columns)):
            yield self._batch(matrix, rows, columns)

    def parts(
        self, others: Sequence[str], features: Sequence[str], absent_is_zero: bool
    ) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch | NDArray[Any]]]:
        if self._is_set or not others or not self._places.keys() >= set(features):
            yield from super().parts(others, features, absent_is_zero)
            return
        for matrix, rows in self._slices(len(self.columns)):
            yield self._batch(matrix, rows, others), self._dense(matrix, rows, features)

    def _slices(self, width: int) -> Iterator[tuple[Matrix, slice]]:
        step = limits.chunk_rows(width)
        for matrix in self._matrices:
            count = matrix.values.shape[0]
            yield from ((matrix, slice(start, min(start + step, count))) for start in range(0, count, step))

    def _dense(self, matrix: Matrix, rows: slice, features: Sequence[str]) -> NDArray[Any]:
        """-> [rows, features]"""
        places, values = np.array([self._places[name] for name in features]), matrix.values[rows]
        if isinstance(values, np.ndarray):
            return values[:, places].astype(np.result_type(values, np.float32))
        # By search, as scipy would set aside room for every column that an index could name.
        entries, order = values.tocoo(), np.argsort(places)
        found = order[np.searchsorted(places, entries.col, sorter=order) % len(places)]
        is_wanted = places[found] == entries.col
        dense = np.zeros((values.shape[0], len(places)), np.result_type(values.dtype, np.float32))
        dense[entries.row[is_wanted], found[is_wanted]] = entries.data[is_wanted]
        return dense

    def _batch(self, matrix: Matrix, rows: slice, columns: Sequence[str]) -> pa.RecordBatch:
        cells = {name: pa.array(column[rows]) for name, column in matrix.others.items() if name in columns}
        if (features := [name for name in columns if name in self._places]) and self._is_set:
            ones = matrix.values[rows]
            cells[SET_COLUMN] = pa.ListArray.from_arrays(
                ones.indptr, pa.array(ones.indices).cast(pa.string())
            )
        elif features:
            cells |= dict(zip(features, map(pa.array, self._dense(matrix, rows, features).T), strict=True))
        blank = pa.nulls(rows.stop - rows.start, pa.string())
        return pa.record_batch([cells.get(name, blank) for name in columns], names=list(columns))


def is_libsvm(start: bytes) -> bool:
    """A row of zeros is only its label, so the first row with more decides."""
    for line in start.splitlines():
        if (row := line.partition(b"#")[0].strip()) and not re.fullmatch(rb"[-+]?[\d.]+", row):
            return bool((found := _LIBSVM_ROW.match(row)) and found["pair"])
    return False


def read_libsvm(file: Member, _choices: Choices) -> Matrix:
    """Indices stay as they are written, so that no file's columns are shifted against another's."""
    from sklearn.datasets import load_svmlight_file

    text = file.read().removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"\n")
    try:
        values, labels = load_svmlight_file(io.BytesIO(text), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"It is not valid libsvm ({str(error)[:200].rstrip('.')}). Write each row like `1 3:0.5 7:1`."
        ) from None
    digests = re.findall(rb"(?m)^[^#\n]+#[ \t]*([0-9a-fA-F]{32,128})[ \t]*$", text)
    ids = {"id": [each.decode() for each in digests]} if len(digests) == len(labels) else {}
    return Matrix(values, {**ids, "label": labels})


def read_numpy(file: Member, choices: Choices) -> Matrix:
    from scipy import sparse

    packed = file.read()
    try:
        saved = np.load(io.BytesIO(packed), allow_pickle=False)
        if isinstance(saved, np.ndarray):
            return _from_arrays({"X": saved}, file.name, choices)
        if not {"format", "shape", "data"} <= set(saved):
            return _from_arrays({name: saved[name] for name in saved}, file.name, choices)
        values = sparse.load_npz(io.BytesIO(packed))
        if hasattr(values, "check_format"):
            values.check_format(full_check=True)
        return _from_arrays({"X": values}, file.name, choices)
    except (ValueError, KeyError, TypeError, AttributeError, NotImplementedError) as error:
        if "pickle" in str(error):
            raise InputError(
                "It holds pickled objects, which could run code and are never read. "
                "Save its texts with `.astype(str)`, and a sparse matrix with `scipy.sparse.save_npz`."
            ) from None
        raise InputError(f"It is damaged ({str(error)[:200].rstrip('.')}). Save it again.") from None


def _from_arrays(arrays: dict[str, Any], name: str, choices: Choices) -> Matrix:
    """Beside the matrix, only arrays that have a role are read. Any other might give the label away."""
    matrices = [
        key
        for key, array in arrays.items()
        if array.ndim == 2 and array.dtype.kind in "biuf" and key not in (*_LABEL_ARRAYS, *PLAIN_NAMES)
    ]
    if len(matrices) != 1:
        raise InputError(
            f"It needs one matrix of numbers, with a row for each sample, and has {listed(matrices) or 'none'}. "
            "Save it like `numpy.savez(file, X=features, y=labels)`."
        )
    values = arrays.pop(matrices[0])
    rows, width = values.shape
    names = arrays.pop("feature_names", np.zeros(0)).astype(str).ravel().tolist()
    if len(names) not in (0, width):
        raise InputError(f"It has {len(names):,} `feature_names` for {width:,} features. Name each once.")
    label = (
        choices.label_column
        if choices.label_column in arrays
        else next((key for key in ("label", *_LABEL_ARRAYS) if key in arrays), None)
    )
    chosen = (choices.id_column, choices.time_column, choices.family_column, choices.incumbent_column)
    others = {}
    for key in arrays.keys() & {*PLAIN_NAMES, "family", label, *chosen, *hash_columns(list(arrays))}:
        if (cells := arrays[key]).shape not in ((rows,), (rows, 1)):
            raise InputError(
                f"Its array {key!r} has the shape {cells.shape}, for {rows:,} rows. Give one value a row."
            )
        others["label" if key == label != choices.label_column else key] = cells.ravel().astype(
            str if cells.dtype.kind in "SM" else cells.dtype.newbyteorder("=")
        )
    is_apigraph = name.endswith("_selected.npz") or "y_mal_family" in arrays or width == _APIGRAPH_WIDTH
    if is_apigraph and label == "y_train" and (classes := arrays[label].ravel()).dtype.kind in "iuf":
        others = _as_apigraph(classes.astype(np.int64), name)
    return Matrix(
        values.astype(values.dtype.newbyteorder("="), copy=False), dict(sorted(others.items())), names
    )


def _as_apigraph(classes: NDArray[np.int64], name: str) -> dict[str, Any]:
    """0 is benign, and any higher number a family. The file of all of 2012 is dated January."""
    month = re.match(r"\d{4}-\d\d", name)
    dated = month and {
        "id": [f"{month[0]}-{row}" for row in range(len(classes))],
        "seen_at": [month[0]] * len(classes),
    }
    label = np.where(classes > 0, "malware", np.where(classes == 0, "benign", ""))
    return (dated or {}) | {"label": label, "family": np.where(classes > 0, classes.astype(str), "")}
