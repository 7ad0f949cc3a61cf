"""Checks a fuzzy set's shape, and that it fits its variable's range."""

import math

from rulelang.base import arithmetic
from rulelang.base.decimals import DEGREE_TOLERANCE
from rulelang.checker.program import Constant, FuzzySet
from rulelang.checker.report import Report
from rulelang.errors import Span, listing, suggestion
from rulelang.fuzzy.shapes import FORMS, has_area
from rulelang.syntax import tree
from rulelang.values import Range

_NEGLIGIBLE = 1e-12


def finite_number(node: tree.Expression, report: Report, what: str) -> Constant:
    if not isinstance(node, tree.Literal) or not isinstance(node.value, float):
        message = f"{what} must be a plain number, not {node.span.text}"
        raise report.error("wrong-type", node.span, message, "write a number such as 2.5")
    if not math.isfinite(node.value):
        message = f"{node.span.text[:40]} is too large to be a finite number"
        raise report.error("not-finite", node.span, message, "numbers end near 1e308")
    return Constant(node.value, node.span)


def fuzzy_set(call: tree.Call, label: str | None, within: Range, report: Report) -> FuzzySet:
    form = FORMS.get(call.function)
    if form is None:
        hint = suggestion(call.function, FORMS, f"the shapes are {listing(FORMS, 20)}")
        raise report.error(
            "unknown-function", call.span, f"no shape is called '{call.function}'", hint
        )
    usage = f"the form is {call.function}({form.parameters})"
    if not form.takes(len(call.arguments)):
        message = f"'{call.function}' cannot take {len(call.arguments)} numbers"
        raise report.error("bad-set", call.span, message, usage)
    numbers = tuple(finite_number(each, report, "a set's vertex") for each in call.arguments)
    if fault := form.fault([float(number.value) for number in numbers]):
        raise report.error("bad-set", call.span, f"{call.span.text} is not a set: {fault}", usage)
    checked = FuzzySet(call.function, numbers, (), label, call.span)
    check_fit(checked, within, call.span, report)
    return checked


def check_fit(checked: FuzzySet, within: Range, span: Span, report: Report) -> None:
    shape, name = checked.shape, f"'{checked.label}'" if checked.label else span.text
    low, high = max(within.low, -1e300), min(within.high, 1e300)
    # Under `not`, the top of a vertical edge is only approached.
    beside = (math.nextafter(x, end) for x in shape.landmarks() for end in (low, high))
    if shape.peak(arithmetic, low, high) < _NEGLIGIBLE and not (
        "not" in checked.hedges
        and any(
            low < x < high and shape.membership(arithmetic, x) > DEGREE_TOLERANCE for x in beside
        )
    ):
        message = f"the set {name} lies wholly outside {within}"
        raise report.error("set-outside-range", span, message, "move the set or widen the range")
    if not has_area(shape, low, high):
        hint = "it holds at one point only; move its vertices apart"
        report.warn("no-area", span, f"the set {name} has no area", hint)
