"""Membership shapes and hedges.

A shape's numbers are floats or, when they are being tuned, arrays or units; so every formula takes
the `Arithmetic` to work in. A *cut* at level α is where the membership is at least α.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

from rulelang.base import arithmetic
from rulelang.base.arithmetic import Arithmetic
from rulelang.fuzzy import curves, sigmoids
from rulelang.fuzzy.outline import INF as INF
from rulelang.fuzzy.outline import Interval as Interval
from rulelang.fuzzy.outline import Shape as Shape
from rulelang.fuzzy.points import Polyline


class Trapezoid(Shape):
    """0 before a, 1 from b to c, 0 after d. An open side has its two corners at infinity."""

    straight = True

    def __init__(self, a: Any, b: Any, c: Any, d: Any) -> None:
        self.a, self.b, self.c, self.d = a, b, c, d

    def membership(self, xp: Arithmetic, x: Any) -> Any:
        a, b, c, d = self.a, self.b, self.c, self.d
        if not all(isinstance(corner, float) for corner in (a, b, c, d)):
            # How far short of 1 it falls; beside a vertical edge, that is at once all the way.
            sides = [] if _infinite(b) else [xp.divide(b - x, xp.maximum(b - a, 1e-300))]
            sides += [] if _infinite(c) else [xp.divide(x - c, xp.maximum(d - c, 1e-300))]
            lack = reduce(xp.maximum, sides)
            return xp.where(lack < 1.0, 1.0 - xp.maximum(lack, 0.0), 0.0)
        if a < b and c < d:  # One division serves both sides, as division is slow.
            is_rising = x < b
            height = xp.divide(xp.where(is_rising, x - a, d - x), xp.where(is_rising, b - a, d - c))
            return xp.where(height > 0.0, xp.minimum(height, 1.0) if b < c else height, 0.0)
        slope = xp.divide(x - a, b - a) if a < b else xp.divide(d - x, d - c) if c < d else 1.0
        height = xp.minimum(slope, 1.0)
        inside = x <= d if a == -INF else x >= a if d == INF else (x >= a) & (x <= d)
        return xp.where(inside, height, 0.0)

    def cut(self, xp: Arithmetic, level: Any) -> list[Interval]:
        return [(_along(self.a, self.b, level), _along(self.d, self.c, level))]

    def landmarks(self) -> list[Any]:
        return [x for x in (self.b, self.c, self.a, self.d) if not _infinite(x)]


class Gaussian(Shape):
    """exp(-(x - mean)² / 2sd²)"""

    def __init__(self, mean: Any, sd: Any) -> None:
        self.mean, self.sd = mean, sd

    def membership(self, xp: Arithmetic, x: Any) -> Any:
        distance = (x - self.mean) * xp.divide(1.0, self.sd)  # Multiplying is quicker.
        return xp.exp(distance * distance * -0.5)

    def cut(self, xp: Arithmetic, level: Any) -> list[Interval]:
        reach = self.sd * xp.sqrt(-2.0 * xp.log(level))
        return [(self.mean - reach, self.mean + reach)]

    def landmarks(self) -> list[Any]:
        return [self.mean]


class Bell(Shape):
    """1 / (1 + |(x - centre) / width|^(2 slope))"""

    def __init__(self, centre: Any, width: Any, slope: Any) -> None:
        self.centre, self.width, self.slope = centre, width, slope
        self.analytic = isinstance(slope, float) and (2 * slope).is_integer()

    def membership(self, xp: Arithmetic, x: Any) -> Any:
        distance = (x - self.centre) * xp.divide(1.0, self.width)
        square = distance * distance
        # A few products are far quicker than a power.
        if isinstance(self.slope, float) and self.slope in range(1, 9):
            return xp.divide(1.0, 1.0 + math.prod([square] * int(self.slope)))
        return xp.divide(1.0, 1.0 + xp.power(square, self.slope))

    def cut(self, xp: Arithmetic, level: Any) -> list[Interval]:
        reach = self.width * xp.power(xp.divide(1.0 - level, level), xp.divide(0.5, self.slope))
        return [(self.centre - reach, self.centre + reach)]

    def landmarks(self) -> list[Any]:
        return [self.centre]


class Sigmoid(Shape):
    """1 / (1 + exp(-slope (x - centre)))"""

    def __init__(self, centre: Any, slope: Any) -> None:
        self.centre, self.slope = centre, slope

    def membership(self, xp: Arithmetic, x: Any) -> Any:
        return xp.divide(1.0, 1.0 + xp.exp(self.slope * (self.centre - x)))

    def cut(self, xp: Arithmetic, level: Any) -> list[Interval]:
        edge = self.centre + xp.log(xp.divide(level, 1.0 - level)) * xp.divide(1.0, self.slope)
        return [(xp.where(self.slope > 0, edge, -INF), xp.where(self.slope > 0, INF, edge))]

    def landmarks(self) -> list[Any]:
        return [self.centre]


class Hedged(Shape):
    """A shape whose memberships have gone through `hedged`."""

    def __init__(self, hedge: str, base: Shape) -> None:
        self.hedge, self.base = hedge, base
        self.straight = base.straight and hedge == "not"
        self.analytic = base.analytic and hedge in ("not", "very", "extremely")

    def membership(self, xp: Arithmetic, x: Any) -> Any:
        return hedged(xp, self.hedge, self.base.membership(xp, x))

    def cut(self, xp: Arithmetic, level: Any) -> list[Interval]:
        side = self.base.undercut if self.hedge == "not" else self.base.cut
        return side(xp, hedged(xp, _INVERSE_HEDGE[self.hedge], level))

    def undercut(self, xp: Arithmetic, level: Any) -> list[Interval]:
        side = self.base.cut if self.hedge == "not" else self.base.undercut
        return side(xp, hedged(xp, _INVERSE_HEDGE[self.hedge], level))

    def landmarks(self) -> list[Any]:
        return self.base.landmarks()

    def humps(self) -> list[Shape]:
        return [] if self.hedge == "not" else [Hedged(self.hedge, h) for h in self.base.humps()]

    def support(self) -> list[Interval]:
        if self.hedge != "not":
            return self.base.support()
        return [(left, right) for left, right in self.cut(arithmetic, 1e-15) if left < right]


_INVERSE_HEDGE = {
    "very": "somewhat",
    "intensely": "vaguely",
    "extremely": "cube root",
    "not": "not",
}
_INVERSE_HEDGE |= {inverse: hedge for hedge, inverse in _INVERSE_HEDGE.items()}


def hedged(xp: Arithmetic, hedge: str, degree: Any) -> Any:
    """`very` squares, `extremely` cubes, `somewhat` takes the root, and `not` the complement.

    `intensely` is 2m² up to ½ and its mirror image above; `vaguely` undoes it.
    """
    if hedge == "not":
        return 1.0 - degree
    if hedge in ("intensely", "vaguely"):
        near = xp.minimum(degree, 1.0 - degree)
        bent = near * near * 2.0 if hedge == "intensely" else xp.sqrt(near * 0.5)
        return xp.where(degree <= 0.5, bent, 1.0 - bent)
    if hedge in ("extremely", "cube root"):
        return degree * degree * degree if hedge == "extremely" else xp.power(degree, 1 / 3)
    return degree * degree if hedge == "very" else xp.sqrt(degree)


def _infinite(x: Any) -> bool:
    return isinstance(x, float) and math.isinf(x)


def _along(foot: Any, top: Any, level: Any) -> Any:
    return top if _infinite(top) else top + (foot - top) * (1.0 - level)


def _ascending(numbers: Sequence[float]) -> str | None:
    ordered = all(a <= b for a, b in pairwise(numbers))
    return None if ordered else "its vertices must not decrease from left to right"


def _positive_after_first(numbers: Sequence[float]) -> str | None:
    return None if min(numbers[1:]) > 0 else "every number after the first must be above 0"


def _sloped(numbers: Sequence[float]) -> str | None:
    return None if numbers[1] else "its slope must not be 0"


def _both_sloped(numbers: Sequence[float]) -> str | None:
    gentler, steeper = sorted(map(abs, numbers[1::2]))
    usable = gentler > max(steeper * 1e-9, 1e-100)
    return None if usable else "neither slope may be 0, or next to nothing beside the other"


def _spread(numbers: Sequence[float]) -> str | None:
    return None if min(numbers[1::2]) > 0 else "each sd must be above 0"


def _apart(numbers: Sequence[float]) -> str | None:
    return None if numbers[0] != numbers[1] else "its two numbers must differ"


def _heights_in_order(numbers: Sequence[float]) -> str | None:
    if not all(0 <= height <= 1 for height in numbers[1::2]):
        return "every second number is a membership, from 0 to 1"
    return _ascending(numbers[::2])


class Form(NamedTuple):
    """A shape as the language writes it."""

    parameters: str
    build: Callable[..., Shape]
    fault: Callable[[Sequence[float]], str | None]

    def takes(self, count: int) -> bool:
        if self.parameters.endswith("..."):
            return count >= 2 and count % 2 == 0
        return count == len(self.parameters.split(","))


def _smooth(a: Any, b: Any, c: Any, d: Any) -> Shape:
    return Hedged("intensely", Trapezoid(a, b, c, d))


_TWO_SIGMOIDS = "centre1, slope1, centre2, slope2"
FORMS = {
    "tri": Form("a, b, c", lambda a, b, c: Trapezoid(a, b, b, c), _ascending),
    "trap": Form("a, b, c, d", Trapezoid, _ascending),
    "down": Form("a, b", lambda a, b: Trapezoid(-INF, -INF, a, b), _ascending),
    "up": Form("a, b", lambda a, b: Trapezoid(a, b, INF, INF), _ascending),
    "gauss": Form("mean, sd", Gaussian, _positive_after_first),
    "bell": Form("centre, width, slope", Bell, _positive_after_first),
    "sigmoid": Form("centre, slope", Sigmoid, _sloped),
    "points": Form("x1, m1, x2, m2, ...", Polyline, _heights_in_order),
    "smooth_trap": Form("a, b, c, d", _smooth, _ascending),
    "smooth_down": Form("a, b", lambda a, b: _smooth(-INF, -INF, a, b), _ascending),
    "smooth_up": Form("a, b", lambda a, b: _smooth(a, b, INF, INF), _ascending),
    "gauss2": Form("mean1, sd1, mean2, sd2", curves.TwoSidedGaussian, _spread),
    "cosine": Form("centre, width", curves.Cosine, _positive_after_first),
    "spike": Form("centre, width", curves.Spike, _positive_after_first),
    "ellipse": Form("centre, width", curves.Ellipse, _positive_after_first),
    "concave": Form("half, top", curves.Concave, _apart),
    "arc": Form("foot, top", curves.Arc, _apart),
    "sigmoid_product": Form(_TWO_SIGMOIDS, sigmoids.SigmoidProduct, _both_sloped),
    "sigmoid_difference": Form(_TWO_SIGMOIDS, sigmoids.SigmoidDifference, _both_sloped),
}
MONOTONIC = ("up", "down", "smooth_up", "smooth_down", "sigmoid", "concave", "arc")
"""The forms that reach each membership at just one place."""


def build(form: str, numbers: Sequence[Any], hedges: Sequence[str] = ()) -> Shape:
    """The shape of `hedges form(numbers)`, with the hedges in written order."""
    shape = FORMS[form].build(*numbers)
    for hedge in reversed(hedges):
        shape = Hedged(hedge, shape)
    return shape


def has_area(shape: Shape, low: float, high: float) -> bool:
    # A curve may be everywhere above 0, and yet narrower than the gap between two floats.
    return all(
        any(min(right, high) > max(left, low) for left, right in intervals)
        for intervals in (shape.support(), shape.cut(arithmetic, 1e-300))
    )
