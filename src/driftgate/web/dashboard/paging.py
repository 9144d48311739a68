"""Long lists are shown a page at a time, the newest first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

from fastapi import Query

ROWS_PER_PAGE = 50
PageNumber = Annotated[int, Query(alias="page", ge=1, le=10**6)]


@dataclass(frozen=True)
class Paged:
    rows: Sequence[object]
    number: int
    has_older: bool

    @classmethod
    def of(cls, oldest_first: Sequence[object], number: int) -> Self:
        end = number * ROWS_PER_PAGE
        return cls(oldest_first[::-1][end - ROWS_PER_PAGE : end], number, end < len(oldest_first))
