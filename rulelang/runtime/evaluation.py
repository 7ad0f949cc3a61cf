"""One case in full: every variable's result, every unit's value, and the inputs that matter."""

from collections.abc import Mapping
from functools import cached_property

from rulelang.backends.trace import Trace
from rulelang.checker.dependencies import dependencies_of, provided_for
from rulelang.compiler.causes import MOST_CAUSES, causes_of
from rulelang.errors import listing
from rulelang.ir.circuit import STATUSES, Status
from rulelang.ir.units import Unit
from rulelang.runtime.cases import Case, CaseRunner
from rulelang.runtime.relevance import Relevance
from rulelang.values import Value, show
from rulelang.values.figures import brief, share


class Evaluation:
    def __init__(self, runner: CaseRunner, checked: Case) -> None:
        self.runner, self.circuit = runner, runner.circuit
        self.checked, self.case = checked, checked.values
        self.trace = Trace(zip(self.circuit.inputs.values(), checked.numbers, strict=True))

    def value(self, name: str) -> Value | None:
        return self.decode(name, self.trace[self.circuit.port(name).value])

    def decode(self, name: str, number: float) -> Value | None:
        return self.runner.decode(name, number, self.checked)

    def status(self, name: str) -> Status:
        return STATUSES[int(self.trace[self.circuit.port(name).status])]

    def beliefs(self, name: str) -> dict[Value, float]:
        return read_beliefs(self.circuit.beliefs(name), self.trace)

    @cached_property
    def unknown(self) -> Relevance:
        return self._relevance([name for name in self._inputs if self.case.get(name) is None])

    @cached_property
    def unasked(self) -> Relevance:
        if None not in self.case.values():
            return self.unknown
        return self._relevance([name for name in self._inputs if name not in self.case])

    def mattering(self, name: str, relevance: Relevance) -> list[str]:
        port = self.circuit.port(name)
        reaching = relevance.inputs(port.value, port.status, *port.beliefs)
        # A goal is inferred from the others; it is no answer to be told to give it.
        concluded = self.circuit.program.variables[name].concluded
        reaching = [each for each in reaching if each != name or not concluded]
        return [] if reaching and self._is_final(name, relevance) else reaching

    def _is_final(self, name: str, relevance: Relevance) -> bool:
        """A result stays as it is, unless it rests on a belief or on the lack of an open input."""
        if self.status(name) is Status.UNKNOWN:
            return False
        program = self.circuit.program
        grounds = dependencies_of(program, name)
        if any(program.variables[each].priors for each in grounds if each not in program.lets):
            return False
        closed = self.circuit.inputs.keys() - set(relevance.names)
        return provided_for(program, grounds) <= closed

    def describe(self, name: str, digits: int = 17) -> str:
        """One line: the value, or why there is none."""
        value, status = self.value(name), self.status(name)
        beliefs = self.beliefs(name) if self.circuit.port(name).beliefs else {}
        confidence = float(self.circuit.program.variables[name].options.get("confidence", 1.0))
        shown = {each: share(p, confidence, digits=4) for each, p in beliefs.items()}
        is_unknown = status is Status.UNKNOWN
        if value is None and not is_unknown:
            return f"{name}: {status}"
        missing = self.mattering(name, self.unknown) if is_unknown or beliefs else []
        wanting = [f"missing: {listing(missing)}"] * (missing not in ([], [name]))
        if value is not None:
            notes = [f"p={shown[value]}", *wanting] if beliefs else []
            domain = self.circuit.program.variables[name].domain
            text = domain.show(value) if domain.places else brief(value, digits)
            return f"{name} = {text}" + "".join(f" ({each})" for each in notes)
        leader = max(beliefs, key=beliefs.__getitem__, default=None)
        notes = [] if leader is None else [f"{show(leader)} leads at p={shown[leader]}"]
        notes += wanting + self.causes(name)
        return f"{name} is unknown" + (f" ({'; '.join(notes)})" if notes else "")

    def causes(self, name: str) -> list[str]:
        """What leaves a variable unknown, apart from missing inputs."""
        if self.status(name) is not Status.UNKNOWN:
            return []
        causes = causes_of(self.circuit, name)
        return [text for text, happens in causes.items() if self.trace[happens]][:MOST_CAUSES]

    @property
    def _inputs(self) -> list[str]:
        return [name for name in self.circuit.program.variables if name in self.circuit.inputs]

    def _relevance(self, names: list[str]) -> Relevance:
        leaves = {name: self.circuit.inputs[name] for name in names}
        return Relevance(self.trace, leaves, self.circuit.side)


def read_beliefs(units: Mapping[Value, Unit], values: Mapping[Unit, float]) -> dict[Value, float]:
    beliefs = {value: values[unit] for value, unit in units.items()}
    return beliefs if any(beliefs.values()) else {}
