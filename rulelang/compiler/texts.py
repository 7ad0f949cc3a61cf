"""Lowers what is asked of a text, and texts that are joined from parts.

A text travels as a code, and no unit looks inside it. The texts that the rules name are measured
here. Any other comes from an input, whose reader supplies the measure as a leaf of its own.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

from rulelang.checker.dependencies import all_nodes
from rulelang.checker.program import (
    Calculation,
    Constant,
    Expression,
    Program,
    Query,
    Read,
    Variable,
)
from rulelang.ir.circuit import Measure, Part
from rulelang.ir.units import Unit
from rulelang.values import Date, Range
from rulelang.values.text import TEXT_TESTS

if TYPE_CHECKING:
    from rulelang.compiler.scope import Scope


def measured(scope: "Scope", node: Query) -> Unit:
    """The length of a variable's text, or 1 or 0 for a test of it; NaN if it has none."""
    found: dict[str, Unit] = {}
    sources = _sources(scope.variables, node.name)
    # Each has its outcome after those that it copies.
    for name in [each for each in scope.outcomes if each in sources] if sources[1:] else sources:
        asked = Measure(name, node.operator, tuple(map(str, node.values)))
        found[name] = _measured(scope, scope.variables[name], asked, found)
    return found[node.name]


def _measured(
    scope: "Scope", variable: Variable, asked: Measure, copied: Mapping[str, Unit]
) -> Unit:
    graph, circuit, value = scope.graph, scope.circuit, scope.outcomes[variable.name].value
    result, named = graph.nan, defaultdict[float, list[Unit]](list)
    if variable.concluded or variable.default is not None or not variable.domain.open:
        for text in variable.domain.by_text:
            named[asked.of(text)].append(value.equals(circuit.codes[text]))
    for number, bits in named.items():
        result = graph.where(graph.any(bits), number, result)
    rules = variable.rules + variable.overrides
    claims = [
        (graph.true, variable.binding),
        *((circuit.side.applies[r], r.conclusion) for r in rules),
    ]
    for applies, source in claims:
        if isinstance(source, Read):
            is_copy = applies & value.equals(scope.outcomes[source.name].value)
            result = graph.where(is_copy, copied[source.name], result)
    if variable.is_input and variable.domain.open:
        if asked not in circuit.measures:
            circuit.measures[asked] = graph.leaf(asked)
        leaf = scope.as_supplied(variable.name, circuit.measures[asked])
        result = graph.where(scope.given[variable.name], leaf, result)
    return result


def measures_of(program: Program) -> list[Measure]:
    """What the rules ask of the inputs' texts."""
    nodes = all_nodes(program)
    asking = (n for n in nodes if isinstance(n, Query) and n.operator in (*TEXT_TESTS, "length"))
    return [
        Measure(name, node.operator, tuple(map(str, node.values)))
        for node in asking
        for name in _sources(program.variables, node.name)
        if program.variables[name].is_input and program.variables[name].domain.open
    ]


def _sources(variables: Mapping[str, Variable], name: str) -> list[str]:
    """The variable, and those whose values it can take."""
    found = [name]
    for each in map(variables.__getitem__, found):
        values = (each.binding, *(rule.conclusion for rule in each.rules + each.overrides))
        names = dict.fromkeys(value.name for value in values if isinstance(value, Read))
        found += [other for other in names if other not in found]
    return found


def joined(scope: "Scope", variable: Variable, node: Calculation) -> Unit:
    """The code that stands for a join, once all its parts are known."""
    circuit = scope.circuit

    def part(each: Expression) -> Part:
        if isinstance(each, Constant) and isinstance(each.value, str):
            return each.value
        if isinstance(each, Read) and each.name in scope.variables:
            return scope.number(each), scope.variables[each.name].domain
        return scope.number(each), Date() if each in circuit.program.dates else Range()

    parts = tuple(map(part, node.operands))
    code = scope.join_codes.setdefault(parts, float(len(circuit.codes)))
    circuit.codes.setdefault(f"\0join {code}", code)
    circuit.joins[code] = parts
    units = [each[0] for each in parts if not isinstance(each, str)]
    inner = (circuit.parts.get(each.name, ()) for each in node.operands if isinstance(each, Read))
    circuit.parts[variable.name] = (*circuit.parts.get(variable.name, ()), *units, *sum(inner, ()))
    known = scope.graph.all(each.known for each in units)
    scope.numbers[node] = scope.graph.where(known, code, scope.graph.nan)
    return scope.numbers[node]
