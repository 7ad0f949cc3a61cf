"""What each kind of unit computes, as Python on floats."""

import math
from collections.abc import Callable
from functools import cache, reduce
from operator import add
from typing import Any

from rulelang.arithmetic import cos, divide, log, power, sin
from rulelang.decimals import nearest_decimal

OPERATIONS = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "weigh": "{0} * {1}",
    "divide": "{0} / {1} if {1} else divide({0}, {1})",
    "power": "power({0}, {1})",
    "minimum": "{0} if {0} < {1} or {0} != {0} else {1}",
    "maximum": "{0} if {0} > {1} or {0} != {0} else {1}",
    "absolute": "abs({0})",
    "floor": "{0} // 1.0 if {0} - {0} == 0.0 else {0}",
    "sqrt": "plain_sqrt({0}) if {0} >= 0.0 else nan",
    "exp": "inf if {0} > 709.782712893384 else plain_exp({0})",
    "log": "plain_log({0}) if {0} > 0.0 else log({0})",
    "sin": "sin({0})",
    "cos": "cos({0})",
    "finite": "{0} if {0} - {0} == 0.0 else nan",
    "decimal": "nearest_decimal({0}, {1})",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "equal": "{0} == {1}",
    "not": "not {0}",
    "select": "{1} if {0} else {2}",
    "index": "truncate({0})",
}
"""Each fixed-arity kind of unit as a Python expression over floats."""

NAMESPACE: dict[str, Any] = {
    "plain_exp": math.exp,
    "plain_log": math.log,
    "plain_sqrt": math.sqrt,
    "truncate": math.trunc,
    "nan": math.nan,
    "inf": math.inf,
    **{function.__name__: function for function in (divide, power, log, sin, cos, nearest_decimal)},
}
"""The names that those expressions use."""


@cache
def operation(kind: str) -> Callable[..., Any]:
    """A kind of unit as a function of its operands' values."""
    if kind in _VARIADIC:
        return _VARIADIC[kind]
    body = OPERATIONS[kind].format("a", "b", "c")
    return eval(f"lambda a, b=None, c=None: {body}", dict(NAMESPACE))  # type: ignore[no-any-return]


_VARIADIC: dict[str, Callable[..., Any]] = {
    "and": lambda *bits: all(bits),
    "or": lambda *bits: any(bits),
    "sum": lambda *terms: reduce(add, terms),
    "greatest": lambda *degrees: max(degrees),
}
