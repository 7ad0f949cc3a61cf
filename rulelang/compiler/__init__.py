"""The meaning of the language, written once: lowers a checked program to the graph of units."""

from collections.abc import Collection
from functools import partial, reduce
from itertools import count
from math import inf

from rulelang.checker.program import Kind, Program, Step
from rulelang.compiler.cycles import lower_belief_cycle, lower_bool_cycle, lower_relaxation
from rulelang.compiler.probabilistic import lower_probabilistic
from rulelang.compiler.relaxation import lower_unit, with_feedback
from rulelang.compiler.scope import Scope
from rulelang.compiler.totals import greatest_item
from rulelang.compiler.variables import Believer, define, lower_variable
from rulelang.errors import RulelangError, Span, listing
from rulelang.ir.circuit import STATUSES, Circuit, Fault, Port, Status, Workings
from rulelang.values import Category

TESTS = "\0tests"
"""The side table's name for the workings of the tests' expectations."""
NETWORKS = ("evidence", "hypothesis", "uncertainty")


def lower(
    program: Program,
    free: Collection[Span] = (),
    network: str = "evidence",
    temperature: float = 1.0,
    *,
    absent: str | None = None,
    doubt_gaps: bool = False,
) -> Circuit:
    """Lower a program to its graph of units.

    Args:
        program: The checked rule base.
        free: The spans of the numbers that become parameters, which are never folded or merged.
        network: Which of `NETWORKS` runs the probabilistic rules.
        temperature: That of the hypothesis and uncertainty networks.
        absent: An input that is missing in every case, so that the tests of it fold away.
        doubt_gaps: Whether a `var` with no rule is unknown, which shows where its gap matters.
    """
    circuit = Circuit(program, network)
    scope = Scope(circuit, frozenset(free))
    scope.doubts_gaps = doubt_gaps
    for name, variable in sorted(program.variables.items()):
        if variable.is_input:
            circuit.inputs[name] = circuit.graph.nan if name == absent else circuit.graph.leaf(name)
        if isinstance(variable.domain, Category) and circuit.is_coded(name):
            new = [text for text in variable.domain.by_text if text not in circuit.codes]
            circuit.codes |= zip(new, count(float(len(circuit.codes))), strict=False)
    for name in circuit.inputs:
        scope.supply(name)
    if program.lists and network != "evidence":
        raise RulelangError(f"the {network} network cannot run rules that have lists")
    steps, believe = program.steps, _believer(network, temperature)
    if believe is not lower_probabilistic:
        scope.variables, steps = with_feedback(program)
    for step in steps:
        _lower_step(scope, step, believe)
    circuit.ports = {name: _port(scope, name) for name in program.variables}
    for name, items in program.wholes.items():
        owns = [
            own for each in items for own in ([each] if isinstance(each, str) else each.values())
        ]
        parts = ((circuit.ports[own].value, *circuit.parts.get(own, ())) for own in owns)
        circuit.parts[name] = tuple(unit for each in parts for unit in each)
    circuit.faults = [_of_the_case(scope, fault) for fault in circuit.faults]
    circuit.faulty = circuit.graph.any(fault.happens for fault in circuit.faults)
    # A test may name single items, which only unrolled rules have.
    circuit.tests = [] if program.list_names else [scope.truth(t.expect) for t in program.tests]
    circuit.side.workings[TESTS] = Workings(scope.truths, scope.numbers, {})
    for span in free:
        if span not in circuit.parameters:
            raise RulelangError(f"{span.place}: '{span.text}' is not a number that can be tuned")
    return circuit


def _port(scope: Scope, name: str) -> Port:
    """What each item has is a list, which is decided when every item is."""
    circuit, graph, port = scope.circuit, scope.graph, scope.outcomes[name].port()
    unknown = float(STATUSES.index(Status.UNKNOWN))
    if name in circuit.program.wholes and name not in circuit.inputs:
        items = map(str, circuit.program.wholes[name])
        statuses = (
            graph.where(scope.is_present(x), scope.outcomes[x].port().status, 0.0) for x in items
        )
        worst = reduce(graph.maximum, statuses)
        return Port(port.value, graph.where(port.value.known, worst, unknown))
    if name not in circuit.program.lists:
        is_there = scope.is_present(name)
        value = graph.where(is_there, port.value, graph.nan)
        return Port(value, graph.where(is_there, port.status, unknown), port.beliefs)
    circuit.items[name], length = port, circuit.inputs[circuit.program.lists[name]]
    worst = graph.maximum(greatest_item(length, port.status), 0.0)
    return Port(length, graph.where(length.known, worst, unknown))


def _of_the_case(scope: Scope, fault: Fault) -> Fault:
    listed, graph = scope.circuit.program.lists.get(fault.name), scope.graph
    if listed is None:
        return fault._replace(happens=fault.happens & scope.is_present(fault.name))
    value = greatest_item(
        scope.circuit.inputs[listed], graph.where(fault.happens, fault.value, -inf)
    )
    return Fault(fault.name, value > -inf, value)


def _believer(network: str, temperature: float) -> Believer:
    if network not in NETWORKS:
        raise RulelangError(f"there is no network '{network}'; there are {listing(NETWORKS)}")
    if not 1e-6 <= temperature <= 1e6:
        raise RulelangError(f"the temperature must be from 1e-6 to 1e6, not {temperature:g}")
    if network != "evidence":
        return partial(lower_unit, network, temperature)
    if temperature != 1:
        raise RulelangError("only the hypothesis and uncertainty networks have a temperature")
    return lower_probabilistic


def _lower_step(scope: Scope, step: Step, believe: Believer) -> None:
    lets = [scope.lets[name] for name in step.names if name in scope.lets]
    members = [scope.variables[name] for name in step.names if name in scope.variables]
    if step.cyclic and members[0].kind is not Kind.PROBABILISTIC:
        lower_bool_cycle(scope, lets, members)
    elif step.cyclic and believe is lower_probabilistic:
        lower_belief_cycle(scope, lets, members)
    elif step.cyclic:
        lower_relaxation(scope, lets, members, believe)
    elif lets:
        define(scope, lets[0])
    else:
        scope.outcomes[members[0].name], fault = lower_variable(scope, members[0], believe)
        if fault:
            scope.circuit.faults.append(fault)
