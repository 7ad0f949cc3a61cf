"""Runs any units of a circuit on a table: finds the inputs' columns, encodes them, evaluates."""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from rulelang.backends.columns import InPlace, Refused
from rulelang.backends.evaluator import Evaluator
from rulelang.base.arrays import Column
from rulelang.base.collector import collector_paused
from rulelang.errors import CaseError, MissingColumnError, Span, suggestion
from rulelang.ir.circuit import Circuit
from rulelang.ir.units import Subgraph, Unit, toposort
from rulelang.tables.columns import Encoded, Encoder
from rulelang.tables.frames import Answers
from rulelang.tables.headers import account_for_default, locate, remark_on_doubtful
from rulelang.tables.in_place import Placer
from rulelang.tables.records import locate_inputs
from rulelang.values import Date
from rulelang.values.spelling import DecimalMark, fold

_MOST_EVALUATORS = 64


class Rows(NamedTuple):
    """A table's inputs, checked and encoded. An input with no column is unknown."""

    count: int  # type: ignore[assignment]
    columns: dict[str, Encoded]
    codes: dict[str, float]

    def take(self, positions: Column) -> "Rows":
        columns = {name: Encoded(each.numbers[positions]) for name, each in self.columns.items()}
        return Rows(len(positions), columns, self.codes)


class Engine:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self._evaluators: dict[tuple[Unit, ...], tuple[list[str], Evaluator]] = {}
        variables = circuit.program.variables
        self._placers = {n: Placer(variables[n].domain, circuit.codes) for n in circuit.inputs}
        self._faulty = circuit.graph.any(fault.happens for fault in circuit.faults)

    def needs(self, roots: tuple[Unit, ...]) -> list[str]:
        """The inputs that the roots depend on."""
        return self._evaluator(roots)[0]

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
        positions = locate_inputs(inputs, headers, missing)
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
        rows = Rows(count, {}, dict(self.circuit.codes))
        self._add(rows, columns, marks or {}, most_faults, currencies)
        return rows

    def _add(
        self,
        rows: Rows,
        columns: Mapping[str, Any],
        marks: Mapping[str, DecimalMark | None],
        most_faults: int | None = 1,
        currencies: Mapping[str, str] | None = None,
    ) -> None:
        for name, column in columns.items():
            domain, currency = (
                self.circuit.program.variables[name].domain,
                (currencies or {}).get(name, ""),
            )
            encoder = Encoder(domain, rows.codes, marks.get(name), currency)
            rows.columns[name] = encoder.encode(column, most_faults)
            if currencies is None:
                remark_on_doubtful(name, rows.columns[name].doubtful)
        if len(rows.codes) > len(self.circuit.codes):
            self._spell_alike(rows.columns, list(rows.codes))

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
        needs, evaluator = self._evaluator(roots)
        columns = [_numbers(rows, name) for name in needs]
        for span, unit in self.circuit.parameters.items():
            columns.append(np.asarray((parameters or {}).get(span, unit.payload.value))[..., None])
        return evaluator.many(columns, rows.count, threads)

    def infer(
        self,
        roots: tuple[Unit, ...],
        names: Sequence[str],
        columns: Mapping[str, Any],
        count: int,
        threads: int | None,
    ) -> tuple[Rows, list[Column]] | None:
        """The quick way from a table's own columns to the roots', which reads them where they lie.

        The first roots are the values of `names`, which come as `Answers` takes them. The result
        is None if a cell or a result is bad, which `encode` and `faults` can then explain.
        """
        needs, evaluator = self._evaluator((*roots, self._faulty))
        placed: dict[str, InPlace] = {}
        if evaluator.is_compiled_for(count):
            found = {name: self._placers[name].place(each) for name, each in columns.items()}
            placed = {name: each for name, each in found.items() if each}
        rows, variables = self.encode({}, count), self.circuit.program.variables
        while True:
            rest = {n: c for n, c in columns.items() if n not in placed and n not in rows.columns}
            self._add(rows, rest, {})
            if any(each.faults for each in rows.columns.values()):
                return None
            order = list(dict.fromkeys([*needs, *placed]))
            given = [placed.get(name) or _numbers(rows, name) for name in order]
            choices = [variables[name].domain.choices(len(rows.codes)) for name in names]
            try:
                *results, faulty = evaluator.many(given, count, threads, choices)
                return None if faulty.any() else (rows, results)
            except Refused as refusal:
                del placed[order[refusal.args[0]]]

    def _evaluator(self, roots: tuple[Unit, ...]) -> tuple[list[str], Evaluator]:
        if (found := self._evaluators.get(roots)) is None:
            with collector_paused():
                circuit, reached = self.circuit, set(toposort(roots))
                needs = [name for name, unit in circuit.inputs.items() if unit in reached]
                leaves = [*map(circuit.inputs.__getitem__, needs), *circuit.parameters.values()]
                found = needs, Evaluator(Subgraph(roots, leaves))
            if len(self._evaluators) >= _MOST_EVALUATORS:
                self._evaluators.clear()
            found = self._evaluators.setdefault(roots, found)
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
            answers = self.answers(fault.name, values[bad], rows).to_numpy().tolist()
            for row, value in zip(bad.tolist(), answers, strict=True):
                found.setdefault(row, self.circuit.describe_fault(fault, value))
        return found

    def answers(self, name: str, numbers: Column, rows: Rows) -> Answers:
        are_days = isinstance(self.circuit.program.variables[name].domain, Date)
        return Answers(numbers, self.circuit.decoding(name, rows.codes), are_days)


def _numbers(rows: Rows, name: str) -> Column:
    return rows.columns[name].numbers if name in rows.columns else np.array([np.nan])
