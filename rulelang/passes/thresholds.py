"""Comparisons with constants cut a number into regions, in each of which they come out alike."""

import math
from collections.abc import Iterable

from rulelang.ir.operations import COMPARISONS, Op
from rulelang.ir.units import Unit


def tested_by(unit: Unit) -> Unit | None:
    """The one varying operand of a comparison, if it has just one."""
    if unit.kind not in COMPARISONS:
        return None
    varying = {each for each in unit.operands if each.kind is not Op.CONSTANT}
    return varying.pop() if len(varying) == 1 else None


def turns(test: Unit, source: Unit) -> tuple[float, ...]:
    """The values of the source, rising, at which its comparison with a constant changes."""
    is_left = test.operands[0] is source
    limit = test.operands[is_left]
    if limit.kind is not Op.CONSTANT or math.isnan(value := limit.payload):
        return ()
    above = math.nextafter(value, math.inf)
    if test.kind is Op.EQUAL:
        return value, above
    return (value if (test.kind is Op.LESS) == is_left else above,)


def one_of_each_region(starts: Iterable[float], low: float, high: float) -> list[float]:
    """A number from each region between `low` and `high`, rising. Each but the first is a start."""
    inside = sorted({x for x in starts if low < x <= high and math.isfinite(x)})
    return [math.nextafter(inside[0], -math.inf) if inside else min(max(1.0, low), high), *inside]
