"""Writes the larger kinds of unit in terms of smaller ones, for the back ends that want that.

>>> from rulelang.ir.units import formula
>>> graph = Graph()
>>> terms = [graph.leaf(name) for name in "abc"]
>>> formula(expanded(Subgraph([graph.sum(terms)], terms)).roots[0])
'add(add(a, b), c)'
"""

from bisect import bisect
from functools import cache, reduce

from rulelang.base import decimals
from rulelang.ir.operations import Op
from rulelang.ir.units import Graph, LookupTable, Subgraph, Unit
from rulelang.passes.rewrite import fresh_leaves, rewrite

_PAIRED = {Op.SUM: Op.ADD, Op.GREATEST: Op.MAXIMUM, Op.AND: Op.AND, Op.OR: Op.OR}


def expanded(old: Subgraph) -> Subgraph:
    """The same function with no sum, `and` or `or` of more than two, so that none waits for all.

    Its leaves and its loops' operands are all numbers, with 1 and 0 for a bit.
    """
    graph, copies = fresh_leaves(old)
    leaves = [copies[each] for each in old.leaves]
    for bit in (each for each in old.leaves if each.sort == "bit"):
        copies[bit] = copies[bit].as_degree() > 0.0

    def rule(unit: Unit, operands: list[Unit]) -> Unit:
        if unit.kind is Op.CONSTANT:
            return graph.unit(unit.payload)
        if kind := _PAIRED.get(unit.kind):
            return reduce(lambda a, b: graph.make(kind, (a, b), sort=unit.sort), operands)
        if unit.kind is Op.LOOP:
            operands = [graph.where(x, 1.0, 0.0) if x.sort == "bit" else x for x in operands]
        return graph.make(unit.kind, tuple(operands), unit.payload, unit.sort)

    return Subgraph(rewrite(old.roots, copies, graph, rule), leaves)


def plain_decimal(number: Unit, size: Unit) -> Unit:
    """What a `decimal` unit computes, from lookups and arithmetic."""
    graph, (decades, *powers) = number.graph, _decade_tables()
    finer, coarser = (
        graph.unit(float(table.values[bisect(decimals.DECADES, size.payload)]))
        if size.kind is Op.CONSTANT
        else graph.lookup(table, graph.rank(decades, size))
        for table in powers
    )
    return _onto_decimal(number, size, finer, coarser)


def _searched_decimal(number: Unit, size: Unit) -> Unit:
    """The same, with no lookup for a size that has decimal places, as nearly all have.

    The finer power is the greatest, up to 1e22, that leaves the size with no more than its digits.
    """
    graph, limit = number.graph, 10.0**decimals.DIGITS
    finer = graph.one
    for step in (11, 6, 3, 1, 1):
        trial = finer * 10.0**step
        finer = graph.where(size * trial < limit, trial, finer)
    usual = _onto_decimal(number, size, finer, graph.one)
    return graph.where(limit <= size, plain_decimal(number, size), usual)


def _onto_decimal(number: Unit, size: Unit, finer: Unit, coarser: Unit) -> Unit:
    graph = number.graph
    decimal = graph.apply(Op.FLOOR, number * finer / coarser + 0.5) * coarser / finer
    is_whole = (size <= decimals.LARGEST_WHOLE) & graph.apply(Op.FLOOR, number).equals(number)
    is_near = abs(decimal - number) <= size * decimals.STEP_ERROR
    return graph.where(is_near & ~is_whole, decimal, number)


@cache
def decimal_subgraph(has_slow_lookups: bool = False) -> Subgraph:
    """A `decimal` unit as a function of a number and its size."""
    graph = Graph()
    leaves = graph.leaf("number"), graph.leaf("size")
    return Subgraph([(_searched_decimal if has_slow_lookups else plain_decimal)(*leaves)], leaves)


@cache
def _decade_tables() -> list[LookupTable]:
    # Side by side, machine code reads both powers at once.
    powers = LookupTable(list(zip(decimals.FINER, decimals.COARSER, strict=True))).values.T
    return list(map(LookupTable, (decimals.DECADES, *powers)))
