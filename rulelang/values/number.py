"""Numbers, with or without a range. They travel as themselves."""

import math
from dataclasses import dataclass
from numbers import Number
from typing import Any

from rulelang.errors import counted
from rulelang.values.domain import Domain, plain, refuse_errors
from rulelang.values.spelling import (
    MISSING_MEASURE,
    TOO_LONG,
    DecimalMark,
    Percent,
    fold,
    is_too_long,
    number_text,
    read_number,
)


@dataclass(frozen=True)
class Range(Domain):
    """Numbers from `low` to `high`. The domain `number` is the range with no ends.

    >>> Range(0, 100).read("25%"), Range().read("(1,234.50)")
    (25.0, -1234.5)
    """

    is_measure = True
    low: float = -math.inf
    high: float = math.inf
    clamp: bool = False
    places: int | None = None

    @property
    def bounded(self) -> bool:
        return self.high < math.inf

    @property
    def is_limited(self) -> bool:
        """Whether a number outside the range is an error."""
        return self.bounded and not self.clamp

    @property
    def widened(self) -> "Range":
        return type(self)()

    @property
    def limits(self) -> tuple[float, float]:
        return (self.low, self.high) if self.is_limited else super().limits

    def read(self, cell: object, mark: DecimalMark | None = None) -> float | None:
        given = plain(cell)
        if given is None or (isinstance(given, str) and fold(given) in MISSING_MEASURE):
            return None
        if isinstance(given, (bool, complex)) or not isinstance(given, (str, Number)):
            raise ValueError("is not a number")
        refuse_errors(given)
        exact: Any = (
            given if isinstance(given, int) or hasattr(given, "is_snan") else 0
        )  # A Decimal.
        if abs(exact) < 1e308 and exact == int(exact) and is_too_long(int(exact)):
            raise ValueError(TOO_LONG)
        try:
            number = (
                read_number(given, None if mark in ("dmy", "mdy") else mark)
                if isinstance(given, str)
                else given
            )
            if isinstance(number, Percent):
                number = self._percentage(number)
            number = float(number)  # type: ignore[arg-type]
        except OverflowError:
            number = math.inf
        if math.isinf(number):
            raise ValueError("is not a finite number")
        if not self.clamp and not self.low <= number <= self.high:
            raise ValueError(f"is outside {self}")
        if self.places is not None and round(number, self.places) != number:
            more = f"has more than {counted(self.places, 'decimal place')}"
            raise ValueError(more if self.places else "is not a whole number")
        return number

    def show(self, value: Any) -> str:
        return (
            f"{value:.{self.places}f}" if self.places and abs(value) < 1e15 else super().show(value)
        )

    def _percentage(self, fraction: Percent) -> float:
        """25% is 25 on a scale to 100, and 0.25 on one to 1."""
        points = float(f"{fraction * 100:.15g}")
        if self.high == 100:
            return points
        if self.high > 1:
            readings = f"{number_text(points)} or {number_text(fraction)}"
            raise ValueError(f"could mean {readings}; write it as a plain number")
        return fraction

    def schema(self) -> list[dict[str, Any]]:
        ends = {"maximum": self.high, "minimum": self.low} if self.is_limited else {}
        # Validators divide floats, and so would refuse 19.99 as no multiple of 0.01.
        places = {"$comment": f"at most {self.places} decimal places"} if self.places else {}
        return [ends | places | {"type": "integer" if self.places == 0 else "number"}]

    def __str__(self) -> str:
        ends = f"{number_text(self.low)}..{number_text(self.high)}" if self.bounded else "number"
        return ends if self.places is None else f"{ends} places={self.places}"
