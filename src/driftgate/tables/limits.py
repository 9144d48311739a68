"""How much a table may hold. All are far above real use; docs/input.md lists them."""

COLUMNS = 100_000
NAME_CHARACTERS = 512
"""Of an id, a label or a column's name."""
CELL_BYTES = 2**20
ROW_BYTES = 4 * 2**20
UNPACKED_BYTES = 100 * 2**30
UNSTREAMED_BYTES = 512 * 2**20
"""Of a workbook or a JSON array, unpacked. Their readers hold the whole of it in memory."""

WORKBOOK_CELLS = 20_000_000

CHUNK_CELLS = 8_000_000
CHUNK_ROWS = 200_000


def chunk_rows(columns: int) -> int:
    return min(CHUNK_ROWS, CHUNK_CELLS // max(columns, 1))


def size(count: int) -> str:
    return f"{count // 2**30} GB" if count >= 2**30 else f"{count // 2**20} MB"
