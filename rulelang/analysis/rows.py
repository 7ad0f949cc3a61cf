"""The rows of a real table that two versions treat differently."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from rulelang.analysis.changes import REFUSED, Outcome
from rulelang.analysis.difference import shared_results
from rulelang.analysis.space import Witness, plain
from rulelang.base.decimals import margin
from rulelang.errors import CaseError, suggestion
from rulelang.ir.circuit import STATUSES
from rulelang.rulebase import RuleBase
from rulelang.tables.memory import Columns, columns_of
from rulelang.tables.texts import cells_of
from rulelang.values import Range, show

_STATUS_NAMES = [*(each.value for each in STATUSES), REFUSED]


class RowChange(NamedTuple):
    row: int
    """Counted from 1, after the header."""
    variable: str
    old: Outcome
    new: Outcome
    witness: Witness

    def to_dict(self) -> dict[str, Any]:
        sides = {"old": self.old.value, "new": self.new.value}
        statuses = {"old_status": self.old.status, "new_status": self.new.status}
        head = {"variable": self.variable, "witness": self.witness}
        return head | sides | statuses | {"kind": "row", "row": self.row}


class TableDiff(NamedTuple):
    rows: int
    changed: int
    """The number of rows in which any result changes."""
    refused: int
    """The number of rows that neither version accepts, which were therefore not compared."""
    counts: Counter[tuple[str, str]]
    """The number of rows for each variable and kind of change."""
    listed: list[RowChange]
    first_refusal: str = ""
    """The first row that neither version accepts, and why."""


class _Run:
    """One version's results for a table. A row that it refuses has a status of its own."""

    def __init__(
        self, rules: RuleBase, columns: Columns, names: list[str], missing: Collection[str]
    ) -> None:
        self._rules, engine = rules, rules.engine
        roots = tuple(unit for name in names for unit in rules.circuit.port(name)[:2])
        positions = engine.locate(columns.headers, roots, [n for n in missing if n in rules.inputs])
        given, marks = columns.inputs(positions)
        self._rows = rows = engine.encode(given, columns.rows, marks, None)
        results = engine.evaluate((*roots, *engine.fault_units), rows)
        self.faults = engine.faults(results[len(roots) :], rows, None)
        for name, position in positions.items():
            header, own = columns.headers[position], rows.columns[name].faults
            self.faults |= {row: f"column '{header}': {why}" for row, why in own.items()}
        self.refused = np.zeros(columns.rows, bool)
        self.refused[list(self.faults)] = True
        self.values = {
            n: np.where(self.refused, np.nan, results[2 * i]) for i, n in enumerate(names)
        }
        self.statuses = {
            name: np.where(self.refused, len(STATUSES), results[2 * i + 1]).astype(int)
            for i, name in enumerate(names)
        }
        self._given = given
        self._decodings: dict[str, Any] = {
            n: rules.circuit.decoding(n, rows.codes) for n in [*names, *given]
        }
        for name in (n for n in names if n in rules.circuit.parts or n in rules.circuit.items):
            # Each row's list or joined text is a value of its own.
            self._decodings[name] = list(engine.answers(name, self.values[name], rows).to_numpy())
            self.values[name] = self.values[name] * 0 + np.arange(columns.rows)

    def is_number(self, name: str) -> bool:
        domain = self._rules.program.variables[name].domain
        return self._decodings[name] is None and isinstance(domain, Range)

    def comparable(self, name: str, texts: dict[str, int]) -> Any:
        """The values, with categories numbered by `texts`, which both versions add to."""
        decoding, values = self._decodings[name], self.values[name]
        if decoding is None:
            return values
        codes = [texts.setdefault(show(each), len(texts)) for each in decoding]
        return np.array([*codes, np.nan])[np.nan_to_num(values, nan=-1).astype(int)]

    def outcome(self, name: str, row: int) -> Outcome:
        status = _STATUS_NAMES[self.statuses[name][row]]
        return Outcome(self._decoded(name, self.values[name][row]), status)

    def case(self, row: int) -> Witness:
        columns = self._rows.columns
        given = ((name, columns[name]) for name in self._rules.inputs if name in columns)
        cells = {n: self._decoded(n, each.numbers[row]) for n, each in given}
        for name in cells.keys() & self._rules.program.list_names:
            (cell,) = cells_of(self._given[name][row : row + 1])
            with suppress(ValueError):
                cells[name] = self._rules.inputs[name].domain.read(cell)
        return {name: value for name, value in cells.items() if value is not None}

    def _decoded(self, name: str, number: float) -> Any:
        decoding = self._decodings[name]
        if number != number:
            return None
        domain = self._rules.program.variables[name].domain
        return plain(decoding[int(number)] if decoding else domain.decode(float(number), str))


def diff_table(
    old: RuleBase, new: RuleBase, table: Any, missing: Collection[str] = (), most: int | None = None
) -> TableDiff:
    """Run a table through two versions.

    Args:
        old: The version before.
        new: The version after.
        table: A path or a table.
        missing: The inputs that have no column on purpose.
        most: How many changes to list.

    Returns:
        The count of the rows that change, and the first of them.
    """
    inputs = [*old.inputs, *new.inputs]
    for name in set(missing).difference(inputs):
        raise CaseError(f"'{name}' is not an input; {suggestion(name, inputs, 'remove it')}")
    columns, names = columns_of(table, inputs), shared_results(old, new)
    before, after = (_Run(rules, columns, names, missing) for rules in (old, new))
    counts: Counter[tuple[str, str]] = Counter()
    changes: list[tuple[int, str]] = []
    changed = np.zeros(columns.rows, bool)
    for name in names:
        texts: dict[str, int] = {}
        a, b = before.comparable(name, texts), after.comparable(name, texts)
        scale = max(rules.circuit.scales.get(name, 0.0) for rules in (old, new))
        differs = np.abs(a - b) > margin(np, np.maximum(np.abs([a, b]).max(axis=0), scale))
        differs |= before.statuses[name] != after.statuses[name]
        changed |= differs
        rows = np.flatnonzero(differs)
        changes += ((row, name) for row in rows[:most].tolist())
        is_number = before.is_number(name) and after.is_number(name)
        values = [np.sign(b - a)] if is_number else [a, b]
        keys = np.nan_to_num([before.statuses[name], after.statuses[name], *values], nan=-2)
        _, firsts, sizes = np.unique(keys[:, rows], axis=1, return_index=True, return_counts=True)
        for row, size in zip(rows[firsts].tolist(), sizes.tolist(), strict=True):
            sides = before.outcome(name, row), after.outcome(name, row)
            words = ["a number" if is_number and s.value is not None else str(s) for s in sides]
            rising = "higher" if b[row] > a[row] else "lower"
            counts[name, rising if words[0] == words[1] else " → ".join(words)] += size
    listed = [
        RowChange(
            row + 1,
            name,
            before.outcome(name, row),
            after.outcome(name, row),
            before.case(row) | after.case(row),
        )
        for row, name in sorted(changes, key=lambda change: change[0])[:most]
    ]
    refused = sorted(before.faults.keys() & after.faults.keys())
    first = f"row {refused[0] + 1}, {after.faults[refused[0]]}" if refused else ""
    return TableDiff(columns.rows, int(changed.sum()), len(refused), counts, listed, first)
