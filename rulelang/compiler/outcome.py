"""What is known of a variable, in units, and how one source of knowledge yields to another."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from rulelang.ir.circuit import STATUSES, Degree, Port, Status, Truth
from rulelang.ir.units import Graph, Unit


@dataclass
class Outcome:
    """At most one of the three bits is set; with none, the variable is unknown."""

    value: Unit
    decided: Unit
    no_rule: Unit
    conflict: Unit
    is_code: Callable[[float], Truth] | None = None
    """Sharper than a test of `value`: one value may be ruled out before any is decided."""
    beliefs: tuple[Unit, ...] = ()
    strengths: Mapping[object, Degree] = field(default_factory=dict)
    """For `chain=strength`, by name and shape; under None, 1 where fuzzy rules give the value."""

    @classmethod
    def of_value(cls, value: Unit) -> "Outcome":
        return cls(value, value.known, value.graph.false, value.graph.false)

    def equals(self, code: float) -> Truth:
        if self.is_code:
            return self.is_code(code)
        true = self.value.equals(code)
        return Truth(true, (self.decided & ~true) | self.no_rule)

    def truth(self) -> Truth:
        """Of a bool, which its readers do not know until it is decided."""
        return Truth(self.equals(1.0).true, self.equals(0.0).true)

    def port(self) -> Port:
        graph, code = self.value.graph, STATUSES.index
        status = graph.where(self.conflict, code(Status.CONFLICT), code(Status.UNKNOWN))
        status = graph.where(self.no_rule, code(Status.NO_RULE), status)
        return Port(
            self.value, graph.where(self.decided, code(Status.DECIDED), status), self.beliefs
        )


def choose(graph: Graph, condition: Unit, first: Outcome, second: Outcome) -> Outcome:
    """`first` where the condition holds, and `second` elsewhere."""

    def bit(a: Unit, b: Unit) -> Unit:
        return (condition & a) | (~condition & b)

    def is_code(code: float) -> Truth:
        return Truth(*map(bit, first.equals(code), second.equals(code)))

    return Outcome(
        graph.where(condition, first.value, second.value),
        bit(first.decided, second.decided),
        bit(first.no_rule, second.no_rule),
        bit(first.conflict, second.conflict),
        is_code,
        tuple(
            graph.where(condition, *pair)
            for pair in zip(first.beliefs, second.beliefs, strict=False)
        ),
    )
