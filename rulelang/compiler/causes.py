"""Why a result is unknown when no input is missing, as a bit for each possible cause.

The search goes down from the result through whatever is undecided, so that a failed division in a
rule that has no say is not blamed. Its units are added to the graph when they are first wanted.
"""

from collections import defaultdict
from threading import Lock

from rulelang.checker.dependencies import dependencies_of, nodes_of
from rulelang.checker.program import (
    Calculation,
    Expression,
    FuzzySet,
    Query,
    Read,
    Total,
    Variable,
    operands,
)
from rulelang.compiler import TESTS
from rulelang.compiler.totals import in_any_item
from rulelang.ir.circuit import Circuit, Status
from rulelang.ir.units import Unit
from rulelang.syntax.words import words_at

MOST_CAUSES = 3
GRAPH_LOCK = Lock()
"""Held while units are added to a circuit that threads may share."""


def causes_of(circuit: Circuit, name: str) -> dict[str, Unit]:
    """The words for each thing that can leave a variable unknown, and the bit that says it did."""
    with GRAPH_LOCK:
        if name not in circuit.side.causes:
            circuit.side.causes[name] = _Search(circuit, name).causes()
        return circuit.side.causes[name]


class _Search:
    def __init__(self, circuit: Circuit, goal: str) -> None:
        self._circuit, self._graph, self._goal = circuit, circuit.graph, goal
        self._found: dict[str, list[Unit]] = defaultdict(list)
        self._waiting: dict[str, list[Unit]] = defaultdict(list)
        """For each variable and let, the bits that say that a reader is waiting for it."""
        self._readers: dict[str, str] = {}

    def causes(self) -> dict[str, Unit]:
        program, graph = self._circuit.program, self._graph
        fallible: dict[str, None] = {}
        for name in dependencies_of(program, self._goal):
            nodes = nodes_of(program, name)
            if self._failures(name) or any(
                isinstance(node, (Calculation, Total)) or getattr(node, "name", "") in fallible
                for node in nodes
            ):
                fallible[name] = None
        self._waiting[self._goal] = [self._circuit.has_status(self._goal, Status.UNKNOWN)]
        for name in reversed(fallible):
            own = self._waiting[name]
            waits = graph.any(own if name in program.lists else map(self._of_the_case, own))
            if name in program.lets:
                self._expression(program.lets[name].value, waits, self._readers.get(name, TESTS))
            else:
                self._variable(program.variables[name], waits)
        bits = {text: graph.any(map(self._of_the_case, each)) for text, each in self._found.items()}
        return {text: bit for text, bit in bits.items() if bit is not graph.false}

    def _of_the_case(self, bit: Unit) -> Unit:
        return in_any_item(bit) if self._circuit.items else bit

    def _failures(self, name: str) -> dict[str, Unit]:
        """The ways in which a step can end with no value, and so hold up its readers."""
        circuit, variable = self._circuit, self._circuit.program.variables.get(name)
        if variable is None or name == self._goal:
            return {}
        failures = {f"the rules for {name} conflict": circuit.has_status(name, Status.CONFLICT)}
        if not circuit.is_coded(name):  # A category with no rule equals nothing, which is decided.
            failures[f"no rule gives {name} a value"] = circuit.has_status(name, Status.NO_RULE)
        if "confidence" in variable.options:
            port = circuit.items.get(name) or circuit.ports[name]
            believed = self._graph.any(belief > 0.0 for belief in port.beliefs)
            failures[f"no value of {name} is probable enough"] = believed & ~port.value.known
        return {text: bit for text, bit in failures.items() if bit is not self._graph.false}

    def _variable(self, variable: Variable, waits: Unit) -> None:
        name, side = variable.name, self._circuit.side
        for text, happens in self._failures(name).items():
            self._found[text].append(waits & happens)
        waits &= self._circuit.has_status(name, Status.UNKNOWN)
        if name in self._circuit.program.wholes and variable.rules:
            length = self._circuit.ports[name].value
            for position, item in enumerate(self._circuit.program.wholes[name], 1):
                self._waiting[str(item)].append(waits & (length >= float(position)))
            return
        if variable.binding:
            self._expression(variable.binding, waits, name)
        # Undecided evidence never leaves a belief unknown; only an override can.
        for rule in variable.overrides + (() if variable.priors else variable.rules):
            has_say = waits & ~self._graph.any(side.vetoes(rule))
            self._expression(rule.condition, has_say, name)
            if not isinstance(rule.conclusion, FuzzySet):
                may_apply = side.applies[rule] | self._is_undecided(rule.condition, name)
                self._expression(rule.conclusion, has_say & may_apply, name)

    def _expression(self, node: Expression, waits: Unit, reader: str) -> None:
        waits &= self._is_undecided(node, reader)
        if waits is self._graph.false:
            return
        if isinstance(node, (Read, Query)):
            self._waiting[node.name].append(waits)
            self._readers.setdefault(node.name, reader)
        if isinstance(node, Calculation) and node.operators[0] not in ("if", "join"):
            self._calculation(node, waits, reader)
        if isinstance(node, Total):
            self._total(node, self._of_the_case(waits), reader)
            return
        for operand in operands(node):
            self._expression(operand, waits, reader)

    def _total(self, node: Total, waits: Unit, reader: str) -> None:
        circuit, workings = self._circuit, self._circuit.side.workings
        length = circuit.inputs[node.list]
        counting = []
        for position, (where, term) in enumerate(node.terms, 1):
            present = waits & (self._graph.true if circuit.items else length >= float(position))
            truth = workings[reader].truths.get(where) or workings[TESTS].truths.get(where)
            counting.append(present & ~truth.false if truth else present)
            self._expression(where, present, reader)
            self._expression(term, counting[-1], reader)
        if node.function in ("mean", "min", "max"):
            is_empty = (length < 1.0) | ~self._graph.any(map(self._of_the_case, counting))
            self._found[f"{words_at(node.span)} has no items"].append(
                waits & length.known & is_empty
            )

    def _calculation(self, node: Calculation, waits: Unit, reader: str) -> None:
        graph, known = self._graph, self._circuit.side.workings
        numbers = [known[reader].numbers.get(x) or known[TESTS].numbers[x] for x in node.operands]
        fails = graph.all([waits, *(number.known for number in numbers)])
        steps = zip(node.operators, numbers[1:], strict=False)
        by_zero = graph.any(
            divisor.equals(0.0) for operator, divisor in steps if operator in ("/", "mod")
        )
        self._found[f"{words_at(node.span)} divides by zero"].append(fails & by_zero)
        self._found[f"{words_at(node.span)} has no finite value"].append(fails & ~by_zero)

    def _is_undecided(self, node: Expression, reader: str) -> Unit:
        for workings in (self._circuit.side.workings[each] for each in (reader, TESTS)):
            if degree := workings.degrees.get(node):
                return ~degree.known
            if truth := workings.truths.get(node):
                return ~self._graph.any(truth)
            if number := workings.numbers.get(node):
                return ~number.known
        return self._graph.true
