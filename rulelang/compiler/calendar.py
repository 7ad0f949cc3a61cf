"""The Gregorian calendar as arithmetic on day numbers, which floats hold exactly.

Years are counted from March, so that the leap day comes last, and then the months' lengths repeat
every five with 153 days (Fliegel and Van Flandern, 1968).

>>> from rulelang.ir.units import Graph
>>> [each.payload for each in _parts(Graph().unit(19_782.0))]
[2024.0, 2.0, 29.0]
"""

from collections.abc import Callable

from rulelang.ir.operations import Op
from rulelang.ir.units import Unit

_EPOCH = 719_468.0
"""The days from 1 March of the year 0 to 1 January 1970."""


def whole(number: Unit) -> Unit:
    """The number, or NaN if it has a fraction."""
    return number.graph.where(_quotient(number, 1.0).equals(number), number, number.graph.nan)


def _quotient(number: Unit, divisor: float) -> Unit:
    return number.graph.apply(Op.FLOOR, number / divisor)


def _days_before(year: Unit) -> Unit:
    return year * 365.0 + _quotient(year, 4.0) - _quotient(year, 100.0) + _quotient(year, 400.0)


def _first_of(months: Unit) -> Unit:
    """The first day of a month, which is counted from January of the year 0."""
    year = _quotient(months - 2.0, 12.0)
    since_march = months - 2.0 - year * 12.0
    return _days_before(year) + _quotient(since_march * 153.0 + 2.0, 5.0) - _EPOCH


def _months_and_day(day: Unit) -> tuple[Unit, Unit]:
    # By the mean length of a month, a day is placed in its own month or the one before.
    months = _quotient(day + (_EPOCH + 57.0), 365.2425 / 12)
    months = day.graph.where(_first_of(months + 1.0) <= day, months + 1.0, months)
    return months, day - _first_of(months) + 1.0


def _parts(day: Unit) -> tuple[Unit, Unit, Unit]:
    months, of_month = _months_and_day(day)
    year = _quotient(months, 12.0)
    return year, months - year * 12.0 + 1.0, of_month


def _in_calendar(months: Unit, day: Unit) -> Unit:
    return day.graph.where((months >= 12.0) & (months < 120_000.0), day, day.graph.nan)


def _date(year: Unit, month: Unit, day: Unit) -> Unit:
    months = whole(year) * 12.0 + whole(month) - 1.0
    found = _first_of(months) + whole(day) - 1.0
    exists = (month >= 1.0) & (month <= 12.0) & (day >= 1.0) & (found < _first_of(months + 1.0))
    return _in_calendar(months, day.graph.where(exists, found, day.graph.nan))


def _add_months(day: Unit, count: Unit) -> Unit:
    months, of_month = _months_and_day(day)
    months += whole(count)
    moved = day.graph.minimum(_first_of(months) + of_month, _first_of(months + 1.0)) - 1.0
    return _in_calendar(months, moved)


def _whole_months(start: Unit, end: Unit, size: float) -> Unit:
    """Whole runs of `size` months, as an age is counted. Backwards, the count is negative."""
    graph = start.graph
    first, last = (_months_and_day(pick(start, end)) for pick in (graph.minimum, graph.maximum))
    count = _quotient(last[0] - first[0] - graph.where(last[1] < first[1], 1.0, 0.0), size)
    return graph.where(end < start, -count, count)


FUNCTIONS: dict[str, Callable[..., Unit]] = {
    "whole": whole,
    "date": _date,
    "year": lambda day: _parts(day)[0],
    "month": lambda day: _parts(day)[1],
    "day": lambda day: _parts(day)[2],
    "weekday": lambda day: day + 4.0 - _quotient(day + 3.0, 7.0) * 7.0,
    "add_months": _add_months,
    "add_years": lambda day, count: _add_months(day, whole(count) * 12.0),
    "months": lambda start, end: _whole_months(start, end, 1.0),
    "years": lambda start, end: _whole_months(start, end, 12.0),
}
