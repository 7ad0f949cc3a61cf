"""The rarer curved shapes, which systems from other tools use. `shapes` names them."""

import math
from typing import Any

from rulelang.base.arithmetic import Arithmetic, arctan, sine
from rulelang.fuzzy.outline import INF, Interval, Shape


class TwoSidedGaussian(Shape):
    """The left half of one Gaussian times the right half of another."""

    def __init__(self, left: Any, left_sd: Any, right: Any, right_sd: Any) -> None:
        self.left, self.left_sd, self.right, self.right_sd = left, left_sd, right, right_sd

    def membership(self, xp: Arithmetic, x: Any) -> Any:
        before = xp.divide(xp.minimum(x - self.left, 0.0), self.left_sd)
        after = xp.divide(xp.maximum(x - self.right, 0.0), self.right_sd)
        return xp.exp((before * before + after * after) * -0.5)

    def cut(self, xp: Arithmetic, level: Any) -> list[Interval]:
        depth = -2.0 * xp.log(level)
        left = self.left - self.left_sd * xp.sqrt(depth)
        right = self.right + self.right_sd * xp.sqrt(depth)
        # Where the halves overlap, their product is a narrower and lower Gaussian.
        spread = self.left_sd * self.left_sd + self.right_sd * self.right_sd
        sunk = xp.divide((self.left - self.right) * (self.left - self.right), spread)
        reach = (
            self.left_sd * self.right_sd * xp.sqrt(xp.divide(xp.maximum(depth - sunk, 0.0), spread))
        )
        reach, top = xp.where(depth >= sunk - 1e-14, reach, -INF), self.landmarks()[0]
        return [
            (
                xp.where(left <= self.right, left, top - reach),
                xp.where(right >= self.left, right, top + reach),
            )
        ]

    def landmarks(self) -> list[Any]:
        ratio = self.right_sd / self.left_sd
        return [self.left + (self.right - self.left) / (1.0 + ratio * ratio), self.left, self.right]


class _Hump(Shape):
    """Symmetric about its centre; distances are in half widths."""

    def __init__(self, centre: Any, width: Any) -> None:
        self.centre, self.half = centre, width * 0.5

    def height(self, xp: Arithmetic, distance: Any) -> Any:
        raise NotImplementedError

    def distance(self, xp: Arithmetic, level: Any) -> Any:
        raise NotImplementedError

    def membership(self, xp: Arithmetic, x: Any) -> Any:
        return self.height(xp, xp.divide(abs(x - self.centre), self.half))

    def cut(self, xp: Arithmetic, level: Any) -> list[Interval]:
        reach = self.half * self.distance(xp, level)
        return [(self.centre - reach, self.centre + reach)]

    def landmarks(self) -> list[Any]:
        return [self.centre, self.centre - self.half, self.centre + self.half]


class Cosine(_Hump):
    """(1 + cos(2π (x - centre) / width)) / 2, for one period."""

    def height(self, xp: Arithmetic, distance: Any) -> Any:
        root = sine(xp.maximum(1.0 - distance, 0.0) * (math.pi / 2))
        return xp.where(distance < 1e-9, 1.0, xp.minimum(root * root, 1.0))

    def distance(self, xp: Arithmetic, level: Any) -> Any:
        return arctan(xp, xp.sqrt(xp.divide(1.0 - level, level))) * (2 / math.pi)


class Spike(_Hump):
    """exp(-10 |x - centre| / width)"""

    def height(self, xp: Arithmetic, distance: Any) -> Any:
        return xp.exp(distance * -5.0)

    def distance(self, xp: Arithmetic, level: Any) -> Any:
        return xp.log(level) * -0.2


class Ellipse(_Hump):
    """The upper half of an ellipse."""

    analytic = False

    def height(self, xp: Arithmetic, distance: Any) -> Any:
        return _circle(xp, distance)

    def distance(self, xp: Arithmetic, level: Any) -> Any:
        return _circle(xp, level)


class _Shoulder(Shape):
    """Climbs from the side of `start` to 1 at `end`, and stays there; distances are from `end`."""

    def __init__(self, start: Any, end: Any) -> None:
        self.start, self.end = start, end

    def height(self, xp: Arithmetic, distance: Any) -> Any:
        raise NotImplementedError

    def distance(self, xp: Arithmetic, level: Any) -> Any:
        raise NotImplementedError

    def membership(self, xp: Arithmetic, x: Any) -> Any:
        return self.height(xp, xp.maximum(xp.divide(x - self.end, self.start - self.end), 0.0))

    def cut(self, xp: Arithmetic, level: Any) -> list[Interval]:
        edge = self.end + (self.start - self.end) * self.distance(xp, level)
        rising = self.start < self.end
        return [(xp.where(rising, edge, -INF), xp.where(rising, INF, edge))]

    def landmarks(self) -> list[Any]:
        return [self.end, self.start]


class Concave(_Shoulder):
    """(end - start) / (2 end - start - x), which is ½ at `start`."""

    def height(self, xp: Arithmetic, distance: Any) -> Any:
        return xp.divide(1.0, 1.0 + distance)

    def distance(self, xp: Arithmetic, level: Any) -> Any:
        return xp.divide(1.0 - level, level)


class Arc(_Shoulder):
    """A quarter of an ellipse, 0 at `start`."""

    analytic = False

    def height(self, xp: Arithmetic, distance: Any) -> Any:
        return _circle(xp, distance)

    def distance(self, xp: Arithmetic, level: Any) -> Any:
        return _circle(xp, level)


def _circle(xp: Arithmetic, side: Any) -> Any:
    return xp.sqrt(xp.maximum(1.0 - side * side, 0.0))
