"""The area and moment of a union of clipped sets, as units: the terms of `fuzzy.layers`."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import TYPE_CHECKING, NamedTuple

from rulelang.fuzzy import shapes
from rulelang.fuzzy.layers import Overlap, Piece, piecewise
from rulelang.ir.units import Graph, Unit

if TYPE_CHECKING:
    from rulelang.fuzzy.flanks import Hump

Terms = list[list[Unit]]
"""Pairs of what to add to the area and to the moment."""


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
    if not all(each.shape.straight for each in sets):
        # Only curves need NumPy, which is slow to import.
        from rulelang.compiler.defuzzify.curved import curved_terms

        return list(curved_terms(graph, _humps(sets, low, high), heights))
    terms: Terms = []
    for overlap, pieces in _pieces(sets, low, high).items():
        members, between = ([heights[index] for index in indices] for indices in overlap)
        sign, lowest = 1.0 if len(members) == 1 else -1.0, reduce(graph.minimum, members)
        upper = _cubics(pieces, sign, lowest)
        if not between:
            terms += upper
            continue
        highest = reduce(graph.maximum, between)
        sides = (
            map(graph.sum, zip(*x, strict=True)) for x in (upper, _cubics(pieces, sign, highest))
        )
        terms.append(
            [graph.where(lowest > highest, a - b, 0.0) for a, b in zip(*sides, strict=True)]
        )
    return terms


@lru_cache(maxsize=16)
def _pieces(sets: tuple[Concluded, ...], low: float, high: float) -> dict[Overlap, list[Piece]]:
    return piecewise([each.shape for each in sets], low, high)


@lru_cache(maxsize=64)
def _humps(sets: tuple[Concluded, ...], low: float, high: float) -> "list[Hump]":
    from rulelang.fuzzy.flanks import humps_of

    return humps_of([each.shape for each in sets], low, high)


def _cubics(pieces: list[Piece], sign: float, height: Unit) -> Terms:
    graph, terms = height.graph, []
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
