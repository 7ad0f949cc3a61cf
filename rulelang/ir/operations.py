"""The kinds of unit, and what each computes on plain floats.

This is the reference: constants are folded by it, and every back end must give the same bits, apart
from the last one of `exp` and its kin.

>>> MEANINGS[Op.DIVIDE](1.0, 0.0), MEANINGS[Op.FINITE](math.inf)
(inf, nan)
"""

import math
import operator
from collections.abc import Callable
from enum import StrEnum, auto
from functools import reduce
from typing import Any

from rulelang.base import arithmetic
from rulelang.base.decimals import nearest_decimal


class Op(StrEnum):
    CONSTANT = auto()
    """The payload."""
    LEAF = auto()
    """Supplied from outside: an input, a parameter, or a loop's state."""

    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    WEIGH = auto()
    """A degree times something finite, so 0 wherever the degree is."""
    DIVIDE = auto()
    POWER = auto()
    MINIMUM = auto()
    MAXIMUM = auto()
    ABSOLUTE = auto()
    FLOOR = auto()
    SQRT = auto()
    EXP = auto()
    LOG = auto()
    SIN = auto()
    COS = auto()
    FINITE = auto()
    """Its operand, or NaN in place of an infinity."""
    DECIMAL = auto()
    """A step of arithmetic, moved onto the decimal that it stands for; see `base.decimals`."""
    SUM = auto()
    """Of any number of terms, from left to right."""
    GREATEST = auto()
    """The maximum of any number of degrees."""

    LESS = auto()
    LESS_EQUAL = auto()
    EQUAL = auto()
    NOT = auto()
    AND = auto()
    """Of any number of bits."""
    OR = auto()
    SELECT = auto()
    """The second operand where the first is set, and otherwise the third."""

    RANK = auto()
    """How many entries of the payload, a rising table, are at most the operand; for NaN, none."""
    LOOKUP = auto()
    """The payload's entry at the operand's whole part, or the nearest one; for NaN, the first."""
    LOOP = auto()
    """The states that the payload, a `Body`, ends with."""
    ITEM = auto()
    """The state of a loop, or of a gather, whose position is the payload."""

    EACH = auto()
    """The second operand, a leaf with a cell for each item of the list whose length is the first.

    Whatever reads it has a value for each item too, and any other operand is spread over them.
    """
    GATHER = auto()
    """The states that the payload, a `Fold`, ends with after the second operand of each item.

    The first operand is the list's length. `backends.lists` cuts the graph at these two kinds, so
    no other back end meets them.
    """


COMPARISONS = (Op.LESS, Op.LESS_EQUAL, Op.EQUAL)
GATES = (Op.NOT, Op.AND, Op.OR)

MEANINGS: dict[Op, Callable[..., Any]] = {
    Op.ADD: operator.add,
    Op.SUBTRACT: operator.sub,
    Op.MULTIPLY: operator.mul,
    Op.WEIGH: operator.mul,
    Op.DIVIDE: arithmetic.divide,
    Op.POWER: arithmetic.power,
    Op.MINIMUM: arithmetic.minimum,
    Op.MAXIMUM: arithmetic.maximum,
    Op.ABSOLUTE: abs,
    Op.FLOOR: lambda a: a // 1.0 if a - a == 0.0 else a,
    Op.SQRT: arithmetic.sqrt,
    Op.EXP: arithmetic.exp,
    Op.LOG: arithmetic.log,
    Op.SIN: arithmetic.sin,
    Op.COS: arithmetic.cos,
    Op.FINITE: lambda a: a if a - a == 0.0 else math.nan,
    Op.DECIMAL: nearest_decimal,
    Op.SUM: lambda *terms: reduce(operator.add, terms),
    Op.GREATEST: lambda *degrees: max(degrees),
    Op.LESS: operator.lt,
    Op.LESS_EQUAL: operator.le,
    Op.EQUAL: operator.eq,
    Op.NOT: operator.not_,
    Op.AND: lambda *bits: all(bits),
    Op.OR: lambda *bits: any(bits),
    Op.SELECT: arithmetic.where,
}
"""The kinds that need no payload, as functions of their operands' values."""


def look_up(table: Any, position: float) -> Any:
    """The meaning of `Op.LOOKUP`."""
    return table[int(min(position, len(table) - 1)) if position > 0 else 0]
