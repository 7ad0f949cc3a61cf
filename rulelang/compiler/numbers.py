"""Arithmetic and comparisons as units. Every result is finite or unknown."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

from rulelang.base import arithmetic
from rulelang.base.decimals import DIGITS, LARGEST_WHOLE, as_whole_numbers, margin
from rulelang.compiler import calendar
from rulelang.compiler.amounts import amount_of
from rulelang.ir.circuit import Truth
from rulelang.ir.operations import Op
from rulelang.ir.units import Graph, Unit

_KINDS = {"+": Op.ADD, "-": Op.SUBTRACT, "*": Op.MULTIPLY, "/": Op.DIVIDE, "^": Op.POWER}
_KINDS |= {"min": Op.MINIMUM, "max": Op.MAXIMUM, "abs": Op.ABSOLUTE}
_KINDS |= {"floor": Op.FLOOR, "exp": Op.EXP, "log": Op.LOG, "sin": Op.SIN, "cos": Op.COS}
_DERIVED: dict[str, Callable[[Graph, Unit], Unit]] = {
    "ceil": lambda graph, x: -graph.apply(Op.FLOOR, -x),
    "sqrt": lambda graph, x: _decimal(graph.sqrt(x)),
    "tan": lambda graph, x: graph.apply(Op.SIN, x) / graph.apply(Op.COS, x),
    "tanh": lambda graph, x: 1.0 - 2.0 / (graph.exp(graph.minimum(x, 20.0) * 2.0) + 1.0),
    "atan": arithmetic.arctan,
}
# A blend is moved onto a decimal of this many digits if it is within this share of its scale.
_BLEND_DIGITS, _BLEND_ERROR = 10, 1e-13
_MOST_STEPS = 10.0**DIGITS
"""Of an amount's last place, so that a `decimal` unit of that size keeps all its places."""


def calculate(graph: Graph, operators: Sequence[str], operands: Sequence[Unit]) -> Unit:
    """A function of the operands, or a run of arithmetic with an operator between each two."""
    operator, result = operators[0], operands[0]
    if operator in ("min", "max"):
        return reduce(lambda a, b: graph.apply(_KINDS[operator], a, b), operands)
    if operator == "negate":
        return -result
    if operator in ("round", "round_even") or (operator in ("floor", "ceil") and operands[1:]):
        return rounded(result, operands[1] if len(operands) > 1 else graph.zero, operator)
    if operator in calendar.FUNCTIONS:
        return calendar.FUNCTIONS[operator](*operands)
    if operator == "mod":
        return _remainder(*operands)
    if operator in _DERIVED:
        result = _DERIVED[operator](graph, result)
    elif len(operands) == 1:
        result = graph.apply(_KINDS[operator], result)
    else:
        for operator, operand in zip(operators, operands[1:], strict=True):
            result = _step(operator, result, operand)
    if operator == "^":
        # IEEE has 1 ^ NaN and NaN ^ 0 equal to 1, which would be a guess.
        result = graph.where(operands[0].known & operands[1].known, result, graph.nan)
    return graph.apply(Op.FINITE, result)


def _step(operator: str, a: Unit, b: Unit) -> Unit:
    graph = a.graph
    result = graph.apply(_KINDS[operator], a, b)
    if result.kind is not Op.CONSTANT and result in (a, b):
        return result
    if (amount := amount_of(result)) and amount.most * 10.0 ** min(amount.places, 99) < _MOST_STEPS:
        return _decimal(result, graph.unit(amount.most)) if amount.places else result
    return _decimal(result, graph.maximum(abs(a), abs(b)) if operator in "+-" else None)


def _decimal(number: Unit, size: Unit | None = None) -> Unit:
    return number.graph.apply(Op.DECIMAL, number, size or abs(number))


def sum_where(graph: Graph, terms: Sequence[tuple[Unit, Unit]]) -> Unit:
    """The decimal sum of the amounts whose bits are set, from pairs of a bit and an amount."""
    if all(amount.kind is Op.CONSTANT for _, amount in terms) and (
        scaled := as_whole_numbers([amount.payload for _, amount in terms])
    ):
        wholes, power = scaled
        pairs = zip(terms, wholes, strict=True)
        return graph.sum(graph.where(bit, whole, 0.0) for (bit, _), whole in pairs) / power
    amounts = [graph.where(bit, amount, 0.0) for bit, amount in terms]
    return graph.apply(Op.FINITE, reduce(lambda a, b: _step("+", a, b), amounts))


