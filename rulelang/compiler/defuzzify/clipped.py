"""The area and moment of a union of clipped sets, as units: the terms of `fuzzy.layers`."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial, reduce
from typing import Any, NamedTuple

from rulelang.fuzzy import shapes
from rulelang.fuzzy.layers import Overlap, Piece, piecewise
from rulelang.ir.units import Graph, LookupTable, Unit

Terms = list[list[Unit]]
"""Pairs of what to add to the area and to the moment."""
_FEW_CURVES, _NEGLIGIBLE = 5, 1e-10


class Concluded(NamedTuple):
    form: str
    numbers: tuple[Unit | float, ...]
    hedges: tuple[str, ...]

    @property
    def shape(self) -> shapes.Shape:
        return shapes.build(*self)

    @property
    def constant(self) -> bool:
        return all(isinstance(number, float) for number in self.numbers)


def union_terms(
    graph: Graph, sets: tuple[Concluded, ...], heights: Sequence[Unit], low: float, high: float
) -> Terms:
    terms: Terms = []
    if len(sets) > _FEW_CURVES and not all(each.shape.straight for each in sets):
        # A set too faint to move the result reads its tables' last line, which stays in the cache.
        least = reduce(graph.maximum, heights) * _NEGLIGIBLE
        heights = [graph.where(least < each, each, 0.0) for each in heights]
    for overlap, (top, measure) in _measures(sets, low, high).items():
        members, between = ([heights[index] for index in indices] for indices in overlap)
        upper = measure(graph, members, True)
        if not between:
            terms += upper
            continue
        visible = graph.minimum(reduce(graph.minimum, members), top) > reduce(
            graph.maximum, between
        )
        sides = (
            map(graph.sum, zip(*side, strict=True))
            for side in (upper, measure(graph, between, False))
        )
        terms.append([graph.where(visible, a - b, 0.0) for a, b in zip(*sides, strict=True)])
    return terms


@lru_cache(maxsize=16)
def _measures(
    sets: tuple[Concluded, ...], low: float, high: float
) -> Mapping[Overlap, tuple[float, Callable[[Graph, list[Unit], bool], Terms]]]:
    """For each overlap, a height above which its F is level, and its signed F at the lowest or the
    highest of some heights."""
    built = [each.shape for each in sets]
    if all(shape.straight for shape in built):
        return {
            key: (1.0, partial(_cubics, pieces, _sign(key)))
            for key, pieces in piecewise(built, low, high).items()
        }
    # Only curves need NumPy, which is slow to import.
    from rulelang.fuzzy.tabulated import tabulate

    return {
        key: (top, partial(_tabled, depth, _tables(lines * _sign(key))))
        for key, (depth, top, lines) in tabulate(built, low, high).items()
    }


def _sign(overlap: Overlap) -> float:
    return 1.0 if len(overlap.members) == 1 else -1.0


def _tables(lines: Any) -> list[tuple[LookupTable, LookupTable]]:
    return [(LookupTable(lines[:, curve, 0]), LookupTable(lines[:, curve, 1])) for curve in (0, 1)]


def _cubics(
    pieces: list[Piece], sign: float, graph: Graph, heights: list[Unit], lowest: bool
) -> Terms:
    height, terms = reduce(graph.minimum if lowest else graph.maximum, heights), []
    for start, end, *polynomials in pieces:
        rise = graph.minimum(height, end)
        if start:
            rise = graph.maximum(rise - start, 0.0).as_degree()
        terms.append([_polynomial(rise, [sign * c for c in each]) for each in polynomials])
    return terms


def _polynomial(t: Unit, coefficients: list[float]) -> Unit:
    """t (c₀ + c₁t + ...)"""
    factor = t.graph.zero
    for coefficient in reversed(coefficients):
        factor = t.graph.weigh(t, factor) + coefficient
    return t.graph.weigh(t, factor)


def _tabled(
    deepest: float,
    curves: list[tuple[LookupTable, LookupTable]],
    graph: Graph,
    heights: list[Unit],
    lowest: bool,
) -> Terms:
    # Depth falls as height rises, so each height's logarithm is taken once, for all overlaps.
    height = reduce(graph.minimum if lowest else graph.maximum, heights)
    depth = reduce(
        graph.maximum if lowest else graph.minimum, [_depth(each, deepest) for each in heights]
    )
    index = depth * float(len(curves[0][0].values) - 1)
    lines = ([graph.lookup(table, index) for table in curve] for curve in curves)
    return [[graph.weigh(height, intercept + slope * depth) for intercept, slope in lines]]


def _depth(height: Unit, deepest: float) -> Unit:
    """Where a height lies along the tables, from 0 to 1."""
    graph = height.graph
    squared = graph.log(graph.maximum(height, math.exp(-(deepest**2)))) * (-1 / deepest**2)
    return graph.minimum(graph.sqrt(squared), 1.0).as_degree()
