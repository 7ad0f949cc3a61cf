"""The area and moment of a union of clipped curved sets, as units: the terms of `fuzzy.flanks`."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from rulelang.compiler.defuzzify.polylines import Polylines
from rulelang.fuzzy.flanks import DEEPEST, Flank, Hump, Table
from rulelang.ir.units import Graph, Unit

_FEW_HUMPS, _NEGLIGIBLE = 5, 1e-10


class _Level(NamedTuple):
    """A height with its depth, from 0 to 1, so that each strength's logarithm is taken once."""

    height: Unit
    depth: Unit

    @classmethod
    def of(cls, height: Unit) -> "_Level":
        graph = height.graph
        squared = graph.log(graph.maximum(height, math.exp(-(DEEPEST**2)))) * (-1 / DEEPEST**2)
        return cls(height, graph.minimum(graph.sqrt(squared), 1.0).as_degree())

    def lower(self, other: "_Level") -> "_Level":
        graph = self.height.graph
        return _Level(
            graph.minimum(self.height, other.height), graph.maximum(self.depth, other.depth)
        )

    def higher(self, other: "_Level") -> "_Level":
        graph = self.height.graph
        return _Level(
            graph.maximum(self.height, other.height), graph.minimum(self.depth, other.depth)
        )


def curved_terms(
    graph: Graph, humps: Sequence[Hump], heights: Sequence[Unit]
) -> Iterator[list[Unit]]:
    """Pairs of what to add to the area and to the moment."""
    if len(humps) > _FEW_HUMPS:
        # A set too faint to move the result reads its tables' last line, which stays in the cache.
        least = reduce(graph.maximum, (graph.minimum(heights[x.set], x.top) for x in humps))
        heights = [graph.where(least * _NEGLIGIBLE < each, each, 0.0) for each in heights]
    strengths = list(map(_Level.of, heights))
    for hump in humps:
        top = _Level.of(graph.unit(hump.top))
        own = strengths[hump.set].lower(top)
        terms = [_Integral(hump.table, top).to(own)]
        for flank in hump.flanks:
            terms += _covered(flank, _Integral(flank.table, top), own, strengths)
        # With no gaps, a hump costs less than the processor's wrong guesses about skipping it.
        fires = heights[hump.set] > 0.0 if len(terms) > 1 + len(hump.flanks) else graph.true
        yield _if(fires, [*map(graph.sum, zip(*terms, strict=True))])


def _if(condition: Unit, term: list[Unit]) -> list[Unit]:
    """Machine code skips a term that no row of a vector has."""
    return [condition.graph.where(condition, each, 0.0) for each in term]


def _covered(
    flank: Flank, integral: "_Integral", own: _Level, strengths: Sequence[_Level]
) -> Iterator[list[Unit]]:
    """G up to the highest cover, less G over each gap that the covers leave below that."""
    graph, gaps = own.height.graph, []
    reached, floor = _Level.of(graph.zero), 0.0
    for low, high, index in flank.covers:
        if low > floor:
            gaps.append((reached, start := _Level.of(graph.unit(floor := low))))
            reached = reached.higher(start)
        reached = reached.higher(strengths[index].lower(_Level.of(graph.unit(high))))
    yield (whole := integral.to(reached.lower(own)))
    for bottom, top in gaps:
        is_open, is_clipped = bottom.height < top.lower(own).height, own.height < top.height
        parts = zip(integral.to(bottom), whole, integral.to(top), strict=True)
        yield _if(is_open, [a - graph.where(is_clipped, b, c) for a, b, c in parts])


class _Integral:
    def __init__(self, table: Table, top: _Level) -> None:
        self._scale, self._sunk = DEEPEST / table.depth, top.depth * top.depth
        self._curves = Polylines(table.nodes)

    def to(self, level: _Level) -> list[Unit]:
        graph, depth = level.height.graph, level.depth
        if self._sunk is not graph.zero:
            depth = graph.sqrt(graph.maximum(depth * depth - self._sunk, 0.0)).as_degree()
        step = graph.minimum(depth * (self._scale * self._curves.last), self._curves.last)
        return [graph.weigh(level.height, each) for each in self._curves.at(step)]
