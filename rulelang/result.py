"""The result of one case."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from rulelang.checker.program import Program
from rulelang.ir.circuit import STATUSES, Status
from rulelang.ir.units import Unit
from rulelang.runtime.cases import Case, Values
from rulelang.runtime.evaluation import Evaluation, read_beliefs
from rulelang.runtime.items import is_complete, nested
from rulelang.runtime.model import Model
from rulelang.values import Value, for_json, show

if TYPE_CHECKING:
    from rulelang.explain.nodes import Explanation


class Result:
    """The outputs are ready; anything else is worked out when it is first asked for."""

    __slots__ = ("_case", "_evaluation", "_ports", "_values", "rules")
    _ports: dict[Unit, float]
    _evaluation: Evaluation

    def __init__(self, rules: Model, case: Case | Values, values: Values) -> None:
        self.rules = rules
        self._case = case
        self._values = values

    def __getitem__(self, name: str) -> Value | None:
        """A variable's value; None unless it is decided."""
        try:
            return self._values[name]  # type: ignore[no-any-return]
        except KeyError:
            pass
        number = self._all_ports[self.rules.circuit.port(name).value]
        return self.rules.runner.decode(name, number, self._checked)

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def keys(self) -> Iterator[str]:
        """The outputs, so that `dict(result)` has their values."""
        return iter(self)

    def __contains__(self, name: object) -> bool:
        return name in self.rules.circuit.ports

    def __repr__(self) -> str:
        return f"<Result {'; '.join(map(self.describe, self._values))}>"

    def _repr_html_(self) -> str:
        from rulelang.report.notebook import result_html

        return result_html(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, (self.rules, self._checked.values, self._values)

    def status(self, name: str) -> Status:
        """Whether a variable was decided, and if not, why.

        Args:
            name: A variable.

        Returns:
            A `Status`, which equals "decided", "unknown", "no rule" or "conflict".
        """
        if _is_decided(self._values.get(name)):
            return Status.DECIDED
        return STATUSES[int(self._all_ports[self.rules.circuit.port(name).status])]

    def probabilities(self, name: str) -> dict[Value, float]:
        """The beliefs of a probabilistic variable.

        Args:
            name: A variable.

        Returns:
            The probability of each value; empty in a conflict, or under an undecided override.
        """
        return read_beliefs(self.rules.circuit.beliefs(name), self._all_ports)

    def missing(self, name: str) -> list[str]:
        """The unknown inputs that can still change a variable.

        Args:
            name: A variable.

        Returns:
            Their names, in the order of their declarations.
        """
        circuit, case = self.rules.circuit, self._checked.values
        has_all = len(case) == len(circuit.inputs) and None not in case.values()
        if has_all and name in circuit.ports:
            return []
        if self.status(name) is not Status.UNKNOWN:
            given = {each for each, value in case.items() if value is not None}
            if self.rules.runner.is_final(name, given):
                return []
        return self.evaluation.mattering(name, self.evaluation.unknown)

    def causes(self, name: str) -> list[str]:
        """What leaves a variable unknown, apart from missing inputs.

        Args:
            name: A variable.

        Returns:
            Each cause in words, such as a division by zero.
        """
        return self.evaluation.causes(name)

    def next_question(self, name: str) -> str | None:
        """The input that is best asked next, by its progress for its cost.

        Args:
            name: The variable that is to be decided.

        Returns:
            The input's name; None when no unasked input matters.
        """
        from rulelang.runtime.questions import next_question

        return next_question(self.evaluation, self.rules.engine, name)

    def describe(self, name: str) -> str:
        """A variable's result in one line.

        Args:
            name: A variable.

        Returns:
            Its value, or why it has none.
        """
        return self.evaluation.describe(name)

    def explain(self, name: str, full: bool = False) -> "Explanation":
        """What decided a variable.

        Args:
            name: A variable.
            full: Whether to leave nothing out.

        Returns:
            Text, whose `to_dict()` is the tree.
        """
        from rulelang.explain import how

        return how(self.evaluation, name, full)

    def why_not(self, name: str, value: object, full: bool = False) -> "Explanation":
        """What kept each rule for a value from deciding.

        Args:
            name: A variable.
            value: The value that was expected.
            full: Whether to leave nothing out.

        Returns:
            Text, whose `to_dict()` is the tree.
        """
        from rulelang.explain import why_not

        return why_not(self.evaluation, name, value, full)

    def to_dict(self, names: Sequence[str] | None = None) -> dict[str, dict[str, Any]]:
        """The result as `run --json` prints it.

        Args:
            names: The variables to give; by default all that are concluded.

        Returns:
            `values`, `status`, `probabilities` and `missing`, each by variable, and then `causes`
            if more than a missing input leaves one unknown.
        """
        variables = self.rules.program.variables
        if names is None:
            names = self.rules.program.concluded
        values = {name: self[name] for name in names}
        undecided = [name for name in names if self.status(name) is not Status.DECIDED]
        causes = {name: found for name in undecided if (found := self.causes(name))}
        document: dict[str, dict[str, Any]] = {
            "values": for_json(values),
            "status": {name: self.status(name).value for name in names},
            "probabilities": {
                name: {show(value): belief for value, belief in self.probabilities(name).items()}
                for whole, found in values.items()
                for name in self._items_of(whole, found)
                if variables[name].priors
            },
            "missing": {name: self.missing(name) for name in names},
        }
        return document | {"causes": causes} if causes else document

    def _items_of(self, name: str, value: Any) -> Sequence[str]:
        """Each item's own variable if a list's items conclude this one, and otherwise itself."""
        program = self.rules.program
        if name in program.wholes and program.variables[name].concluded:
            return list(map(str, program.wholes[name][: len(value or ())]))
        return [name]

    @property
    def evaluation(self) -> Evaluation:
        if not hasattr(self, "_evaluation"):
            self._evaluation = Evaluation(self.rules.runner, self._checked)
        return self._evaluation

    @property
    def case(self) -> Values:
        """The inputs that were given, in their domains' own spelling."""
        program, values = self.rules.program, self._checked.values
        return nested(program.variables, values) if program.wholes else values

    @property
    def _checked(self) -> Case:
        if not isinstance(self._case, Case):
            self._case = self.rules.runner.read(self._case, ignore_extra=True)
        return self._case

    @property
    def _all_ports(self) -> dict[Unit, float]:
        if not hasattr(self, "_ports"):
            self._ports = self.rules.runner.ports(self._checked)
        return self._ports


class LongResult(Result):
    """Of a case with long lists. Unrolling takes milliseconds an item, so it waits for a need."""

    __slots__ = ("_is_complete", "_program", "_unroll", "_values_of")

    def __init__(
        self,
        program: Program,
        case: Values,
        values_of: Callable[[Sequence[str] | None], Values],
        unroll: Callable[[], Model],
    ) -> None:
        self._program, self._values_of, self._unroll = program, values_of, unroll
        self._case, self._values = case, values_of(None)
        self._is_complete = is_complete(program, case)

    def __getattr__(self, name: str) -> Model:
        if name != "rules":
            raise AttributeError(name)
        self.rules = self._unroll()
        return self.rules

    def to_dict(self, names: Sequence[str] | None = None) -> dict[str, dict[str, Any]]:
        """As `Result.to_dict`. A complete and decided case needs only its values."""
        program = self._program
        goals = program.concluded if names is None else names
        plain = {n for n, each in program.variables.items() if each.concluded and not each.priors}
        if plain.issuperset(goals) and self._is_complete:
            values = self._values_of(goals)
            if all(map(_is_decided, values.values())):
                return {
                    "values": for_json(values),
                    "status": dict.fromkeys(goals, Status.DECIDED.value),
                    "probabilities": {},
                    "missing": {name: [] for name in goals},
                }
        return super().to_dict(names)


def _is_decided(value: object) -> bool:
    return value is not None and not (type(value) is list and None in value)
