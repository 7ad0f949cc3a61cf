"""Where a part's numbers may lie, how far a step is, and which numbers must stay in order."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.checker.program import Program
from rulelang.learn.genetic.parts import CONSTANT, FIGURES, TERM, WEIGHT, Part
from rulelang.values import Range

_CORNERS = {
    "tri": (0, 1, 1, 2),
    "trap": (0, 1, 2, 3),
    "down": (None, None, 0, 1),
    "up": (0, 1, None, None),
}
_CORNERS |= {f"smooth_{form}": _CORNERS[form] for form in ("trap", "down", "up")}
_WITH_WIDTH = ("gauss", "bell", "cosine", "spike", "ellipse", "gauss2")
_WITH_FULL_WIDTH = ("cosine", "spike", "ellipse")
_WITH_SLOPE = ("sigmoid", "sigmoid_product", "sigmoid_difference")
_EITHER_WAY = ("arc", "concave")
_SPIKE = 0.002
_OVERHANG = 0.25
"""How far a foot may lie beyond the rows and the written sets, as a share of their stretch."""
_MOST_EVIDENCE = 20.0


class Axis(NamedTuple):
    """The domain of some variables, and the stretch of it where their rows and sets lie."""

    domain: Range
    low: float
    high: float
    quantiles: Column
    is_concluded: bool
    is_of_amounts: bool
    """Whether its numbers are added up, and so need lie neither among the rows nor in the range."""

    @property
    def length(self) -> float:
        return self.high - self.low


class Gene(NamedTuple):
    low: float
    high: float
    scale: float


def axis_of(
    names: Sequence[str], parts: Sequence[Part], program: Program, columns: Mapping[str, Column]
) -> Axis:
    variables = [program.variables[name] for name in names if name in program.variables]
    domain = next((each.domain for each in variables if isinstance(each.domain, Range)), Range())
    is_sum = any(each.choice("defuzzify") == "weighted_sum" for each in variables)
    is_of_amounts = is_sum and bool(parts) and not any(part.is_set for part in parts)
    seen = np.concatenate([[], *(columns[name] for name in names if name in columns)])
    seen = seen[np.isfinite(seen)]
    # Where rows show what is concluded, a written constant may be a mere placeholder.
    placed = [part for part in parts if part.is_set or not len(seen)]
    marks = [part.values[index] for part in placed for index in positions(part)]
    marks += [seen.min(), seen.max()] if len(seen) else [domain.low, domain.high] * domain.bounded
    if is_of_amounts:
        domain, marks = Range(), [0.0, *marks]
    low, high = np.clip([min(marks, default=0), max(marks, default=0)], domain.low, domain.high)
    if low == high:
        reach = abs(low) or 1.0
        low, high = (domain.low, domain.high) if domain.bounded else (low - reach, high + reach)
    quantiles = np.quantile(seen if len(seen) else [low, high], np.linspace(0, 1, 33))
    is_concluded = any(each.rules for each in variables)
    return Axis(domain, float(low), float(high), quantiles, is_concluded, is_of_amounts)


def positions(part: Part) -> range:
    """Which of the numbers are places on the axis, from left to right."""
    count = len(part.numbers)
    if part.form in _CORNERS or part.form == "points":
        return range(0, count, 2 if part.form == "points" else 1)
    return range(part.is_set or part.form == CONSTANT)


def corners(part: Part) -> tuple[int | None, ...]:
    """Which numbers are the left foot, the top's two ends and the right foot."""
    if part.form == "points":
        heights = part.values[1::2]
        tops = [2 * index for index, height in enumerate(heights) if height == max(heights)]
        return None, tops[0], tops[-1], None
    if part.form in _EITHER_WAY:
        return None, 1, 1, None
    return _CORNERS.get(part.form, (None, 0, 0, None))


def middle(part: Part) -> float:
    """Where the set is highest, for telling which of two comes first."""
    tops = [part.values[index] for index in corners(part)[1:3] if index is not None]
    return sum(tops) / len(tops)


