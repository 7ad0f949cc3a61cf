"""Calendar days, with no time or zone. They travel as the number of days since 1 January 1970."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, TypeAlias

from rulelang.values.domain import plain, refuse_errors
from rulelang.values.number import Range
from rulelang.values.spelling import MISSING_MEASURE, fold

DateOrder: TypeAlias = Literal["dmy", "mdy"]
ORDERS = ("dmy", "mdy")
_EPOCH = date(1970, 1, 1).toordinal()
_MONTHS = "january february march april may june july august september october november december"
TIME = r"(?:[t ,]+\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m|z|[-+]\d\d(?::?\d\d)?)?)?"
_YEAR, _DAY = r"(?P<year>\d{4})", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
EITHER_WAY = r"\s*(\d\d?)[-/](\d\d?)[-/](\d{4})\b"
_FORMS = [
    re.compile(each + TIME)
    for each in (
        rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.]{_DAY}",
        rf"{_DAY}\. ?(?P<month>\d\d?)\. ?{_YEAR}",
        rf"{_DAY}\.?[- ]{_NAME},?[- ]{_YEAR}",
        rf"{_NAME} {_DAY},? {_YEAR}",
    )
]


def day_number(day: date) -> float:
    return float(day.toordinal() - _EPOCH)


def day_of(number: float) -> date:
    return date.fromordinal(min(max(round(number) + _EPOCH, 1), date.max.toordinal()))


def order_of(texts: Iterable[str]) -> DateOrder | Literal["?"] | None:
    """Whether a column's dates show the day or the month to be first; "?" if they show both."""
    pairs = [found for each in texts if (found := re.match(EITHER_WAY, each))]
    dmy, mdy = (any(int(each[side]) > 12 for each in pairs) for side in (1, 2))
    return "?" if dmy and mdy else "dmy" if dmy else "mdy" if mdy else None


@dataclass(frozen=True)
class Date(Range):
    """The domain `date`, or a range of dates. Its ends are day numbers.

    >>> [str(Date().read(each)) for each in ("29 Feb 2024", "2.1.2027", "12/25/2026 23:59")]
    ['2024-02-29', '2027-01-02', '2026-12-25']
    """

    low: float = day_number(date.min)
    high: float = day_number(date.max)
    places: int | None = 0
    is_measure = False

    @property
    def numeric(self) -> bool:
        return True

    @property
    def takes_any_number(self) -> bool:
        """A bare number in a cell is no date."""
        return False

    def read(self, cell: object, mark: Any = None) -> Any:
        """`mark` is the column's `DateOrder`, if it has one."""
        given = cell if type(cell) is date else plain(cell)
        if given is None or (isinstance(given, str) and fold(given) in MISSING_MEASURE):
            return None
        refuse_errors(given)
        if isinstance(given, date):
            day = date(given.year, given.month, given.day)
        else:
            day = _parsed(fold(given) if isinstance(given, str) else "", mark)
        if not self.clamp and not self.low <= day_number(day) <= self.high:
            raise ValueError(f"is outside {self}")
        return day

    def encode(self, value: Any, code_of: Callable[[str], float]) -> float:
        return day_number(value)

    def decode(self, number: float, text_of: Callable[[int], str]) -> date:
        return day_of(number)

    def schema(self) -> list[dict[str, Any]]:
        return [{"format": "date", "type": "string"}]

    def __str__(self) -> str:
        is_whole = (self.low, self.high) == (Date.low, Date.high)
        return "date" if is_whole else f"{day_of(self.low)}..{day_of(self.high)}"


def _parsed(text: str, order: object) -> date:
    if text[4::3] == "--":
        with suppress(ValueError):
            return date.fromisoformat(text)
    if found := re.fullmatch(EITHER_WAY + TIME, text):
        day, month, year = found.groups()
        order = order if order in (*ORDERS, "?") else order_of([text])
        if order == "?":
            raise ValueError("is in a column in which some dates have the day first, and some not")
        if order is None and int(day) != int(month):
            raise ValueError(
                "could have the day or the month first;"
                " use --dates dmy or --dates mdy, or write it as 2027-01-31"
            )
        day, month = (month, day) if order == "mdy" else (day, month)
    elif found := next(filter(None, (form.fullmatch(text) for form in _FORMS)), None):
        day, month, year = found.group("day", "month", "year")
        named = (i for i, name in enumerate(_MONTHS.split(), 1) if name.startswith(month))
        month = month if month.isdigit() else str(next(named, 0))
    else:
        raise ValueError("is not a date; write one as 2027-01-31, with a year of four digits")
    with suppress(ValueError):
        return date(int(year), int(month), int(day))
    raise ValueError("is no day of the calendar")
