"""Runs a graph: in the interpreter at first, and as machine code once that pays.

This is the ski rental problem (Karlin and others, 1988). Compiling starts when the interpreter's
work would come to more than compiling costs, so the whole takes at most about twice as long as the
better choice. The costs are counted and not timed, so that a run repeats exactly.

>>> from rulelang.ir.units import Graph
>>> graph = Graph()
>>> x = graph.leaf("x")
>>> Evaluator(Subgraph([x * 2.0], [x])).one([19.99])
[39.98]
"""

import sys
import threading
from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any

from rulelang.backends.python.interpreter import Interpreter
from rulelang.base.collector import collector_paused
from rulelang.ir.operations import Op
from rulelang.ir.units import Subgraph, Unit

if TYPE_CHECKING:
    from rulelang.backends.llvm.kernel import Kernel
    from rulelang.base.arrays import Column

# In microseconds: for a unit in one case, in a round of a loop, and to compile; and to start LLVM.
_A_CASE, _A_ROUND, _COMPILING, _A_MODULE, _STARTING = 0.15, 0.06, 35.0, 5_000.0, 150_000.0
# The same for a unit that is run on whole columns: for the call, and for each cell.
_A_COLUMN, _A_CELL, _A_SLOW_CELL = 1.5, 0.0003, 0.4
_A_READ_CELL = 0.003
"""With its share of reading the columns, which machine code does where they lie."""
_MOST_CELLS = 16_000_000
"""Units times the rows that are interpreted together, as all their columns may be held at once."""
_WORK_A_CALL = 40
_MOST_TABLES_INTERPRETED = 4
"""Whoever runs more tables than this, however small, is likely to go on."""
_MOST_TABULATING = 6e10


class Evaluator:
    """A function from the leaves to the roots. Any thread may call it.

    If it `is_reused`, compiling takes more trouble: decision tables become lookups, and complete
    rows get code of their own.
    """

    def __init__(self, subgraph: Subgraph, is_reused: bool = True) -> None:
        self.subgraph, self._is_reused = subgraph, is_reused
        self.size, self.work = size_and_work(subgraph.units())
        self._batch = _MOST_CELLS // (self.size + 1) + 1
        self._spent, self._tables = 0.0, 0
        self._kernel: Kernel | None = None
        self._lock = threading.Lock()

    def one(self, leaves: Sequence[Any]) -> list[Any]:
        """The roots' values in one case. A bit may come as a bool or as a float."""
        if self._kernel is None and not self._pays((self.work + _WORK_A_CALL) * _A_CASE):
            return self._interpreter.one(leaves)
        return self.kernel.one(leaves)

    def is_compiled_for(self, rows: int) -> bool:
        """Whether a table of so many rows would run as machine code."""
        if self._kernel is not None or not rows:
            return bool(rows)
        will_go_on = self._is_reused and self._tables >= _MOST_TABLES_INTERPRETED
        return will_go_on or self._cost(rows) + self._spent > self._price

    def many(
        self, columns: "Sequence[Column]", rows: int, threads: int | None = 1
    ) -> "list[Column]":
        """The roots' values in each row.

        Args:
            columns: One for each leaf. An array of floats with two dimensions has a line for each
                member of a population, and so then has each result.
            rows: How many there are.
            threads: The most to use; None for one on each core.

        Returns:
            A column for each root: of floats, or of bools for a bit.
        """
        import numpy as np

        from rulelang.backends.columns import floats_in_place

        members = max([len(each) for each in columns if each.ndim > 1], default=None)
        shape, roots = (rows,) if members is None else (members, rows), self.subgraph.roots
        cells = prod(shape) if roots else 0
        if self.is_compiled_for(cells):
            return self.kernel.many([floats_in_place(x, shape) for x in columns], shape, threads)
        results = [np.empty(shape, "bool" if x.sort == "bit" else "float64") for x in roots]
        if cells:
            from rulelang.backends.python.columns import run_columns

            self._spent, self._tables = self._spent + self._cost(cells), self._tables + 1
            flat = [np.broadcast_to(each, shape).ravel() for each in columns]
            for start in range(0, cells, self._batch):
                part = slice(start, stop := min(start + self._batch, cells))
                answers = run_columns(self.subgraph, [each[part] for each in flat], stop - start)
                for result, answer in zip(results, answers, strict=True):
                    result.ravel()[part] = answer
        return results

    @property
    def is_compiled(self) -> bool:
        return self._kernel is not None

    @property
    def kernel(self) -> "Kernel":
        if self._kernel is None:
            from rulelang.backends.llvm.kernel import Kernel
            from rulelang.passes.tabulate import tabulate

            with self._lock, collector_paused():
                if self._kernel is None:
                    subgraph = self.subgraph
                    if self._is_reused:
                        subgraph = tabulate(subgraph, _fill_table, _MOST_TABULATING)
                    self._kernel = Kernel(
                        subgraph, size_and_work(subgraph.units())[1], self._is_reused
                    )
                    vars(self).pop("_interpreter", None)
        return self._kernel

    @cached_property
    @collector_paused()
    def _interpreter(self) -> Interpreter:
        return Interpreter(self.subgraph)

    def _cost(self, rows: int) -> float:
        return self.size * _A_COLUMN * -(-rows // self._batch) + rows * self._cost_in_columns

    @cached_property
    def _cost_in_columns(self) -> float:
        from rulelang.backends.python.columns import UFUNCS

        units = self.subgraph.units()
        slow = sum(bool(unit.operands) and unit.kind not in UFUNCS for unit in units)
        cell = _A_READ_CELL if self._is_reused else _A_CELL
        return self.size * cell + slow * _A_SLOW_CELL + (self.work - self.size) * _A_ROUND

    @property
    def _price(self) -> float:
        return self.size * _COMPILING + (_A_MODULE if is_llvm_started() else _STARTING)

    def _pays(self, cost: float) -> bool:
        self._spent += cost
        return self._spent > self._price


def is_llvm_started() -> bool:
    return "rulelang.backends.llvm.kernel" in sys.modules


def size_and_work(units: Sequence[Unit]) -> tuple[int, int]:
    """How many units there are to compile, and about how many one case runs."""
    bodies = [unit.payload for unit in units if unit.kind is Op.LOOP]
    sizes = {body: len(Subgraph(body.following, body.leaves).units()) for body in set(bodies)}
    size = sum([len(unit.operands) - 1 or 1 for unit in units if unit.operands])
    # A round in the interpreter is as slow in a table as in one case.
    looping = sum(2 * sizes[body] * body.usual_rounds for body in bodies)
    return size + sum(sizes.values()), size + looping


def _fill_table(subgraph: Subgraph, columns: "Sequence[Column]") -> "list[Column]":
    return Evaluator(subgraph, is_reused=False).many(columns, len(columns[0]), None)
