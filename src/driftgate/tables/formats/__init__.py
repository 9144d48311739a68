"""One reader for each format of table, and the choice among them, which goes by content and never by name.

To add a format, write a subclass of `Grid` (tables/grid.py) in this folder: it names the columns and gives `batches`
of cells. Then add a line to `BINARY_FORMATS`, or for a format of text, a branch to `_text_reader`.
"""

import re
from collections.abc import Callable

from driftgate.errors import InputError
from driftgate.tables.choices import Choices
from driftgate.tables.content import Content
from driftgate.tables.decoding import decode
from driftgate.tables.formats.delimited import DelimitedGrid
from driftgate.tables.formats.json_rows import BOM, JsonGrid
from driftgate.tables.formats.typed import ParquetGrid
from driftgate.tables.formats.workbook import WorkbookGrid
from driftgate.tables.grid import Grid
from driftgate.tables.limits import Allowance

BINARY_FORMATS: dict[bytes, Callable[[Content, Choices], Grid]] = {
    b"PAR1": ParquetGrid,
    b"PK\x03\x04": WorkbookGrid,
}
"""By the bytes that a file begins with. These are always read in a child process, under caps."""
SIGNATURE_BYTES = 16
_NOT_READ = {
    rb"\x28\xb5\x2f\xfd": "compressed with zstd",
    rb"BZh[1-9]1AY&SY": "compressed with bzip2",
    rb"\xfd7zXZ": "compressed with xz",
    rb"\x04\x22\x4d\x18": "compressed with lz4",
    rb"\x1f\x8b": "gzipped twice",
    rb"7z\xbc\xaf": "a 7z archive",
    rb"\xd0\xcf\x11\xe0": "an xls workbook, or one with a password",
}


def reader_for(content: Content, allowance: Allowance, choices: Choices) -> Grid:
    start = content.head(SIGNATURE_BYTES)
    for signature, reader in BINARY_FORMATS.items():
        if start.startswith(signature):
            return reader(content, choices)
    if kind := next((kind for pattern, kind in _NOT_READ.items() if re.match(pattern, start)), None):
        raise InputError(f"It is {kind}, which is not read. Save it as CSV, gzipped CSV, Parquet or xlsx.")
    text = decode(content, choices.encoding)
    grid = _text_reader(text.content, allowance, choices)
    grid.encoding, grid.assumed_word = text.encoding, text.assumed_word
    return grid


def is_plain_text(content: Content) -> bool:
    return not content.gzipped and not content.head(SIGNATURE_BYTES).startswith(tuple(BINARY_FORMATS))


def _text_reader(utf8: Content, allowance: Allowance, choices: Choices) -> Grid:
    start = utf8.head(4096).removeprefix(BOM)
    if re.match(rb"\s*\[\s*[{\]]", start):
        return JsonGrid(utf8, allowance, choices, is_array=True)
    if re.search(rb'^[ \t]*\{\s*["}]', start, re.MULTILINE):
        return JsonGrid(utf8, allowance, choices, is_array=False)
    return DelimitedGrid(utf8, choices)
