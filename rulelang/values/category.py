"""Listed values. Texts travel as codes, and a list of only numbers as those numbers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Number
from typing import Any
from unicodedata import normalize

from rulelang.errors import listing, suggestion
from rulelang.values.domain import Domain, Value, plain, refuse_errors, show
from rulelang.values.number import Range
from rulelang.values.spelling import DOUBTFUL, MISSING, TRUTHS, DecimalMark, fold, loses_digits


@dataclass(frozen=True)
class Category(Domain):
    """Named or numbered values. An open category admits others too.

    >>> Category(("retail", "oil & gas")).read(" RETAIL ")
    'retail'
    """

    values: tuple[str | float, ...]
    open: bool = False
    tested: tuple[str, ...] = ()
    """Further values that rules only test for. They are read like the rest, but have no belief."""
    numerals: frozenset[str] = frozenset()
    """The codes that were written as bare digits. A cell may have lost their leading zeros."""
    has_default: bool = False
    """Whether a missing value is replaced, so that one must be beyond doubt."""
    is_text: bool = False
    """Whether it is the domain `text`, in which only an empty cell is missing."""

    @property
    def widened(self) -> "Category":
        return replace(self, open=True)

    @cached_property
    def numeric(self) -> bool:
        return bool(self.values) and all(isinstance(value, float) for value in self.values)

    @property
    def is_coded(self) -> bool:
        return not self.numeric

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
        given = plain(cell)
        if given is None:
            return None
        if not isinstance(given, (str, Number)) and not hasattr(given, "isoformat"):
            raise ValueError("is not a single value")
        text = show(given)
        for spelling in (text, text.strip()):
            if spelling in self.by_text:
                return self.by_text[spelling]
        word = fold(text)
        matches = self._by_folded_text.get(word) or self._equivalents(given, word, mark)
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ValueError(f"could be any of {listing(map(show, matches))}")
        if self.is_text and not isinstance(given, float):
            refuse_errors(text)
            return normalize("NFC", text.strip()) or None
        if self.has_default and self.could_hold(text):
            raise ValueError(
                "could be a value, or mean that the default applies;"
                f" declare it among the values, or use --na {text.strip()}"
            )
        if word in MISSING:
            return None
        if isinstance(given, float) and 2**53 < abs(given) < math.inf and not self.numeric:
            raise ValueError("is a code whose last digits a float has lost; give it as text")
        refuse_errors(text)
        if self.open:
            return Range().read(given, mark) if self.numeric else normalize("NFC", text.strip())
        hint = suggestion(text, self.by_text, "")
        raise ValueError(f"is not one of {self}" + (f"; {hint}" if hint else ""))

    def spellings(self) -> list[Any]:
        numbers = [each for each in self.values if isinstance(each, float)]
        return [*self.by_text, *(int(each) for each in numbers if each.is_integer())]

    def could_hold(self, text: str) -> bool:
        return self.open and not self.numeric and not self.is_text and fold(text) in DOUBTFUL

    @cached_property
    def _by_number(self) -> dict[float, list[str | float]]:
        numbers: dict[float, list[str | float]] = {}
        for value in self.by_text.values():
            if isinstance(value, float) or (value in self.numerals and not loses_digits(value)):
                numbers.setdefault(float(value), []).append(value)
        return numbers

    def _equivalents(self, given: object, word: str, mark: DecimalMark | None) -> list[str | float]:
        """Values that say the same another way: yes for true, 2 for 2.0."""
        if self.is_text and isinstance(given, str):
            return []
        if word in TRUTHS and not self.numeric:
            same = ("true", "yes") if TRUTHS[word] else ("false", "no")
            # Beside other values, a word such as n or 1 may be a code of its own.
            if word in same or self._by_folded_text.keys() <= {"true", "yes", "false", "no"}:
                return [value for text in same for value in self._by_folded_text.get(text, ())]
        # As text, 1.10 is not 1.1; only the ".0" that a table of floats adds may go.
        if word.endswith(".0") and word[:-2].lstrip("-").isdigit() and word[:-2] in self.by_text:
            return [self.by_text[word[:-2]]]
        try:
            number = Range().read(given, mark) if self._by_number and word[-1:].isdigit() else None
        except ValueError:
            return []
        return [] if number is None else self._by_number.get(number, [])

    def encode(self, value: Any, code_of: Callable[[str], float]) -> float:
        return float(value) if self.numeric else code_of(show(value))

    def decode(self, number: float, text_of: Callable[[int], str]) -> Value:
        if self.numeric:
            return number
        text = text_of(int(number))
        return self.by_text.get(text, text)

    def choices(self, code_count: int) -> int | None:
        return None if self.numeric else code_count

    def schema(self) -> list[dict[str, Any]]:
        has_numbers = any(isinstance(each, float) for each in self.values)
        types = ["string"] * (not self.numeric) + ["number"] * has_numbers
        if self.open:
            return [{"type": each} for each in types]
        listed = {"const": self.values[0]} if len(self.values) == 1 else {"enum": list(self.values)}
        return [listed | ({"type": types[0]} if len(types) == 1 else {})]

    def __str__(self) -> str:
        if self.is_text:
            return "text"
        return "{" + listing([*self.by_text, *["..."] * self.open]) + "}"
