"""Any unit's value in one case, worked out when it is first asked for.

>>> graph = Graph()
>>> x = graph.leaf("x")
>>> Trace({x: 4.0})[graph.sqrt(x) + 1.0]
3.0
"""

from collections.abc import Iterable
from typing import Any

from rulelang.backends.evaluator import Evaluator
from rulelang.backends.python.interpreter import meaning
from rulelang.ir.operations import Op
from rulelang.ir.units import Body, Graph, Subgraph, Unit, toposort


class Trace(dict[Unit, Any]):
    """Starts with the leaves' values. Explanations read everything else from it."""

    def __missing__(self, unit: Unit) -> Any:
        self.evaluate(toposort([unit], self))
        return self[unit]

    def evaluate(self, units: Iterable[Unit]) -> None:
        """Work out these units, which come after their operands."""
        for unit in units:
            if unit in self:
                continue
            operands = [self[each] for each in unit.operands]
            if unit.kind is Op.CONSTANT:
                self[unit] = unit.payload
            elif unit.kind is Op.LOOP:
                self[unit] = _evaluator_of(unit.payload).one(operands)
            else:
                self[unit] = meaning(unit)(*operands)


def _evaluator_of(body: Body) -> Evaluator:
    """A loop can be most of a case's work, so it too moves to machine code when that pays."""
    if body.evaluator is None:
        graph = Graph()
        leaves = [graph.leaf(each.payload, each.sort) for each in body.leaves]
        loop = graph.make(Op.LOOP, tuple(leaves), body)
        states = [graph.make(Op.ITEM, (loop,), i) for i in range(len(body.states))]
        body.evaluator = Evaluator(Subgraph(states, leaves))
    return body.evaluator  # type: ignore[no-any-return]
