"""The centroid under operators that make no corners, such as `product` with `probor`.

The outline is then smooth between the sets' own corners, whatever the strengths. So Gauss-Legendre
quadrature can use the same nodes in every case, and each membership there is a constant. Each
stretch between corners gets a few more nodes than it takes to agree with a far finer sum at trial
strengths, as a margin for the strengths that were not tried.

>>> [(round(x, 4), round(weight, 4)) for x, weight in _nodes(0.0, 1.0, 2)]
[(0.7887, 0.5), (0.2113, 0.5)]
"""

import math
from collections.abc import Sequence
from functools import cache, partial, reduce
from itertools import pairwise
from typing import Any

from rulelang.base import arithmetic
from rulelang.checker.program import Variable
from rulelang.compiler.defuzzify.cells import SHOULDERS, legendre, lifted
from rulelang.compiler.defuzzify.clipped import Concluded
from rulelang.fuzzy.operators import OPERATORS
from rulelang.ir.units import Graph, Unit

_IMPLICATIONS, _AGGREGATIONS = ("product", "einstein_product"), ("sum", "probor", "einstein_sum")
_COUNTS, _FINEST = (2, 3, 4, 6, 8, 12, 16, 24, 32, 40), 24
_MOST_RULES = 32
_LEVELS = 1.0, 0.6, 0.01
"""Each set is tried at these strengths, alone and with all the others."""
_STRAIGHT_ERROR, _CURVED_ERROR = 1e-13, 2e-9


def smooth_centroid(
    graph: Graph,
    variable: Variable,
    firings: Sequence[tuple[Concluded, Unit]],
    low: float,
    high: float,
) -> Unit | None:
    """NaN where nothing fires; None if the operators or the sets do not suit."""
    implication, aggregation = map(variable.choice, ("implication", "aggregation"))
    sets, middle = [each for each, _ in firings], (low + high) / 2
    if (
        variable.choice("defuzzify") != "centroid"
        or implication not in _IMPLICATIONS
        or aggregation not in _AGGREGATIONS
        or len(sets) > _MOST_RULES
        or not all(each.constant and each.shape.analytic for each in sets)
    ):
        return None
    shapes = {each: each.shape for each in sets}

    def integrals(xp: Any, nodes: Sequence[tuple[float, float]], strengths: Any) -> list[Any]:
        """The area and the moment, in floats or in units."""
        imply, join = (partial(OPERATORS[each], xp) for each in (implication, aggregation))
        area: Any = 0.0
        moment: Any = 0.0
        for x, weight in nodes:
            pairs = zip(strengths, memberships(x), strict=True)
            if implied := [imply(h, m) for h, m in pairs if m and h != 0.0]:
                height = reduce(join, implied)
                area, moment = area + height * weight, moment + height * (weight * (x - middle))
        return [area, moment]

    @cache
    def memberships(x: float) -> list[float]:
        heights = {each: shape.membership(arithmetic, x) for each, shape in shapes.items()}
        return [heights[each] for each in sets]

    corners = [x for shape in shapes.values() for x in shape.landmarks()]
    # Shoulders keep the finer sum from stepping over a narrow curve.
    shoulders = [
        x
        for shape in shapes.values()
        for share in SHOULDERS
        for cut in shape.cut(arithmetic, shape.peak(arithmetic, low, high) * share)
        for x in cut
    ]
    stretches = _between(low, high, corners)
    fine = [
        [node for cell in _between(*each, shoulders) for node in _nodes(*cell, _FINEST)]
        for each in stretches
    ]
    groups = [[float(each == own) for each in sets] for own in shapes] + [[1.0] * len(sets)]
    trials = [[level * each for each in group] for group in groups for level in _LEVELS]
    exact = [[integrals(arithmetic, nodes, trial) for trial in trials] for nodes in fine]
    error = _STRAIGHT_ERROR if all(x.straight for x in shapes.values()) else _CURVED_ERROR
    allowed = [error * sum(area for area, _ in each) for each in zip(*exact, strict=True)]

    def agrees(nodes: Sequence[tuple[float, float]], wanted: Sequence[Sequence[float]]) -> bool:
        found = (integrals(arithmetic, nodes, trial) for trial in reversed(trials))
        return all(
            abs(a[0] - b[0]) + abs(a[1] - b[1]) / (high - low) <= most
            for a, b, most in zip(found, reversed(wanted), reversed(allowed), strict=True)
        )

    chosen: list[tuple[float, float]] = []
    for stretch, wanted in zip(stretches, exact, strict=True):
        enough = (more for n, more in pairwise(_COUNTS) if agrees(_nodes(*stretch, n), wanted))
        if not (count := next(enough, 0)):
            return None
        chosen += _nodes(*stretch, count)
    area, moment = map(graph.unit, integrals(graph, chosen, lifted(graph, [h for _, h in firings])))
    return middle + moment / area


def _between(low: float, high: float, places: Sequence[float]) -> list[tuple[float, float]]:
    return list(pairwise(sorted({low, high, *(x for x in places if low < x < high)})))


def _nodes(low: float, high: float, count: int) -> list[tuple[float, float]]:
    """Each node's place and weight."""
    half = (high - low) / 2
    return [(low + half * (1 + root), half * weight) for root, weight in _roots(count)]


@cache
def _roots(count: int) -> list[tuple[float, float]]:
    """Those of the Legendre polynomial, by Newton's method, each with its weight."""
    found = []
    for index in range(count):
        x = math.cos(math.pi * (index + 0.75) / (count + 0.5))
        for _ in range(5):
            value = legendre(count, x)
            slope = count * (legendre(count - 1, x) - x * value) / (1 - x * x)
            x -= value / slope
        found.append((x, 2 / ((1 - x * x) * slope * slope)))
    return found
