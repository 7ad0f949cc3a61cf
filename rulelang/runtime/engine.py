"""Runs any units of a circuit on a table: finds the inputs' columns, encodes them, evaluates."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from rulelang.backends.evaluator import Evaluator
from rulelang.backends.lists import ListEvaluator
from rulelang.base.arrays import Column
from rulelang.base.collector import collector_paused
from rulelang.checker.program import Variable
from rulelang.compiler.causes import GRAPH_LOCK
from rulelang.compiler.totals import in_any_item
from rulelang.errors import CaseError, MissingColumnError, suggestion
from rulelang.ir.circuit import Circuit
from rulelang.ir.operations import Op
from rulelang.ir.units import Subgraph, Unit, toposort
from rulelang.passes.rewrite import rewrite
from rulelang.runtime.composites import Composites, assembled, in_lists
from rulelang.runtime.rows import Reader, Rows
from rulelang.tables.frames import Answers
from rulelang.tables.headers import account_for_default, locate
from rulelang.tables.records import locate_inputs
from rulelang.values import Date
from rulelang.values.spelling import DecimalMark

_MOST_EVALUATORS, _FEW_CODES = 64, 255


class Engine:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self._evaluators: dict[object, tuple[list[Any], Any]] = {}
        self._hopeful: dict[tuple[Unit, ...], tuple[Unit, ...]] = {}
        self.reader = Reader(circuit)
        self._decoding = cache(lambda name: circuit.decoding(name, circuit.codes))

    def needs(self, roots: tuple[Unit, ...]) -> list[str]:
        """The inputs that the roots depend on."""
        names = (getattr(each, "name", each) for each in self.evaluator(roots)[0])
        lists = self.circuit.program.lists
        return list(dict.fromkeys(lists.get(name, name) for name in names))

    def locate(
        self, headers: Sequence[object], roots: tuple[Unit, ...], missing: Collection[str]
    ) -> dict[str, int]:
        """Each input's column; those that the roots need must have one, or an excuse."""
        positions, defaulted, unused = self.match(list(map(str, headers)), roots, missing)
        for each in defaulted:
            account_for_default(each, unused)
        return positions

    def match(
        self, headers: Sequence[str], roots: tuple[Unit, ...], missing: Collection[str]
    ) -> tuple[dict[str, int], list[Variable], list[str]]:
        """As `locate`; also the needed inputs with no column, and the headers that name nothing."""
        variables, lists = self.circuit.program.variables, self.circuit.program.lists
        inputs = {name: None for name in self.circuit.inputs if name not in lists}
        for name in missing:
            if name not in inputs:
                raise CaseError(
                    f"'{name}' is not an input; {suggestion(name, inputs, 'remove it')}"
                )
        positions = locate_inputs(inputs, headers, missing)
        absent = [
            variables[name]
            for name in self.needs(roots)
            if name not in positions and name not in missing
        ]
        spare = [header for i, header in enumerate(headers) if i not in positions.values()]
        if lacking := [each.name for each in absent if each.default is None and not each.concluded]:
            raise MissingColumnError(lacking, spare)
        return (
            positions,
            absent,
            [each for each in spare if absent and not locate(variables, [each])],
        )

    def encode(
        self,
        columns: Mapping[str, Any],
        count: int,
        marks: Mapping[str, DecimalMark | None] | None = None,
        most_faults: int | None = 1,
        currencies: Mapping[str, str] | None = None,
    ) -> Rows:
        """Whoever reads a table in batches gives its `currencies`, and remarks on the whole."""
        rows = Rows(count, {}, dict(self.circuit.codes), self.circuit.program.lists)
        if columns:
            self.reader.add(rows, columns, marks or {}, most_faults, currencies)
        return rows

    def evaluate(
        self,
        roots: tuple[Unit, ...],
        rows: Rows,
        threads: int | None = None,
        for_items_of: str | None = None,
    ) -> list[Column]:
        """Each root's column. With `for_items_of`, it has a cell for each item of that list."""
        if not for_items_of and (hopeful := self._without_bounds(roots)):
            *results, is_open = self._evaluate(hopeful, rows, threads)
            if len(again := np.flatnonzero(is_open)):
                for own, mended in zip(
                    results, self._evaluate(roots, rows.take(again), threads), strict=True
                ):
                    own[again] = mended
            return results
        return self._evaluate(roots, rows, threads, for_items_of)

    def _without_bounds(self, roots: tuple[Unit, ...]) -> tuple[Unit, ...]:
        """With lists, the roots as if each tested total were known; and then whether one is not.

        A total's bounds take more work for each item than the total does, and few rows need them.
        """
        if not self.circuit.program.lists or (found := self._hopeful.get(roots)) == ():
            return ()
        if found is None:
            settling, conditions = self.circuit.side.settling, []

            def rule(unit: Unit, operands: list[Unit]) -> Unit | None:
                if unit in settling and unit.kind is Op.SELECT:
                    conditions.append(operands[0])
                    return operands[1]
                return unit if tuple(operands) == unit.operands else None

            with GRAPH_LOCK:
                hopeful = rewrite(roots, {}, self.circuit.graph, rule)
                is_open = self.circuit.graph.any(in_any_item(~each) for each in conditions)
            found = self._hopeful[roots] = (*hopeful, is_open) if conditions else ()
        return found

    def _evaluate(
        self,
        roots: tuple[Unit, ...],
        rows: Rows,
        threads: int | None,
        for_items_of: str | None = None,
    ) -> list[Column]:
        needs, evaluator = self.evaluator(roots, for_items_of)
        columns = [rows.numbers(name) for name in needs]
        return evaluator.many(columns, rows.count, threads)  # type: ignore[no-any-return]

    def evaluator(
        self, roots: tuple[Unit, ...], listed: str | None = None
    ) -> tuple[list[Any], Any]:
        """The names and the measures that the roots need, and the function of those."""
        if (found := self._evaluators.get((roots, listed))) is None:
            with collector_paused():
                circuit = self.circuit
                length = circuit.inputs[listed] if listed else None
                reached = {length, *toposort(roots)}
                supplied = circuit.supplied
                needs = [key for key, unit in supplied.items() if unit in reached]
                leaves = [supplied[key] for key in needs]
                subgraph, has_items = Subgraph(roots, leaves), circuit.program.list_names
                found = needs, ListEvaluator(subgraph, length) if has_items else Evaluator(subgraph)
            if len(self._evaluators) >= _MOST_EVALUATORS:
                self._evaluators.clear()
            found = self._evaluators.setdefault((roots, listed), found)
        return found

    @property
    def fault_units(self) -> tuple[Unit, ...]:
        return tuple(unit for fault in self.circuit.faults for unit in (fault.happens, fault.value))

    def faults(self, columns: Sequence[Column], rows: Rows, most: int | None = 1) -> dict[int, str]:
        """Results outside their domains, by row, from the columns of `fault_units`."""
        found: dict[int, str] = {}
        for fault, happens, values in zip(
            self.circuit.faults, columns[::2], columns[1::2], strict=True
        ):
            bad = np.flatnonzero(happens)[:most]
            answers = self.plain_answers(fault.name, values[bad], rows).to_numpy().tolist()
            for row, value in zip(bad.tolist(), answers, strict=True):
                found.setdefault(row, self.circuit.describe_fault(fault, value))
        return found

    def answers(self, name: str, numbers: Column, rows: Rows) -> Answers | Composites:
        """A variable's column as users get it, from the floats of its port."""
        circuit, listed = self.circuit, self.circuit.program.lists.get(name)
        if name in circuit.program.list_names:
            raise CaseError(f"'{name}' is a list that the table gives, and no result")
        if not listed and name not in circuit.parts:
            return self.plain_answers(name, numbers, rows)
        parts = tuple(dict.fromkeys(circuit.parts.get(name, ())))
        roots = ((circuit.items.get(name) or circuit.ports[name]).value, *parts)
        values, *columns = self.evaluate(roots, rows, for_items_of=listed)
        values = values if listed else numbers
        if name in circuit.parts:
            array = assembled(
                circuit, name, values, dict(zip(parts, columns, strict=True)), rows.codes
            )
        else:
            array = self.plain_answers(name, values, rows).to_arrow()
        return Composites(in_lists(array, rows.numbers(listed), numbers) if listed else array)

    def plain_answers(self, name: str, numbers: Column, rows: Rows) -> Answers:
        domain, met = self.circuit.program.variables[name].domain, None
        if (count := domain.choices(len(rows.codes))) is None:
            return Answers(numbers, None, isinstance(domain, Date))
        if count > _FEW_CODES:
            # Most codes are those of other variables, such as the keys of a long table.
            codes = np.fmin(numbers, count).astype(np.intp)
            is_met = np.bincount(codes, minlength=count + 1) > 0
            is_met[count] = True
            numbers, met = (is_met.cumsum() - 1)[codes], np.flatnonzero(is_met)[:-1].tolist()
        elif len(rows.codes) == len(self.circuit.codes):
            return Answers(numbers, self._decoding(name))
        return Answers(numbers, self.circuit.decoding(name, rows.codes, met))
