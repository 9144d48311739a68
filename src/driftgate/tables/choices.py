"""What a user has said about how to read a stream's tables."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal[".", ","]
MinusOne = Literal["class", "unlabeled"]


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
