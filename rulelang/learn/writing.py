"""Builds the syntax trees that learners emit, and loads them from the one printer's text."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import printable
from rulelang.learn.encoding import Attribute
from rulelang.rulebase import RuleBase, loads
from rulelang.syntax import tree
from rulelang.syntax.printer import print_file
from rulelang.syntax.words import HEDGES, is_plain
from rulelang.values import Value

_MOST_LISTED = 50
_GRADES = {"up": (0, 1), "down": (1, 0)}


class Test(NamedTuple):
    """`<` or `>=` a threshold; `=` or `!=` a value; `in` or `not in` a tuple of values.

    Also `unknown`, `known`, and the graded `up` and `down`, between two numbers.
    """

    name: str
    operator: str
    operand: Value | tuple[Value, ...] | None = None

    @classmethod
    def among(cls, name: str, values: Sequence[Value], chosen: Collection[Value]) -> "Test":
        """`in` the chosen values, or `not in` the others if those are fewer."""
        negated = 2 * len(chosen) > len(values)
        listed = tuple(value for value in values if (value in chosen) != negated)
        return cls(name, "not in" if negated else "in", listed)

    def holds(self, attribute: Attribute) -> Column:
        """For each row, whether the test is true. On an empty cell only `unknown` is."""
        data, operand = attribute.data, self.operand
        if self.operator in ("unknown", "known"):
            return attribute.known == (self.operator == "known")  # type: ignore[no-any-return]
        if self.operator in ("<", ">="):
            return data < operand if self.operator == "<" else data >= operand
        wanted = operand if isinstance(operand, tuple) else (operand,)
        listed = (
            wanted
            if attribute.values is None
            else [i for i, v in enumerate(attribute.values) if v in wanted]
        )
        return (
            np.isin(data, np.array(listed), invert=self.operator in ("!=", "not in"))
            & attribute.known
        )

    def degree(self, attribute: Attribute) -> Column:
        """As `holds`, from 0 to 1."""
        if self.operator not in _GRADES or not isinstance(self.operand, tuple):
            return self.holds(attribute).astype(np.float64)
        ends = np.array(self.operand, float)
        return np.nan_to_num(np.interp(attribute.data, ends, _GRADES[self.operator]))

    def positive(self) -> "Test":
        """The one form that stands for a test and for its opposite."""
        if self.operand is False:
            return Test(self.name, "=", True)
        opposites = {"<": ">=", "!=": "=", "not in": "in"}
        return self._replace(operator=opposites.get(self.operator, self.operator))


class Writer:
    """Quotes a value only where it could be taken for one of `names`, the file's variables."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {*names, *HEDGES}

    def value(self, value: Value) -> tree.Name | tree.Literal:
        if isinstance(value, str) and is_plain(value) and value not in self._names:
            return tree.Name(value)
        return tree.Literal(value if isinstance(value, str | bool) else float(value))

    def declaration(
        self, role: str, attribute: Attribute, closed: bool = False, **options: Value
    ) -> tree.Declaration:
        """An input is open, so that new data is not refused; pass `closed` for an output."""
        domain: tree.Name | tree.Values
        if attribute.values is None:
            domain = tree.Name("number")
        elif all(isinstance(value, bool) for value in attribute.values):
            domain = tree.Name("bool")
        else:
            domain = tree.Values(tuple(map(self.value, attribute.values)), open=not closed)
        if attribute.default is not None:
            options["default"] = attribute.default
        return tree.Declaration(role, tree.Name(attribute.name), domain, self.options(**options))

    def test(self, test: Test) -> tree.Expression:
        name, operator, operand = tree.Name(test.name), test.operator, test.operand
        if operand is None:
            unknown = tree.Literal(None)
            right = tree.Prefix("not", unknown) if operator == "known" else unknown
            return tree.Infix(("is",), (name, right))
        if isinstance(operand, tuple) and operator in _GRADES:
            return tree.Infix(("is",), (name, tree.Call(operator, tuple(map(self.value, operand)))))
        if isinstance(operand, tuple) and len(operand) > 1:
            return tree.In(name, tree.Values(tuple(map(self.value, operand))), operator == "not in")
        if isinstance(operand, tuple):
            operator, operand = "!=" if operator == "not in" else "=", operand[0]
        if isinstance(operand, bool):
            return name if operand == (operator == "=") else tree.Prefix("not", name)
        return tree.Infix((operator,), (name, self.value(operand)))

    def all_of(self, tests: Sequence[Test]) -> tree.Expression:
        return joined("and", list(map(self.test, tests)))

    def conclusion(self, name: str, value: Value) -> tree.Assignment:
        return tree.Assignment(tree.Name(name), self.value(value))

    def options(self, **options: Value) -> tuple[tree.Assignment, ...]:
        return tuple(self.conclusion(key, value) for key, value in options.items())

    def rule(
        self, condition: tree.Expression, name: str, value: Value, **options: Value
    ) -> tree.Rule:
        return tree.Rule(
            (tree.Branch(condition, (self.conclusion(name, value),), self.options(**options)),)
        )

    def priors(
        self,
        target: Attribute,
        shares: Sequence[float] | Column,
        digits: int,
        biases: Sequence[float] = (),
    ) -> list[tree.Statement]:
        """The commonest value needs none: it has the remainder, and biases are counted from it."""
        commonest = int(np.argmax(shares))
        statements: list[tree.Statement] = []
        for code, value in enumerate(target.values or ()):
            options = {"p": significant(shares[code], digits)}
            if biases and (bias := round(biases[code] - biases[commonest], 2)):
                options["bias"] = bias
            if code != commonest:
                conclusion = self.conclusion(target.name, value)
                statements.append(tree.Prior(conclusion, self.options(**options)))
        return statements

    def rate(self, test: Test, p: float) -> tree.Rate:
        return tree.Rate(self.test(test), self.options(p=p))


