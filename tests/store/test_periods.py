from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftgate.errors import InputError
from driftgate.periods import Calendar


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(["week", "day", "month"]), st.datetimes().filter(lambda at: 1900 < at.year < 9000))
def test_each_instant_is_in_one_period_whose_name_parses_back(unit, naive):
    calendar, moment = Calendar(unit), naive.replace(tzinfo=UTC)
    number = calendar.number(moment)
    assert calendar.start(number) <= moment <= calendar.last_instant(number) < calendar.start(number + 1)
    assert calendar.parse(calendar.name(number)) == number
    assert calendar.name(number) < calendar.name(number + 1)


@pytest.mark.parametrize(
    ("moment", "name"),
    [
        ("2026-03-01T23:30-08:00", "2026-W10"),
        ("2021-01-03T00:00Z", "2020-W53"),
        ("2024-12-30T00:00Z", "2025-W01"),
    ],
)
def test_weeks_are_iso_weeks_in_utc(moment, name):
    weeks = Calendar("week")
    assert weeks.name(weeks.number(datetime.fromisoformat(moment))) == name


@pytest.mark.parametrize("name", ["2021-W53", "2021-12", "2021W05", ""])
def test_a_week_that_does_not_exist_is_refused(name):
    with pytest.raises(InputError, match="written like 2026-W52"):
        Calendar("week").parse(name)
