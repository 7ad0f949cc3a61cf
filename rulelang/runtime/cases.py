"""Runs one case: checks it, encodes it, evaluates it, and decodes the results."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from rulelang.backends.evaluator import Evaluator
from rulelang.base.collector import collector_paused
from rulelang.checker.dependencies import dependencies_of, provided_for
from rulelang.checker.program import Program, item_name, place_of
from rulelang.errors import CaseError, listing, suggestion
from rulelang.ir.circuit import Circuit, Fault
from rulelang.ir.units import Subgraph, Unit
from rulelang.values import Value, quoted, show
from rulelang.values.listed import ItemError
from rulelang.values.spelling import fold

Values: TypeAlias = dict[str, Any]


class Case(NamedTuple):
    """A case that has been checked."""

    values: Values
    """In the domains' own spelling. An input that has not been asked has no key."""
    numbers: list[float]
    """For each of the circuit's leaves."""
    text_of: Callable[[int], str]
    """The text of a code, which may be that of a value that only this case has."""


class CaseRunner:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self._variables = circuit.program.variables
        self._texts = list(circuit.codes)
        self._provided: dict[str, set[str] | None] = {}
        self.quickly: Callable[[object, bool], Values | None] = _not_yet
        """Machine code that gives the results of a plain case, or else None."""

    def read(self, case: Mapping[str, object], ignore_extra: bool) -> Case:
        """Raises CaseError, with every fault."""
        values, codes = cleaned(self.circuit.program, case, ignore_extra), self.circuit.codes
        texts, new = self._texts, dict[str, tuple[int, str]]()

        def code_of(text: str) -> float:
            # New values that differ only in letter case are one value.
            if text in codes:
                return codes[text]
            return float(new.setdefault(fold(text), (len(texts) + len(new), text))[0])

        def text_of(code: int) -> str:
            return texts[code] if code < len(texts) else dict(new.values())[code]

        numbers = [
            math.nan if value is None else self._variables[name].domain.encode(value, code_of)
            for name in self.circuit.inputs
            for value in [values.get(name)]
        ]
        for each in self.circuit.measures:
            numbers.append(math.nan if (text := values.get(each.name)) is None else each.of(text))
        return Case(values, numbers, text_of)

    def results(self, case: Case) -> Values:
        """The outputs' values. Raises CaseError if a result leaves its domain."""
        *numbers, is_faulty = self._results.one(case.numbers)
        if is_faulty:
            values = self._evaluated(self._faults, case)
            fault = next(each for each in self.circuit.faults if values[each.happens])
            self.fail(fault, values[fault.value], case)
        circuit, names = self.circuit, self._names
        if self.quickly is _not_yet and self._results.is_compiled and not circuit.measures:
            from rulelang.runtime.quick_cases import quick_way

            self.quickly = quick_way(circuit, self._results.kernel.version(), self._own_parts)
        parts = dict(zip(self._own_parts, numbers[len(names) :], strict=True))
        pairs = zip(names, numbers, strict=False)
        return {name: circuit.decode(name, number, case.text_of, parts) for name, number in pairs}

    def is_final(self, name: str, closed: Set[str]) -> bool:
        """Whether a result that is not unknown stays as it is, however the other inputs turn out.

        It does unless it rests on a belief, or on the lack of an input that is not `closed`.
        """
        if name not in self._provided:
            program = self.circuit.program
            grounds = dependencies_of(program, name)
            is_believed = any(self._variables[n].priors for n in grounds if n not in program.lets)
            self._provided[name] = None if is_believed else provided_for(program, grounds)
        provided = self._provided[name]
        return provided is not None and provided <= closed

    def ports(self, case: Case) -> dict[Unit, float]:
        """The value of every variable's value, status and belief units."""
        return self._evaluated(self._ports, case)

    def decode(self, name: str, number: float, case: Case) -> Value | None:
        parts = self._evaluated(self._parts, case) if name in self.circuit.parts else {}
        return self.circuit.decode(name, number, case.text_of, parts)  # type: ignore[no-any-return]

    def fail(self, fault: Fault, number: float, case: Case) -> None:
        value = self._variables[fault.name].domain.decode(number, case.text_of)
        raise CaseError(self.circuit.describe_fault(fault, value))

    @cached_property
    def _names(self) -> list[str]:
        return self.circuit.results

    @cached_property
    def _own_parts(self) -> list[Unit]:
        """Those of the results that are joined texts or lists."""
        return list({x: 0 for name in self._names for x in self.circuit.parts.get(name, ())})

    @cached_property
    def _parts(self) -> Evaluator:
        return self._evaluator(list({x: 0 for each in self.circuit.parts.values() for x in each}))

    @cached_property
    def _results(self) -> Evaluator:
        values = [self.circuit.ports[name].value for name in self._names]
        return self._evaluator([*values, *self._own_parts, self.circuit.faulty])

    @cached_property
    def _ports(self) -> Evaluator:
        ports = self.circuit.ports.values()
        return self._evaluator(
            [unit for each in ports for unit in (each.value, each.status, *each.beliefs)]
        )

    @cached_property
    def _faults(self) -> Evaluator:
        return self._evaluator(
            [unit for each in self.circuit.faults for unit in (each.happens, each.value)]
        )

    @collector_paused()
    def _evaluator(self, roots: Sequence[Unit]) -> Evaluator:
        return Evaluator(Subgraph(list(roots), self.circuit.leaves))

    @staticmethod
    def _evaluated(evaluator: Evaluator, case: Case) -> dict[Unit, float]:
        return dict(zip(evaluator.subgraph.roots, evaluator.one(case.numbers), strict=True))


