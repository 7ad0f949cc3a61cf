"""Rewrites a graph into one that gives the same values with less work."""

from collections import defaultdict
from collections.abc import Collection, Container, Sequence
from functools import cache

from rulelang import decimals
from rulelang.operations import OPERATIONS
from rulelang.units import Graph, Table, Unit, cone

_LONGEST_FACTORED = 12
_OPPOSITES = {"less": "less_equal", "less_equal": "less", "and": "or", "or": "and"}


def rewritten(
    roots: Sequence[Unit], leaves: Sequence[Unit], complete: Collection[Unit], factor: bool
) -> tuple[Sequence[Unit], Sequence[Unit]]:
    """The roots and leaves in a new graph, given that the `complete` leaves are never unknown.

    Then a condition's is-false bit is mostly the negation of its is-true bit, which halves the
    logic. `factor` suits a back end that works on whole columns: it cannot skip the rules that do
    not fire, and gets each `decimal` unit as plain ones.
    """
    units = cone(roots, set(leaves))
    factor = factor and any(unit.kind in ("greatest", "decimal") for unit in units)
    if not (complete or factor):
        return roots, leaves
    graph = Graph()
    new = {leaf: graph.leaf(leaf.payload, leaf.sort) for leaf in leaves}
    known = {new[leaf] for leaf in complete}
    for unit in units:
        if unit in new:
            continue
        operands = [new[each] for each in unit.operands]
        if unit.kind == "equal" and operands[0] is operands[1] and operands[0] in known:
            new[unit] = graph.true
        elif unit.kind == "greatest" and factor:
            new[unit] = _factored(graph, [_factors(each) for each in operands])
        elif unit.kind == "decimal" and factor:
            new[unit] = _nearest_decimal(*operands)
        elif unit.kind in _OPPOSITES and (opposite := _opposite(graph, unit.kind, operands, known)):
            new[unit] = ~opposite
        else:
            new[unit] = rebuilt(graph, unit, operands)
            if unit.kind == "constant" and unit.payload == unit.payload:
                known.add(new[unit])
    return [new[root] for root in roots], [new[leaf] for leaf in leaves]


def substituted(
    roots: Sequence[Unit], source: Unit, value: float, boundary: Container[Unit]
) -> list[Unit]:
    """The roots with a constant for `source`, which is not looked for behind the `boundary`."""
    new = {source: source.graph.unit(value)}
    for unit in cone(roots, boundary):
        if unit not in boundary and not new.keys().isdisjoint(unit.operands):
            new[unit] = rebuilt(source.graph, unit, [new.get(each, each) for each in unit.operands])
    return [new.get(root, root) for root in roots]


def _nearest_decimal(number: Unit, size: Unit) -> Unit:
    """`decimals.nearest_decimal`, in plain units."""
    graph, (decades, *powers) = number.graph, _decade_tables()
    decade = graph.make("rank", (size,), decades, "index")
    finer, coarser = (graph.make("lookup", (decade,), table) for table in powers)
    decimal = graph.apply("floor", number * finer / coarser + 0.5) * coarser / finer
    is_whole = (size <= decimals.LARGEST_WHOLE) & graph.apply("floor", number).equals(number)
    is_near = abs(decimal - number) <= size * decimals.STEP_ERROR
    return graph.where(is_near & ~is_whole, decimal, number)


@cache
def _decade_tables() -> list[Table]:
    import numpy as np

    return [Table(np.array(each)) for each in (decimals.DECADES, decimals.FINER, decimals.COARSER)]


def _opposite(graph: Graph, kind: str, operands: list[Unit], known: set[Unit]) -> Unit | None:
    """The unit, if there is one already, that is true just when this one would be false."""
    if kind not in ("and", "or"):
        is_total = known.issuperset(operands)
        return graph.find(_OPPOSITES[kind], (operands[1], operands[0])) if is_total else None
    negations = [~each for each in dict.fromkeys(operands) if each is not graph.unit(kind == "and")]
    return graph.find(_OPPOSITES[kind], tuple(negations))


def rebuilt(graph: Graph, unit: Unit, operands: list[Unit]) -> Unit:
    """A unit of another graph in this one, on these operands."""
    match unit.kind:
        case "constant":
            return graph.unit(unit.payload)
        case "and":
            return graph.all(operands)
        case "or":
            return graph.any(operands)
        case "greatest":
            return graph.greatest(operands)
        case "not":
            return ~operands[0]
        case "sum":
            return graph.sum(operands)
        case "select":
            made = graph.where(*operands)
        case kind if kind in OPERATIONS:
            made = graph.apply(kind, *operands)
        case _:
            return graph.make(unit.kind, tuple(operands), unit.payload, unit.sort)
    return made.as_degree() if unit.sort == "degree" else made


def _factors(term: Unit) -> tuple[Unit, ...]:
    """The degrees that a term is the minimum of."""
    factors: list[Unit] = []
    while term.kind == "minimum" and len(factors) < _LONGEST_FACTORED:
        if any(operand.sort != "degree" for operand in term.operands):
            break
        term, last = term.operands
        factors.append(last)
    return (term, *reversed(factors))


def _factored(graph: Graph, terms: list[tuple[Unit, ...]]) -> Unit:
    """max(min(a, b), min(a, c)) is min(a, max(b, c)); in a grid of rules the inner parts recur."""
    tails: dict[Unit, list[tuple[Unit, ...]]] = defaultdict(list)
    for term in terms:
        if not term:
            return graph.one
        tails[term[0]].append(term[1:])
    parts = [graph.minimum(head, _factored(graph, rest)) for head, rest in tails.items()]
    result = graph.zero
    # In pairs and in one order, so that maxima with the same beginning share it.
    for part in sorted(parts, key=lambda unit: unit.number):
        result = graph.maximum(result, part)
    return result
