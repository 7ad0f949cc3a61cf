"""Constant tables in SQL: the value for a key, and the step that a number has reached.

>>> from rulelang.backends.sql.dialects import DIALECTS
>>> stepped([10.0, 20.0], [1.0, 1.0, 2.5], DIALECTS["duckdb"]).sql()
'CAST(CASE WHEN x0 >= 20.0 THEN 2.5 ELSE 1.0 END AS DOUBLE)'
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlglot import exp

from rulelang.backends.sql.dialects import Dialect, case, hole, number, text

_SHORT, _BRANCHES = 64, 8
_FROM_JSON = "JSONB_OBJECT_FIELD_TEXT(CAST(x0 AS JSONB), CAST(x1 AS TEXT))"
_FROM_ARRAYS = """(CAST(x2 AS DOUBLE PRECISION[]))
    [COALESCE(WIDTH_BUCKET(x0, CAST(x1 AS DOUBLE PRECISION[])), 0) + 1]"""


def _literal(value: str | float | None) -> exp.Expr:
    return exp.Null() if value is None else text(value) if isinstance(value, str) else number(value)


def is_among(key: exp.Expr, values: Iterable[str | float]) -> exp.Expr:
    """Whether the `key` is one of some texts or numbers."""
    first, *more = map(_literal, sorted(values))
    if more:
        return exp.In(this=key.copy(), expressions=[first, *more])
    return exp.EQ(this=key.copy(), expression=first)


def branches(
    key: exp.Expr, table: Mapping[Any, str | float], dialect: Dialect
) -> list[tuple[exp.Expr, exp.Expr]]:
    """The branches of a `CASE` that give the table's value for the `key`, if it has one."""
    if dialect.has_containers and len(table) > _SHORT:
        # The numbers among keys are codes, which the engine prints without a point.
        keyed = {k if isinstance(k, str) else int(k): value for k, value in table.items()}
        found = dialect.fill(_FROM_JSON, text(json.dumps(keyed)), key)
        kind = "TEXT" if isinstance(next(iter(table.values())), str) else "DOUBLE"
        return [(is_among(key, table), dialect.fill(f"CAST(x0 AS {kind})", found))]
    keys = defaultdict(list)
    for each, value in table.items():
        keys[value].append(each)
    return [(is_among(key, own), _literal(value)) for value, own in keys.items()]


def stepped(edges: Sequence[float], values: Sequence[float], dialect: Dialect) -> exp.Expr:
    """A step function of x0. It has its first value below the first edge, and for NULL."""
    first, *later = (float(each) if each == each else None for each in values)
    changes = zip(edges, later, [first, *later], strict=False)
    steps = {float(edge): value for edge, value, before in changes if value != before}
    if dialect.has_containers and len(steps) > _SHORT:
        lists = (json.dumps(each)[1:-1] for each in ([*steps], [first, *steps.values()]))
        return dialect.fill(_FROM_ARRAYS, hole(0), *(text(f"{{{each}}}") for each in lists))
    return dialect.fill("CAST(x0 AS DOUBLE)", _search(first, [*steps.items()]))


def _search(first: float | None, steps: Sequence[tuple[float, float | None]]) -> exp.Expr:
    """A tree of `CASE`s, so that a long table takes few comparisons."""
    if not steps:
        return _literal(first)
    size, found = -(-len(steps) // _BRANCHES), []
    for start in reversed(range(0, len(steps), size)):
        (edge, value), *later = steps[start : start + size]
        found.append((exp.GTE(this=hole(0), expression=number(edge)), _search(value, later)))
    return case(*found, default=_literal(first))
