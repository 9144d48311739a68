"""EMBER's raw features, of 2017, 2018 and 2024: JSON Lines in which we know which field is what."""

from driftgate.tables.choices import Choices
from driftgate.tables.content import Content
from driftgate.tables.formats.json_rows import JsonGrid
from driftgate.tables.limits import Allowance

# Scanners' verdicts, the tags that were made of them, and what was worked out only for the files that they flagged.
_AFTER_LABELING = (
    *("detection_ratio", "last_analysis_date", "week_id", "family_confidence"),
    *("behavior", "file_property", "packer", "exploit", "group", "caps", "ttps", "mbc"),
)


def is_ember(start: bytes) -> bool:
    keys = (
        b'"sha256"',
        b'"histogram"',
        b'"appeared"' if b'"appeared"' in start else b'"first_submission_date"',
    )
    return all(key in start for key in keys)


class EmberGrid(JsonGrid):
    absent_is_zero = True  # as in EMBER's own vectors, where a file lacks a header or a kind of string

    def __init__(self, content: Content, allowance: Allowance, choices: Choices, *, is_array: bool) -> None:
        unopened = choices.model_copy(update={"ignore": (*choices.ignore, *_AFTER_LABELING)})
        super().__init__(content, allowance, unopened, is_array=is_array)
        self.usual = Choices(
            id_column="sha256",
            time_column="appeared" if "appeared" in self.columns else "first_submission_date",
            family_column="avclass",
            minus_one="unlabeled",
            ignore=_AFTER_LABELING,
            # A list of numbers of any length, which in a small file could pass for one of a fixed length.
            tokens=("richheader",) if "richheader" in self.columns else (),
        )
