"""A table as the tuner sees it: the inputs, encoded, and the outputs' actual values."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import CaseError, listing
from rulelang.rulebase import RuleBase
from rulelang.runtime.rows import Rows
from rulelang.scoring import encoded_inputs, read_column
from rulelang.tables.columns import Encoded
from rulelang.tables.headers import locate
from rulelang.tables.memory import columns_of
from rulelang.values import Range

_CELLS = 500_000


@dataclass(frozen=True)
class Observations:
    """NaN is an empty cell."""

    count: int
    inputs: dict[str, Column]
    actual: dict[str, Column]
    codes: dict[str, float]

    @property
    def columns(self) -> dict[str, Column]:
        return self.inputs | self.actual

    @cached_property
    def rows(self) -> Rows:
        encoded = {name: Encoded(numbers) for name, numbers in self.inputs.items()}
        return Rows(self.count, encoded, self.codes)

    def hiding(self, name: str) -> "Observations":
        """The table as a concluded input is predicted from it: without its own column."""
        return replace(self, inputs={n: each for n, each in self.inputs.items() if n != name})

    def blocks(self, members: Column, results: int = 1) -> Iterator[Column]:
        """The members in groups whose results for these rows take a bounded amount of memory."""
        size = max(1, _CELLS // max(1, self.count * results))
        return (members[start : start + size] for start in range(0, len(members), size))

    def take(self, rows: Column) -> "Observations":
        inputs, actual = (
            {name: numbers[rows] for name, numbers in each.items()}
            for each in (self.inputs, self.actual)
        )
        return Observations(len(rows), inputs, actual, self.codes)

    def some(self, most: int, random: np.random.Generator) -> "Observations":
        if self.count <= most:
            return self
        return self.take(random.choice(self.count, most, replace=False))


def stretch(numbers: Column) -> float:
    """From the least to the greatest of the cells that are not empty; 0 if all are."""
    return float(np.nan_to_num(np.fmax.reduce(numbers) - np.fmin.reduce(numbers)))


def observe(rules: RuleBase, table: Any, missing: Collection[str]) -> Observations:
    """The columns to predict are the outputs', or failing those the concluded inputs'; and those
    of all probabilistic variables."""
    variables = rules.program.variables
    rules.circuit.refuse_unless_plain("tune", texts=True)
    believed = [name for name, variable in variables.items() if variable.priors]
    columns = columns_of(table, [*rules.inputs, *rules.outputs])
    # A joined text or a collected list is neither near nor far from another.
    plain = [name for name in rules.reported if name not in rules.circuit.parts]
    found = locate(dict.fromkeys([*plain, *believed]), columns.headers)
    targets = [name for name in rules.outputs if name in found]
    targets = targets or [name for name in rules.reported if name in found]
    targets += [name for name in believed if name in found and name not in targets]
    if not targets:
        raise CaseError(
            "the table lacks the outputs, whose actual values tuning needs: give it a column for "
            f"{listing(plain) or 'an output'}; its columns are {listing(columns.headers)}"
        )
    rows = encoded_inputs(rules.engine, columns, targets, missing)
    codes, actual = dict(rows.codes), {}
    for name in targets:
        domain = variables[name].domain
        # An actual value beyond the output's range is a miss, not a bad cell.
        domain = domain.widened if isinstance(domain, Range) else domain
        if not np.isnan(numbers := read_column(columns, found[name], domain, codes)).all():
            actual[name] = numbers
    if not actual:
        raise CaseError(f"the table has no values of {listing(targets)} to tune to")
    inputs = {name: rows.columns[name].numbers for name in sorted(rows.columns)}
    return Observations(columns.rows, inputs, actual, codes)
