"""Reads tabulated curves between their nodes, by straight lines."""

from typing import Any

from rulelang.ir.operations import Op
from rulelang.ir.units import LookupTable, Operand, Unit


class Polylines:
    """A curve for each column of `nodes`. Both ends of a line lie together, to be read at once."""

    def __init__(self, nodes: Any) -> None:
        import numpy as np

        self.last = float(len(nodes) - 1)
        columns = np.ascontiguousarray(np.vstack([nodes, nodes[-1:]])).T
        self._ends = [(LookupTable(each[:-1]), LookupTable(each[1:])) for each in columns]

    def at(self, step: Unit, start: Operand = 0.0) -> list[Unit]:
        """Each curve's value, so many steps after the node `start`."""
        graph = step.graph
        whole = graph.apply(Op.FLOOR, step)
        ends = ([graph.lookup(each, whole + start) for each in pair] for pair in self._ends)
        return [below + (above - below) * (step - whole) for below, above in ends]