def below(a: Unit, b: Unit, scale: float = 0.0) -> Truth:
    """Whether a is less than b by more than rounding. `scale` is as in `decimals.same_number`."""
    graph, a, b = a.graph, _unrounded(a), _unrounded(b)
    # Against a constant the margin moves the threshold, and so costs nothing.
    if _is_modest(b):
        limit = b - margin(arithmetic, max(abs(b.payload), scale))
        return Truth(a < limit, limit <= a)
    if _is_modest(a):
        limit = a + margin(arithmetic, max(abs(a.payload), scale))
        return Truth(limit < b, b <= limit)
    size = graph.maximum(*sorted((abs(a), abs(b)), key=lambda unit: unit.id))
    least = margin(graph, graph.maximum(size, scale) if scale else size)
    return Truth(least < b - a, b - a <= least)


def same(a: Unit, b: Unit, scale: float = 0.0) -> Unit:
    """Whether both are known, and neither is below the other."""
    return below(a, b, scale).false & below(b, a, scale).false


def _is_modest(unit: Unit) -> bool:
    return unit.kind is Op.CONSTANT and abs(unit.payload) < LARGEST_WHOLE / 4


def _unrounded(number: Unit) -> Unit:
    """A product or a quotient before it is made a decimal, which a comparison's margin covers."""
    if number.kind is Op.FINITE and (inner := number.operands[0]).kind is Op.DECIMAL:
        raw, size = inner.operands
        if size.operands == (raw,):
            return number.graph.apply(Op.FINITE, raw)
    return number


def tidy(value: Unit, scale: float) -> Unit:
    """A centroid or a weighted mean, with the noise taken off one that is a short decimal.

    `scale` is the size of the numbers that it was blended from.
    """
    places = _blend_places(scale)
    error = value.graph.unit(scale * _BLEND_ERROR)
    return value if places is None else snapped(value, places, error)


def is_tidy(number: float, scale: float) -> bool:
    """Whether `tidy` brings a blend that is nearly this number onto it."""
    return (places := _blend_places(scale)) is not None and round(number, places) == number


def _blend_places(scale: float) -> int | None:
    return _BLEND_DIGITS - 1 - math.floor(math.log10(scale)) if 1e-9 < scale < 1e10 else None


def snapped(value: Unit, places: int, error: Unit) -> Unit:
    """The value with so many decimal places if that moves it by at most `error`, or else itself."""
    # Floats from 2^52 up are whole, so going there and back rounds; it is quicker than floor.
    power, whole = 10.0**places, 1.5 * 2**52
    decimal = (value * power + whole - whole) / power
    return value.graph.where(abs(decimal - value) <= error, decimal, value)


def rounded(value: Unit, digits: Unit, way: str = "round") -> Unit:
    """To so many places, by `round` (halves away from zero), `round_even`, `floor` or `ceil`."""
    graph = value.graph
    digits = graph.apply(Op.FLOOR, digits)
    finer, coarser = (graph.power(10.0, graph.maximum(each, 0.0)) for each in (digits, -digits))
    scaled = abs(value) * finer / coarser
    # 2.675 is stored a shade low, but it was written as a half.
    size = graph.apply(Op.FLOOR, scaled * (1 + 2**-50) + 0.5)
    if way == "round_even":
        is_odd = graph.apply(Op.FLOOR, size * 0.5) < size * 0.5
        size = graph.where(is_odd & (size - _decimal(scaled)).equals(0.5), size - 1.0, size)
    elif way != "round":
        exact, is_outward = _decimal(scaled), value < 0.0 if way == "floor" else value > 0.0
        size = graph.where(is_outward, -graph.apply(Op.FLOOR, -exact), graph.apply(Op.FLOOR, exact))
    size = size * coarser / finer
    return graph.apply(
        Op.FINITE, graph.where(scaled >= 1e14, value, graph.where(value < 0.0, -size, size))
    )


def _remainder(a: Unit, b: Unit) -> Unit:
    """With the sign of b. A long quotient may round past a whole number, so it is mended."""
    graph = a.graph
    rest = _step("-", a, _step("*", b, graph.apply(Op.FLOOR, _step("/", a, b))))
    share = rest / b
    rest = graph.where(share < 0.0, rest + b, graph.where(share >= 1.0, rest - b, rest))
    return graph.apply(Op.FINITE, rest)
