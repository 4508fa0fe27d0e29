"""Calendar arithmetic. Working days are Monday to Friday, with no holidays."""

import calendar
from datetime import date, timedelta

# Not calendar.day_name, which follows the host's locale.
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_FRIDAY = 4


def shift(day: date, count: int, unit: str) -> date:
    """Move by a day, week, month, year or working day. Raises OverflowError or ValueError past the calendar's ends."""
    if unit in ("month", "year"):
        return _add_months(day, count * 12 if unit == "year" else count)
    if unit == "working day":
        return _add_working_days(day, count)
    return day + timedelta(days=count * 7 if unit == "week" else count)


def working_days_between(start: date, end: date) -> int:
    """Those after `start`, up to and including `end`. Negative if `end` comes first."""
    return _working_days_up_to(end) - _working_days_up_to(start)


def _add_months(day: date, count: int) -> date:
    """The same day of the month, or the month's last if it is shorter."""
    year, month = divmod(day.year * 12 + day.month - 1 + count, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def _add_working_days(day: date, count: int) -> date:
    if count == 0:
        return day
    # Going back from a weekend, the Friday before it is already one step.
    target = _working_days_up_to(day) + count + (count < 0 and day.weekday() > _FRIDAY)
    weeks, weekday = divmod(target - 1, 5)
    return date.fromordinal(weeks * 7 + weekday + 1)


def _working_days_up_to(day: date) -> int:
    # The calendar's first day is a Monday.
    weeks, weekday = divmod(day.toordinal() - 1, 7)
    return weeks * 5 + min(weekday, _FRIDAY) + 1
