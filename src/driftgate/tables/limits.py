"""How much a table may hold. All are far above real use; docs/input.md lists them."""

from dataclasses import dataclass

from driftgate.errors import InputError

COLUMNS = 100_000
LIST_COLUMNS = 1000
NAME_CHARACTERS = 512
"""Of an id, a label or a column's name."""
CELL_BYTES = 2**20
ROW_BYTES = 4 * 2**20
UNPACKED_BYTES = 100 * 2**30
UNSTREAMED_BYTES = 512 * 2**20
"""Of a workbook or a JSON array, unpacked. Their readers hold the whole of it in memory."""

WORKBOOK_CELLS = 20_000_000

CHUNK_CELLS = 8_000_000
CHUNK_ROWS = 2**16
CHUNK_CHARACTERS = 16 * 2**20
CHUNK_STRINGS = 500_000
"""A block is read whole for the sake of any one row, so it must not hold many more."""
LEAST_CHUNK_ROWS = 256
"""Rows without ids are named after this many of the table's first, so a chunk is never cut shorter."""

UNISOLATED_BYTES = 2**16
"""Plain text up to this size is read without a child process. Even squared, it cannot grow far."""
DECODED_BYTES = 2**28
"""Of the text that one column's dictionary stands for, in one chunk."""
HELD_ROWS, HELD_CELLS = 500_000, 40_000_000
"""What a replay or a study may hold in memory for each 5 MB of its file."""
_STEP_BYTES = 5 * 2**20


@dataclass(frozen=True)
class Allowance:
    """What one input may cost. Any input of up to 5 MB gets the same, and a larger one more in proportion."""

    input_bytes: int
    fix: str = "If it is a real table, split it up or save it as plain CSV."
    known_features: int = 0
    """The stream's, to which each row will be filled up."""

    @property
    def memory(self) -> int:
        """Bytes, for the process that parses it."""
        return self._scaled(880 * 2**20)

    @property
    def disk(self) -> int:
        """Bytes, for an unpacked copy."""
        return self._scaled(2**30)

    @property
    def seconds(self) -> int:
        """Of processor time, from one chunk to the next."""
        return self._scaled(20)

    @property
    def characters(self) -> int:
        """Of ids, metadata and strings."""
        return self._scaled(2**29)

    @property
    def label_bytes(self) -> int:
        """A table of labels is held whole."""
        return self._scaled(400 * 2**20)

    def rows(self, columns: int) -> int:
        return self._scaled(min(5_000_000, 1_000_000_000 // max(columns, 1)))

    def check_held(self, rows: int = 0, cells: int = 0, characters: int = 0) -> None:
        """For a replay or a study, which holds every row's id and label, and many rows' features at once."""
        if rows > (most := self._scaled(HELD_ROWS)):
            raise self.refusal(f"It has over {most:,} rows to hold in memory")
        if cells > (most := self._scaled(HELD_CELLS)):
            raise self.refusal(f"It has over {most:,} cells to hold in memory at once")
        if characters > (most := self._scaled(2**25)):
            raise self.refusal(f"It has over {size(most)} of ids and labels to hold in memory")

    def refusal(self, problem: str) -> InputError:
        return InputError(
            f"{problem}, which is too much for an input of {size(self.input_bytes)}. {self.fix}"
        )

    def _scaled(self, least: int) -> int:
        return least * max(self.input_bytes, _STEP_BYTES) // _STEP_BYTES


UNLIMITED = Allowance(2**60)
"""For a table that the caller already holds in memory."""


def chunk_rows(columns: int) -> int:
    return min(CHUNK_ROWS, CHUNK_CELLS // max(columns, 1))


def size(count: int) -> str:
    units = ((2**30, "GB"), (2**20, "MB"), (2**10, "kB"))
    return next(
        (f"{round(count / unit, 1):g} {name}" for unit, name in units if count >= unit), f"{count} bytes"
    )
