"""What a variable may hold, and how a cell or an answer is read into it.

`read` gives None for a missing value and raises ValueError, with the end of a sentence about the
value, for a bad one. Both back ends and every table format read through it.
"""

import math
import re
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from numbers import Number
from typing import Any, TypeAlias
from unicodedata import normalize

from rulelang.errors import listing, printable, suggestion
from rulelang.spelling import (
    DOUBTFUL,
    MISSING,
    MISSING_MEASURE,
    SPREADSHEET_ERROR,
    TOO_LONG,
    TRUTHS,
    UNCALCULATED,
    DecimalMark,
    Percent,
    fold,
    is_too_long,
    loses_digits,
    number_text,
    read_number,
)

Value: TypeAlias = str | float | bool


def show(value: object) -> str:
    """A value as a person would type it."""
    if isinstance(value, bool):
        return str(value).lower()
    return number_text(float(value)) if isinstance(value, float) else str(value)


def quoted(cell: object) -> str:
    """A cell or an answer as a message shows it."""
    text = printable(show(_plain(cell)))
    text = text if len(text) <= 60 else text[:60] + "…"
    return f"'{text}'" if isinstance(cell, str) else text


def _plain(cell: Any) -> Any:
    """NumPy scalars as Python's own, and every library's "not available" as None."""
    if isinstance(cell, Enum):
        cell = cell.value
    if type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if getattr(cell, "shape", None) == ():
        kind = getattr(getattr(cell, "dtype", None), "kind", "")
        if kind in ("m", "M"):  # A time is not its count of nanoseconds.
            return None if cell != cell else str(cell)
        # A float32 is the decimal that it stands for.
        cell = float(str(cell)) if kind == "f" else cell.item()
    if hasattr(cell, "is_snan"):  # A Decimal, which may not even be compared.
        return None if cell.is_nan() else cell
    return None if isinstance(cell, Number) and cell != cell else cell


def is_gap(cell: object) -> bool:
    return _plain(cell) is None


def _refuse_errors(cell: object) -> None:
    if isinstance(cell, str) and cell == UNCALCULATED:
        raise ValueError("is a formula with no result; open the workbook and save it")
    if isinstance(cell, str) and "#" in cell and re.fullmatch(SPREADSHEET_ERROR, cell.strip()):
        raise ValueError("is a spreadsheet's error; mend or empty the cell")


@dataclass(frozen=True)
class Bool:
    values = (False, True)
    open = False

    def read(self, cell: object, mark: DecimalMark | None = None) -> bool | None:
        cell = _plain(cell)
        word = "" if cell is None else fold(show(cell))
        if word not in TRUTHS and word not in MISSING_MEASURE:
            _refuse_errors(cell)
            raise ValueError("is not true or false (or yes or no, 1 or 0)")
        return TRUTHS.get(word)

    def __str__(self) -> str:
        return "bool"


@dataclass(frozen=True)
class Range:
    """Numbers; `number` is the range with no ends."""

    low: float = -math.inf
    high: float = math.inf
    clamp: bool = False

    @property
    def bounded(self) -> bool:
        return self.high < math.inf

    def read(self, cell: object, mark: DecimalMark | None = None) -> float | None:
        given = _plain(cell)
        if given is None or (isinstance(given, str) and fold(given) in MISSING_MEASURE):
            return None
        if isinstance(given, bool | complex) or not isinstance(given, str | Number):
            raise ValueError("is not a number")
        _refuse_errors(given)
        is_exact = isinstance(given, int) or hasattr(given, "is_snan")  # The latter is a Decimal.
        if is_exact and abs(given) < 1e308 and given == int(given) and is_too_long(int(given)):
            raise ValueError(TOO_LONG)
        try:
            number = read_number(given, mark) if isinstance(given, str) else given
            if isinstance(number, Percent):
                number = self._percentage(number)
            number = float(number)  # type: ignore[arg-type]
        except OverflowError:
            number = math.inf
        if math.isinf(number):
            raise ValueError("is not a finite number")
        if not self.clamp and not self.low <= number <= self.high:
            raise ValueError(f"is outside {self}")
        return number

    def _percentage(self, fraction: Percent) -> float:
        """25% is 25 on a scale to 100, and 0.25 on one to 1."""
        points = float(f"{fraction * 100:.15g}")
        if self.high == 100:
            return points
        if self.high > 1:
            readings = f"{number_text(points)} or {number_text(fraction)}"
            raise ValueError(f"could mean {readings}; write it as a plain number")
        return fraction

    def __str__(self) -> str:
        return f"{number_text(self.low)}..{number_text(self.high)}" if self.bounded else "number"