def _not_yet(case: object, ignore_extra: bool) -> None:
    return None


def cleaned(program: Program, case: Mapping[str, object], ignore_extra: bool) -> dict[str, Any]:
    """The case with each value in its domain's own spelling. Raises CaseError, with every fault."""
    clean: dict[str, Any] = {}
    faults: dict[str, str] = {}
    for name, given in fields_in(program, case):
        variable = program.variable(name)
        if variable is None or not variable.is_input:
            faults |= {} if ignore_extra else {name: not_an_input(program, str(name))}
            continue
        if name in clean:
            faults[name] = f"'{name}' is given twice"
        try:
            value = variable.domain.read(given)
            clean[name] = show(value) if variable.domain.is_coded and value is not None else value
        except ItemError as error:
            faults[name + error.place] = f"'{name}{error.place}': {error.words}"
        except ValueError as reason:
            faults[name] = f"'{name}': {quoted(given)} {reason}"
    if faults:
        raise bad_fields(faults)
    return clean


def bad_fields(faults: dict[str, str]) -> CaseError:
    error = CaseError("; ".join(faults.values()))
    error.fields = faults
    return error


def fields_in(program: Program, case: Any, start: str = "") -> Iterator[tuple[Any, object]]:
    """Each name and value, with a record's fields under their dotted names."""
    if not hasattr(case, "items"):
        raise CaseError(f"a case maps input names to values; this is a {type(case).__name__}")
    for key, given in case.items():
        name = f"{start}{key}" if start else key
        if name in program.records and (given is None or isinstance(given, (dict, Mapping))):
            yield from fields_in(program, given or {}, f"{name}.")
        else:
            yield name, given


def not_an_input(program: Program, name: str) -> str:
    if name in program.variables or name in program.lets:
        return f"'{name}' is worked out by the rules, so it cannot be given"
    if name in program.records:
        return f"'{name}' is a record, so it maps the names of its fields to values"
    inputs = [each.name for each in program.variables.values() if each.is_input]
    if place := place_of(name):
        own = (
            item_name(each, *place[1:]) for each in inputs if program.lists.get(each) == place[1]
        )
        inputs = [
            *own,
            *(each for each in inputs if each.startswith(f"{place[1]}[{place[2]}]")),
        ] or inputs
    return f"'{name}' is not an input; " + suggestion(
        name, inputs, f"the inputs are {listing(inputs)}"
    )
