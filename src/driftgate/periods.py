"""Periods: ISO weeks, days or months, in UTC. Their names sort in time order."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal

from driftgate.errors import InputError

PeriodUnit = Literal["week", "day", "month"]


@dataclass(frozen=True)
class Calendar:
    """Numbers periods consecutively, so that an age is a subtraction.

    >>> weeks = Calendar("week")
    >>> weeks.name(weeks.number(date(2021, 1, 3)))
    '2020-W53'
    """

    unit: PeriodUnit

    def number(self, moment: date | datetime) -> int:
        day = moment.astimezone(UTC).date() if isinstance(moment, datetime) else moment
        if self.unit == "month":
            return day.year * 12 + day.month - 1
        return day.toordinal() if self.unit == "day" else (day.toordinal() - 1) // 7

    def start(self, number: int) -> datetime:
        if self.unit == "month":
            day = date(number // 12, number % 12 + 1, 1)
        else:
            day = date.fromordinal(number if self.unit == "day" else number * 7 + 1)
        return datetime.combine(day, time(), UTC)

    def last_instant(self, number: int) -> datetime:
        return self.start(number + 1) - timedelta(microseconds=1)

    def name(self, number: int) -> str:
        day = self.start(number).date()
        if self.unit == "week":
            year, week, _ = day.isocalendar()
            return f"{year:04}-W{week:02}"
        return day.isoformat() if self.unit == "day" else day.isoformat()[:7]

    def parse(self, name: str) -> int:
        first_day = {"week": "-1", "month": "-01", "day": ""}[self.unit]
        try:
            number = self.number(date.fromisoformat(name.upper() + first_day))
            if self.name(number) == name.upper():
                return number
        except ValueError:
            pass
        example = self.name(self.number(date(2026, 12, 21)))
        raise InputError(
            f"There is no {self.unit} {name!r}. This stream's periods are written like {example}."
        )