def significant(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def joined(operator: str, parts: Sequence[tree.Expression]) -> tree.Expression:
    """The `and` or the `or` of any number of conditions."""
    if len(parts) < 2:
        return parts[0] if parts else tree.Literal(operator == "and")
    return tree.Infix((operator,) * (len(parts) - 1), tuple(parts))


def at_least(needed: float, terms: Sequence[tuple[tree.Expression, float]]) -> tree.AtLeast:
    weights = (None if weight == 1 else tree.Literal(float(weight)) for _, weight in terms)
    return tree.AtLeast(tree.Literal(float(needed)), tuple(t for t, _ in terms), tuple(weights))


def rule_base(heading: Sequence[str], *paragraphs: Sequence[tree.Statement]) -> RuleBase:
    """`heading` becomes the comment at the top, and a blank line parts the paragraphs."""
    statements = [each for paragraph in paragraphs for each in paragraph]
    files = (tuple(_abridged(each, statements) for each in paragraph) for paragraph in paragraphs)
    comment = "".join(f"# {printable(line)}\n" for line in heading)
    parts = [comment, *(print_file(tree.File(each)) for each in files)]
    return loads("\n".join(part for part in parts if part), name="<learned>")


def _abridged(node: tree.Statement, statements: Sequence[tree.Statement]) -> tree.Statement:
    """An open input with very many values lists only those that are named, unless it has priors."""
    if not (isinstance(node, tree.Declaration) and isinstance(domain := node.domain, tree.Values)):
        return node
    if not domain.open or len(domain.members) <= _MOST_LISTED:
        return node
    if any(isinstance(s, tree.Prior) and s.conclusion.name == node.name for s in statements):
        return node
    named = {option.value for option in node.options}
    rules = (each for each in statements if isinstance(each, tree.Rule))
    pending = [branch.condition for rule in rules for branch in rule.branches if branch.condition]
    while pending:
        pending += (parts := tree.children(pending.pop()))
        if parts[:1] == (node.name,):
            named.update(parts)
    members = tuple(each for each in domain.members if each in named)
    return replace(node, domain=replace(domain, members=members or domain.members[:1]))
