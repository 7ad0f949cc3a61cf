"""Runs the rules over a grid of one input or two, with the other inputs held still."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulelang.base.arrays import Array, Column
from rulelang.checker import program
from rulelang.checker.program import Comparison, Constant, FuzzySet, Membership, Query, Read
from rulelang.errors import CaseError, counted, listing, suggestion
from rulelang.ir.circuit import STATUSES
from rulelang.report.axes import Axis, axis_of
from rulelang.report.plots import extent
from rulelang.runtime.cases import cleaned
from rulelang.runtime.model import Model
from rulelang.runtime.rows import Reader, Rows
from rulelang.tables.columns import Encoded
from rulelang.values import Date, List, Range

GAPS = (*map(str, STATUSES), "outside its domain")
"""Why a point has no result, by the numbers in `Sweep.gaps`. Number 0 is no gap."""
_CURVE_STEPS, _MAP_STEPS, _MOST_VALUES = 881, 201, 40
_UNHINTED = {False: (0.0, 100.0), True: ("2000-01-01", "2030-01-01")}


class Steps(NamedTuple):
    """An input's axis, and the values that are tried along it, as the rules get them."""

    name: str
    axis: Axis
    numbers: Array

    @property
    def places(self) -> Array:
        """Where on the axis each value lies."""
        return np.arange(len(self.numbers), dtype=float) if self.axis.names else self.numbers

    def place(self, numbers: Array) -> Array:
        """Where on the axis some other values lie, or NaN for those that are not on it."""
        if self.axis.names:
            matches = numbers[:, None] == self.numbers
            return np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan)
        return np.where((self.axis.low <= numbers) & (numbers <= self.axis.high), numbers, np.nan)


class Sweep(NamedTuple):
    """Each array has a column for each step of `x`, and a row for each of `y`, or else one row."""

    x: Steps
    y: Steps | None
    values: Array
    gaps: Column
    beliefs: list[Array]
    held: dict[str, float]
    """The other inputs that the result needs. NaN is unknown."""


