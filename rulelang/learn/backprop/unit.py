"""The minimal rules of one logistic unit with inputs of 0 or 1.

Each input has a value that pushes the unit towards a level, and gains |weight| by taking it. A rule
is a set of inputs whose gains reach what is needed even if all the others push back. With the gains
in falling order, the search stops below a set that succeeds (success pruning) and beside one that
cannot (failure pruning), so every step leads to a rule. Sums are exact: gains are whole numbers.

The method is that of the article on minimal production rules that docs/backprop.md describes.

>>> [sorted(each) for each in minimal_sets([3, 2, 2], 4, "abc")]
[['a', 'b'], ['a', 'c'], ['b', 'c']]
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import accumulate, islice
from typing import NamedTuple, TypeVar

import numpy as np

from rulelang.base.decimals import TOLERANCE
from rulelang.errors import RulelangError, counted
from rulelang.learn.writing import at_least
from rulelang.rulebase import RuleBase, loads
from rulelang.syntax import tree
from rulelang.syntax.printer import WIDTH, print_expression, print_file
from rulelang.values.spelling import number_text

Label = TypeVar("Label")

MOST_RULES = 10_000
_MOST_COUNTED_INPUTS = 32
_MOST_DECIMAL_SCALE = 10**9
_RULES_PER_CHUNK = 1_000


def minimal_sets(
    gains: Sequence[int], needed: int, labels: Sequence[Label]
) -> Iterator[tuple[Label, ...]]:
    """The labels of each set whose gains reach `needed`, and of which no part does."""
    if needed <= 0:
        yield ()
        return
    order = sorted(range(len(gains)), key=lambda i: -gains[i])
    falling = [gains[i] for i in order]
    singles = [(labels[i],) for i in order]
    remaining = [*accumulate(reversed(falling), initial=0)][::-1]
    stack: list[tuple[tuple[Label, ...], int, int]] = [((), 0, needed)]
    while stack:
        chosen, at, short = stack.pop()
        while remaining[at] >= short:
            gain = falling[at]
            if gain >= short:
                yield chosen + singles[at]
            else:
                if remaining[at + 1] >= short:
                    stack.append((chosen, at + 1, short))
                chosen += singles[at]
                short -= gain
            at += 1


def count_minimal_sets(gains: Sequence[int], needed: int) -> int:
    """By meeting in the middle: a set is minimal if it falls short without its smallest gain."""
    if needed <= 0 or needed > sum(gains):
        return int(needed <= 0)
    kind = np.int64 if sum(gains) < 2**62 else object
    larger, smaller = np.zeros(1, kind), np.zeros(1, kind)
    count = 0
    for gain in sorted(gains, reverse=True):
        below = np.searchsorted(larger, needed - smaller)
        count += int(np.sum(below - np.searchsorted(larger, needed - gain - smaller)))
        larger, smaller = np.sort(np.concatenate([smaller, smaller + gain]), kind="stable"), larger
    return count


class Side(NamedTuple):
    """What it takes to be `high`, or `low`: inputs at their `values` that gain what is `needed`."""

    name: str
    values: tuple[int, ...]
    needed: int


class Unit:
    """`high` where sigmoid(threshold + weights · inputs) > level, and `low` where < 1 − level."""

    def __init__(self, weights: Sequence[float], threshold: float, level: float = 0.9) -> None:
        try:
            *self.weights, self.threshold, self.level = map(float, [*weights, threshold, level])
        except (TypeError, ValueError, OverflowError):
            raise RulelangError("the weights, threshold and level must be numbers") from None
        if not self.weights or not all(map(math.isfinite, [*self.weights, self.threshold])):
            raise RulelangError("a unit needs a finite threshold, and one or more finite weights")
        if not 0.5 <= self.level < 1:
            raise RulelangError(f"the level must be at least 0.5 and below 1, not {level}")
        # The numbers are read as decimals, so that 0.1 + 0.2 - 0.3 is 0.
        exact = [Fraction(repr(weight)) for weight in self.weights]
        self._scale = math.lcm(*(weight.denominator for weight in exact))
        self.gains = [int(abs(weight) * self._scale) for weight in exact]
        edge = Fraction(math.log(self.level / (1 - self.level)))

        def side(name: str, sign: int) -> Side:
            worst = sign * Fraction(repr(self.threshold))
            worst += sum(sign * w for w in exact if sign * w < 0)
            values = tuple(int(sign * weight > 0) for weight in exact)
            return Side(name, values, math.floor((edge - worst) * self._scale) + 1)

        self.sides = (side("high", 1), side("low", -1))

    def rules(self) -> Iterator[tuple[str, tuple[tuple[int, int], ...]]]:
        """Streams each minimal rule as `high` or `low`, and pairs of an input's index and value."""
        for name, values, needed in self.sides:
            for pairs in minimal_sets(self.gains, needed, list(enumerate(values))):
                yield name, pairs

    def count(self) -> int | None:
        """The number of minimal rules; None if there are too many inputs to count quickly."""
        gains = [gain for gain in self.gains if gain]
        if len(gains) > _MOST_COUNTED_INPUTS:
            return None
        return sum(count_minimal_sets(gains, side.needed) for side in self.sides)

    def excess(self, most_rules: int) -> str | None:
        """A message if there are more minimal rules than `most_rules`, or else None."""
        count = self.count()
        if count is None and next(islice(self.rules(), most_rules, None), None):
            found = f"more than {counted(most_rules, 'minimal rule')}"
        elif count is not None and count > most_rules:
            found = counted(count, "minimal rule")
        else:
            return None
        return f"the unit has {found}; the equivalent `at least` rules stand in their place"

    def text(self, excess: str | None = None) -> Iterator[str]:
        """Streams the rule file, which has `at least` rules if an `excess` is given."""
        level, threshold = number_text(self.level), number_text(self.threshold)
        yield f"# One unit, with the threshold {threshold} and the level {level}.\n"
        yield f"# {excess.capitalize()}.\n\n" if excess else "\n"
        names = [tree.Name(f"i{i + 1}") for i in range(len(self.gains))]
        bit = tree.Values((tree.Literal(0.0), tree.Literal(1.0)))
        levels = tree.Values(tuple(tree.Name(side.name) for side in self.sides))
        inputs = (tree.Declaration("input", name, bit) for name in names)
        output = tree.Declaration("output", tree.Name("output"), levels)
        yield print_file(tree.File((*inputs, output))) + "\n"
        reachable = [side for side in self.sides if side.needed <= sum(self.gains)]
        if not reachable:
            yield _printed(tree.Literal(False), "high")  # An output must have a rule.
        for side in reachable:
            tests = [
                tree.Infix(("=",), (name, tree.Literal(float(value))))
                for name, value in zip(names, side.values, strict=True)
            ]
            if side.needed <= 0:
                yield _printed(tree.Literal(True), side.name)
            elif excess:
                yield _printed(self._at_least(tests, side.needed), side.name)
            else:
                lines = self._lines(tests, side)
                while chunk := "".join(islice(lines, _RULES_PER_CHUNK)):
                    yield chunk

    def _lines(self, tests: Sequence[tree.Expression], side: Side) -> Iterator[str]:
        """Each rule's text. The tests are printed once, as a tree for each rule would be slow."""
        texts = list(map(print_expression, tests))
        opening, closing = _printed(tree.Literal(True), side.name).split(" true ")
        for chosen in minimal_sets(self.gains, side.needed, range(len(tests))):
            parts = [texts[i] for i in sorted(chosen)]
            line = f"{opening} {' and '.join(parts)} {closing}"
            if len(line) > WIDTH + 1:
                line = f"{opening} " + "\n  and ".join(parts) + f"\n  {closing}"
            yield line

    def _at_least(self, tests: Sequence[tree.Expression], needed: int) -> tree.Expression:
        """An `at least` condition, with whole weights unless they would be too long."""
        scale = 1 if self._scale <= _MOST_DECIMAL_SCALE else self._scale
        terms = [(test, gain / scale) for test, gain in zip(tests, self.gains, strict=True) if gain]
        # `at least` forgives a rounding error, which must not carry a sum over the level.
        allowance = 0.0 if needed * TOLERANCE < 0.5 else 2 * TOLERANCE
        return at_least(needed / scale * (1 + allowance), terms)


def _printed(condition: tree.Expression, level: str) -> str:
    conclusion = tree.Assignment(tree.Name("output"), tree.Name(level))
    return print_file(tree.File((tree.Rule((tree.Branch(condition, (conclusion,)),)),)))


def extract_unit(
    weights: Sequence[float], threshold: float, level: float = 0.9, most_rules: int = MOST_RULES
) -> RuleBase:
    """The minimal rules that make `output` `high` or `low`, from inputs `i1`, `i2`... of 0 or 1.

    Args:
        weights: The weight of each input.
        threshold: What the unit adds to its sum.
        level: The unit is `high` above this, and `low` below 1 minus this.
        most_rules: Past this many rules, the equivalent `at least` rules are written instead.

    Returns:
        The rules, loaded from their own text.
    """
    unit = Unit(weights, threshold, level)
    return loads("".join(unit.text(unit.excess(most_rules))), name="<extracted>")
