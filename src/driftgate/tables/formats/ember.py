"""EMBER's raw features, of 2017, 2018 and 2024. Any reader of records gives them, and here is which field is what."""

from driftgate.errors import InputError
from driftgate.tables.choices import Choices
from driftgate.tables.grid import Grid
from driftgate.tables.nesting import usual_length

_TIMES = ("appeared", "first_submission_date")
_CATEGORIES = (
    "header.coff.machine",
    "header.optional.subsystem",
    "header.optional.magic",
    "section.entry",
    "file_type",
)
# Scanners' verdicts, the tags that were made of them, and what only the data set's makers could add.
_AFTER_LABELING = (
    *("detection_ratio", "last_analysis_date", "week_id", "family_confidence"),
    *("behavior", "file_property", "packer", "exploit", "group", "caps", "ttps", "mbc"),
)


def recognised(grid: Grid) -> Grid:
    """Any other table is left as it is."""
    time = next((name for name in _TIMES if name in grid.positions), None)
    if time and "sha256" in grid.positions and "histogram" in grid.nested():
        first = next(grid.batches(["histogram"]), None)
        if first and len(first.column(0).drop_null()) and usual_length(grid, "histogram") is None:
            raise InputError(
                "It looks like EMBER's, but `histogram` is no list of numbers. Write them without quotes."
            )
        grid.clean_label = "0"
        grid.absent_is_zero = (
            True  # as in EMBER's own vectors, where a file lacks a header or a kind of string
        )
        grid.usual = Choices(
            id_column="sha256",
            time_column=time,
            family_column="avclass",
            minus_one="unlabeled",
            ignore=_AFTER_LABELING,
            # A list of numbers of any length, which in a small file could pass for one of a fixed length.
            tokens=("richheader",) if "richheader" in grid.positions else (),
            category=tuple(name for name in _CATEGORIES if name in grid.positions),
        )
    return grid
