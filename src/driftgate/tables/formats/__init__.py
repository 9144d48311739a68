"""One reader for each format of table, and the choice among them, which goes by content and never by name.

To add a format, write a subclass of `Grid` (tables/grid.py) in this folder: it names the columns and gives `batches`
of cells. Then add a line to `BINARY_FORMATS`, or a branch to `_text_reader` or `_reader_of_files`.
"""

import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Sequence

from driftgate.errors import InputError
from driftgate.phrases import listed
from driftgate.tables.choices import Choices
from driftgate.tables.content import Content, blocks_of, spool
from driftgate.tables.decoding import decode
from driftgate.tables.formats import cape, drebin, label_feeds, matrices
from driftgate.tables.formats.delimited import DelimitedGrid
from driftgate.tables.formats.folders import Member, alone, members_of
from driftgate.tables.formats.json_rows import BOM, JsonGrid
from driftgate.tables.formats.matrices import MatrixGrid
from driftgate.tables.formats.typed import FeatherGrid, ParquetGrid
from driftgate.tables.formats.workbook import WorkbookGrid
from driftgate.tables.grid import Grid
from driftgate.tables.limits import Allowance

ZIP, NUMPY = b"PK\x03\x04", b"\x93NUMPY"
BINARY_FORMATS: dict[bytes, Callable[[Content, Choices], Grid]] = {
    b"PAR1": ParquetGrid,
    b"ARROW1\0": FeatherGrid,
    b"FEA1\0": FeatherGrid,
    b"\xff\xff\xff\xff": FeatherGrid,
}
"""By the bytes that a file begins with. These are always read in a child process, under caps."""
START_BYTES = 2**16
_NOT_READ = {
    rb"\x28\xb5\x2f\xfd": "compressed with zstd",
    rb"BZh[1-9]1AY&SY": "compressed with bzip2",
    rb"\xfd7zXZ": "compressed with xz",
    rb"\x04\x22\x4d\x18": "compressed with lz4",
    rb"\x1f\x8b": "gzipped twice",
    rb"7z\xbc\xaf": "a 7z archive",
    rb"Rar!\x1a": "a RAR archive",
    rb".{257}ustar(\0|  \0)": "a tar archive",
    rb"\xd0\xcf\x11\xe0": "an xls workbook, or one with a password",
    rb"PK\x03\x04.{26}mimetype": "an OpenDocument file",
    rb"\x80[\x02\x03][^\0]|\x80[\x04\x05]\x95|PK\x03\x04.{26}\w+/data\.pkl": "a pickle",
    rb"\x89HDF": "an HDF5 file",
    rb"MATLAB \d": "a MATLAB file",
    rb"RD[XA]\d\n|X\n\0\0\0": "a file of R's",
    rb"SQLite format 3": "an SQLite database",
    rb"Obj\x01": "an Avro file",
    rb"ORC[^\0]{0,64}\0": "an ORC file",
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff": "an image",
    rb"(?i:(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table))": "XML or HTML",
    rb"(?i:(\s*%[^\n]*\n)*+\s*@relation\s)": "an ARFF file",
}
_EXECUTABLE = rb"\x7fELF|MZ[^\n]{0,62}\0\0"
_BESIDE_SAMPLES = re.compile(r"(readme|licen[cs]e).*|.*\.(csv|md)", re.IGNORECASE)


