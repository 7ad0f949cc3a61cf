"""A rule base to tune, for someone who has only a table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import CaseError
from rulelang.learn.bins import Test
from rulelang.learn.encoding import Attribute, encode
from rulelang.learn.writing import Writer, rule_base
from rulelang.rulebase import RuleBase
from rulelang.syntax import tree


def starting_rules(table: dict[str, Any], target: str, y: Column) -> RuleBase:
    """A Sugeno rule for each set and each category, with its constant from least squares."""
    columns = encode(table).attributes
    if not any(each.numeric for each in columns):
        raise CaseError("no column holds numbers that vary, so there are no fuzzy sets to tune")
    writer = Writer([*table, target])
    inputs, tests, degrees = [], [], []
    for each in columns:
        filled = each.filled()
        inputs.append(writer.declaration("input", filled))
        for test, degree in _tests_of(filled, writer):
            tests.append(test)
            degrees.append(degree)
    shares = np.array(degrees) / len(columns)
    ridge = np.eye(len(tests)) / len(columns) ** 2
    constants = y.mean() + np.linalg.solve(shares @ shares.T + ridge, shares @ (y - y.mean()))
    rules = [
        writer.rule(test, target, constant)
        for test, constant in zip(tests, _rounded(constants), strict=True)
    ]
    heading = ["Fuzzy rules for each column; the result is their weighted average."]
    return rule_base(heading, [*inputs, writer.declaration("output", Attribute(target, y))], rules)


def _tests_of(column: Attribute, writer: Writer) -> Iterator[tuple[tree.Expression, Column]]:
    """Tests whose degrees add up to 1 in every row."""
    for value in column.values or ():
        test = Test(column.name, "=", value)
        yield writer.test(test), test.degree(column)
    if column.numeric:
        low, high = column.data.min(), column.data.max()
        corners = _rounded(np.linspace(low, high if high > low else low + max(1, abs(low)), 3))
        shapes = {"down": corners[:2], "tri": corners, "up": corners[1:]}
        for heights, (form, numbers) in zip(np.eye(3), shapes.items(), strict=True):
            shape = tree.Call(form, tuple(map(writer.value, numbers)))
            condition = tree.Infix(("is",), (tree.Name(column.name), shape))
            yield condition, np.interp(column.data, corners, heights)


def _rounded(numbers: Column) -> list[float]:
    """To about a thousandth of their spread."""
    places = 3 - int(np.floor(np.log10(np.ptp(numbers) or abs(numbers[0]) or 1.0)))
    return [round(each, places) for each in numbers.tolist()]
