"""The compiled network as users call it."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import RowError
from rulelang.ir.circuit import STATUSES
from rulelang.ir.units import Unit
from rulelang.runtime.engine import Engine
from rulelang.runtime.rows import Rows
from rulelang.tables.frames import Answers, Frame, is_lazy
from rulelang.tables.records import cells_by_input
from rulelang.values import Bool, Value


class Network:
    """A compiled rule base. Tables are dicts of columns, or pandas, polars or Arrow tables.

    A Dask data frame gets a lazy answer.
    `missing` names inputs that have no column on purpose. `threads` caps the threads used.
    """

    def __init__(self, engine: Engine, origin: Any) -> None:
        self._engine = engine
        self._origin = origin

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self._origin).compile, (self._origin,)

    def run(
        self,
        table: Any,
        goals: Iterable[str] | None = None,
        *,
        missing: Collection[str] = (),
        threads: int | None = None,
    ) -> Any:
        """Infer every row of a table.

        Args:
            table: A dict of columns, or a pandas, polars, Arrow or Dask table.
            goals: The variables to give; by default the outputs.
            missing: The inputs that have no column on purpose.
            threads: The most threads to use; by default one for each core.

        Returns:
            The same kind of table, in which NaN or None is undecided.

        Raises:
            CaseError: A cell or a result does not fit its domain, or a column is lacking.
        """
        circuit = self._engine.circuit
        names = (
            circuit.results if goals is None else [goals] if isinstance(goals, str) else list(goals)
        )
        roots = [circuit.port(name).value for name in names]
        if is_lazy(table):
            return self._lazily(table, roots, missing, threads, "run", names)
        frame = Frame(table)
        rows, columns = self._infer(frame, roots, missing, threads, names)
        pairs = zip(names, columns, strict=True)
        return frame.like(
            {name: self._engine.answers(name, column, rows) for name, column in pairs}
        )

    def status(
        self, table: Any, name: str, *, missing: Collection[str] = (), threads: int | None = None
    ) -> Column:
        """Find whether a variable is decided in each row.

        Args:
            table: A dict of columns, or a pandas, polars, Arrow or Dask table.
            name: A variable.
            missing: The inputs that have no column on purpose.
            threads: The most threads to use; by default one for each core.

        Returns:
            An array of `Status`.

        Raises:
            CaseError: A cell or a result does not fit its domain, or a column is lacking.
        """
        roots = [self._engine.circuit.port(name).status]
        if is_lazy(table):
            return self._lazily(table, roots, missing, threads, "status", name)  # type: ignore[no-any-return]
        _, (codes,) = self._infer(Frame(table), roots, missing, threads)
        return Answers(codes, STATUSES).to_numpy()

    def probabilities(
        self, table: Any, name: str, *, missing: Collection[str] = (), threads: int | None = None
    ) -> dict[Value, Column]:
        """Find a probabilistic variable's beliefs in each row.

        Args:
            table: A dict of columns, or a pandas, polars, Arrow or Dask table.
            name: A variable.
            missing: The inputs that have no column on purpose.
            threads: The most threads to use; by default one for each core.

        Returns:
            An array for each value, with NaN in a conflict or under an undecided override.

        Raises:
            CaseError: A cell or a result does not fit its domain, or a column is lacking.
        """
        beliefs = self._engine.circuit.beliefs(name)
        roots = list(beliefs.values())
        if is_lazy(table):
            lazy = self._lazily(table, roots, missing, threads, "probabilities", name)
            return {value: lazy[i].rename(name) for i, value in enumerate(beliefs)}
        _, columns = self._infer(Frame(table), roots, missing, threads)
        none = np.flatnonzero(sum(columns) == 0)
        for column in columns:
            column[none] = np.nan
        return dict(zip(beliefs, columns, strict=True))

    def _locate(
        self, headers: Sequence[object], roots: Sequence[Unit], missing: Collection[str]
    ) -> dict[str, int]:
        excused = [missing] if isinstance(missing, str) else missing
        return self._engine.locate(headers, tuple(roots), excused)

    def _lazily(
        self,
        table: Any,
        roots: Sequence[Unit],
        missing: Collection[str],
        threads: int | None,
        method: str,
        subject: object,
    ) -> Any:
        from rulelang.runtime.cluster.frames import Call, lazily

        read = self._locate(list(table.columns), roots, missing).values()
        variables = self._engine.circuit.program.variables
        bools = [name for name, each in variables.items() if each.domain == Bool()]
        # Dask has a thread for each core already.
        return lazily(
            self, table, sorted(set(read)), Call(method, subject, missing, threads or 1, bools)
        )

    def _infer(
        self,
        frame: Frame,
        roots: Sequence[Unit],
        missing: Collection[str],
        threads: int | None,
        names: Sequence[str] = (),
    ) -> tuple[Rows, list[Column]]:
        engine, positions = self._engine, self._locate(frame.headers, roots, missing)
        given = cells_by_input(positions, frame.headers, frame.column)
        if inferred := engine.infer(tuple(roots), names, given, frame.rows, threads):
            return inferred
        rows = engine.encode(given, frame.rows)
        bad = [
            (row, positions[name], why)
            for name, each in rows.columns.items()
            for row, why in each.faults.items()
        ]
        if bad:
            row, position, why = min(bad)
            raise RowError(row, f", column '{frame.headers[position]}': {why}")
        faults = engine.faults(engine.evaluate(engine.fault_units, rows, threads), rows)
        raise RowError(min(faults), f": {faults[min(faults)]}")
