"""Any unit's value for one case, with nothing skipped."""

from collections.abc import Iterable
from typing import Any

from rulelang.interpreter.generator import callable_of
from rulelang.operations import operation
from rulelang.units import Unit, cone


class Trace(dict[Unit, Any]):
    """Starts with the leaves' values, and works out the others as they are looked up."""

    def __missing__(self, unit: Unit) -> Any:
        self.evaluate(cone([unit], self))
        return self[unit]

    def evaluate(self, units: Iterable[Unit]) -> None:
        """Work out these units, which come after their operands."""
        for unit in units:
            if unit in self:
                continue
            kind, operands = unit.kind, [self[each] for each in unit.operands]
            if kind == "constant":
                self[unit] = unit.payload
            elif kind == "lookup":
                self[unit] = float(unit.payload.values[operands[0]])
            elif kind == "item":
                self[unit] = operands[0][unit.payload]
            elif kind in ("loop", "opaque"):
                self[unit] = callable_of(unit)(*operands)
            else:
                self[unit] = operation(kind)(*operands)
