"""The way from a table's own columns to some roots, which reads the columns where they lie."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NoReturn

import numpy as np

from rulelang.backends.columns import InPlace, Refused, floats_in_place
from rulelang.base.arrays import Column
from rulelang.errors import RowError
from rulelang.ir.units import Unit
from rulelang.runtime.engine import Engine
from rulelang.runtime.rows import Rows
from rulelang.tables.frames import Frame
from rulelang.tables.headers import account_for_default
from rulelang.tables.records import cells_by_input


class Plan:
    """All that depends on the headers alone is worked out once, for the sake of small tables.

    The first roots are the values of `names`, which come as `Answers` takes them.
    """

    def __init__(
        self,
        engine: Engine,
        headers: Sequence[str],
        roots: tuple[Unit, ...],
        names: Sequence[str],
        missing: Sequence[str],
    ) -> None:
        circuit, self._engine = engine.circuit, engine
        self._positions, self._defaulted, self._unused = engine.match(headers, roots, missing)
        self._is_checked = circuit.faulty is not circuit.graph.false or not roots
        self._roots = roots + (circuit.faulty,) * self._is_checked
        self._is_flat = not circuit.program.list_names and circuit.parts.keys().isdisjoint(names)
        self._needs, self._evaluator = engine.evaluator(self._roots)
        placed = self._positions.keys() - {each.name for each in circuit.measures}
        self._placers = {n: engine.reader.placers[n] for n in self._positions if n in placed}
        domains = [circuit.program.variables[name].domain for name in names]
        self._choices = lru_cache(1)(lambda codes: tuple(each.choices(codes) for each in domains))

    def infer(self, frame: Frame, threads: int | None) -> tuple[Rows, list[Column]]:
        """Raises at the first row that has a bad cell, or else at the first with a bad result."""
        for each in self._defaulted:
            account_for_default(each, self._unused)
        engine, results = self._engine, None
        columns = cells_by_input(self._positions, frame.headers, frame.column)
        if self._is_flat and self._evaluator.is_compiled_for(frame.rows):
            rows = engine.encode({}, frame.rows)
            results = self._in_place(columns, rows, threads)
        elif not (rows := engine.encode(columns, frame.rows)).has_faults:
            results = engine.evaluate(self._roots, rows, threads)
        if results is None or (self._is_checked and np.count_nonzero(results.pop())):
            self._refuse(frame, engine.encode(columns, frame.rows), threads)
        return rows, results

    def _in_place(
        self, columns: dict[str, Any], rows: Rows, threads: int | None
    ) -> list[Column] | None:
        """A column that machine code cannot read is added to `rows`. None if a cell is bad."""
        placed: dict[str, InPlace] = {}
        for name, placer in self._placers.items():
            if found := placer.place(columns[name]):
                placed[name] = found
        shape = (rows.count,)
        while True:
            if len(placed) < len(columns):
                rest = (name for name in columns if name not in placed and name not in rows.columns)
                self._engine.reader.add(rows, {name: columns[name] for name in rest}, {})
                if rows.has_faults:
                    return None
            order = [*dict.fromkeys([*self._needs, *placed])]
            given = [placed.get(n) or floats_in_place(rows.numbers(n), shape) for n in order]
            try:
                kernel = self._evaluator.kernel
                return kernel.many(given, shape, threads, self._choices(len(rows.codes)))  # type: ignore[no-any-return]
            except Refused as refusal:
                del placed[order[refusal.args[0]]]

    def _refuse(self, frame: Frame, rows: Rows, threads: int | None) -> NoReturn:
        bad = [
            (row, self._positions[name], why)
            for name, each in rows.columns.items()
            for row, why in each.faults.items()
        ]
        if bad:
            row, position, why = min(bad)
            raise RowError(row, f", column '{frame.headers[position]}': {why}")
        engine = self._engine
        faults = engine.faults(engine.evaluate(engine.fault_units, rows, threads), rows)
        raise RowError(min(faults), f": {faults[min(faults)]}")
