"""Divides a column's rows into bins, and builds the tests that tell the bins apart.

Every learner gets its tests here, so all treat blanks, special codes and columns of 0 and 1 alike.
The bins are a number's intervals, then its special codes or a category's values, then the blank.

>>> months = Attribute("months", np.array([3, 40, -9, np.nan]), special=(-9.0,))
>>> bins = Bins(months, cuts=[12.0])
>>> bins.of_rows.tolist()
[0, 1, 2, 3]
>>> bins.below(1)
Test(name='months', operator='<', operand=12.0, excluded=(-9.0,))
>>> bins.below(1).holds(months).tolist()
[True, False, False, False]
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.encoding import Attribute
from rulelang.values import Value

RAMPS = ("up", "down")
_PAIRS = {"<": ">=", "!=": "=", "not in": "in", "known": "unknown", "down": "up"}
_OPPOSITES = _PAIRS | {positive: negative for negative, positive in _PAIRS.items()}


class Test(NamedTuple):
    """One test of one column.

    The operator is `<` or `>=` with a threshold, `=` or `!=` with a value, `in` or `not in` with a
    tuple of values, `up` or `down` with the two ends of a ramp, or `unknown` or `known` alone.
    """

    name: str
    operator: str
    operand: Value | tuple[Value, ...] | None = None
    excluded: tuple[float, ...] = ()
    """The special codes that fail the test, although as quantities they would pass."""

    @classmethod
    def among(cls, name: str, values: Sequence[Value], chosen: Collection[Value]) -> "Test":
        """`in` the chosen values, or `not in` the others if those are fewer."""
        negated = 2 * len(chosen) > len(values)
        listed = tuple(value for value in values if (value in chosen) != negated)
        return cls(name, "not in" if negated else "in", listed)

    def holds(self, attribute: Attribute) -> Column:
        """For each row, whether a crisp test is true. On an empty cell only `unknown` is."""
        data, operand = attribute.data, self.operand
        if self.operator in ("unknown", "known"):
            return attribute.known == (self.operator == "known")
        if self.operator in ("<", ">="):
            passes = data < operand if self.operator == "<" else data >= operand
            return passes & ~np.isin(data, self.excluded) if self.excluded else passes
        wanted = operand if isinstance(operand, tuple) else (operand,)
        if attribute.values is None:
            listed = np.isin(data, np.array(wanted))
        else:
            listed = np.array([*(value in wanted for value in attribute.values), False])[data]
        return ~listed & attribute.known if self.operator in ("!=", "not in") else listed

    def degree(self, attribute: Attribute) -> Column:
        """For each row, how far the test is true, from 0 to 1."""
        if self.operator not in RAMPS or not isinstance(self.operand, tuple):
            return self.holds(attribute).astype(np.float64)
        low, high = map(float, self.operand)
        clipped = attribute.data.clip(low, high)
        degrees = (clipped - low if self.operator == "up" else high - clipped) / (high - low)
        if self.excluded:
            degrees[np.isin(attribute.data, self.excluded)] = 0
        return np.fmax(degrees, 0)  # type: ignore[no-any-return]

    def opposite(self) -> "Test":
        """The test that holds where this one fails, apart from blanks and special codes."""
        return Test(self.name, _OPPOSITES[self.operator], self.operand)

    def positive(self) -> "Test":
        """The form whose `rate` serves both this test and its opposite."""
        if self.operand is False:
            return Test(self.name, "=", True)
        is_negative = self.operator in _PAIRS and self.operator not in RAMPS
        return self.opposite() if is_negative and not self.excluded else self


class Bins:
    """One attribute's bins. `cuts` are the rising thresholds between a number's intervals."""

    def __init__(self, attribute: Attribute, cuts: Sequence[float] = ()) -> None:
        self.attribute, self.cuts, self.name = attribute, list(cuts), attribute.name
        self.intervals = len(cuts) + 1 if attribute.numeric else 0
        self.values: Sequence[Value] = attribute.values or attribute.special
        """The values that have a bin each, after the intervals."""
        self.blank = self.intervals + len(self.values)
        """The last bin, which holds the empty cells."""

    @cached_property
    def of_rows(self) -> Column:
        """Each row's bin."""
        data = bins = self.attribute.data
        if self.attribute.numeric:
            bins = np.searchsorted(self.cuts, data, "right")
            for position, code in enumerate(self.values, self.intervals):
                bins[data == code] = position
        return np.where(self.attribute.known, bins, self.blank).astype(
            np.min_scalar_type(self.blank)
        )

    @cached_property
    def is_flag(self) -> bool:
        """Whether the quantities are all 0 or 1. A direction needs thresholds, so it has none."""
        numbers = self.attribute.quantities
        is_binary = len(self.cuts) == 1 and np.isin(numbers[~np.isnan(numbers)], (0, 1)).all()
        return bool(is_binary and not self.attribute.direction)

    def at_least(self, interval: int) -> Test:
        """The test for this interval and those above it."""
        if self.is_flag:
            return Test(self.name, "=", 1.0)
        return self.of_quantities(">=", self.cuts[interval - 1])

    def below(self, interval: int) -> Test:
        """The test for the intervals below this one."""
        if self.is_flag:
            return Test(self.name, "=", 0.0)
        return self.of_quantities("<", self.cuts[interval - 1])

    def of_quantities(self, operator: str, operand: float | tuple[float, float]) -> Test:
        """A threshold or a ramp that no special code passes."""
        test, codes = Test(self.name, operator, operand), np.array(self.attribute.special)
        if not len(codes):
            return test
        passing = codes[test.degree(Attribute(self.name, codes)) > 0]
        return test._replace(excluded=tuple(passing.tolist()))

    def value(self, position: int) -> Test:
        """The test for the bin of one value or special code, or for the blank."""
        if position == self.blank:
            return Test(self.name, "unknown")
        return Test(self.name, "=", self.values[position - self.intervals])

    def tests(self, most_values: int) -> list[Test]:
        """Both sides of each cut, each special code or common value, and the blank if it occurs."""
        tests = [side(i) for i in range(1, self.intervals) for side in (self.at_least, self.below)]
        sizes = np.bincount(self.of_rows, minlength=self.blank + 1)
        commonest = np.argsort(-sizes[self.intervals : -1], kind="stable")[:most_values]
        positions = [*np.sort(commonest + self.intervals).tolist(), self.blank]
        return tests + [self.value(position) for position in positions if sizes[position]]
