"""Runs units in plain Python, one after another.

>>> from rulelang.ir.units import Graph
>>> graph = Graph()
>>> x = graph.leaf("x")
>>> Interpreter(Subgraph([x * x, x < 2.5], [x])).one([3.0])
[9.0, False]
"""

from bisect import bisect
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any
from weakref import WeakKeyDictionary

from rulelang.ir.operations import MEANINGS, Op, look_up
from rulelang.ir.units import Body, Subgraph, Unit


class Interpreter:
    def __init__(self, subgraph: Subgraph) -> None:
        leaves = dict.fromkeys(subgraph.leaves)
        units = [unit for unit in subgraph.units() if unit not in leaves]
        constants = [unit for unit in units if unit.kind is Op.CONSTANT]
        steps = [unit for unit in units if unit.kind is not Op.CONSTANT]
        places = {unit: place for place, unit in enumerate([*subgraph.leaves, *constants, *steps])}
        self._constants = [unit.payload for unit in constants]
        self._steps = [
            (meaning(unit), _getter([places[each] for each in unit.operands])) for unit in steps
        ]
        self._roots = [places[root] for root in subgraph.roots]

    def one(self, leaves: Sequence[Any]) -> list[Any]:
        """The roots' values for one case, from the leaves'."""
        values = [*leaves, *self._constants]
        for function, operands in self._steps:
            values.append(function(*operands(values)))
        return [values[place] for place in self._roots]


def meaning(unit: Unit) -> Callable[..., Any]:
    """A unit that has operands, as a function of their values."""
    if unit.kind in MEANINGS:
        return MEANINGS[unit.kind]
    if unit.kind is Op.LOOP:
        return partial(_loop, unit.payload)
    if unit.kind is Op.ITEM:
        return itemgetter(unit.payload)
    table = memoryview(unit.payload.values)
    return partial(_rank if unit.kind is Op.RANK else look_up, table)


def _getter(places: list[int]) -> Callable[[list[Any]], Any]:
    return itemgetter(*places) if len(places) > 1 else itemgetter(slice(places[0], places[0] + 1))


def _rank(table: Sequence[float], number: float) -> float:
    return float(bisect(table, number)) if number == number else 0.0


_ROUNDS: WeakKeyDictionary[Body, Interpreter] = WeakKeyDictionary()


def _loop(body: Body, *operands: Any) -> list[Any]:
    if body not in _ROUNDS:
        _ROUNDS[body] = Interpreter(Subgraph(body.following, body.leaves))
    states, captures = list(operands[: len(body.states)]), operands[len(body.states) :]
    for _ in range(body.rounds):
        old, states = states, _ROUNDS[body].one([*states, *captures])
        if states == old:
            break
    return states
