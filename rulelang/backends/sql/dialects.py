"""SQL templates, and what differs among the engines beyond what sqlglot translates.

A template is SQL with the holes `x0`, `x1` and so on, and with `inf` for infinity:

>>> duckdb = DIALECTS["duckdb"]
>>> duckdb.fill("x0 * x1", duckdb.fill("x0 + 1", column("a")), number(-2.5)).sql("duckdb")
'("a" + 1) * (-2.5)'
"""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Literal

import sqlglot
from sqlglot import exp

from rulelang.errors import RulelangError, printable

_NUMERAL = r"'^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?(0*[12]?[0-9]?[0-9]))? *$'"
# A 32-bit float goes through text, so that it is the decimal that it stands for.
_TRY_CAST = """CASE WHEN LOWER(TYPEOF(x0)) = 'float' THEN TRY_CAST(CAST(x0 AS TEXT) AS DOUBLE)
    ELSE TRY_CAST(x0 AS DOUBLE) END"""
_PRECEDENCE: dict[type, int] = {exp.Or: 1, exp.And: 2, exp.Not: 3, exp.Add: 5, exp.Sub: 5}
_PRECEDENCE |= dict.fromkeys((exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Is), 4)
_PRECEDENCE |= {exp.In: 4, exp.Between: 4, exp.Neg: 5, exp.Mul: 6, exp.Div: 6}


@dataclass(frozen=True)
class Dialect:
    name: str
    """The name that sqlglot has for it."""
    to_number: str
    """A template for a cell of any type as a double, or as NULL if it holds no number."""
    table_columns: Literal["carried", "lateral", "joined"] = "carried"
    """How the table's columns reach the result. Only `* EXCEPT` can carry them through steps."""
    infinity: str = "CAST('Infinity' AS DOUBLE)"
    minimum: str = "LEAST(x0, x1)"
    maximum: str = "GREATEST(x0, x1)"
    """These two are for numbers that are never NULL, as engines differ on that."""
    traps: bool = False
    """Whether an overflow or an underflow stops the query."""
    step_fence: str = ""
    """A clause that keeps the planner from pasting a step's formulas wherever they are read."""
    result_fence: str = "x0"
    """A template that does so for a result, where only a query around ours would cause that."""
    unquotable: str = "\0"
    """A pattern for text that no quotes make safe."""

    def fill(self, template: str, *parts: exp.Expr) -> exp.Expr:
        """The template with the `parts` in its holes."""
        return filled(_parsed(template.replace("inf", self.infinity), self.name), *parts)

    def refuse_unquotable(self, text: str) -> None:
        if found := re.search(self.unquotable, text):
            raise RulelangError(
                f"'{printable(text)}' cannot be written as SQL for {self.name},"
                f" because it contains {printable(found[0])}"
            )


DIALECTS = {
    each.name: each
    for each in (
        Dialect("duckdb", _TRY_CAST, result_fence="UNNEST([x0])"),
        Dialect(
            "postgres",
            f"""CASE WHEN CAST(x0 AS TEXT) ~ {_NUMERAL}
            THEN CAST(CAST(x0 AS TEXT) AS DOUBLE PRECISION) END""",
            table_columns="lateral",
            traps=True,
            step_fence="OFFSET 0",
        ),
        Dialect(
            "sqlite",
            # A cast makes 0 of any word. The comparison converts the cell only if it is a numeral.
            "CASE WHEN CAST(x0 AS REAL) = x0 OR TYPEOF(x0) = 'integer' THEN CAST(x0 AS REAL) END",
            table_columns="joined",
            infinity="9e999",
            minimum="MIN(x0, x1)",
            maximum="MAX(x0, x1)",
            step_fence="LIMIT -1 OFFSET 0",
        ),
        # Spark replaces ${name} with a setting, even inside quotes.
        Dialect("spark", _TRY_CAST, unquotable=r"\0|\$\{"),
        Dialect("bigquery", "SAFE_CAST(x0 AS FLOAT64)", traps=True),
        Dialect(
            "snowflake",
            "CASE WHEN TRY_TO_DOUBLE(CAST(x0 AS TEXT)) IS NOT NULL THEN CAST(x0 AS DOUBLE) END",
            infinity="CAST('inf' AS DOUBLE)",
        ),
    )
}


@cache
def _parsed(template: str, dialect: str) -> exp.Expr:
    return sqlglot.parse_one(template, read=dialect)


def hole(position: int) -> exp.Expr:
    return exp.column(f"x{position}")


def holes_in(template: exp.Expr) -> list[tuple[exp.Column, int]]:
    """Each hole of a template, with its position."""
    return [(each, int(each.name[1:])) for each in template.find_all(exp.Column)]


def filled(template: exp.Expr, *parts: exp.Expr) -> exp.Expr:
    """A copy of the template with the `parts` in its holes, in brackets where they need them."""
    result = exp.Paren(this=template.copy())
    for place, position in holes_in(result):
        part = parts[position].copy()
        inner, outer = _PRECEDENCE.get(type(part), 9), _PRECEDENCE.get(type(place.parent), 0)
        # The order of the steps is kept, because floats add differently in another order.
        is_leading = inner == outer != 4 and place.arg_key == "this"
        needs_brackets = (inner <= outer and not is_leading) or (inner, outer) == (2, 1)
        place.replace(exp.Paren(this=part) if needs_brackets else part)
    return result.this.pop()  # type: ignore[no-any-return]


def column(name: str, table: str | None = None) -> exp.Column:
    return exp.column(name, table, quoted=True)


def number(value: float) -> exp.Expr:
    """A finite number. Without an exponent, engines read many digits as an inexact decimal."""
    digits = repr(abs(value))
    if len(digits) > 12 and "e" not in digits:
        digits = min(digits + "e0", f"{Decimal(digits).normalize():e}", key=len)
    literal = exp.Literal(this=digits, is_string=False)
    return exp.Neg(this=literal) if value < 0 else literal


def text(value: str) -> exp.Expr:
    return exp.Literal.string(value)


def case(*branches: tuple[exp.Expr, exp.Expr], default: exp.Expr | None = None) -> exp.Case:
    """`CASE`, from pairs of a condition and a value."""
    return exp.Case(ifs=[exp.If(this=when, true=then) for when, then in branches], default=default)
