"""Labels as two tools write them: AVClass's output, and MalwareBazaar's CSV export."""

import csv
import io
import re
from collections.abc import Iterator

import pyarrow as pa

from driftgate.errors import InputError
from driftgate.phrases import quoted
from driftgate.tables import limits
from driftgate.tables.choices import Choices
from driftgate.tables.content import Content, spool
from driftgate.tables.formats.delimited import DelimitedGrid
from driftgate.tables.formats.dialect import LONG_ROW
from driftgate.tables.formats.folders import as_table
from driftgate.tables.formats.typed import ArrowGrid

# There is no header. A digest comes before a family and perhaps more, or with -t before a count and tags.
_AVCLASS = re.compile(
    r"(?P<id>[0-9a-fA-F]{32,64})[\t ]+(\d+([\t ]+(?P<tags>[A-Z]+:\S+))?$|(?![-+]?[\d.]+(\s|$))(?P<family>[^\t]+))"
)
_FAMILY_TAG = re.compile(r"(?:^|,)(?:FAM|UNK):([^|,]+)")
_HEADER = re.compile(r'#? ?(?="\w+", ?"\w+")')


def is_avclass(start: bytes) -> bool:
    return (
        _AVCLASS.match(re.split(rb"[\r\n]", start.lstrip())[0].strip().decode(errors="replace")) is not None
    )


def is_bazaar(start: bytes) -> bool:
    return re.search(rb'(^|[\r\n])(# ?)?"first_seen_utc", ?"sha256_hash"', start) is not None


class AvclassGrid(ArrowGrid):
    format = "avclass"
    usual = Choices(label_column="family", family_column="family")

    def __init__(self, content: Content) -> None:
        super().__init__(as_table(_avclass_rows(content), dict.fromkeys(("id", "family"), pa.string())))


def _avclass_rows(content: Content) -> Iterator[dict[str, str]]:
    for number, line in enumerate(_lines(content), 1):
        if found := _AVCLASS.match(line.strip()):
            tag = _FAMILY_TAG.search(found["tags"] or "")
            yield {"id": found["id"], "family": found["family"] or (tag[1] if tag else "")}
        elif line.strip():
            raise InputError(
                f"Line {number:,}, {quoted(line.strip())}, is not a digest and a family, as AVClass writes them. "
                "Correct or remove it."
            )


class BazaarGrid(DelimitedGrid):
    """Comments stand above and below the rows, the header is one of them, and a space follows each comma."""

    format = "malwarebazaar"
    usual = Choices(
        id_column="sha256_hash",
        ignore=("vtpercent",),
        label_column="signature",
        family_column="signature",
    )

    def __init__(self, content: Content, choices: Choices) -> None:
        super().__init__(spool(_as_plain_csv(content)), choices)


def _as_plain_csv(content: Content) -> Iterator[bytes]:
    lines = (line[header.end() :] if (header := _HEADER.match(line)) else line for line in _lines(content))
    writer = csv.writer(text := io.StringIO())
    for line in lines:
        if line.strip() and not line.startswith("#"):
            # A line at a time, since a quote in a file's name may be left open.
            writer.writerow(next(csv.reader([line.strip()], skipinitialspace=True)))
            yield text.getvalue().encode()
            text.seek(0)
            text.truncate()


def _lines(content: Content) -> Iterator[str]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_BYTES))
    with io.TextIOWrapper(io.BufferedReader(content.open()), "utf-8-sig") as text:
        while line := text.readline(limits.ROW_BYTES):
            if len(line) == limits.ROW_BYTES:
                raise InputError(LONG_ROW)
            yield line
