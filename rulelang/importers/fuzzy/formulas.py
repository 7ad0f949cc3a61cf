"""The formulas of Sugeno and function terms, in the language's own operators and functions."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import islice
from typing import Any

from rulelang.errors import Span, suggestion
from rulelang.importers.fuzzy.parsing import Text, number
from rulelang.importers.fuzzy.system import IEC, MATLAB, Word
from rulelang.importers.messages import broken, refusal
from rulelang.importers.trees import levels, walk
from rulelang.ir.operations import MEANINGS, Op
from rulelang.syntax import tree
from rulelang.syntax.tree import Expression

_MOST_NODES, _DEEPEST = 5_000, 90
_OPERATIONS = {"+": Op.ADD, "-": Op.SUBTRACT, "*": Op.MULTIPLY, "/": Op.DIVIDE, "^": Op.POWER}


def term_of(operand: Expression | float | str) -> Expression:
    if isinstance(operand, str):
        return tree.Name(operand)
    return tree.Literal(float(operand)) if isinstance(operand, float | int) else operand


def infix(*parts: Any) -> tree.Infix:
    """Operands and operators in turn; a string operand is a variable."""
    return tree.Infix(tuple(parts[1::2]), tuple(map(term_of, parts[::2])))


def call(function: str, *arguments: Expression | float | str) -> tree.Call:
    return tree.Call(function, tuple(map(term_of, arguments)))


def linear(coefficients: Sequence[float], inputs: Sequence[str]) -> Expression:
    """One coefficient for each input, then perhaps a constant."""
    parts: list[Any] = []
    # An untrained term is all zeros, and tuning needs a place for each number.
    untrained = not any(coefficients)
    for coefficient, name in zip(coefficients, [*inputs, None], strict=False):
        if coefficient or untrained:
            size = abs(coefficient) if parts else coefficient
            product = size if name is None else infix(size, "*", name)
            parts += ["-" if coefficient < 0 else "+", product]
    return infix(*parts[1:]) if len(parts) > 2 else term_of(parts[1] if parts else 0.0)


def indicator(*parts: Any) -> Expression:
    """1 where a condition holds, and 0 elsewhere. It is given as for `infix`."""
    return call("if", infix(*parts), 1, 0)


def _comparing(sign: str) -> Callable[[Expression, Expression], Expression]:
    return lambda a, b: indicator(a, sign, b)


def _joining(word: str) -> Callable[[Expression, Expression], Expression]:
    return lambda a, b: indicator(infix(a, "!=", 0), word, infix(b, "!=", 0))


def _remainder(a: Expression, b: Expression) -> Expression:
    ratio = infix(a, "/", b)
    whole = infix(call("floor", call("max", ratio, 0)), "+", call("ceil", call("min", ratio, 0)))
    return infix(a, "-", infix(b, "*", whole))


def _asin(a: Expression) -> Expression:
    cosine = call("sqrt", infix(1, "-", infix(a, "^", 2)))
    return infix(2, "*", call("atan", infix(a, "/", infix(1, "+", cosine))))


def _hyperbolic(sign: str) -> Callable[[Expression], Expression]:
    return lambda a: infix(infix(call("exp", a), sign, call("exp", tree.Prefix("-", a))), "/", 2)


def _area(sign: str) -> Callable[[Expression], Expression]:
    return lambda a: call("log", infix(a, "+", call("sqrt", infix(infix(a, "^", 2), sign, 1))))


def _named(function: str) -> Callable[[Expression], Expression]:
    return lambda a: call(function, a)


_COMPARISONS = {"gt": ">", "lt": "<", "ge": ">=", "le": "<=", "eq": "=", "neq": "!="}
_SAME = ("abs", "sqrt", "exp", "log", "sin", "cos", "tan", "tanh", "atan", "floor", "ceil", "round")
_OF_ONE: dict[str, Callable[[Expression], Expression]] = {
    **{name: _named(name) for name in _SAME},
    "fabs": _named("abs"),
    "ln": _named("log"),
    "log10": lambda a: infix(call("log", a), "/", call("log", 10)),
    "log1p": lambda a: call("log", infix(1, "+", a)),
    "asin": _asin,
    "acos": lambda a: infix(math.pi / 2, "-", _asin(a)),
    "sinh": _hyperbolic("-"),
    "cosh": _hyperbolic("+"),
    "asinh": _area("+"),
    "acosh": _area("-"),
    "atanh": lambda a: infix(call("log", infix(infix(1, "+", a), "/", infix(1, "-", a))), "/", 2),
    "!": lambda a: indicator(a, "=", 0),
}
_OF_TWO: dict[str, Callable[[Expression, Expression], Expression]] = {
    "min": lambda a, b: call("min", a, b),
    "max": lambda a, b: call("max", a, b),
    **dict.fromkeys(("pow", "^", "**"), lambda a, b: infix(a, "^", b)),
    "fmod": _remainder,
    "%": _remainder,
    **{name: _comparing(sign) for name, sign in _COMPARISONS.items()},
    **{word: _joining(word) for word in ("and", "or")},
}


def read_formula(text: Text, span: Span, dialect: str) -> Expression:
    """Its names are not yet known to be variables."""

    def read(node: Any) -> Expression:
        parts = node.children
        match node.data:
            case "number" if math.isinf(number(parts[0])):
                raise refusal(parts[0].span, "this number is not finite", "numbers end near 1e308")
            case "number":
                return tree.Literal(number(parts[0]))
            case "name":
                return tree.Name(parts[0].text, span=parts[0].span)
            case "prefix" if parts[0].text != "!":
                return _signed(parts[0].text, read(parts[1]))
            case "call" | "prefix":
                return _applied(parts[0], [read(each) for each in parts[1:]], dialect)
        operators, operands = parts[1::2], [read(each) for each in parts[::2]]
        if all(word.text in ("+", "-", "*", "/") for word in operators):
            return tree.Infix(tuple(word.text for word in operators), tuple(operands))
        steps = zip(operators, operands[1:], strict=True)
        return reduce(lambda a, step: _applied(step[0], [a, step[1]], dialect), steps, operands[0])

    return read(text.parse("fll", "leftward" if dialect == IEC else "formula", span))


def read_constant(text: Text, word: Word) -> float:
    """Arithmetic on numbers and pi."""

    def value(node: Expression) -> float:
        match node:
            case tree.Literal(float(written)):
                return written
            case tree.Name("pi"):
                return math.pi
            case tree.Prefix(_, operand):
                return -value(operand)
            case tree.Infix(operators, operands):
                result = value(operands[0])
                for operator, operand in zip(operators, operands[1:], strict=True):
                    result = MEANINGS[_OPERATIONS[operator]](result, value(operand))
                return result
        return number(word)

    return value(read_formula(text, word.span, MATLAB))


def _signed(sign: str, operand: Expression) -> Expression:
    if isinstance(operand, tree.Literal) and isinstance(operand.value, float) and sign != "+":
        return tree.Literal(-operand.value)
    return operand if sign == "+" else tree.Prefix("-", operand)


def _applied(function: Word, arguments: list[Expression], dialect: str) -> Expression:
    name = function.text.lower()
    # jFuzzyLogic has LN for the natural logarithm.
    name = "log10" if (name, dialect) == ("log", IEC) else name
    if name == "pi" and not arguments:
        return tree.Literal(math.pi)
    if name in ("*", "/"):
        result: Expression = infix(arguments[0], name, arguments[1])
    elif name not in _OF_ONE and name not in _OF_TWO:
        hint = suggestion(name, [*_OF_ONE, *_OF_TWO], "write the formula without it")
        raise refusal(function.span, f"the language has no function '{function.text}'", hint)
    elif len(arguments) != (1 if name in _OF_ONE else 2):
        message = f"'{function.text}' cannot take {len(arguments)} arguments"
        raise broken(function.span, message, f"it takes {'one' if name in _OF_ONE else 'two'}")
    else:
        result = _OF_ONE[name](*arguments) if name in _OF_ONE else _OF_TWO[name](*arguments)
    # Spelling a function out may repeat its argument, and so double it at each level.
    if any(islice(walk(result), _MOST_NODES, None)) or any(islice(levels(result), _DEEPEST, None)):
        raise refusal(function.span, "this formula is too large once spelt out", "split it up")
    return result
