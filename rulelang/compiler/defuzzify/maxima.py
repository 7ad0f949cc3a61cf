"""The least, greatest or mean place where the highest of clipped or scaled sets is highest."""

import math
from collections.abc import Sequence
from functools import reduce

from rulelang.checker.program import Variable
from rulelang.compiler.defuzzify.clipped import Concluded
from rulelang.fuzzy.outline import TIE
from rulelang.ir.units import Graph, Unit
from rulelang.values import Range

_MOST_HUMPS = 40


def within(graph: Graph, x: Unit | float, domain: Range) -> Unit:
    return graph.minimum(graph.maximum(x, domain.low), domain.high)


def maxima(
    graph: Graph, variable: Variable, firings: Sequence[tuple[Concluded, Unit]]
) -> Unit | None:
    """Each hump of a set is highest on one interval; the highest humps give the answer."""
    domain = variable.domain
    assert isinstance(domain, Range)
    humps = [each.shape.humps() for each, _ in firings]
    if not all(humps) or sum(map(len, humps)) > _MOST_HUMPS:
        return None
    clipped, tops, intervals = variable.choice("implication") == "min", [], []
    for own, (_, strength) in zip(humps, firings, strict=True):
        for hump in own:
            peak = graph.unit(hump.peak(graph, max(domain.low, -1e300), min(domain.high, 1e300)))
            tops.append(graph.minimum(strength, peak) if clipped else strength * peak)
            (cut,) = hump.cut(graph, tops[-1] if clipped else peak)
            intervals.append([within(graph, end, domain) for end in cut])
    highest = reduce(graph.maximum, tops) * TIE
    wins = [top >= highest for top in tops]
    lefts = [
        graph.where(won, left, math.inf) for won, (left, _) in zip(wins, intervals, strict=True)
    ]
    rights = [
        graph.where(won, right, -math.inf) for won, (_, right) in zip(wins, intervals, strict=True)
    ]
    first, last = reduce(graph.minimum, lefts), reduce(graph.maximum, rights)
    if variable.choice("defuzzify") != "mom":
        return first if variable.choice("defuzzify") == "som" else last
    lengths, moments, counts, positions = [], [], [], []
    for i, (won, (left, right)) in enumerate(zip(wins, intervals, strict=True)):
        earlier = (
            (lefts[j] <= left if j < i else lefts[j] < left, rights[j])
            for j in range(len(wins))
            if j != i
        )
        covered = reduce(
            graph.maximum,
            (graph.where(*each, -math.inf) for each in earlier),
            graph.unit(-math.inf),
        )
        start = graph.maximum(left, covered)
        length = graph.maximum(right - start, 0.0)
        lengths.append(graph.where(won, length, 0.0))
        moments.append(graph.where(won, length * (start + right) * 0.5, 0.0))
        counts.append(graph.where(won & (covered < left), 1.0, 0.0))
        positions.append(graph.where(won & (covered < left), left, 0.0))
    length = graph.sum(lengths)
    of_points = graph.sum(positions) / graph.sum(counts)
    return graph.where(length > (last - first) * 1e-9, graph.sum(moments) / length, of_points)