@dataclass(frozen=True)
class Category:
    """Named or numbered values. An open category admits others too."""

    values: tuple[str | float, ...]
    open: bool = False
    tested: tuple[str, ...] = ()
    """Further values that rules only test for. They are read like the rest, but have no belief."""
    numerals: frozenset[str] = frozenset()
    """The codes that were written as bare digits. A cell may have lost their leading zeros."""
    has_default: bool = False
    """Whether a missing value is replaced, so that one must be beyond doubt."""

    @cached_property
    def numeric(self) -> bool:
        """Whether the values are all numbers, and so may also be used in arithmetic."""
        return bool(self.values) and all(isinstance(value, float) for value in self.values)

    @cached_property
    def by_text(self) -> dict[str, str | float]:
        return {show(value): value for value in (*self.values, *self.tested)}

    @cached_property
    def _by_folded_text(self) -> dict[str, list[str | float]]:
        spellings: dict[str, list[str | float]] = {}
        for text, value in self.by_text.items():
            spellings.setdefault(fold(text), []).append(value)
        return spellings

    def read(self, cell: object, mark: DecimalMark | None = None) -> str | float | None:
        given = _plain(cell)
        if given is None:
            return None
        if not isinstance(given, str | Number) and not hasattr(given, "isoformat"):
            raise ValueError("is not a single value")
        text = show(given)
        for spelling in (text, text.strip()):
            if spelling in self.by_text:
                return self.by_text[spelling]
        matches = self._by_folded_text.get(fold(text)) or self._equivalents(given, mark)
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ValueError(f"could be any of {listing(map(show, matches))}")
        if self.has_default and self.could_hold(text):
            raise ValueError(
                "could be a value, or mean that the default applies;"
                f" declare it among the values, or use --na {text.strip()}"
            )
        if fold(text) in MISSING:
            return None
        if isinstance(given, float) and 2**53 < abs(given) < math.inf and not self.numeric:
            raise ValueError("is a code whose last digits a float has lost; give it as text")
        _refuse_errors(text)
        if self.open:
            return Range().read(given, mark) if self.numeric else normalize("NFC", text.strip())
        hint = suggestion(text, self.by_text, "")
        raise ValueError(f"is not one of {self}" + (f"; {hint}" if hint else ""))

    def could_hold(self, text: str) -> bool:
        """Whether a word that is read as missing might have been meant as a value."""
        return self.open and not self.numeric and fold(text) in DOUBTFUL

    @cached_property
    def _by_number(self) -> dict[float, list[str | float]]:
        numbers: dict[float, list[str | float]] = {}
        for value in self.by_text.values():
            if isinstance(value, float) or (value in self.numerals and not loses_digits(value)):
                numbers.setdefault(float(value), []).append(value)
        return numbers

    def _equivalents(self, given: object, mark: DecimalMark | None) -> list[str | float]:
        """Values that say the same another way: yes for true, 2 for 2.0."""
        word = fold(show(given))
        if word in TRUTHS and not self.numeric:
            same = ("true", "yes") if TRUTHS[word] else ("false", "no")
            # Beside other values, a word such as n or 1 may be a code of its own.
            if word in same or self._by_folded_text.keys() <= {"true", "yes", "false", "no"}:
                return [value for text in same for value in self._by_folded_text.get(text, ())]
        # As text, 1.10 is not 1.1; only the ".0" that a table of floats adds may go.
        if word.endswith(".0") and word[:-2].lstrip("-").isdigit() and word[:-2] in self.by_text:
            return [self.by_text[word[:-2]]]
        try:
            number = Range().read(given, mark) if word[-1:].isdigit() else None
        except ValueError:
            return []
        return [] if number is None else self._by_number.get(number, [])

    def __str__(self) -> str:
        return "{" + listing([*self.by_text, *["..."] * self.open]) + "}"


Domain: TypeAlias = Bool | Range | Category
