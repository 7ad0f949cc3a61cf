"""The compiled network as users call it."""

from collections.abc import Collection, Iterable
from functools import lru_cache, partial
from itertools import repeat
from typing import Any

import numpy as np

from rulelang.base.arrays import Column
from rulelang.ir.circuit import STATUSES, Circuit
from rulelang.ir.units import Unit
from rulelang.runtime.engine import Engine
from rulelang.runtime.plan import Plan
from rulelang.runtime.rows import Rows
from rulelang.tables.frames import Answers, Frame, is_lazy
from rulelang.values import Bool, Value

_MOST_PLANS = 64


class Network:
    """A compiled rule base. Tables are dicts of columns, or pandas, polars or Arrow tables.

    A Dask data frame gets a lazy answer.
    `missing` names inputs that have no column on purpose. `threads` caps the threads used.
    """

    def __init__(self, engine: Engine, origin: Any) -> None:
        self._engine = engine
        self._origin = origin
        self._goals = lru_cache(_MOST_PLANS)(partial(_goals, engine.circuit))
        self._plan = lru_cache(_MOST_PLANS)(partial(Plan, engine))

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
        names, roots = self._goals(goals if goals is None else _names(goals))
        if is_lazy(table):
            return self._lazily(table, roots, missing, threads, "run", names)
        frame = Frame(table)
        rows, columns = self._infer(frame, roots, missing, threads, names)
        answers = map(self._engine.answers, names, columns, repeat(rows))
        return frame.like(dict(zip(names, answers, strict=True)))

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
        roots = (self._engine.circuit.port(name).status,)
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
        roots = tuple(beliefs.values())
        if is_lazy(table):
            lazy = self._lazily(table, roots, missing, threads, "probabilities", name)
            return {value: lazy[i].rename(name) for i, value in enumerate(beliefs)}
        _, columns = self._infer(Frame(table), roots, missing, threads)
        none = np.flatnonzero(sum(columns) == 0)
        for column in columns:
            column[none] = np.nan
        return dict(zip(beliefs, columns, strict=True))

    def _lazily(
        self,
        table: Any,
        roots: tuple[Unit, ...],
        missing: Collection[str],
        threads: int | None,
        method: str,
        subject: object,
    ) -> Any:
        from rulelang.runtime.cluster.frames import Call, lazily

        read = self._engine.locate(list(table.columns), roots, _names(missing)).values()
        variables = self._engine.circuit.program.variables
        bools = [name for name, each in variables.items() if each.domain == Bool()]
        # Dask has a thread for each core already.
        return lazily(
            self, table, sorted(set(read)), Call(method, subject, missing, threads or 1, bools)
        )

    def _infer(
        self,
        frame: Frame,
        roots: tuple[Unit, ...],
        missing: Collection[str],
        threads: int | None,
        names: tuple[str, ...] = (),
    ) -> tuple[Rows, list[Column]]:
        headers = tuple(map(str, frame.headers))
        return self._plan(headers, roots, names, _names(missing)).infer(frame, threads)


def _names(given: Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _goals(
    circuit: Circuit, names: tuple[str, ...] | None
) -> tuple[tuple[str, ...], tuple[Unit, ...]]:
    """The names, by default the outputs, and their values."""
    names = tuple(circuit.results) if names is None else names
    return names, tuple(circuit.port(name).value for name in names)
