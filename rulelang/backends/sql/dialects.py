"""SQL templates, and what differs among the engines beyond what sqlglot translates.

A template is SQL with the holes `x0`, `x1` and so on, and with `inf` for infinity:

>>> duckdb = DIALECTS["duckdb"]
>>> duckdb.fill("x0 * x1", duckdb.fill("x0 + 1", column("a")), number(-2.5)).sql("duckdb")
'("a" + 1) * (-2.5)'
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, reduce
from typing import Literal

import sqlglot
from sqlglot import exp

from rulelang.errors import RulelangError, printable

_NUMERAL = r"'^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?(0*[12]?[0-9]?[0-9]))? *$'"
# A 32-bit float goes through text, so that it is the decimal that it stands for.
_TRY_CAST = """CASE WHEN LOWER(TYPEOF(x0)) = 'float' THEN TRY_CAST(CAST(x0 AS TEXT) AS DOUBLE)
    ELSE TRY_CAST(x0 AS DOUBLE) END"""
_COUNTED_DAY = "CAST(SUBSTR(x0, 1, 8) || '01' AS DATE) + (CAST(SUBSTR(x0, 9) AS INT) - 1)"
# A column of floats adds ".0" to a whole code.
_WITHOUT_POINT = """CASE WHEN LOWER(TYPEOF(x0)) IN ('double', 'float', 'real')
    AND CAST(x0 AS TEXT) LIKE '%.0' THEN REPLACE(CAST(x0 AS TEXT), '.0', '')
    ELSE CAST(x0 AS TEXT) END"""
# SQLite has no TRANSLATE.
_LETTER_BY_LETTER = """(WITH RECURSIVE "rl" AS (SELECT '' AS "done", x0 AS "rest" UNION ALL
    SELECT "rl"."done" || COALESCE(SUBSTR(x2, NULLIF(INSTR(x1, SUBSTR("rl"."rest", 1, 1)), 0), 1),
    SUBSTR("rl"."rest", 1, 1)), SUBSTR("rl"."rest", 2) FROM "rl" WHERE "rl"."rest" <> '')
    SELECT "rl"."done" FROM "rl" WHERE "rl"."rest" = '')"""
_PRECEDENCE: dict[type, int] = {exp.Or: 1, exp.And: 2, exp.Not: 3, exp.Add: 5, exp.Sub: 5}
_PRECEDENCE |= dict.fromkeys((exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Is), 4)
_PRECEDENCE |= {exp.In: 4, exp.Between: 4, exp.Neg: 5, exp.Mul: 6, exp.Div: 6}


@dataclass(frozen=True)
class Dialect:
    name: str
    """The name that sqlglot has for it."""
    to_number: str
    """A template for a cell of any type as a double, or as NULL if it holds no number."""
    to_day: str
    """For text shaped as 2027-01-31, its days since 1970, or NULL if there is no such day."""
    day_to_date: str
    search: str | None
    """Whether the regular expression x1 is found in x0. None if the engine has only `GLOB`."""
    compose: str | None = None
    """Unicode's form NFC, if the engine has it."""
    to_text: str = "CAST(x0 AS TEXT)"
    date_to_text: str = "CAST(x0 AS TEXT)"
    has_re2: bool = False
    prints_shortest: bool = False
    """Whether a double's text is the shortest that reads back as it, as in Python."""
    fixed_point: str = "CAST(CAST(x0 AS DECIMAL(38, {places})) AS TEXT)"
    character: str = "CHR({code})"
    translate: str = "TRANSLATE(x0, x1, x2)"
    squeeze: str = "TRIM(REGEXP_REPLACE(x0, ' +', ' '))"
    """Makes one space of each run of them, and none at the ends."""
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
    """A template that does so for a result, where only a query around ours would cause that.

    It is x0 and a call that is never made, as the error x1 is never empty.
    """
    unquotable: str = "\0"
    """A pattern for text that no quotes make safe."""
    hides_second_column: bool = False
    """Whether, of two columns with one name, a query around ours silently reads the first."""
    has_containers: bool = False
    """Whether a long table is one constant in PostgreSQL's arrays or JSON. As a `CASE` it would
    take that engine minutes to compile."""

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
        Dialect(
            "duckdb",
            _TRY_CAST,
            "CAST(TRY_CAST(x0 AS DATE) - DATE '1970-01-01' AS DOUBLE)",
            "DATE '1970-01-01' + CAST(x0 AS INT)",
            "REGEXP_MATCHES(x0, x1)",
            "NFC_NORMALIZE(x0)",
            _WITHOUT_POINT,
            has_re2=True,
            prints_shortest=True,
            squeeze="TRIM(REGEXP_REPLACE(x0, '  +', ' ', 'g'), ' ')",
            result_fence="CASE WHEN LENGTH(x1) = 0 THEN ERROR(x1) ELSE x0 END",
            hides_second_column=True,
        ),
        Dialect(
            "postgres",
            f"""CASE WHEN CAST(x0 AS TEXT) ~ {_NUMERAL}
            THEN CAST(CAST(x0 AS TEXT) AS DOUBLE PRECISION) END""",
            # A cast of 30 February would stop the query, so the days are added to the first.
            f"""CASE WHEN EXTRACT(DAY FROM {_COUNTED_DAY}) = CAST(SUBSTR(x0, 9) AS INT)
            THEN CAST({_COUNTED_DAY} - DATE '1970-01-01' AS DOUBLE PRECISION) END""",
            "DATE '1970-01-01' + CAST(x0 AS INT)",
            "x0 ~ (x1)",
            "NORMALIZE(x0)",
            # A plain cast would follow the session's DateStyle.
            date_to_text="(TO_JSONB(x0) #>> '{}')",
            prints_shortest=True,
            squeeze="TRIM(REGEXP_REPLACE(x0, ' +', ' ', 'g'))",
            table_columns="lateral",
            traps=True,
            step_fence="OFFSET 0",
            has_containers=True,
        ),
        Dialect(
            "sqlite",
            # A cast makes 0 of any word. The comparison converts the cell only if it is a numeral.
            """CASE WHEN CAST(x0 AS REAL) = x0 OR CAST(x0 AS INTEGER) = x0
            THEN CAST(x0 AS REAL) END""",
            "CASE WHEN DATE(JULIANDAY(x0)) = x0 THEN JULIANDAY(x0) - 2440587.5 END",
            "DATE(x0 + 2440587.5)",
            None,
            to_text=_WITHOUT_POINT,
            fixed_point="PRINTF('%.{places}f', x0)",
            translate=_LETTER_BY_LETTER,
            squeeze="""TRIM(REPLACE(REPLACE(REPLACE(x0, ' ', ' ' || CHAR(9)),
            CHAR(9) || ' ', ''), CHAR(9), ''))""",
            table_columns="joined",
            infinity="9e999",
            minimum="MIN(x0, x1)",
            maximum="MAX(x0, x1)",
            step_fence="LIMIT -1 OFFSET 0",
            hides_second_column=True,
        ),
        # Spark replaces ${name} with a setting, even inside quotes.
        Dialect(
            "spark",
            _TRY_CAST,
            "CAST(UNIX_DATE(TRY_CAST(x0 AS DATE)) AS DOUBLE)",
            "DATE_FROM_UNIX_DATE(CAST(x0 AS INT))",
            "x0 RLIKE (x1)",
            to_text=_WITHOUT_POINT,
            character="CAST(UNHEX('{utf8}') AS STRING)",
            unquotable=r"\0|\$\{",
        ),
        Dialect(
            "bigquery",
            "SAFE_CAST(x0 AS FLOAT64)",
            "CAST(UNIX_DATE(SAFE_CAST(x0 AS DATE)) AS FLOAT64)",
            "DATE_FROM_UNIX_DATE(CAST(x0 AS INT64))",
            "REGEXP_CONTAINS(x0, x1)",
            "NORMALIZE(x0)",
            has_re2=True,
            fixed_point="FORMAT('%.{places}f', x0)",
            traps=True,
        ),
        Dialect(
            "snowflake",
            "CASE WHEN TRY_TO_DOUBLE(CAST(x0 AS TEXT)) IS NOT NULL THEN CAST(x0 AS DOUBLE) END",
            "CAST(DATEDIFF(DAY, CAST('1970-01-01' AS DATE), TRY_CAST(x0 AS DATE)) AS DOUBLE)",
            "DATEADD(DAY, CAST(x0 AS INT), CAST('1970-01-01' AS DATE))",
            "REGEXP_INSTR(x0, x1) > 0",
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
    columns = template.find_all(exp.Column)
    return [(each, int(each.name[1:])) for each in columns if not each.table]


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


def joined(texts: Iterable[exp.Expr]) -> exp.Expr:
    return reduce(lambda a, b: exp.DPipe(this=a, expression=b), texts)


def case(*branches: tuple[exp.Expr, exp.Expr], default: exp.Expr | None = None) -> exp.Case:
    """`CASE`, from pairs of a condition and a value."""
    return exp.Case(ifs=[exp.If(this=when, true=then) for when, then in branches], default=default)
