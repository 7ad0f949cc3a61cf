"""The network's working parts: finds and encodes the inputs, and evaluates any units on them."""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from rulelang.circuit import Circuit
from rulelang.errors import CaseError, MissingColumnError, Span, suggestion
from rulelang.network.columns import Encoded, Encoder
from rulelang.network.frames import Answers
from rulelang.network.headers import account_for_default, locate, remark_on_doubtful
from rulelang.network.machine import Column, evaluate
from rulelang.network.plan import Plan
from rulelang.network.population import Populations
from rulelang.network.tabulation import tabulated
from rulelang.spelling import DecimalMark, fold
from rulelang.units import Unit, collector_paused, cone

_MOST_PLANS = 64
_MANY_ROWS = 1000


class Rows(NamedTuple):
    """A table's inputs, checked and encoded. An input with no column is unknown."""

    count: int  # type: ignore[assignment]
    columns: Mapping[str, Encoded]
    codes: Mapping[str, float]


class Engine:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self._plans: dict[tuple[tuple[Unit, ...], bool], Plan] = {}
        self._tables: dict[tuple[Unit, ...], tuple[tuple[Unit, ...], Sequence[Unit]]] = {}
        self._needs: dict[tuple[Unit, ...], list[str]] = {}
        self._populations = Populations()

    def needs(self, roots: tuple[Unit, ...]) -> list[str]:
        """The inputs that the roots depend on."""
        needs = self._needs.get(roots)
        if needs is None:
            reached = set(cone(roots))
            needs = [name for name, unit in self.circuit.inputs.items() if unit in reached]
            _remember(self._needs, roots, needs)
        return needs

    def locate(
        self, headers: Sequence[object], roots: tuple[Unit, ...], missing: Collection[str]
    ) -> dict[str, int]:
        """Each input's column; those that the roots need must have one, or an excuse."""
        inputs, variables = self.circuit.inputs, self.circuit.program.variables
        for name in missing:
            if name not in inputs:
                raise CaseError(
                    f"'{name}' is not an input; {suggestion(name, inputs, 'remove it')}"
                )
        positions = locate(inputs, headers)
        absent = [
            variables[name]
            for name in self.needs(roots)
            if name not in positions and name not in missing
        ]
        spare = [str(header) for i, header in enumerate(headers) if i not in positions.values()]
        if lacking := [each.name for each in absent if each.default is None and not each.concluded]:
            raise MissingColumnError(lacking, spare)
        for each in absent:
            account_for_default(each, (h for h in spare if not locate(variables, [h])))
        return positions

    def encode(
        self,
        columns: Mapping[str, Any],
        count: int,
        marks: Mapping[str, DecimalMark | None] | None = None,
        most_faults: int | None = 1,
        currencies: Mapping[str, str] | None = None,
    ) -> Rows:
        """Whoever reads a table in batches gives its `currencies`, and remarks on the whole."""
        codes, variables = dict(self.circuit.codes), self.circuit.program.variables
        encoded = {}
        for name, column in columns.items():
            mark, currency = (marks or {}).get(name), (currencies or {}).get(name, "")
            encoder = Encoder(variables[name].domain, codes, mark, currency)
            encoded[name] = encoder.encode(column, most_faults)
            if currencies is None:
                remark_on_doubtful(name, encoded[name].doubtful)
        if len(codes) > len(self.circuit.codes):
            self._spell_alike(encoded, list(codes))
        return Rows(count, encoded, codes)

    def _spell_alike(self, columns: dict[str, Encoded], texts: list[str]) -> None:
        """In one row, new values that differ only in letter case become the first of them."""
        circuit, named = self.circuit, len(self.circuit.codes)
        names = [name for name in circuit.inputs if name in columns and circuit.is_coded(name)]
        names = [name for name in names if (columns[name].numbers >= named).any()]
        if len(names) < 2:
            return
        firsts: dict[str, int] = {}
        alike = [firsts.setdefault(fold(text), len(firsts)) for text in texts[named:]]
        if len(firsts) == len(alike):
            return
        table = np.array([*[np.nan] * named, *alike, np.nan])
        groups = {n: table[np.fmin(columns[n].numbers, len(texts)).astype(np.intp)] for n in names}
        for first, later in combinations(names, 2):
            same, own = groups[first] == groups[later], columns[later]
            columns[later] = own._replace(
                numbers=np.where(same, columns[first].numbers, own.numbers)
            )

    def evaluate(
        self,
        roots: tuple[Unit, ...],
        rows: Rows,
        threads: int | None = None,
        parameters: Mapping[Span, Column] | None = None,
    ) -> list[Column]:
        """Each root's column. With parameters, arrays over a population, one for each member."""
        needs, free = self.needs(roots), self.circuit.parameters
        unknown = Encoded(np.broadcast_to(np.nan, rows.count), False, {})
        given = [rows.columns.get(name, unknown) for name in needs]
        complete = all(each.complete for each in given)
        plan = self._plan(roots, complete, rows.count >= _MANY_ROWS)
        columns = [each.numbers for each in given]
        if not parameters:
            columns += [np.broadcast_to(unit.payload.value, rows.count) for unit in free.values()]
            return evaluate(plan, columns, rows.count, threads)
        size = len(next(iter(parameters.values())))
        members = [
            parameters[span] if span in parameters else np.full(size, unit.payload.value)
            for span, unit in free.items()
        ]
        return self._populations.evaluate(plan, columns, members, rows.count)

    def _plan(self, roots: tuple[Unit, ...], complete: bool, many_rows: bool) -> Plan:
        ends, starts = self._tabulated(roots) if many_rows else (roots, self._leaves(roots))
        key = ends, complete
        if (plan := self._plans.get(key)) is None:
            plan = Plan(ends, starts, set(starts[: len(self.needs(roots))]) if complete else ())
            _remember(self._plans, key, plan)
        return plan

    def _tabulated(self, roots: tuple[Unit, ...]) -> tuple[tuple[Unit, ...], Sequence[Unit]]:
        if (found := self._tables.get(roots)) is None:
            with collector_paused():
                ends, starts = tabulated(roots, self._leaves(roots))
            found = tuple(ends), starts
            _remember(self._tables, roots, found)
        return found

    def _leaves(self, roots: tuple[Unit, ...]) -> list[Unit]:
        inputs = [self.circuit.inputs[name] for name in self.needs(roots)]
        return [*inputs, *self.circuit.parameters.values()]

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
            answers = self.answers(fault.name, values[bad], rows).to_numpy().tolist()
            for row, value in zip(bad.tolist(), answers, strict=True):
                found.setdefault(row, self.circuit.describe_fault(fault, value))
        return found

    def answers(self, name: str, numbers: Column, rows: Rows) -> Answers:
        return Answers(numbers, self.circuit.decoding(name, rows.codes))


def _remember(cache: dict[Any, Any], key: object, value: object) -> None:
    if len(cache) >= _MOST_PLANS:
        cache.clear()
    cache[key] = value
