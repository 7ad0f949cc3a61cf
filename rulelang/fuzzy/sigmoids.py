"""Shapes made of two sigmoids. They have no inverse in closed form, so a cut is searched for."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

from rulelang.base import arithmetic
from rulelang.base.arithmetic import Arithmetic
from rulelang.fuzzy.outline import INF, Interval, Shape

_REACH = 700.0
"""This far from its centre, in units of 1 / slope, a sigmoid is 0 or 1 to the last bit."""


@dataclass(frozen=True)
class _Pair(Shape):
    first: Any
    first_slope: Any
    second: Any
    second_slope: Any

    @property
    def sigmoids(self) -> tuple[tuple[Any, Any], ...]:
        return (self.first, self.first_slope), (self.second, self.second_slope)

    @property
    def _constant(self) -> bool:
        return all(isinstance(number, float) for each in self.sigmoids for number in each)

    def cut(self, xp: Arithmetic, level: Any) -> list[Interval]:
        return self._where(xp, operator.ge, level)

    def undercut(self, xp: Arithmetic, level: Any) -> list[Interval]:
        return self._where(xp, operator.le, level)

    def landmarks(self) -> list[Any]:
        places = [*self._turns(), self.first, self.second]
        if self._constant:
            places.sort(key=lambda x: -self.membership(arithmetic, x))
        return places

    def humps(self) -> list[Shape]:
        return []

    def support(self) -> list[Interval]:
        return [(-INF, INF)]

    def _turns(self) -> tuple[Any, ...]:
        # While the numbers are being tuned, an estimate guides the search.
        return _turning_points(self) if self._constant else ((self.first + self.second) * 0.5,)

    def _where(
        self, xp: Arithmetic, holds: Callable[[Any, Any], Any], level: Any
    ) -> list[Interval]:
        """One interval for each stretch between turning points."""
        reach = xp.divide(_REACH, xp.minimum(abs(self.first_slope), abs(self.second_slope)))
        low, high = xp.minimum(self.first, self.second), xp.maximum(self.first, self.second)
        turns, intervals = self._turns(), []
        stretches = pairwise([low - reach, *turns, high + reach])
        for (left, right), (start, end) in zip(
            stretches, pairwise([-INF, *turns, INF]), strict=True
        ):
            at_left, at_right = (holds(self.membership(xp, x), level) for x in (left, right))
            if self._constant and hasattr(level, "shape"):
                edge = self._looked_up(xp, left, right, level)
            else:
                edge = xp.where(at_left, left, right)
                step = xp.where(at_left, right - left, left - right)
                for _ in range(56):
                    step = step * 0.5
                    beyond = holds(self.membership(xp, edge + step), level)
                    edge = xp.where(beyond, edge + step, edge)
            intervals.append(
                (
                    xp.where(at_left, start, xp.where(at_right, edge, INF)),
                    xp.where(at_right, end, xp.where(at_left, edge, -INF)),
                )
            )
        return intervals

    def _looked_up(self, np: Any, left: float, right: float, level: Any) -> Any:
        """Where a stretch crosses each level: the cell of a table, then a parabola within it."""
        places, heights, middles = _table(self, float(left), float(right))
        cell = np.clip(np.searchsorted(heights, level) - 1, 0, len(middles) - 1)
        before, after = heights[cell], heights[cell + 1]
        bend = 2 * (before + after) - 4 * middles[cell]
        slope, rise = after - before - bend, level - before
        root = np.sqrt(np.maximum(slope * slope + 4 * bend * rise, 0.0))
        share = np.clip(2 * rise / np.maximum(slope + root, 1e-300), 0.0, 1.0)
        start, width = places[cell], places[cell + 1] - places[cell]
        # One of Newton's steps, as a plateau must be level to the last digits.
        miss = level - self.membership(np, start + share * width)
        return start + np.clip(share + miss / np.maximum(root, 1e-300), 0.0, 1.0) * width


class SigmoidProduct(_Pair):
    def membership(self, xp: Arithmetic, x: Any) -> Any:
        a, b = (slope * (centre - x) for centre, slope in self.sigmoids)
        return _falling(xp, a) * _falling(xp, b)


class SigmoidDifference(_Pair):
    """The size of the difference of two sigmoids."""

    def membership(self, xp: Arithmetic, x: Any) -> Any:
        a, b = (slope * (centre - x) for centre, slope in self.sigmoids)
        # Mirrored where both are near 1, so that the tail keeps its digits.
        side = xp.where(a + b < 0.0, -1.0, 1.0)
        return abs(_falling(xp, a * side) - _falling(xp, b * side))


def _falling(xp: Arithmetic, exponent: Any) -> Any:
    return xp.divide(1.0, 1.0 + xp.exp(xp.minimum(exponent, 705.0)))


@lru_cache(maxsize=64)
def _table(shape: _Pair, left: float, right: float) -> tuple[Any, Any, Any]:
    """Places in order of height, their heights, and the heights halfway between them."""
    import numpy as np

    steps = np.concatenate([np.arange(0, 30, 0.01), np.arange(30, _REACH, 0.1)])
    grids = [centre + side * steps / slope for centre, slope in shape.sigmoids for side in (-1, 1)]
    places = np.unique(np.clip(np.concatenate([[left, right], *grids]), left, right))
    if shape.membership(arithmetic, left) > shape.membership(arithmetic, right):
        places = places[::-1]
    heights = np.maximum.accumulate(shape.membership(np, places))
    return places, heights, shape.membership(np, (places[1:] + places[:-1]) / 2)


@lru_cache(maxsize=256)
def _turning_points(shape: _Pair) -> tuple[float, ...]:
    steps = range(-80, 81)
    grid = sorted({centre + k / 2 / slope for centre, slope in shape.sigmoids for k in steps})
    heights = [shape.membership(arithmetic, x) for x in grid]
    slopes = [
        (left, right, math.copysign(1.0, after - before))
        for (left, right), (before, after) in zip(pairwise(grid), pairwise(heights), strict=True)
        if abs(after - before) > 1e-13 * max(after, before)
    ]
    turns = []
    for (left, _, sign), (_, right, following) in pairwise(slopes):
        if sign != following:
            for _ in range(90):
                near, far = left + (right - left) / 3, right - (right - left) / 3
                gain = shape.membership(arithmetic, far) - shape.membership(arithmetic, near)
                left, right = (near, right) if gain * sign > 0 else (left, far)
            turns.append(left)
    return tuple(turns)