def genes_of(part: Part, axis: Axis, factors: Sequence[Axis]) -> list[Gene]:
    """Bounds that hold the written numbers, and within which the part is valid once in order."""
    values, scale = part.values, axis.length
    if part.form in FIGURES:
        return [Gene(-_MOST_EVIDENCE, _MOST_EVIDENCE, 2.0) for _ in values]
    if part.form == WEIGHT:
        return [Gene(0.0, 1.0, 2.0)]
    if part.form == TERM:
        scale /= math.prod(max(abs(each.low), abs(each.high)) for each in factors)
        return [Gene(-math.inf, math.inf, scale)]
    width = values[positions(part)[-1]] - values[0]
    if part.form in _WITH_WIDTH:
        width = 4 * values[1]
    if width > _SPIKE * scale:
        scale = min(scale, 10 * width)
    genes = [_place(value, axis, scale, part.is_set) for value in values]
    if part.form in _WITH_WIDTH + _WITH_SLOPE:
        for centre in range(0, len(values) - 1, 2):
            genes[centre : centre + 2] = _curve(part, centre, axis, scale)
        if part.form == "bell":
            is_outside = not axis.domain.low <= values[0] <= axis.domain.high
            genes[2] = _around(values[2], 1.0, 3.0 if is_outside else 10.0, 5.0)
    if not axis.is_concluded:
        # A concluded set may lie beyond the rows, as it is blended with others to reach them.
        for index in {index for index in corners(part)[1:3] if index is not None}:
            among = _around(values[index], axis.quantiles[0], axis.quantiles[-1], scale)
            low, high, own = genes[index]
            genes[index] = Gene(max(low, among.low), min(high, among.high), own)
    if part.form in _EITHER_WAY or (len(values) == 4 and part.form in _WITH_WIDTH + _WITH_SLOPE):
        _keep_apart(genes, values, 0, len(values) // 2, axis.domain)
    if part.form == "points":
        genes[1::2] = [
            Gene(m, m, 1.0) if m in (0, 1) else _around(m, 0.01, 0.99, 2.0) for m in values[1::2]
        ]
    if len(positions(part)) > 1:
        last, margin = positions(part)[-1], scale / 100
        highest = max(values[0], min(genes[0].high, axis.domain.high - margin))
        lowest = min(values[last], max(genes[last].low, axis.domain.low + margin))
        genes[0], genes[last] = genes[0]._replace(high=highest), genes[last]._replace(low=lowest)
    return genes


def _curve(part: Part, centre: int, axis: Axis, scale: float) -> list[Gene]:
    """A centre, and the width or slope after it."""
    x, spread = part.values[centre : centre + 2]
    outside = max(axis.domain.low - x, x - axis.domain.high, 0.0)
    # Further out, a curve could fade to nothing within the range.
    place = (
        _around(x, axis.domain.low, axis.domain.high, scale)
        if outside
        else _place(x, axis, scale, True)
    )
    if part.form in _WITH_WIDTH:
        reach = outside * (3 if part.form in ("cosine", "ellipse") else 1)
        # Any wider, it would be nearly level over the rows.
        widest = axis.length * (2 if part.form in _WITH_FULL_WIDTH else 0.75)
        return [place, _around(spread, max(scale / 100, reach), max(widest, spread), scale / 2)]
    steepest = 1 / max(scale / 200, outside / 10)
    low, high = sorted(math.copysign(each, spread) for each in (0.5 / axis.length, steepest))
    return [place, _around(spread, low, high, min(max(abs(spread), 20 / scale), steepest))]


def _keep_apart(
    genes: list[Gene], values: Sequence[float], one: int, other: int, domain: Range
) -> None:
    """Two places whose order makes the shape each stay on their side of a gap between them."""
    left, right = sorted((one, other), key=lambda index: values[index])
    low, high = np.clip([values[left], values[right]], domain.low, domain.high).tolist()
    ceiling = max(values[left], min(genes[left].high, low + 0.45 * (high - low)))
    floor = min(values[right], max(genes[right].low, high - 0.45 * (high - low)))
    genes[left] = genes[left]._replace(high=ceiling if low < high else values[left])
    genes[right] = genes[right]._replace(low=floor if low < high else values[right])


def _place(value: float, axis: Axis, scale: float, is_vertex: bool) -> Gene:
    """A vertex or a constant stays in the range, unless it was written outside."""
    reach = axis.length * (_OVERHANG if is_vertex else 1.0)
    low, high = max(axis.domain.low, axis.low - reach), min(axis.domain.high, axis.high + reach)
    slack = scale * _OVERHANG * is_vertex
    return Gene(
        value - slack if value < low else low, value + slack if value > high else high, scale
    )


def _around(value: float, low: float, high: float, scale: float) -> Gene:
    return Gene(min(low, value), max(high, value), scale)
