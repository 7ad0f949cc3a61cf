"""The exact centroid of clipped trapezoids whose corners are units, as they are in tuning.

Slice the union at each level: a set is an interval there, whose ends move linearly with the level.
When the sets are *ordered*, with no corner to the left of the same corner of the set before, the
area is

    Σ F_i(h_i) - Σ [F_ij(m) - F_ij(min(m, the highest h between i and j))],  m = min(h_i, h_j)

F_ij is the integral of the right edge of i less that of the left edge of j, up to the level at
which they cross, and likewise for the moment. `fuzzy.layers` derives the sum.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from rulelang.fuzzy.shapes import Trapezoid
from rulelang.ir.units import Graph, Unit
from rulelang.values import Range

MOST_SETS = 9


class _Edge(NamedTuple):
    """One side of a set, cut to the range: upright to the level `start`, and then sloping."""

    foot: Unit
    slope: Unit
    start: Unit

    def integrals(self, height: Unit) -> tuple[Unit, Unit]:
        """Of the edge's place and of its square, from the ground up to a height."""
        foot, run = self.foot, height.graph.maximum(height - self.start, 0.0)
        move = self.slope * run
        area = foot * height + move * run * 0.5
        return area, foot * foot * height + move * run * (foot + move * (1 / 3))


def ordered_centroid(
    graph: Graph, sets: Sequence[tuple[Trapezoid, Unit]], domain: Range
) -> tuple[Unit, Unit]:
    """The centroid of sets at their strengths, and whether they are ordered, as it needs."""
    low, high = max(domain.low, -1e150), min(domain.high, 1e150)
    # From a place among the sets, so that the squares keep their digits.
    origin = graph.minimum(graph.maximum(sets[0][0].c, low), high)
    corners = [[graph.unit(x) for x in (s.a, s.b, s.c, s.d)] for s, _ in sets]
    is_ordered = graph.all(x <= y for pair in pairwise(corners) for x, y in zip(*pair, strict=True))

    def edge(foot: Unit, top: Unit) -> _Edge:
        inside = graph.minimum(graph.maximum(foot, low), high)
        if math.isinf(top.payload if isinstance(top.payload, float) else 0.0):
            return _Edge(inside - origin, graph.zero, graph.zero)
        start = graph.where(foot.equals(inside), 0.0, abs(inside - foot) / abs(top - foot))
        return _Edge(inside - origin, top - foot, start)

    def reach(distance: Unit, slope: Unit) -> Unit:
        """The level at which an edge has moved this far, from 0 to 1."""
        level = graph.where(distance < slope, distance / slope, 1.0)
        return graph.where(distance > 0.0, level, 0.0).as_degree()

    lefts, rights = [edge(a, b) for a, b, _, _ in corners], [edge(d, c) for _, _, c, d in corners]
    heights = [
        graph.minimum(strength, graph.minimum(reach(high - a, b - a), reach(d - low, d - c)))
        for (a, b, c, d), (_, strength) in zip(corners, sets, strict=True)
    ]

    def between(left: int, right: int, height: Unit) -> list[Unit]:
        pairs = zip(rights[right].integrals(height), lefts[left].integrals(height), strict=True)
        return [far - near for far, near in pairs]

    terms = []
    for i, (_, _, _, d) in enumerate(corners):
        terms.append(between(i, i, heights[i]))
        under = graph.zero
        for j, (a, _, _, _) in enumerate(corners[i + 1 :], i + 1):
            slopes = abs(rights[i].slope) + abs(lefts[j].slope)
            shared = graph.minimum(graph.minimum(heights[i], heights[j]), reach(d - a, slopes))
            hidden = between(j, i, under) if j > i + 1 else [graph.unit(0.0)] * 2
            pairs = zip(hidden, between(j, i, shared), strict=True)
            terms.append([graph.where(under < shared, x - y, 0.0) for x, y in pairs])
            under = graph.maximum(under, heights[j])
    area, moment = (graph.sum(each) for each in zip(*terms, strict=True))
    return graph.minimum(graph.maximum(origin + moment / area * 0.5, low), high), is_ordered
