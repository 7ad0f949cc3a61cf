"""Each kind of unit as a SQL template over its operands.

An unknown number is NULL, which spreads through arithmetic as NaN does. A bit that is not set is
FALSE or NULL: `AND`, `OR` and `CASE` treat the two alike, so only `NOT` has to tell them apart.
Where an engine would stop, as at a division by zero, the template gives NULL or an infinity in its
place.
"""

import math
from collections.abc import Sequence
from typing import cast

from sqlglot import exp

from rulelang.backends.sql.dialects import Dialect, hole, number
from rulelang.ir.operations import Op
from rulelang.ir.units import Unit

TEMPLATE = cast(Op, "template")
"""In the graph of a query only: a unit that reads or writes cells, with its SQL as its payload."""
_TEMPLATES = {
    Op.ADD: "x0 + x1",
    Op.SUBTRACT: "x0 - x1",
    Op.MULTIPLY: "x0 * x1",
    Op.WEIGH: "x0 * x1",
    Op.DIVIDE: "x0 / NULLIF(x1, 0)",
    Op.POWER: """CASE WHEN x0 < 0 AND x1 <> FLOOR(x1) THEN NULL
        WHEN (x0 = 0 AND x1 < 0) OR x1 * LN(NULLIF(ABS(x0), 0)) > 709.78 THEN inf
        WHEN x1 * LN(NULLIF(ABS(x0), 0)) < -745 THEN 0.0 ELSE POWER(x0, x1) END""",
    # LEAST and GREATEST skip a NULL in some engines.
    Op.MINIMUM: "CASE WHEN x0 < x1 THEN x0 WHEN x0 >= x1 THEN x1 END",
    Op.MAXIMUM: "CASE WHEN x0 > x1 THEN x0 WHEN x0 <= x1 THEN x1 END",
    Op.ABSOLUTE: "ABS(x0)",
    Op.FLOOR: "FLOOR(x0)",
    Op.SQRT: "CASE WHEN x0 >= 0 THEN SQRT(x0) END",
    Op.EXP: "CASE WHEN x0 > 709.782712893384e0 THEN inf WHEN x0 < -745 THEN 0.0 ELSE EXP(x0) END",
    Op.LOG: "CASE WHEN x0 > 0 THEN LN(x0) WHEN x0 = 0 THEN -inf END",
    Op.SIN: "SIN(x0)",
    Op.COS: "COS(x0)",
    Op.FINITE: "CASE WHEN ABS(x0) < inf THEN x0 END",
    Op.LESS: "x0 < x1",
    Op.LESS_EQUAL: "x0 <= x1",
    Op.EQUAL: "x0 = x1",
    Op.NOT: "NOT COALESCE(x0, FALSE)",
    Op.SELECT: "CASE WHEN x0 THEN x1 ELSE x2 END",
}
_MIRRORED = {Op.LESS: "x1 > x0", Op.LESS_EQUAL: "x1 >= x0"}
_JOINERS = {Op.AND: " AND ", Op.OR: " OR ", Op.SUM: " + "}

_PRODUCT = """CASE WHEN ABS(x1) > 1 AND ABS(x0) > 1.797e308 / GREATEST(ABS(x1), 1)
    THEN SIGN(x0) * SIGN(x1) * inf
    WHEN ABS(x0) < 5e-324 / NULLIF(LEAST(ABS(x1), 1), 0) THEN x0 * 0.0 * x1 ELSE x0 * x1 END"""
_SUM = """CASE WHEN SIGN(x0) = {0}SIGN(x1)
    AND GREATEST(ABS(x0), ABS(x1)) > 1.7976931348623157e308 - LEAST(ABS(x0), ABS(x1))
    THEN SIGN(x0) * inf ELSE x0 {1} x1 END"""
# These are for an engine that traps, where an operand may be near an end of the range of floats.
_WITHOUT_TRAPS = {
    Op.ADD: _SUM.format("", "+"),
    Op.SUBTRACT: _SUM.format("-", "-"),
    Op.MULTIPLY: _PRODUCT,
    Op.WEIGH: _PRODUCT,
    Op.DIVIDE: """CASE WHEN x1 = 0 THEN NULLIF(x0, 0) * inf
        WHEN ABS(x1) < 1 AND ABS(x0) > 1.797e308 * LEAST(ABS(x1), 1) THEN SIGN(x0) * SIGN(x1) * inf
        WHEN ABS(x0) < 5e-324 * GREATEST(ABS(x1), 1) THEN x0 * 0.0 / x1 ELSE x0 / x1 END""",
}


def templates(units: Sequence[Unit], dialect: Dialect) -> dict[Unit, exp.Expr]:
    """The template of each of the `units`, which come after their operands."""
    extreme: set[Unit] = set()
    logged = {unit.operands[0] for unit in units if unit.kind is Op.LOG}
    found = {}
    for unit in units:
        if dialect.traps and _may_be_extreme(unit, extreme):
            extreme.add(unit)
        if unit.kind is Op.CONSTANT:
            found[unit] = _constant(unit.payload, dialect)
        elif unit.kind is TEMPLATE:
            found[unit] = unit.payload
        else:
            template = _WITHOUT_TRAPS.get(unit.kind) if unit in extreme else None
            holes = map(hole, range(len(unit.operands)))
            found[unit] = dialect.fill(template or _template(unit, dialect, unit in logged), *holes)
    return found


def _may_be_extreme(unit: Unit, extreme: set[Unit]) -> bool:
    if unit.kind is Op.CONSTANT:
        size = abs(float(unit.payload))
        return 0 < size < 1e-100 or 1e100 < size < math.inf
    inherits = unit.sort != "bit" and not extreme.isdisjoint(unit.operands)
    return inherits or unit.kind in (Op.EXP, Op.POWER)


def _constant(value: float | bool, dialect: Dialect) -> exp.Expr:
    if isinstance(value, bool):
        return exp.Boolean(this=value)
    if math.isinf(value):
        return dialect.fill("inf" if value > 0 else "-inf")
    return exp.Null() if math.isnan(value) else number(value)


def _template(unit: Unit, dialect: Dialect, is_logged: bool) -> str:
    kind, first, last = unit.kind, unit.operands[0], unit.operands[-1]
    if kind in _JOINERS:
        return _JOINERS[kind].join(f"x{position}" for position in range(len(unit.operands)))
    if kind in (Op.MINIMUM, Op.MAXIMUM) and first.sort == last.sort == "degree":
        return dialect.minimum if kind is Op.MINIMUM else dialect.maximum
    if kind in _MIRRORED and first.kind is Op.CONSTANT:
        return _MIRRORED[kind]
    if kind is Op.EQUAL and first is last:
        return "x0 IS NOT NULL"
    if kind is Op.DIVIDE and last.kind is Op.CONSTANT and last.payload:
        return "x0 / x1"
    if kind is Op.DIVIDE and is_logged:
        # An infinite quotient is otherwise unknown, but infinite odds are the top of a sigmoid.
        return "CASE WHEN x1 = 0 THEN NULLIF(x0, 0) * inf ELSE x0 / x1 END"
    if (
        kind is Op.SELECT
        and unit.sort != "bit"
        and unit.operands[1].kind == last.kind is Op.CONSTANT
    ):
        # With no double among its values, a CASE would be of an exact type, and add differently.
        return "CASE WHEN x0 THEN CAST(x1 AS DOUBLE) ELSE x2 END"
    return _TEMPLATES[kind]
