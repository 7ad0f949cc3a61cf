"""NumPy's names and IEEE results for plain floats: NaN or infinity where Python would raise.

Formulas that take an `Arithmetic` are written once and work on floats (this module), on arrays
(NumPy) and on units (a graph).
"""

import math
from typing import Any, Protocol

SAME = 1e-9
"""Computed numbers this close, relative to their size, count as equal."""


class Arithmetic(Protocol):
    def minimum(self, a: Any, b: Any, /) -> Any: ...
    def maximum(self, a: Any, b: Any, /) -> Any: ...
    def divide(self, a: Any, b: Any, /) -> Any: ...
    def power(self, a: Any, b: Any, /) -> Any: ...
    def where(self, condition: Any, a: Any, b: Any, /) -> Any: ...
    def exp(self, a: Any, /) -> Any: ...
    def log(self, a: Any, /) -> Any: ...
    def sqrt(self, a: Any, /) -> Any: ...


def minimum(a: float, b: float) -> float:
    return a if a < b or a != a else b


def maximum(a: float, b: float) -> float:
    return a if a > b or a != a else b


def divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def power(a: float, b: float) -> float:
    try:
        return math.pow(a, b)
    except OverflowError:
        return -math.inf if a < 0 and b % 2 == 1 else math.inf
    except ValueError:
        return math.inf if a == 0 else math.nan


def where(condition: bool, a: float, b: float) -> float:
    return a if condition else b


def exp(a: float) -> float:
    return math.inf if a > 709.782712893384 else math.exp(a)


def log(a: float) -> float:
    return math.log(a) if a > 0 else -math.inf if a == 0 else math.nan


def sqrt(a: float) -> float:
    return math.sqrt(a) if a >= 0 else math.nan


def sin(a: float) -> float:
    return math.sin(a) if a - a == 0 else math.nan


def cos(a: float) -> float:
    return math.cos(a) if a - a == 0 else math.nan


def arctan(xp: Arithmetic, a: Any) -> Any:
    """In the operations that every back end has: halve the angle three times, then a series."""
    a = xp.maximum(xp.minimum(a, 1e150), -1e150)
    for _ in range(3):
        a = xp.divide(a, 1.0 + xp.sqrt(1.0 + a * a))
    return _odd_series(a, _ARCTAN_SERIES)


def sine(angle: Any) -> Any:
    """Of an angle within ±π/2, for floats, arrays and units alike."""
    return _odd_series(angle, _SINE_SERIES)


_ARCTAN_SERIES = [8 * (-1) ** k / (2 * k + 1) for k in range(11)]
_SINE_SERIES = [(-1) ** k / math.factorial(2 * k + 1) for k in range(10)]


def _odd_series(a: Any, coefficients: list[float]) -> Any:
    square, total = a * a, coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = square * total + coefficient
    return a * total
