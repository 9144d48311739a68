"""Cells, and file names, as instants. A time without a zone is in UTC."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from typing import cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftgate.phrases import quoted
from driftgate.tables.cells import BLANKS, Column, as_text
from driftgate.tables.choices import DateOrder

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_YEARS = range(1900, 2200)
_YEAR_LAST = re.compile(r"^(?:[A-Za-z]+,? )?(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_IN_NAME = re.compile(
    r"""(?<![0-9A-Za-z])[A-Za-z]*((?:19|20)\d\d)
    (?: [-_]?[Ww](\d\d) | ([-_.]?)(\d\d)\3(\d\d)(?:\d{6})? | -(\d\d)(?!-\d) )
    (?![0-9a-fA-F])""",
    re.VERBOSE,
)


class DateReader:
    """Reads one column of dates. `whole_column` is only called to settle a date such as 03/04/2026."""

    def __init__(self, order: DateOrder | None, whole_column: Callable[[], Iterable[pa.RecordBatch]]) -> None:
        self._chosen_order = order
        self._whole_column = whole_column

    def parse(self, column: Column) -> NDArray[np.datetime64]:
        """[rows] in microseconds, with NaT for an empty cell."""
        cells = column.cells
        if not (pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)):
            microseconds, codes = column.parse_distinct(self._microseconds)
            return np.array(microseconds, "datetime64[us]")[codes]
        instants: NDArray[np.datetime64] = cells.to_numpy(zero_copy_only=False).astype("datetime64[us]")
        outside = (instants < np.datetime64(str(_YEARS.start))) | (
            instants >= np.datetime64(str(_YEARS.stop))
        )
        if outside.any():
            raise column.refusal(int(outside.argmax()), _not_a_date(str(instants[outside][0])))
        return instants

    def _microseconds(self, text: str) -> int | None:
        if text.casefold() in BLANKS or text == "None":
            return None
        spelled = _YEAR_LAST.sub(self._year_first, text, count=1)
        with suppress(ValueError, OverflowError):
            moment = _from_number(spelled) or _from_words(spelled)
            if moment.year in _YEARS:
                return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
        raise ValueError(_not_a_date(text, self._order if spelled != text else None))

    def _year_first(self, match: re.Match[str]) -> str:
        first, mark, second, year = match.groups()
        order = self._order or (
            "dmy" if mark == "." or (int(first) == int(second) and len(year) == 4) else None
        )
        if order is None:
            raise ValueError(
                f"{quoted(match.string)} can be read in more than one way, and no other date settles it. "
                "Say which with --date-order dmy or --date-order mdy."
            )
        day, month = (first, second) if order == "dmy" else (second, first)
        century = "" if len(year) == 4 else "19" if year >= "70" else "20"
        return f"{century}{year}-{month:0>2}-{day:0>2}"

    @cached_property
    def _order(self) -> DateOrder | None:
        if self._chosen_order:
            return self._chosen_order
        for batch in self._whole_column():
            for match in filter(None, map(_YEAR_LAST.search, as_text(batch.column(0)).unique().to_pylist())):
                if int(match[3]) > 12 >= int(match[1]):
                    return "mdy"
                # With a short year, 24/01/15 may as well lead with it.
                if int(match[1]) > 12 >= int(match[3]) and len(match[4]) == 4:
                    return "dmy"
        return None


def _not_a_date(text: str, order: DateOrder | None = None) -> str:
    reading = f" in the order {order} (see --date-order)" if order else ""
    return (
        f"{quoted(text)} is not a date{reading} from {_YEARS[0]} to {_YEARS[-1]}. "
        "Write it like 2026-12-31 or 2026-12-31T23:30:00+01:00."
    )


def _from_number(text: str) -> datetime | None:
    """20261231, a spreadsheet's day number, or Unix time in any unit. Their ranges do not overlap."""
    if not re.fullmatch(r"\d+([.,]\d+)?(e\+\d\d)?", text):
        return None
    if re.fullmatch(r"(19|20)\d{6}(\d{4}|\d{6})?", text):
        return datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}")
    number = int(text) if text.isdigit() else float(text.replace(",", "."))
    if 30_000 <= number < 80_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 10**3, 10**6, 10**9):
        if 10**8 <= number / per_second < 10**10:
            return _EPOCH + timedelta(microseconds=number * 10**6 // per_second)
    raise ValueError(text)


def _from_words(text: str) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(f"{text}-01" if len(text) == len("2026-12") else text)
    if not re.search(r"^\d{4}\D|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", text):
        raise ValueError(text)  # dateutil would guess which number is the month.
    from dateutil.parser import parse

    # dateutil reads GMT+2 as POSIX does, two hours behind; people and JavaScript mean ahead.
    text = re.sub(r"(GMT|UTC)(?=[-+]\d)| \(.*\)$", "", text)
    # It also fills in what is missing, which two different defaults bring to light.
    first, second = (
        parse(text, default=datetime.combine(default, time()), tzinfos=_offset)
        for default in (date(2000, 1, 1), date(2004, 3, 1))
    )
    if first != second:
        raise ValueError(text)
    return cast(datetime, first)


def _offset(name: str | None, seconds: int | None) -> int:
    if name and seconds is None:
        raise ValueError(name)  # CST and IST each name several zones.
    return seconds or 0


def date_in_name(name: str) -> datetime | None:
    """The one date in a file's name, written 2026-12-31, 20261231, 2026-W53 or 2026-12."""
    days = set()
    for year, week, _, month, day, month_alone in _IN_NAME.findall(name):
        with suppress(ValueError):
            if week:
                days.add(date.fromisocalendar(int(year), int(week), 1))
            else:
                days.add(date(int(year), int(month or month_alone), int(day or 1)))
    return datetime.combine(days.pop(), time(), UTC) if len(days) == 1 else None
