"""The options for reading and for ingesting tables. The command line and the HTTP API both take theirs from here."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from driftgate.tables.names import class_key

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal[".", ","]
MinusOne = Literal["class", "unlabeled"]
Rescan = Literal["refuse", "keep-first", "take-new"]
OF_LABELS = {"minus_one", "unlabeled", "keep_class"}
FILE_SOURCE = "ingest"


class Choices(BaseModel):
    """Each field is a flag and a query parameter. What is not given is found from the table itself."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id_column: str | None = Field(default=None, description="The column of ids, if not `id`.")
    time_column: str | None = Field(default=None, description="The column of times, if not `seen_at`.")
    label_column: str | None = Field(default=None, description="The column of labels, if not `label`.")
    family_column: str | None = Field(default=None, description="The column of families, if not `family`.")
    incumbent_column: str | None = Field(
        default=None, description="An existing model's verdicts, to compare with."
    )
    ignore: tuple[str, ...] = Field(
        default=(), description="A column or a nested object to leave out. May be repeated."
    )
    tokens: tuple[str, ...] = Field(
        default=(), description="A column that holds a set of strings, parted by spaces. May be repeated."
    )
    category: tuple[str, ...] = Field(
        default=(), description="A column that holds one string, such as a packer. May be repeated."
    )
    date_order: DateOrder | None = Field(default=None, description="Settles dates such as 03/04/2026.")
    decimal: DecimalMark | None = Field(default=None, description="Settles numbers such as 1,234.")
    minus_one: MinusOne | None = Field(default=None, description="What the label -1 means.")
    unlabeled: tuple[str, ...] = Field(
        default=(), description="A label, such as `unknown`, that means unlabeled. May be repeated."
    )
    keep_class: tuple[str, ...] = Field(
        default=(), description="A label, such as `unknown`, that is a real class. May be repeated."
    )
    encoding: str | None = Field(default=None, description="The text's encoding, such as cp1250.")
    sheet: str | None = Field(default=None, description="The sheet of a workbook.")

    @property
    def of_labels(self) -> "Choices":
        """What labels mean. Unlike the names of columns, that holds for every table of a stream."""
        return Choices(**self.model_dump(include=OF_LABELS))

    def means_unlabeled(self, label: str) -> bool:
        is_listed = class_key(label) in map(class_key, self.unlabeled)
        return is_listed or (label == "-1" and self.minus_one == "unlabeled")


@dataclass(frozen=True, kw_only=True)
class IngestFlags:
    """Each field is a flag of `ingest` and a parameter of `POST /samples`. `Driftgate.ingest` names them too."""

    seen_at: Annotated[datetime | None, Field(description="The date of files that have no time column.")] = (
        None
    )
    source: Annotated[str, Field(description="Who gave the labels in these files.")] = FILE_SOURCE
    add_features: Annotated[bool, Field(description="Take new numeric columns as features.")] = False
    absent_is_zero: Annotated[bool, Field(description="For counts: a column that a file lacks is 0.")] = False
    rescan: Annotated[
        Rescan | None,
        Field(description="For a known id with other features: `refuse`, `keep-first` or `take-new`."),
    ] = None
    protected: Annotated[bool, Field(description="Clean samples that no version may newly flag.")] = False
    dry_run: Annotated[bool, Field(description="Show how the files would be read, and store nothing.")] = (
        False
    )
