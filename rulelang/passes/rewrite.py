"""The one driver of all passes: it copies a graph from the leaves up, and lets a rule step in.

>>> from rulelang.ir.units import formula
>>> graph = Graph()
>>> x, y = graph.leaf("x"), graph.leaf("y")
>>> [formula(each) for each in substituted([(x < 5.0) & (y < x)], {x: graph.unit(3.0)}, ())]
['less(y, 3)']
"""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import TypeAlias

from rulelang.ir.operations import MEANINGS, Op
from rulelang.ir.units import Graph, Subgraph, Unit, toposort

Rule: TypeAlias = Callable[[Unit, list[Unit]], Unit | None]
"""From an old unit and its operands' copies to its own copy; None asks for the plain one."""


def rewrite(
    roots: Iterable[Unit], copies: dict[Unit, Unit], graph: Graph, rule: Rule
) -> list[Unit]:
    """Copy the roots into `graph`.

    Args:
        roots: The units to copy.
        copies: The copy of each leaf. Every other copy is added to it.
        graph: Where the copies are made.
        rule: Called for each unit, operands first.

    Returns:
        The copies of the roots.
    """
    roots = list(roots)
    for unit in toposort(roots, copies):
        if unit not in copies:
            operands = [copies[each] for each in unit.operands]
            copies[unit] = rule(unit, operands) or rebuilt(graph, unit, operands)
    return [copies[root] for root in roots]


def fresh_leaves(old: Subgraph) -> tuple[Graph, dict[Unit, Unit]]:
    """A new graph to rewrite into, and the copy of each leaf in it."""
    graph = Graph()
    return graph, {leaf: graph.leaf(leaf.payload, leaf.sort) for leaf in old.leaves}


def rebuilt(graph: Graph, unit: Unit, operands: list[Unit]) -> Unit:
    """A unit like this one on other operands, simplified as any new unit is."""
    match unit.kind:
        case Op.AND:
            return graph.all(operands)
        case Op.OR:
            return graph.any(operands)
        case Op.SELECT:
            made = graph.where(*operands)
        case Op.CONSTANT:
            return graph.unit(unit.payload)
        case Op.NOT:
            return ~operands[0]
        case Op.GREATEST:
            return graph.greatest(operands)
        case Op.SUM:
            return graph.sum(operands)
        case kind if kind in MEANINGS:
            made = graph.apply(kind, *operands)
        case _:
            return graph.make(unit.kind, tuple(operands), unit.payload, unit.sort)
    return made.as_degree() if unit.sort == "degree" else made


def substituted(
    roots: Sequence[Unit], replacements: Mapping[Unit, Unit], boundary: Container[Unit]
) -> list[Unit]:
    """The roots with some units replaced, which are not looked for behind the `boundary`."""
    copies = {unit: unit for unit in toposort(roots, boundary) if unit in boundary}
    copies |= replacements

    def unchanged(unit: Unit, operands: list[Unit]) -> Unit | None:
        return unit if tuple(operands) == unit.operands else None

    return rewrite(roots, copies, next(iter(replacements)).graph, unchanged)