class Sweeper:
    """Chooses ranges and values for the inputs, from the rules and from the user's choices.

    `codes` grows with the new values of open categories. `columns` are a table's, encoded by it.
    """

    def __init__(
        self,
        rules: Model,
        given: Mapping[str, object],
        ranges: Mapping[str, Sequence[Any]],
        codes: dict[str, float],
        columns: Mapping[str, Array],
    ) -> None:
        self.rules, self.codes, self.columns = rules, codes, columns
        self.tested_sets: dict[str, list[FuzzySet]] = defaultdict(list)
        self._tested_values: dict[str, list[float]] = defaultdict(list)
        self._find_tests()
        self.given = {name: self._read(name, cell) for name, cell in given.items()}
        self._lists = Rows(1, {}, codes, rules.program.lists)
        lists = {name: [cell] for name, cell in given.items() if self._is_list(name)}
        Reader(rules.circuit).add(self._lists, lists, {})
        self._ranges = {name: self._read_range(name, ends) for name, ends in ranges.items()}
        self.guessed: set[str] = set()
        """The inputs for whose range there was nothing to go by."""

    def axes_for(self, result: str) -> list[str]:
        """Up to two of the inputs that the result needs: fuzzy ones first, and then numbers."""
        free = [name for name in self.needs(result) if name not in self.given]
        free = [name for name in free if self._is_number(name) or len(self._choices(name))]
        return sorted(free, key=lambda n: (not self.tested_sets[n], not self._is_number(n)))[:2]

    def require_axis(self, name: str) -> None:
        self._require_input(name)
        if name in self.given:
            raise CaseError(f"'{name}' cannot be both set and on an axis")
        if not (self._is_number(name) or len(self._choices(name))):
            raise CaseError(f"'{name}' has no values to put on an axis")

    def needs(self, result: str) -> list[str]:
        needed = self.rules.engine.needs((self.rules.circuit.port(result).value,))
        return [name for name in self.rules.inputs if name in needed and name != result]

    def sweep(self, result: str, names: Sequence[str]) -> Sweep:
        """The result at each point of a grid over the one or two named inputs."""
        engine, port = self.rules.engine, self.rules.circuit.port(result)
        count = _MAP_STEPS if sum(map(self._is_number, names)) == 2 else _CURVE_STEPS
        steps = [self._steps(name, count) for name in names]
        grids = np.meshgrid(*(each.numbers for each in steps))
        held = {name: self._held(name) for name in self.needs(result) if name not in names}
        cells = {name: np.full(grids[0].size, number) for name, number in held.items()}
        cells |= {name: grid.ravel() for name, grid in zip(names, grids, strict=True)}
        rows = self._lists.take(np.zeros(grids[0].size, np.intp))
        rows.columns.update({n: Encoded(c) for n, c in cells.items() if not self._is_list(n)})
        roots = (port.value, port.status, self.rules.circuit.faulty, *port.beliefs)
        values, statuses, is_faulty, *beliefs = (
            np.asarray(each, float).reshape(-1, len(steps[0].numbers))
            for each in engine.evaluate(roots, rows)
        )
        gaps = np.where(is_faulty, len(GAPS) - 1, statuses).astype(int)
        beliefs = [np.where(sum(beliefs) > 0, each, np.nan) for each in beliefs]
        y = steps[1] if len(steps) > 1 else None
        return Sweep(steps[0], y, np.where(gaps, np.nan, values), gaps, beliefs, held)

    def show(self, name: str, number: float) -> str:
        if np.isnan(number):
            return "unknown"
        if isinstance(domain := self.rules.program.variables[name].domain, List):
            return f"a list of {counted(int(number), 'item')}"
        return domain.show(domain.decode(float(number), list(self.codes).__getitem__))

    def _find_tests(self) -> None:
        """Gather the sets and values that each variable is tested against, or given in a test."""
        checked = self.rules.program
        roots = [e for each in checked.variables.values() for e in program.expressions_of(each)]
        roots += [each.value for each in checked.lets.values()]
        found = [pair for test in checked.tests for pair in test.given.items()]
        for node in (node for root in roots for node in program.walk(root)):
            parts = program.operands(node)
            name = next((each.name for each in parts if isinstance(each, Read)), "")
            if isinstance(node, Membership):
                self.tested_sets[name].append(node.set)
            elif isinstance(node, Comparison):
                found += [(name, each.value) for each in parts if isinstance(each, Constant)]
            elif isinstance(node, Query) and node.operator == "in":
                found += [(node.name, value) for value in node.values]
        for name, value in found:
            if name in self.rules.inputs and value is not None and not self._is_list(name):
                self._tested_values[name].append(self._encoded(name, value))

    def _require_input(self, name: str) -> None:
        if name not in (inputs := self.rules.inputs):
            hint = suggestion(name, inputs, f"the inputs are {listing(inputs) or 'none'}")
            raise CaseError(f"'{name}' is not an input; {hint}")

    def _is_number(self, name: str) -> bool:
        return isinstance(self.rules.inputs[name].domain, Range)

    def _is_list(self, name: str) -> bool:
        return isinstance(self.rules.inputs[name].domain, List)

    def _encoded(self, name: str, value: Any) -> float:
        if self._is_list(name):
            return float(len(value))
        if self._is_number(name) and isinstance(value, float):
            return value  # The rules hold a date as its day number already.
        codes = self.codes
        return self.rules.inputs[name].domain.encode(
            value, lambda t: codes.setdefault(t, len(codes))
        )

    def _read(self, name: str, cell: object) -> float:
        self._require_input(name)
        value = cleaned(self.rules.program, {name: cell}, False)[name]
        return np.nan if value is None else self._encoded(name, value)

    def _read_range(self, name: str, ends: Sequence[Any]) -> tuple[float, float]:
        self._require_input(name)
        if not self._is_number(name):
            raise CaseError(f"'{name}' is not a number or a date, so it has no range")
        numbers = [self._read(name, end) for end in ends]
        if len(numbers) != 2 or not numbers[0] < numbers[1]:
            raise CaseError(f"the range of '{name}' needs two ends, with the lower one first")
        return numbers[0], numbers[1]

    def _known(self, name: str) -> Array:
        column = self.columns.get(name, np.zeros(0))
        return column[~np.isnan(column)]

    def _choices(self, name: str) -> Array:
        """A category's values: those that it lists, then those of the rules and of the table."""
        listed = [self._encoded(name, each) for each in self.rules.inputs[name].domain.values]
        found = [*listed, *self._tested_values[name], *np.unique(self._known(name)).tolist()]
        return np.array(list(dict.fromkeys(found))[:_MOST_VALUES], float)

    def _ends(self, name: str) -> tuple[float, float]:
        variable, known = self.rules.inputs[name], self._known(name)
        domain, is_date = variable.domain, isinstance(variable.domain, Date)
        assert isinstance(domain, Range)
        if name in self._ranges:
            return self._ranges[name]
        if domain.bounded and domain.low < domain.high and not (is_date and domain == Date()):
            return domain.low, domain.high
        if len(known) and known.min() < known.max():
            return float(known.min()), float(known.max())
        shapes = [each.shape for each in self.tested_sets[name]]
        marked = [*self._tested_values[name], *known[:1], *filter(None, [variable.default])]
        if not (shapes or marked):
            self.guessed.add(name)
            return self._read_range(name, _UNHINTED[is_date])
        numbers = [self._encoded(name, each) for each in marked]
        low, high = (
            (min(numbers) - 365, max(numbers) + 365) if is_date else extent(None, shapes, numbers)
        )
        return max(low, domain.low), min(high, domain.high)

    def _steps(self, name: str, count: int) -> Steps:
        domain = self.rules.inputs[name].domain
        if not self._is_number(name):
            numbers = self._choices(name)
            return Steps(name, Axis.of_names([self.show(name, n) for n in numbers], name), numbers)
        axis = axis_of(domain, self._ends(name), name)
        shares = np.linspace(0, 1, count)
        numbers = axis.low * (1 - shares) + axis.high * shares
        # A gap may be a single point, so each threshold and vertex takes the nearest step's place.
        corners = (x for each in self.tested_sets[name] for x in each.shape.landmarks())
        for x in (*corners, *self._tested_values[name]):
            if axis.low <= x <= axis.high:
                numbers[round(float(axis.share(x)) * (count - 1))] = x
        return Steps(name, axis, numbers if domain.places is None else numbers.round(domain.places))

    def _held(self, name: str) -> float:
        """What was given; or the table's typical value; or the default; or the middle or first."""
        variable, known = self.rules.inputs[name], np.sort(self._known(name))
        if name in self.given:
            return self.given[name]
        if len(known):
            distinct, counts = np.unique(known, return_counts=True)
            return float(
                known[len(known) // 2] if self._is_number(name) else distinct[counts.argmax()]
            )
        if variable.default is not None:
            return self._encoded(name, variable.default)
        if variable.concluded:
            return np.nan
        if not self._is_number(name):
            return float(next(iter(self._choices(name)), np.nan))
        low, high = self._ends(name)
        middle, places = float(f"{low / 2 + high / 2:.12g}"), variable.domain.places
        return middle if places is None else round(middle, places)
