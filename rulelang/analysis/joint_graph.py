"""One or two rule bases copied into one graph, with the same leaves and the same codes.

Whatever two versions compute in the same way becomes one unit, so most of a comparison needs no
solver. A question is a bit of this graph, which can be run as well as reasoned about.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from rulelang.analysis.slices import Slice
from rulelang.analysis.space import (
    Axis,
    Point,
    Witness,
    axis_of,
    category_texts,
    reading,
    usual_case,
)
from rulelang.analysis.texts import Texts
from rulelang.backends.trace import Trace
from rulelang.checker.dependencies import provided_for
from rulelang.checker.program import FuzzySet, Program, Query, Step, Variable
from rulelang.compiler import lower
from rulelang.compiler.defuzzify.mamdani import defuzzify
from rulelang.compiler.degrees import aggregate
from rulelang.compiler.scope import Scope
from rulelang.compiler.texts import measures_of
from rulelang.errors import NOWHERE
from rulelang.ir.circuit import Circuit, Measure, Port, Status
from rulelang.ir.operations import Op
from rulelang.ir.units import Body, Graph, LookupTable, Unit, toposort
from rulelang.passes.rewrite import rewrite
from rulelang.runtime.items import nested
from rulelang.values import Category, Domain, Range

_CODES = "\0codes"
_COMMUTING = {
    Op.AND,
    Op.OR,
    Op.GREATEST,
    Op.SUM,
    Op.ADD,
    Op.MULTIPLY,
    Op.MINIMUM,
    Op.MAXIMUM,
    Op.EQUAL,
}
_MOST_UNROLLED = 100_000
_USUAL_LENGTH = 5.0


class Defuzzified(NamedTuple):
    """All that reasoning knows of a centroid: it lies among the supports of the sets that fire."""

    method: object
    """Equal for two values that are the same function of their strengths."""
    strengths: tuple[Unit, ...]
    supports: tuple[tuple[float, float], ...]


class JointGraph:
    def __init__(self, part: Slice) -> None:
        self.part, programs = part, part.programs
        self.graph = Graph()
        self.leaves: dict[str, Unit] = {}
        self.axes: dict[Unit, Axis] = {}
        self.defuzzified: dict[Unit, Defuzzified] = {}
        self.plainer: dict[Unit, Unit] = {}
        """Bits that are copied as others, which are equal and easier to reason about."""
        self.ideals: dict[Unit, Unit] = {}
        """For a comparison that allows for rounding, the exact one that the solver sees."""
        self._tables: dict[bytes, LookupTable] = {}
        self._bodies: dict[object, Body] = {}
        self._unrolled: dict[Unit, list[Unit]] = {}
        self._placeholders: list[Unit] = []
        self.texts = texts = category_texts(programs)
        self.codes = {text: float(code) for code, text in enumerate(texts)}
        self._named = {
            t for one in programs for v in one.variables.values() for t in v.domain.by_text
        }
        inputs = [each for one in programs for each in one.variables.values() if each.is_input]
        domains: dict[str, list[Domain]] = {}
        for each in inputs:
            domains.setdefault(each.name, []).append(each.domain)
        for name, own in domains.items():
            self.leaves[name] = self.graph.leaf(name)
            self.axes[self.leaves[name]] = axis_of(name, own, self.codes)
        usual = {name: value for one in programs for name, value in usual_case(one).items()}
        self.usual: Point = {u: axis.nearest(usual.get(axis.name)) for u, axis in self.axes.items()}
        """The case that a witness departs from as little as it can."""
        self.elsewhere = self.graph.false
        """Whether a case belongs to another slice."""
        if part.key and not part.lacks_key:
            key = self.leaves[part.key]
            self.elsewhere = self.graph.any([~key.known, *(key.equals(x) for x in part.excluded)])
        self._unnamed = self._reason_about_texts()
        self.versions = [Version(self, program) for program in programs]
        optional = {leaf for version in self.versions for leaf in version.optional_leaves()}
        self.required = [leaf for leaf in self.axes if leaf not in optional]
        """The inputs that a complete case gives: the rules make no provision for their absence."""

    def _reason_about_texts(self) -> dict[str, Texts]:
        asked: dict[str, list[Measure]] = {}
        for each in (each for program in self.part.programs for each in measures_of(program)):
            asked.setdefault(each.name, []).append(each)
        unnamed = {name: Texts(self.graph, name, own) for name, own in asked.items()}
        for texts in unnamed.values():
            self.axes |= texts.axes
            self.usual |= {leaf: axis.nearest(_USUAL_LENGTH) for leaf, axis in texts.axes.items()}
            self.elsewhere = self.graph.any([self.elsewhere, *texts.impossible()])
        return unnamed

    def measured(self, asked: Measure) -> Unit:
        leaf, by_result = self.leaves[asked.name], dict[float, list[Unit]]()
        for code, text in (self.axes[leaf].choices or {}).items():
            if text in self._named:
                by_result.setdefault(asked.of(str(text)), []).append(leaf.equals(code))
        result = self._unnamed[asked.name].measured(asked)
        for number, bits in by_result.items():
            result = self.graph.where(self.graph.any(bits), number, result)
        return result

    def leaves_of(self, *roots: Unit) -> list[Unit]:
        return [unit for unit in toposort(roots) if unit in self.axes]

    def is_amount(self, leaf: Unit) -> bool:
        """A bare `number` that is usually above 0 is most likely never below."""
        axis = self.axes[leaf]
        return axis.choices is None and axis.high == math.inf and self.usual[leaf] > 0

    def trace(self, point: Point) -> Trace:
        """Every unit's value in a case, which lacks the inputs that it does not name."""
        return Trace(dict.fromkeys(self.axes, math.nan) | point)

    def witness(self, point: Point) -> Witness:
        given = ((n, point.get(leaf, math.nan), leaf) for n, leaf in self.leaves.items())
        case = {name: self.axes[leaf].decode(x) for name, x, leaf in given if x == x}
        for name in case.keys() & self._unnamed.keys():
            case[name] = (
                case[name] if case[name] in self._named else self._unnamed[name].text(point)
            )
        variables = {n: each for one in self.part.programs for n, each in one.variables.items()}
        return nested(variables, case)

    def copy(self, roots: Iterable[Unit], copies: dict[Unit, Unit]) -> None:
        """Add the roots, of another graph, to `copies`, which starts with their leaves."""
        rewrite(roots, copies, self.graph, self._copy)

    def _copy(self, unit: Unit, operands: list[Unit]) -> Unit:
        if unit.kind is Op.CONSTANT:
            return self.graph.unit(unit.payload)
        if unit.kind is Op.LOOP:
            return self._loop(unit.payload, operands)
        if unit.kind is Op.ITEM and operands[0] in self._unrolled:
            return self._unrolled[operands[0]][unit.payload]  # type: ignore[no-any-return]
        if unit.kind in _COMMUTING:
            operands.sort(key=lambda each: (each.kind is Op.CONSTANT, each.id))
        if isinstance(payload := unit.payload, LookupTable):
            payload = self._tables.setdefault(payload.values.tobytes(), payload)
        made = self.graph.make(unit.kind, tuple(operands), payload, unit.sort)
        return self.plainer.get(made, made)

    def _loop(self, body: Body, operands: list[Unit]) -> Unit:
        """A cycle of bools is written out round by round. Any other loop stays one."""
        inside = toposort(body.following, set(body.leaves))
        size = len(body.states)
        if len(inside) * body.rounds <= _MOST_UNROLLED and all(
            u.kind is not Op.EXP for u in inside
        ):
            states = operands[:size]
            for _ in range(body.rounds):
                states = self._round(body, [*states, *operands[size:]])
            loop = self.graph.make(Op.LOOP, tuple(operands), body)
            self._unrolled[loop] = states
            return loop
        while len(self._placeholders) < len(operands):
            self._placeholders.append(self.graph.leaf(None))
        form = (*self._round(body, self._placeholders[: len(operands)]), body.rounds)
        return self.graph.make(Op.LOOP, tuple(operands), self._bodies.setdefault(form, body))

    def _round(self, body: Body, leaves: Sequence[Unit]) -> list[Unit]:
        copies = dict(zip(body.leaves, leaves, strict=True))
        self.copy(body.following, copies)
        return [copies[each] for each in body.following]


