"""A table's inputs as the floats that units work on."""

from bisect import bisect
from collections.abc import Mapping
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from rulelang.backends.columns import UNLISTED
from rulelang.backends.evaluator import Evaluator
from rulelang.backends.lists import starts_of
from rulelang.base.arrays import Column
from rulelang.checker.program import item_name
from rulelang.ir.circuit import Circuit, Measure
from rulelang.ir.units import Graph, Subgraph
from rulelang.tables.columns import Encoded, Encoder
from rulelang.tables.headers import remark_on_doubtful
from rulelang.tables.in_place import Placer
from rulelang.tables.lists import split
from rulelang.tables.records import field_in
from rulelang.values import List
from rulelang.values.spelling import DecimalMark, fold

_FEWEST_PLACED = 200_000


class Rows(NamedTuple):
    """A table's inputs, checked and encoded. An input with no column is unknown."""

    count: int  # type: ignore[assignment]
    columns: dict[str, Encoded]
    codes: dict[str, float]
    lists: Mapping[str, str] = {}
    """The list of each column that has a cell for each item."""

    @property
    def has_faults(self) -> bool:
        return any(each.faults for each in self.columns.values())

    def take(self, positions: Column) -> "Rows":
        columns = {}
        for name, each in self.columns.items():
            own = positions
            if name in self.lists:
                starts = starts_of(self.columns[self.lists[name]].numbers)
                counts = np.diff(starts)[positions]
                own = np.repeat(starts[positions] - starts_of(counts)[:-1], counts)
                own += np.arange(len(own))
            columns[name] = Encoded(each.numbers[own])
        return self._replace(count=len(positions), columns=columns)

    def numbers(self, key: Any) -> Column:
        """An input's column, or a measure's, for which each distinct text is measured once."""
        if key in self.columns or not isinstance(key, Measure):
            return self.columns[key].numbers if key in self.columns else np.array([np.nan])
        texts = list(self.codes)
        codes = np.fmin(self.numbers(key.name), len(texts)).astype(np.intp)
        table, met = (
            np.full(len(texts) + 1, np.nan),
            np.flatnonzero(np.bincount(codes)[: len(texts)]),
        )
        table[met] = list(map(key.of, map(texts.__getitem__, met.tolist())))
        return table[codes]  # type: ignore[no-any-return]


class Reader:
    """Checks and encodes columns, and adds them to `Rows`."""

    def __init__(self, circuit: Circuit) -> None:
        self._circuit, variables = circuit, circuit.program.variables
        self.placers = {n: Placer(variables[n].domain, circuit.codes) for n in circuit.inputs}

    def add(
        self,
        rows: Rows,
        columns: Mapping[str, Any],
        marks: Mapping[str, DecimalMark | None],
        most_faults: int | None = 1,
        currencies: Mapping[str, str] | None = None,
    ) -> None:
        for name, column in columns.items():
            domain, currency = (
                self._circuit.program.variables[name].domain,
                (currencies or {}).get(name, ""),
            )
            if isinstance(domain, List):
                self._add_list(rows, name, domain, column, most_faults, marks.get(name))
                continue
            encoder = Encoder(domain, rows.codes, marks.get(name), currency)
            rows.columns[name] = self._encoded(name, column, encoder, most_faults)
            if currencies is None:
                remark_on_doubtful(name, rows.columns[name].doubtful)
        if len(rows.codes) > len(self._circuit.codes):
            self._spell_alike(rows.columns, list(rows.codes))

    def _add_list(
        self, rows: Rows, name: str, domain: List, column: Any, most: int | None, mark: Any
    ) -> None:
        """A bad item is a fault of its row's list."""
        lengths, items = split(domain, column)
        faults = dict(lengths.faults)
        for field, own in domain.fields.items():
            full = f"{name}.{field}" if field else f"{name}[]"
            cells = field_in(items, field, full, self._circuit.inputs) if field else items
            encoded = self._encoded(full, cells, Encoder(own, rows.codes, mark), most)
            rows.columns[full] = Encoded(encoded.numbers)
            starts = starts_of(lengths.numbers) if encoded.faults else ()
            for item, fault in encoded.faults.items():
                row = bisect(starts, item) - 1
                faults.setdefault(row, f"{item_name(full, name, item - starts[row] + 1)}: {fault}")
        rows.columns[name] = Encoded(lengths.numbers, faults)

    def _encoded(self, name: str, column: Any, encoder: Encoder, most: int | None) -> Encoded:
        """Machine code reads the usual cells of a long column of texts, and `encoder` the rest."""
        is_long = len(column) >= _FEWEST_PLACED and self._circuit.is_coded(name)
        placed = self.placers[name].place(column) if is_long else None
        if placed is None:
            return encoder.encode(column, most)
        (numbers,) = _copier().kernel.many([placed._replace(high=UNLISTED)], (len(column),), 1)
        odd = np.flatnonzero(numbers == UNLISTED)
        if len(odd) > len(column) // 2:
            return encoder.encode(column, most)
        if str(getattr(column, "type", "")) == "string_view" and len(odd):
            column = column.cast("large_string")  # Arrow cannot take from views.
        rest = encoder.encode(column.take(odd) if len(odd) else [], most)
        numbers[odd] = rest.numbers
        return Encoded(numbers, {int(odd[i]): why for i, why in rest.faults.items()}, rest.doubtful)

    def _spell_alike(self, columns: dict[str, Encoded], texts: list[str]) -> None:
        """In one row, new values that differ only in letter case become the first of them."""
        circuit, named = self._circuit, len(self._circuit.codes)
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
        if not circuit.program.lists.keys().isdisjoint(names):
            # Items share no row with the case's values, so the whole batch has one spelling.
            firsts_of = named + np.unique(alike, return_index=True)[1]
            for name, group in groups.items():
                first_codes = firsts_of[np.nan_to_num(group).astype(np.intp)]
                numbers = np.where(group == group, first_codes, columns[name].numbers)
                columns[name] = columns[name]._replace(numbers=numbers)
            return
        for first, later in combinations(names, 2):
            same, own = groups[first] == groups[later], columns[later]
            columns[later] = own._replace(
                numbers=np.where(same, columns[first].numbers, own.numbers)
            )


@cache
def _copier() -> Evaluator:
    leaf = Graph().leaf("cell")
    return Evaluator(Subgraph([leaf], [leaf]))
