"""Decimal arithmetic in float64, and the one notion of "the same number".

A float holds most decimals only nearly, so one step of arithmetic can land a bit or two beside the
float of the true result. Decimals of 14 digits lie some fifty bits apart, which is far enough to
tell which one was meant. After each step that a user wrote, the result is moved onto the nearest of
them if only rounding can have parted the two, and is otherwise left alone:

>>> 1.1 + 2.2, nearest_decimal(1.1 + 2.2, size=2.2)
(3.3000000000000003, 3.3)
>>> nearest_decimal(1 / 3, size=1 / 3) == 1 / 3
True

A result that is no short decimal keeps its rounding error, so computed numbers count as the same
within a margin that is less than half the gap between two such decimals:

>>> same_number(2**0.5 * 2**0.5, 2.0), same_number(1234567890.0, 1234567891.0)
(True, False)
"""

import math
from bisect import bisect
from typing import Any

from rulelang.base import arithmetic as floats

DIGITS = 14
STEP_ERROR = 9e-16
"""The most that one step can be out, relative to its size, when its operands are decimals."""
TOLERANCE = 4e-15
"""How far apart the same number may be, relative to its size, when computed in two ways."""
DEGREE_TOLERANCE = 1e-11
"""How far apart two equal degrees may be. A narrow set magnifies the error of its argument."""
LARGEST_WHOLE = 2.0**53
"""Up to here a float holds every whole number."""

DECADES = [float(f"1e{power}") for power in range(-8, 33)]
"""The number of these that a size reaches is its position in FINER and COARSER."""
# Powers of ten are exact up to 1e22. Past the whole numbers, fewer digits spare powers of two.
_PLACES = [DIGITS - power - (4 if power > 16 else 0) for power in range(-8, 33)]
FINER = [*(float(10 ** max(places, 0)) for places in _PLACES), math.nan]
COARSER = [*(float(10 ** max(-places, 0)) for places in _PLACES), math.nan]


def nearest_decimal(number: float, size: float) -> float:
    """The decimal that a step of arithmetic stands for, or the number itself if there is none.

    `size` is where the digits are counted from: the result's size, or a sum's larger operand.
    """
    if size <= LARGEST_WHOLE and number % 1.0 == 0.0:
        return number
    decade = bisect(DECADES, size)
    finer, coarser = FINER[decade], COARSER[decade]
    decimal = (number * finer / coarser + 0.5) // 1.0 * coarser / finer
    return decimal if abs(decimal - number) <= size * STEP_ERROR else number


def margin(xp: floats.Arithmetic, size: Any) -> Any:
    """How far apart two numbers of this size may be and still be the same.

    It never spans two whole numbers. `xp` is NumPy, a graph or the `arithmetic` module.
    """
    relative = size * TOLERANCE
    return xp.where(size <= LARGEST_WHOLE, xp.minimum(relative, 0.5), relative)


def same_number(a: float, b: float, scale: float = 0.0) -> bool:
    """Whether two numbers differ by no more than rounding.

    `scale` is the size of the numbers that a centroid or a weighted mean was blended from.
    """
    return bool(abs(a - b) <= margin(floats, max(abs(a), abs(b), scale)))


def as_whole_numbers(numbers: list[float]) -> tuple[list[float], float] | None:
    """Decimals as whole numbers, and the power of ten that made them so.

    These add up exactly in any order. The result is None if a sum of them could be too long.

    >>> as_whole_numbers([19.99, 0.5, 3.0])
    ([1999.0, 50.0, 300.0], 100.0)
    """
    total = sum(map(abs, numbers))
    for places in range(23):
        power = float(10**places)
        if not total * power < (10.0**DIGITS if places else LARGEST_WHOLE):
            break
        if all(round(each * power) / power == each for each in numbers):
            return [float(round(each * power)) for each in numbers], power
    return None
