"""Finds the numbers that always have few decimal places and a limited size, as amounts do.

After a step of arithmetic, a `decimal` unit looks up how many places a result of that size can
hold. Where the declarations limit the result, that is known beforehand. Whole numbers then need no
such unit at all.

>>> from rulelang.ir.units import Graph
>>> graph = Graph()
>>> price = graph.leaf("price")
>>> graph.amounts[price] = Amount(places=2, most=1000.0)
>>> amount_of(price * 0.25 + 4.95)
Amount(places=4, most=254.95)
"""

import math
from decimal import Decimal
from typing import NamedTuple

from rulelang.ir.operations import Op
from rulelang.ir.units import Unit, toposort


class Amount(NamedTuple):
    places: int
    most: float
    """The greatest absolute value."""


def amount_of(number: Unit) -> Amount | None:
    """What is certain of a number whenever it is known. The graph keeps each answer."""
    if not (amounts := number.graph.amounts):
        return None  # No input declares its places.
    for unit in toposort([number], amounts):
        if unit not in amounts:
            amounts[unit] = _from_operands(unit)
    return amounts[number]  # type: ignore[no-any-return]


def places_in(number: float) -> int:
    """The decimal places that a finite number is written with."""
    return max(-int(Decimal(repr(number)).normalize().as_tuple().exponent), 0)


def _from_operands(unit: Unit) -> Amount | None:
    if unit is unit.graph.nan:
        return Amount(0, 0.0)
    if unit.kind is Op.CONSTANT and unit.sort != "bit" and math.isfinite(unit.payload):
        return Amount(places_in(unit.payload), abs(unit.payload))
    operands = unit.operands[1:] if unit.kind is Op.SELECT else unit.operands
    parts = [unit.graph.amounts[x] for x in (operands[:1] if unit.kind is Op.DECIMAL else operands)]
    if not parts or None in parts:
        return None
    places, sizes = zip(*parts, strict=True)
    match unit.kind:
        case Op.ADD | Op.SUBTRACT | Op.SUM:
            return Amount(max(places), sum(sizes))
        case Op.MULTIPLY:
            return Amount(sum(places), math.prod(sizes))
        case Op.SELECT | Op.MINIMUM | Op.MAXIMUM | Op.ABSOLUTE | Op.FINITE | Op.DECIMAL:
            return Amount(max(places), max(sizes))
    return None
