"""Builds the syntax trees that learners emit, and loads them from the one printer's text."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import printable
from rulelang.learn.bins import RAMPS, Test
from rulelang.learn.encoding import Attribute
from rulelang.rulebase import RuleBase, loads
from rulelang.syntax import tree
from rulelang.syntax.printer import print_file
from rulelang.syntax.words import HEDGES, is_plain
from rulelang.values import Value
from rulelang.values.date import day_of
from rulelang.values.spelling import MISSING, fold

_MOST_LISTED = 50
_COMMENT_WIDTH = 98
_DAY_PLACES = 6


class Writer:
    """Builds statements.

    Args:
        names: The file's variables. A value with such a name is quoted.
        attributes: The columns, so that those of dates have their numbers written as dates.
    """

    def __init__(self, names: Iterable[str], attributes: Iterable[Attribute] = ()) -> None:
        self._names = {*names, *HEDGES}
        self._dates = {each.name for each in attributes if each.is_date}

    def value(self, value: Value) -> tree.Name | tree.Literal:
        if isinstance(value, str) and is_plain(value) and value not in self._names:
            return tree.Name(value)
        return tree.Literal(value if isinstance(value, str | bool) else float(value))

    def _value_of(self, name: str, value: Value) -> tree.Expression:
        if name not in self._dates:
            return self.value(value)
        return tree.Literal(day_of(float(value)))

    def declaration(
        self, role: str, attribute: Attribute, closed: bool = False, **options: Value
    ) -> tree.Declaration:
        """An input is open, so that new data is not refused; pass `closed` for an output."""
        domain: tree.Name | tree.Values
        if attribute.values is None:
            domain = tree.Name("date" if attribute.is_date else "number")
        elif all(isinstance(value, bool) for value in attribute.values):
            domain = tree.Name("bool")
        else:
            domain = tree.Values(tuple(map(self.value, attribute.values)), open=not closed)
        default = options.pop("default", None) if attribute.default is None else attribute.default
        written = self.options(**options)
        if default is not None:
            value = self._value_of(attribute.name, default)
            written += (tree.Assignment(tree.Name("default"), value),)
        return tree.Declaration(role, tree.Name(attribute.name), domain, written)

    def test(self, test: Test) -> tree.Expression:
        name, operator, operand = tree.Name(test.name), test.operator, test.operand
        if test.excluded:
            return self.all_of(
                [test._replace(excluded=()), Test(test.name, "not in", test.excluded)]
            )
        if operand is None:
            unknown = tree.Literal(None)
            right = tree.Prefix("not", unknown) if operator == "known" else unknown
            return tree.Infix(("is",), (name, right))
        if isinstance(operand, tuple) and operator in RAMPS:
            return self.membership(test.name, operator, list(map(float, operand)))
        if operator == "not in" and isinstance(operand, tuple) and test.name in self._dates:
            return self.all_of([Test(test.name, "!=", each) for each in operand])
        if isinstance(operand, tuple) and len(operand) > 1:
            return tree.In(name, tree.Values(tuple(map(self.value, operand))), operator == "not in")
        if isinstance(operand, tuple):
            operator, operand = "!=" if operator == "not in" else "=", operand[0]
        if isinstance(operand, bool):
            return name if operand == (operator == "=") else tree.Prefix("not", name)
        return tree.Infix((operator,), (name, self._value_of(test.name, operand)))

    def membership(
        self, name: str, shape: str, points: Sequence[float], *widths: float
    ) -> tree.Expression:
        """`name is shape(...)`. A date has no sets, so it becomes days from the first point."""
        subject: tree.Expression = tree.Name(name)
        if name in self._dates:
            start = round(points[0])
            subject = tree.Infix(("-",), (subject, self._value_of(name, start)))
            points = [round(point - start, _DAY_PLACES) for point in points]
        parameters = tuple(map(self.value, (*points, *widths)))
        return tree.Infix(("is",), (subject, tree.Call(shape, parameters)))

    def all_of(self, tests: Sequence[Test]) -> tree.Expression:
        return joined("and", list(map(self.test, tests)))

    def conclusion(self, name: str, value: Value) -> tree.Assignment:
        return tree.Assignment(tree.Name(name), self._value_of(name, value))

    def options(self, **options: Value) -> tuple[tree.Assignment, ...]:
        return tuple(tree.Assignment(tree.Name(key), self.value(v)) for key, v in options.items())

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
        """A `prior` for each value but the commonest, which gets the remainder and no bias."""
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


def rule_base(heading: Sequence[str], *paragraphs: Sequence[tree.Statement | str]) -> RuleBase:
    """Print the statements, and load the rules from that text.

    Args:
        heading: The sentences of the comment at the top.
        paragraphs: Statements, with a blank line between each two groups. A string among them is
            a comment above its group, and is left out if the group has no statement.
    """
    statements = [each for group in paragraphs for each in group if not isinstance(each, str)]
    parts = [_comment(heading)]
    for group in paragraphs:
        if own := tuple(_abridged(each, statements) for each in group if not isinstance(each, str)):
            title = _comment(each for each in group if isinstance(each, str))
            parts.append(title + print_file(tree.File(own)))
    return loads("\n".join(filter(None, parts)), name="<learned>")


def _comment(sentences: Iterable[str]) -> str:
    wrapper = textwrap.TextWrapper(_COMMENT_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
    return "".join(f"# {line}\n" for each in sentences for line in wrapper.wrap(printable(each)))


def _abridged(node: tree.Statement, statements: Sequence[tree.Statement]) -> tree.Statement:
    """An open input with very many values lists only those that are named, unless it has priors."""
    if not (isinstance(node, tree.Declaration) and isinstance(domain := node.domain, tree.Values)):
        return node
    if not domain.open or len(domain.members) <= _MOST_LISTED:
        return node
    if any(isinstance(s, tree.Prior) and s.conclusion.name == node.name for s in statements):
        return node
    named = {option.value for option in node.options}
    # A value such as NA would be read as a gap if the domain did not list it.
    named.update(each for each in domain.members if fold(_text(each)) in MISSING)
    rules = (each for each in statements if isinstance(each, tree.Rule))
    pending = [branch.condition for rule in rules for branch in rule.branches if branch.condition]
    while pending:
        pending += (parts := tree.children(pending.pop()))
        if parts[:1] == (node.name,):
            named.update(parts)
    members = tuple(each for each in domain.members if each in named)
    return replace(node, domain=replace(domain, members=members or domain.members[:1]))


def _text(value: tree.Expression) -> str:
    return value.text if isinstance(value, tree.Name) else str(getattr(value, "value", ""))
