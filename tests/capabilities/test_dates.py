from datetime import date, timedelta

from hypothesis import given
from hypothesis import strategies as st

from orchestrator_capabilities.calculator.dates import shift, working_days_between

DAYS = st.dates(date(1990, 1, 1), date(2050, 1, 1))


@given(DAYS, st.integers(-40, 40))
def test_adding_working_days_agrees_with_walking(day, count):
    walked = day
    for _ in range(abs(count)):
        walked += timedelta(1 if count > 0 else -1)
        while walked.weekday() > 4:
            walked += timedelta(1 if count > 0 else -1)
    assert shift(day, count, "working day") == walked


@given(DAYS, st.integers(0, 40))
def test_counting_working_days_agrees_with_walking(start, days):
    walked = sum((start + timedelta(n + 1)).weekday() < 5 for n in range(days))
    assert working_days_between(start, start + timedelta(days)) == walked
    assert working_days_between(start + timedelta(days), start) == -walked
