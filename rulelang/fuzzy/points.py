"""Shapes that are given point by point."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

from rulelang.base import arithmetic
from rulelang.base.arithmetic import Arithmetic
from rulelang.fuzzy.outline import INF, Interval, Shape


class Polyline(Shape):
    """Straight lines through the points (x, m), level beyond both ends."""

    straight = True

    def __init__(self, *numbers: Any) -> None:
        self.points = list(zip(numbers[::2], numbers[1::2], strict=True))

    def membership(self, xp: Arithmetic, x: Any) -> Any:
        (first, first_height), (last, last_height) = self.points[0], self.points[-1]
        height = xp.where(x <= first, first_height, xp.where(x >= last, last_height, 0.0))
        for (x0, m0), (x1, m1) in pairwise(self.points):
            line = m0 + (m1 - m0) * xp.divide(x - x0, x1 - x0)
            line = xp.where(x0 < x1, line, xp.maximum(m0, m1))
            height = xp.maximum(height, xp.where((x >= x0) & (x <= x1), line, 0.0))
        return height

    def cut(self, xp: Arithmetic, level: Any) -> list[Interval]:
        (first, first_height), (last, last_height) = self.points[0], self.points[-1]
        intervals = [
            (xp.where(first_height >= level, -INF, INF), first),
            (last, xp.where(last_height >= level, INF, -INF)),
        ]
        for (x0, m0), (x1, m1) in pairwise(self.points):
            crossing = x0 + (x1 - x0) * xp.divide(level - m0, m1 - m0)
            left = xp.where(m0 >= level, x0, xp.where(m1 >= level, crossing, INF))
            intervals.append((left, xp.where(m1 >= level, x1, xp.where(m0 >= level, crossing, x0))))
        return intervals

    def undercut(self, xp: Arithmetic, level: Any) -> list[Interval]:
        return Polyline(*(each for x, m in self.points for each in (x, -m))).cut(xp, -level)

    def landmarks(self) -> list[Any]:
        constant = all(isinstance(m, float) for _, m in self.points)
        return [x for x, _ in sorted(self.points, key=lambda point: -point[1] if constant else 0)]

    def peak(self, xp: Arithmetic, low: Any, high: Any) -> Any:
        height = xp.maximum(self.membership(xp, low), self.membership(xp, high))
        for x, m in self.points:
            height = xp.maximum(height, xp.where((x >= low) & (x <= high), m, 0.0))
        return height

    def support(self) -> list[Interval]:
        return [(left, right) for left, right in self.cut(arithmetic, 1e-300) if left <= right]

    def humps(self) -> list[Shape]:
        if not all(isinstance(m, float) for _, m in self.points):
            return []
        runs, falling = [[self.points[0]]], False
        for (x0, m0), (x1, m1) in pairwise(self.points):
            if falling and m1 > m0:
                runs[-1].append((x0, 0.0))
                runs.append([(x0, 0.0), (x0, m0)])
            falling = m1 < m0 or (falling and m1 == m0)
            runs[-1].append((x1, m1))
        return [_Hump(*chain(*run)) for run in runs]


class _Hump(Polyline):
    """With one peak, and heights that are constants."""

    def cut(self, xp: Arithmetic, level: Any) -> list[Interval]:
        points = self.points
        return [(_climb(xp, points, level, -INF), _climb(xp, points[::-1], level, INF))]


def _climb(xp: Arithmetic, points: Sequence[tuple[Any, float]], level: Any, beyond: float) -> Any:
    """Where the lines first reach the level, or their peak."""
    heights = [m for _, m in points]
    place, under = points[0][0], level * (1 - 1e-13)
    for (x0, m0), (x1, m1) in pairwise(points[: heights.index(max(heights)) + 1]):
        if m1 > m0:
            share = xp.minimum(xp.divide(level - m0, m1 - m0), 1.0)
            place = xp.where(under > m0, x1 - (x1 - x0) * (1.0 - share), place)
        else:
            place = xp.where(under > m0, x1, place)
    return xp.where(under > heights[0], place, beyond)
