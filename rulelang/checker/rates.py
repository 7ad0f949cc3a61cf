"""Finds the stated rate of each test that a probabilistic rule may have to estimate."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from rulelang.base.decimals import same_number
from rulelang.checker.keys import Keys
from rulelang.checker.program import (
    Comparison,
    Constant,
    Expression,
    Let,
    Query,
    Read,
    Variable,
    tests_in,
)
from rulelang.checker.report import Report

_OPPOSITE = {"<": ">=", ">=": "<", ">": "<=", "<=": ">"}


def find_rates(
    stated: Sequence[tuple[Expression, Constant]],
    variables: Mapping[str, Variable],
    lets: Mapping[str, Let],
    keys: Keys,
    report: Report,
) -> dict[Expression, float]:
    if not stated:
        return {}
    by_key: dict[str, tuple[float, Constant]] = {}
    for condition, p in stated:
        rate = float(p.value)
        for key, figure in zip(_both_ways(condition, keys), (rate, 1 - rate), strict=False):
            earlier, origin = by_key.setdefault(key, (figure, p))
            if not same_number(earlier, figure, scale=1.0):
                message = f"this rate contradicts {origin.span.place}, which is of the same test"
                report.error("contradiction", p.span, message, "remove one of them")
    believed = [rule for each in variables.values() if each.priors for rule in each.rules]
    conditions = [rule.condition for rule in believed] + [let.value for let in lets.values()]
    rates = {
        test: by_key[keys.of(test)][0]
        for condition in conditions
        for test in tests_in(condition)
        if keys.of(test) in by_key
    }
    for variable in variables.values():
        weighted = (rule.condition for rule in variable.rules if "evidence" in rule.options)
        tests = (test for condition in weighted for test in tests_in(condition))
        _warn_of_unrated((test for test in tests if test not in rates), variable, lets, report)
    return rates


def _both_ways(condition: Expression, keys: Keys) -> list[str]:
    """The keys of a test and of its opposite."""
    if isinstance(condition, Comparison) and condition.operator in _OPPOSITE:
        opposite = replace(condition, operator=_OPPOSITE[condition.operator])
        return [keys.of(condition), keys.of(opposite)]
    return [keys.of(condition)]


def _warn_of_unrated(
    tests: Iterable[Expression], variable: Variable, lets: Mapping[str, Let], report: Report
) -> None:
    for test in tests:
        if isinstance(test, Read | Query):
            always_decided = isinstance(test, Query) and test.operator == "absent"
            if always_decided or test.name in lets or variable.as_given.get(test.name):
                continue
        if not isinstance(test, Constant):
            message = "this test has no rate, so its rule adds nothing while it is undecided"
            hint = f"say how often it holds, as in 'rate {test.span.text} p=0.3'"
            report.warn("no-rate", test.span, message, hint)
