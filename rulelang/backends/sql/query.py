"""Writes the query: a `WITH` clause of steps, and a `SELECT` of the table with its results.

Each step is `SELECT *, formula AS name, ...` from the one before. The table's columns are not
known here, so they can pass through the steps only where `* EXCEPT` takes the steps' own columns
off again. Elsewhere the steps see just the inputs, and their results are joined back to the table:
row by row in PostgreSQL, and by the inputs' values in SQLite, which has no lateral join.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from sqlglot import exp

from rulelang.backends.sql.dialects import DIALECTS, Dialect, column, filled
from rulelang.backends.sql.lowering import Lowering
from rulelang.backends.sql.ports import Ports
from rulelang.backends.sql.schedule import Step, schedule
from rulelang.base import limits
from rulelang.errors import RulelangError, listing, suggestion
from rulelang.ir.units import Unit, toposort

_PREFIX = "rl_"
_TABLE, _RESULTS = "t", "r"
_WIDTH = 1200  # At the usual width, each word of a list would get a line of its own.
_LONGEST_NAME = 48  # PostgreSQL cuts a name at 63 bytes.


def write_query(ports: Ports, dialect_name: str, table_name: str) -> str:
    """The query, in the named dialect, that adds the outputs and the error to a table's columns.

    Dots in `table_name` part a catalog, a schema and a table. Raises RulelangError for what the
    dialect cannot say.
    """
    if dialect_name not in DIALECTS:
        hint = suggestion(dialect_name, DIALECTS, f"there are {listing(DIALECTS)}")
        raise RulelangError(f"there is no SQL dialect '{dialect_name}'; {hint}")
    parts = table_name.split(".")
    if len(parts) > 3 or not all(parts):
        raise RulelangError(f"'{table_name}' is not TABLE, SCHEMA.TABLE or CATALOG.SCHEMA.TABLE")
    dialect = DIALECTS[dialect_name]
    size = len(toposort([*(each.unit for each in ports.outputs), *ports.faults]))
    _check_size(size, limits.SQL_OPERATIONS, "operations")
    lowering = Lowering(ports, dialect)
    roots = list(lowering.outputs.values())
    steps, formulas = schedule(roots, lowering.stages, lowering.titles, dialect)
    _check_size(len(steps), limits.SQL_STEPS, "steps, one after another")
    name, schema, catalog = [*reversed(parts), "", ""][:3]
    table = exp.table_(name, schema or None, catalog or None, quoted=True)
    table.set("alias", _alias(_TABLE))
    query = _Writer(dialect, table, steps, formulas, lowering.titles).query(lowering.outputs)
    for node in query.find_all(exp.Identifier, exp.Literal):
        dialect.refuse_unquotable(node.name)
    return query.sql(dialect.name, pretty=True, max_text_width=_WIDTH, copy=False) + "\n"


def _check_size(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise RulelangError(
            f"the query would have {count:,} {what}, and the limit is {limit:,};"
            " ask for fewer results, or use `rulelang run`"
        )


class _Names:
    """Makes plain names from any text, no two of which differ only in letter case."""

    def __init__(self, *reserved: str) -> None:
        self._taken = {each.casefold() for each in reserved}
        self._counts: Counter[str] = Counter()

    def new(self, title: str) -> str:
        joined = "_".join(re.findall(r"\w+", title)) or "step"
        name = stem = joined.encode()[:_LONGEST_NAME].decode(errors="ignore")
        while name.casefold() in self._taken:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem] + 1}"
        self._taken.add(name.casefold())
        return name


class _Writer:
    def __init__(
        self,
        dialect: Dialect,
        table: exp.Table,
        steps: Sequence[Step],
        formulas: Mapping[Unit, exp.Expr],
        titles: Mapping[Unit, str],
    ) -> None:
        self._dialect, self._table, self._steps, self._formulas = dialect, table, steps, formulas
        self._is_carried = dialect.table_columns == "carried"
        names = _Names()
        stages = {unit: step.stage for step in steps for unit in step.columns}
        # The columns with titles choose their names first.
        self._names = {
            unit: names.new(_PREFIX + titles.get(unit, f"{stages[unit]} part"))
            for unit in sorted(stages, key=lambda unit: unit not in titles)
        }
        self._last_read: dict[Unit, int] = {}

    def query(self, outputs: Mapping[str, Unit]) -> exp.Select:
        cells, *steps = self._steps
        added = [[self._definition(unit, i) for unit in s.columns] for i, s in enumerate(steps)]
        keys = cells.columns if self._dialect.table_columns == "joined" else []
        self._last_read |= dict.fromkeys([*outputs.values(), *keys], len(steps))
        names, present = _Names(self._table.name), list(cells.columns)
        name = names.new(cells.stage)
        ctes = [self._cte(name, self._first_step(cells.columns))]
        for position, step in enumerate(steps):
            kept, present = self._kept(present, position)
            present += step.columns
            if not self._is_carried:
                _check_size(len(present), limits.SQL_COLUMNS, "columns at once")
            select = _select([*kept, *added[position]], exp.table_(name, quoted=True))
            ctes.append(self._cte(name := names.new(step.stage), select))
        query = self._last_select(ctes, exp.table_(name, quoted=True), present, outputs)
        if self._dialect.hides_second_column:
            query.where(self._are_new(outputs), copy=False)
        return query

    def _are_new(self, names: Collection[str]) -> exp.Expr:
        """A true condition, which the engine finds ambiguous if the table has one of the names."""
        nulls = exp.Select(expressions=[exp.Null().as_(each, quoted=True) for each in names])
        join = exp.Join(this=exp.Subquery(this=nulls, alias=_alias("added")), kind="CROSS")
        nothing = _select([*map(column, names)], self._table.copy(), joins=[join])
        return exp.Not(this=exp.Exists(this=nothing.where(exp.false())))

    def _definition(self, unit: Unit, position: int) -> exp.Expr:
        def formula(unit: Unit) -> exp.Expr:
            return filled(self._formulas[unit], *map(operand, unit.operands))

        def operand(unit: Unit) -> exp.Expr:
            if unit not in self._names:
                return formula(unit)
            self._last_read[unit] = position
            return column(self._names[unit])

        return formula(unit).as_(self._names[unit], quoted=True, copy=False)

    def _first_step(self, cells: Sequence[Unit]) -> exp.Select:
        copies = [column(e.payload, _TABLE).as_(self._names[e], quoted=True) for e in cells]
        if self._is_carried:
            return _select([exp.Star(), *copies], self._table.copy())
        select = exp.Select(expressions=copies or [exp.Null().as_(_PREFIX, quoted=True)])
        if self._dialect.table_columns == "lateral":
            return select
        return select.from_(self._table.copy()).distinct()

    def _kept(self, present: list[Unit], position: int) -> tuple[list[exp.Expr], list[Unit]]:
        """What a step passes on of the columns before it, as SQL and as units.

        Columns that nothing reads any more are dropped once they are many, and more than the
        rest. Listing the rest at every step would make the query grow as the square of the rules.
        """
        live = [unit for unit in present if self._last_read.get(unit, -1) > position]
        if len(present) - len(live) < max(len(live), 100):
            return [exp.Star()], present
        if self._is_carried:
            return [self._all_but([unit for unit in present if unit not in live])], live
        return [column(self._names[unit]) for unit in live], live

    def _all_but(self, units: Sequence[Unit]) -> exp.Star:
        return exp.Star(except_=[column(self._names[unit]) for unit in units])

    def _cte(self, name: str, select: exp.Select) -> exp.CTE:
        if fence := self._dialect.step_fence:
            fenced = self._dialect.fill(f"SELECT 1 {fence}")
            for clause in ("limit", "offset"):
                select.set(clause, fenced.args.get(clause))
        return exp.CTE(this=select, alias=_alias(name))

    def _last_select(
        self, ctes: list[exp.CTE], last: exp.Table, present: list[Unit], outputs: Mapping[str, Unit]
    ) -> exp.Select:
        steps = exp.With(expressions=ctes)
        fenced = partial(self._dialect.fill, self._dialect.result_fence)
        columns = {name: column(self._names[unit]) for name, unit in outputs.items()}
        *_, error = columns.values()
        results = [fenced(each, error).as_(name, quoted=True) for name, each in columns.items()]
        if self._is_carried:
            return _select([self._all_but(present), *results], last, with_=steps)
        inner = exp.Subquery(this=_select([exp.Star()], last, with_=steps))
        if self._dialect.table_columns == "lateral":
            join = exp.Join(this=exp.Lateral(this=inner, alias=_alias(_RESULTS)), kind="CROSS")
        else:
            inner.set("alias", _alias(_RESULTS))
            same: list[exp.Expr] = [
                exp.Is(this=column(cell.payload, _TABLE), expression=column(self._names[cell]))
                for cell in self._steps[0].columns
            ]
            join = exp.Join(this=inner, side="LEFT", on=exp.and_(*same or [exp.true()]))
        whole_row = exp.Column(this=exp.Star(), table=exp.to_identifier(_TABLE, quoted=True))
        return _select([whole_row, *results], self._table.copy(), joins=[join])


def _select(columns: list[exp.Expr], source: exp.Table, **clauses: object) -> exp.Select:
    return exp.Select(expressions=columns, from_=exp.From(this=source), **clauses)


def _alias(name: str) -> exp.TableAlias:
    return exp.TableAlias(this=exp.to_identifier(name, quoted=True))
