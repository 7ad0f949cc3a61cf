"""The operators that a fuzzy variable's options choose between."""

from collections.abc import Callable
from typing import Any, TypeAlias

from rulelang.base.arithmetic import Arithmetic

Operator: TypeAlias = Callable[[Arithmetic, Any, Any], Any]
_NOISE = 1e-13


def _hamacher(xp: Arithmetic, a: Any, b: Any) -> Any:
    return xp.divide(a * b, xp.maximum(a + b * (1.0 - a), 1e-300))


def _hamacher_sum(xp: Arithmetic, a: Any, b: Any) -> Any:
    # As odds the degrees add up; written so, very small ones are kept.
    odds = a * (1.0 - b) + b * (1.0 - a)
    return xp.where(xp.maximum(a, b) < 1.0, _share(xp, odds, (1.0 - a) * (1.0 - b)), 1.0)


def _excess(xp: Arithmetic, a: Any, b: Any) -> Any:
    """a + b - 1, or 0. Degrees that add up to 1 but for rounding must not fire a rule."""
    least = xp.minimum(a, b)
    excess = least - (1.0 - xp.maximum(a, b))
    return xp.where(excess > xp.minimum(least * 0.5, _NOISE), excess, 0.0)


def _share(xp: Arithmetic, part: Any, rest: Any) -> Any:
    return xp.divide(part, xp.maximum(part + rest, 1e-300))


OPERATORS: dict[str, Operator] = {
    "min": lambda xp, a, b: xp.minimum(a, b),
    "max": lambda xp, a, b: xp.maximum(a, b),
    "product": lambda xp, a, b: a * b,
    "sum": lambda xp, a, b: a + b,
    # Written so, it gives exactly 1 when either side is 1, and keeps very small degrees.
    "probor": lambda xp, a, b: a + b * (1.0 - a),
    "bounded_difference": _excess,
    "bounded_sum": lambda xp, a, b: xp.minimum(a + b, 1.0),
    "einstein_product": lambda xp, a, b: xp.divide(a * b, 1.0 + (1.0 - a) * (1.0 - b)),
    "einstein_sum": lambda xp, a, b: xp.minimum(xp.divide(a + b, 1.0 + a * b), 1.0),
    "hamacher_product": _hamacher,
    "hamacher_sum": _hamacher_sum,
    "drastic_product": lambda xp, a, b: xp.where(xp.maximum(a, b) < 1.0, 0.0, xp.minimum(a, b)),
    "drastic_sum": lambda xp, a, b: xp.where(xp.minimum(a, b) > 0.0, 1.0, xp.maximum(a, b)),
    "nilpotent_min": lambda xp, a, b: xp.where(_excess(xp, a, b) > 0.0, xp.minimum(a, b), 0.0),
    "nilpotent_max": lambda xp, a, b: xp.where(a + b < 1.0 - _NOISE, xp.maximum(a, b), 1.0),
}

_PRODUCTS = ("min", "product", "bounded_difference", "einstein_product", "hamacher_product")
_SUMS = ("max", "probor", "bounded_sum", "einstein_sum", "hamacher_sum")
CLASSIC_IMPLICATIONS = ("min", "product")
"""Clipping and scaling, which the closed forms rest on."""
WEIGHTED = ("weighted_sum", "tsukamoto")
"""The defuzzifiers that weigh a number from each rule, and so can leave the variable's range."""

CHOICES = {
    "and": (*_PRODUCTS, "drastic_product", "nilpotent_min"),
    "or": (*_SUMS, "drastic_sum", "nilpotent_max"),
    "implication": _PRODUCTS,
    "aggregation": ("max", "sum", *_SUMS[1:]),
    "defuzzify": ("centroid", "bisector", "mom", "som", "lom", *WEIGHTED),
    "chain": ("value", "strength"),
}
"""Each option's values; the first is the default."""