class Version:
    """One rule base in a joint graph. `version[unit]` is the copy of a unit of its circuit."""

    def __init__(self, joint: JointGraph, program: Program, doubt_gaps: bool = False) -> None:
        self.joint, program = joint, _with_codes(program, joint.texts)
        absent = joint.part.key if joint.part.lacks_key else None
        self.circuit: Circuit = lower(program, absent=absent, doubt_gaps=doubt_gaps)
        self.variables: Mapping[str, Variable] = program.variables
        self.cyclic = {name for step in program.steps if step.cyclic for name in step.names}
        inputs = self.circuit.inputs.items()
        self._copies = {unit: self._as_read(name) for name, unit in inputs if name != absent}
        self._copies |= {u: joint.measured(each) for each, u in self.circuit.measures.items()}
        for step in program.steps:
            for variable in (program.variables.get(name) for name in step.names):
                if (
                    variable
                    and variable.rules
                    and isinstance(variable.rules[0].conclusion, FuzzySet)
                    and variable.choice("defuzzify") != "tsukamoto"
                    # This one can leave nothing of a set whose rule fires.
                    and variable.choice("implication") != "bounded_difference"
                ):
                    self._abstract(variable)
        for bit, (kind, *operands) in self.circuit.side.ideals.items():
            exact = joint.graph.make(kind, tuple(self[each] for each in operands))
            if bit.kind is not Op.CONSTANT and exact is not self[bit]:
                joint.ideals[self[bit]] = exact
        faults = (self[each.happens] for each in self.circuit.faults)
        self.fault = joint.graph.any([joint.elsewhere, *faults])
        """Whether a case does not count: a result leaves its domain, or it is of another slice."""

    def __getitem__(self, unit: Unit) -> Unit:
        if unit not in self._copies:
            self.joint.copy([unit], self._copies)
        return self._copies[unit]

    def _as_read(self, name: str) -> Unit:
        """An input's leaf, with another version's spelling of a value folded into this one's."""
        joint, domain = self.joint, self.variables[name].domain
        read = leaf = joint.leaves[name]
        for code, text in (joint.axes[leaf].choices or {}).items():
            if (
                isinstance(text, str)
                and (own := joint.codes.get(reading(domain, text) or text, code)) != code
            ):
                read = joint.graph.where(leaf.equals(code), own, read)
        return read

    def port(self, name: str) -> Port:
        value, status, beliefs = self.circuit.ports[name]
        return Port(self[value], self[status], tuple(self[each] for each in beliefs))

    def has_status(self, name: str, status: Status) -> Unit:
        return self[self.circuit.has_status(name, status)]

    def opposites(self) -> list[tuple[Unit, Unit]]:
        """The is-true and is-false bits of each test of a variable, which are never both set."""
        tables = {id(each.truths): each.truths for each in self.circuit.side.workings.values()}
        truths = (
            truth
            for table in tables.values()
            for node, truth in table.items()
            if isinstance(node, Query)
        )
        return [(self[true], self[false]) for true, false in dict.fromkeys(truths)]

    def optional_leaves(self) -> list[Unit]:
        """The inputs behind an `is unknown`, a default, or rules that stand in for them."""
        program = self.circuit.program
        names = provided_for(program)
        bound = {name for name in names if program.variables[name].binding}
        return [
            *(self.joint.leaves[name] for name in names - bound),
            *self.joint.leaves_of(*(self.port(name).value for name in sorted(bound))),
        ]

    def _abstract(self, variable: Variable) -> None:
        circuit, domain, graph = self.circuit, variable.domain, self.joint.graph
        assert isinstance(domain, Range)
        scope = Scope(circuit, ())
        firings = [
            (rule.conclusion, circuit.side.strengths[rule])
            for rule in variable.rules
            if isinstance(rule.conclusion, FuzzySet)
        ]
        # Equal units are shared, so the same sets lowered again have the same copies.
        value, fires = defuzzify(scope, variable, firings)
        groups: dict[tuple[object, ...], tuple[FuzzySet, list[Unit]]] = {}
        for each, strength in firings:
            groups.setdefault((*scope.set_key(each), each.hedges), (each, []))[1].append(strength)
        keys, strengths, supports = [], [], []
        for key, (each, own) in sorted(groups.items(), key=lambda item: repr(item[0])):
            if variable.choice("aggregation") == "max":
                own = [aggregate(circuit.graph, variable, own)]
            ends = [end for interval in each.shape.support() for end in interval]
            for strength in sorted((self[unit] for unit in own), key=lambda unit: unit.id):
                keys.append(key)
                strengths.append(strength)
                supports.append((max(min(ends), domain.low), min(max(ends), domain.high)))
        options = tuple(map(variable.choice, ("implication", "aggregation", "defuzzify")))
        method = (tuple(keys), options, domain.low, domain.high)
        if value.kind is not Op.CONSTANT:
            firing = graph.any(strength > 0.0 for strength in strengths)
            self.joint.plainer[self[fires]] = firing
            self._copies[fires] = firing
            self.joint.defuzzified[self[value]] = Defuzzified(
                method, tuple(strengths), tuple(supports)
            )


def _with_codes(program: Program, texts: tuple[str, ...]) -> Program:
    """Give the texts the same codes in every version.

    The compiler numbers them variable by variable, so a first variable that lists all settles it.
    """
    first = Variable(_CODES, "var", Category(texts), NOWHERE)
    return replace(
        program,
        variables={**program.variables, _CODES: first},
        steps=(*program.steps, Step((_CODES,), False)),
        tests=(),
    )
