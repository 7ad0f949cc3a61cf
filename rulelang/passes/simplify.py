"""Removes work that is needless when some inputs are never unknown, and factors grids of rules.

A condition has a bit for "is true" and another for "is false". Where nothing is unknown, one is the
negation of the other, which halves the logic:

>>> from rulelang.ir.units import formula
>>> graph = Graph()
>>> x = graph.leaf("x")
>>> old = Subgraph([x < 5.0, x >= 5.0, x.known, (x < 5.0) | (x >= 5.0)], [x])
>>> [formula(each) for each in simplify(old, known=[x]).roots]
['less(x, 5)', 'not(less(x, 5))', 'True', 'True']

A back end that works on many rows at once cannot skip the rules that do not fire. So the maximum of
minima is factored, after which a grid of rules shares most of its inner parts:

>>> a, b, c = (graph.leaf(name, "degree") for name in "abc")
>>> strength = graph.greatest([graph.minimum(a, b), graph.minimum(a, c)])
>>> formula(simplify(Subgraph([strength], [a, b, c])).roots[0])
'minimum(a, maximum(b, c))'
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import reduce

from rulelang.ir.operations import Op
from rulelang.ir.units import Graph, Subgraph, Unit, by_id
from rulelang.passes.expand import plain_decimal
from rulelang.passes.rewrite import fresh_leaves, rewrite

_LONGEST_FACTORED = 12
_OPPOSITES = {Op.LESS: Op.LESS_EQUAL, Op.LESS_EQUAL: Op.LESS, Op.AND: Op.OR, Op.OR: Op.AND}


def simplify(old: Subgraph, known: Collection[Unit] = ()) -> Subgraph:
    """The same function in a new graph, given that the `known` leaves are never NaN."""
    graph, copies = fresh_leaves(old)
    never_nan = {copies[leaf] for leaf in known}

    def is_known(unit: Unit) -> bool:
        return unit in never_nan or (unit.kind is Op.CONSTANT and unit is not graph.nan)

    def rule(unit: Unit, operands: list[Unit]) -> Unit | None:
        kind = unit.kind
        if kind in _OPPOSITES:
            opposite = _opposite(graph, kind, operands, is_known)
            return opposite and ~opposite
        if kind is Op.EQUAL and operands[0] is operands[1] and is_known(operands[0]):
            return graph.true
        if kind is Op.DECIMAL and operands[1].kind is Op.CONSTANT:
            return plain_decimal(*operands)
        if kind is Op.GREATEST:
            return _factored(graph, map(_factors, operands))
        return None

    return Subgraph(rewrite(old.roots, copies, graph, rule), [copies[each] for each in old.leaves])


def _opposite(
    graph: Graph, kind: Op, operands: list[Unit], is_known: Callable[[Unit], bool]
) -> Unit | None:
    """The unit, if there is one already, that is true just when this one would be false."""
    if kind not in (Op.AND, Op.OR):
        is_total = all(map(is_known, operands))
        return graph.find(_OPPOSITES[kind], (operands[1], operands[0])) if is_total else None
    neutral = graph.unit(kind is Op.AND)
    negations = [~each for each in dict.fromkeys(operands) if each is not neutral]
    if not set(negations).isdisjoint(operands):
        return neutral
    return graph.find(_OPPOSITES[kind], tuple(negations))


def _factors(term: Unit) -> tuple[Unit, ...]:
    """The degrees that a term is the minimum of."""
    factors: list[Unit] = []
    while term.kind is Op.MINIMUM and len(factors) < _LONGEST_FACTORED:
        if any(operand.sort != "degree" for operand in term.operands):
            break
        term, last = term.operands
        factors.append(last)
    return (term, *reversed(factors))


def _factored(graph: Graph, terms: Iterable[tuple[Unit, ...]]) -> Unit:
    tails: dict[Unit, list[tuple[Unit, ...]]] = defaultdict(list)
    for term in terms:
        if not term:
            return graph.one
        tails[term[0]].append(term[1:])
    parts = [graph.minimum(head, _factored(graph, rest)) for head, rest in tails.items()]
    # In pairs and in one order, so that maxima with the same beginning share it.
    return reduce(graph.maximum, sorted(parts, key=by_id), graph.zero)