def reader_for(content: Content, allowance: Allowance, choices: Choices) -> Grid:
    start = b"" if content.is_folder else content.head(START_BYTES)
    if re.match(_EXECUTABLE, start):
        raise InputError("It is an executable, not a table. `driftgate extract` reads its features.")
    if kind := next(
        (kind for pattern, kind in _NOT_READ.items() if re.match(pattern, start, re.DOTALL)), None
    ):
        raise InputError(f"It is {kind}, which is not read. Save it as CSV, gzipped CSV, Parquet or xlsx.")
    for signature, reader in BINARY_FORMATS.items():
        if start.startswith(signature):
            return reader(content, choices)
    if content.is_folder or start.startswith((ZIP, NUMPY)):
        try:
            return _packed_reader(content, start, allowance, choices)
        except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError) as error:
            cause = "has a password" if "password" in str(error) else "is damaged or cut short"
            raise InputError(
                f"It is a zip archive that {cause}, and not a whole xlsx workbook or npz file. "
                "Unzip it, or copy it again."
            ) from None
    text = decode(content, choices.encoding)
    grid = _text_reader(text.content, content.path.name, allowance, choices)
    grid.encoding, grid.assumed_word = text.encoding, text.assumed_word
    return grid


def is_plain_text(content: Content) -> bool:
    return not (
        content.is_folder or content.gzipped or content.head(16).startswith((ZIP, NUMPY, *BINARY_FORMATS))
    )


def _text_reader(utf8: Content, name: str, allowance: Allowance, choices: Choices) -> Grid:
    start = utf8.head(START_BYTES).removeprefix(BOM)
    try:
        if grid := _reader_of_files(start, alone(utf8, name), allowance, choices):
            return grid
    except cape.NoReportError:
        if re.match(rb"\s*\{ *[\r\n]", start):  # Otherwise it may be JSON Lines with the same first key.
            raise
    is_array = re.match(rb"\s*\[\s*[{\]]", start) is not None
    if is_array or re.search(rb'^[ \t]*\{\s*["}]', start[:4096], re.MULTILINE):
        return JsonGrid(utf8, allowance, choices, is_array=is_array)
    if label_feeds.is_avclass(start):
        return label_feeds.AvclassGrid(utf8)
    return (label_feeds.BazaarGrid if label_feeds.is_bazaar(start) else DelimitedGrid)(utf8, choices)


def _reader_of_files(
    start: bytes, files: Sequence[Member], allowance: Allowance, choices: Choices
) -> Grid | None:
    """For the formats of which a whole folder makes one table."""
    if cape.START.match(start):
        return cape.CapeGrid(files)
    if drebin.START.match(start):
        return drebin.DrebinGrid(files)
    if matrices.is_libsvm(start):
        return MatrixGrid(files, matrices.read_libsvm, allowance, choices)
    if start.startswith(NUMPY) or (start.startswith(ZIP) and b".npy" in start[:256]):
        return MatrixGrid(files, matrices.read_numpy, allowance, choices)
    return None


def _packed_reader(content: Content, start: bytes, allowance: Allowance, choices: Choices) -> Grid:
    if grid := _reader_of_files(start, alone(content, content.path.name), allowance, choices):
        return grid
    unpacked = content.seekable()
    found = members_of(unpacked)
    if not content.is_folder and any(each.path.parts[0] == "xl" for each in found):
        return WorkbookGrid(unpacked, choices)
    # CAPE's own folder of analyses holds much besides the reports.
    files = [each for each in found if each.name.removesuffix(".gz") == "report.json"]
    if files:
        return cape.CapeGrid(files)
    files = [each for each in found if not _BESIDE_SAMPLES.fullmatch(each.name)]
    first = next(filter(None, (each.read(START_BYTES).removeprefix(BOM).lstrip() for each in files)), b"")
    if grid := _reader_of_files(first, files, allowance, choices):
        return grid
    if content.is_folder:
        raise InputError(
            "It is a folder, and not of CAPE's reports, Drebin's lists or matrices. Name the files in it."
        )
    if len(found) == 1:
        with found[0].open() as packed:
            table = spool(blocks_of(packed))
        if not (table.gzipped or table.head(len(ZIP)) == ZIP):  # An archive may hold itself.
            return reader_for(table, allowance, choices)
    names = listed([each.name for each in found]) or "nothing"
    raise InputError(
        f"It is a zip archive of {names}, and no xlsx workbook. Unzip it, and name the tables in it."
    )
