"""What a user has said about how to read a stream's tables."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from driftgate.tables.names import class_key

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal[".", ","]
MinusOne = Literal["class", "unlabeled"]
OF_LABELS = {"minus_one", "unlabeled", "keep_class"}


class Choices(BaseModel):
    """Each field is named after its flag. What is not given is found from the table itself."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id_column: str | None = None
    time_column: str | None = None
    label_column: str | None = None
    incumbent_column: str | None = None
    """The verdicts of a team's existing model: read like labels, and never a feature."""
    ignore: tuple[str, ...] = ()
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    minus_one: MinusOne | None = None
    unlabeled: tuple[str, ...] = ()
    """Labels, such as `unknown`, that mean that the row has none."""
    keep_class: tuple[str, ...] = ()
    """Labels that look like those, but are classes."""
    encoding: str | None = None
    sheet: str | None = None

    @property
    def of_labels(self) -> "Choices":
        """What labels mean. Unlike the names of columns, that holds for every table of a stream."""
        return Choices(**self.model_dump(include=OF_LABELS))

    def means_unlabeled(self, label: str) -> bool:
        is_listed = class_key(label) in map(class_key, self.unlabeled)
        return is_listed or (label == "-1" and self.minus_one == "unlabeled")
