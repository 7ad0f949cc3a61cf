"""What changed in behaviour between two versions: each kind of change, with a witness."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from rulelang.analysis.changes import Change, Outcome, declared_changes, is_comparable, outcome_of
from rulelang.analysis.composites import composites_differ
from rulelang.analysis.joint_graph import JointGraph, Version
from rulelang.analysis.long_tables import is_sampled
from rulelang.analysis.redundancy import deciding
from rulelang.analysis.slices import slices_of
from rulelang.analysis.space import (
    Point,
    encoding,
    for_reasoning,
    is_later_item,
    items_tried,
    rests_on_total,
)
from rulelang.analysis.witnesses import Budget, Verdict, WitnessFinder
from rulelang.backends.trace import Trace
from rulelang.base.collector import collector_paused
from rulelang.base.decimals import DEGREE_TOLERANCE
from rulelang.checker.dependencies import dependencies_of, provided_for
from rulelang.checker.program import Constant, Kind, Program, Rule, Variable, place_of
from rulelang.compiler.numbers import below
from rulelang.errors import listing
from rulelang.ir.circuit import STATUSES
from rulelang.ir.operations import Op
from rulelang.ir.units import Unit
from rulelang.rulebase import RuleBase
from rulelang.values import Range
from rulelang.values.date import day_number

SECONDS = 20.0
_MOST_KINDS = 60
_LACKING = "with an input missing"
_NEARLY_LARGEST = 0.98


@collector_paused()
def diff(
    old: RuleBase, new: RuleBase, seconds: float = SECONDS, seed: int = 0, complete: bool = False
) -> list[Change]:
    """Compare the behaviour of two versions.

    Args:
        old: The version before.
        new: The version after.
        seconds: The time for reasoning. A result that takes longer has an entry that says so.
        seed: For the search for the largest difference.
        complete: Whether to leave out the cases that lack an input.

    Returns:
        The changed declarations, and each kind of change in each result. An empty list is a proof.
    """
    written = old, new
    (old, new), is_cut = for_reasoning(old, new)
    changes = list(_as_declared(declared_changes(old, new), old, new))
    names = [str(new.program.wholes.get(name, [name])[0]) for name in shared_results(old, new)]
    for name, before in old.inputs.items():
        if name in new.inputs and encoding(before.domain) != encoding(new.inputs[name].domain):
            note = f"no case suits both versions, as '{name}' has another type"
            return changes + [_untold(each, note) for each in names]
    found, budget = list[Change](), Budget(seconds)
    changes += [
        _untold(name, "too many rows of a table differ to try all") for name in names
    ] * is_cut
    for part in slices_of(old.program, new.program):
        if len(found) >= _MOST_KINDS or budget.is_spent:
            cause = "time ran out" if budget.is_spent else f"{len(found)} are shown"
            note = f"there may be changes for other values of '{part.key}': {cause}"
            return changes + found + [_untold(name, note) for name in names]
        is_lacking = part.lacks_key and not any(
            part.key in provided_for(each) for each in part.programs
        )
        if is_lacking and (complete or any(each.witness is not None for each in found)):
            continue
        shown = set(map(str, found))
        for each in _Comparison(*written, JointGraph(part), budget, seed).changes(names, complete):
            if is_lacking and each.witness is not None:
                each = replace(each, note=_LACKING)
            found += [each] * (str(each) not in shown)
    return changes + [each for i, each in enumerate(found) if each not in found[:i]]


def _as_declared(changes: Iterator[Change], *versions: RuleBase) -> Iterator[Change]:
    """A change to a field is told once, by the field's name, and not for each item."""
    for change in changes:
        is_item = any(change.variable in each.program.items for each in versions)
        if not (is_item and (place := place_of(change.variable))):
            yield change
        elif place[2] == 1:
            yield replace(change, variable=place[0])


def shared_results(old: RuleBase, new: RuleBase) -> list[str]:
    """What either version reports and both have, in a form that can be compared."""
    before, after = old.program.variables, new.program.variables
    return [
        name
        for name in dict.fromkeys([*new.reported, *old.reported])
        if name in before and name in after and is_comparable(name, old, new)
    ]


def _untold(name: str, note: str, searched: bool = False) -> Change:
    return Change("behaviour", name, verdict=Verdict.UNTOLD, searched=searched, note=note)


def _importance(change: Change) -> tuple[bool, bool, int]:
    """A changed decision comes before a changed status, then odd cases, and doubts come last."""
    undecided = (change.old.value is None) + (change.new.value is None)
    return change.witness is None, bool(change.note), undecided


class _Comparison:
    def __init__(
        self, old: RuleBase, new: RuleBase, joint: JointGraph, budget: Budget, seed: int
    ) -> None:
        self._rules = old, new
        self._is_sampled = is_sampled(old.program) or is_sampled(new.program)
        self._joint, self._graph = joint, joint.graph
        self._finder = WitnessFinder(joint, budget, seed)
        self._old, self._new = self._joint.versions
        self._accepted = ~self._old.fault & ~self._new.fault

    def changes(self, names: list[str], only_complete: bool) -> Iterator[Change]:
        """Cases that lack an input count only where no complete case shows a change."""
        for name in names:
            port, other = self._old.port(name), self._new.port(name)
            in_parts = composites_differ(self._old, self._new, name) or self._graph.false
            if port == other and in_parts is self._graph.false:
                continue
            read = set(self._joint.leaves_of(*port[:2], *other[:2], in_parts))
            complete = self._graph.all(u.known for u in self._joint.required if u in read)
            found = list(self._changes_of(name, complete & self._accepted, True))
            nothing = all(each.verdict is Verdict.UNTOLD for each in found)
            if nothing and complete.kind is not Op.CONSTANT and not only_complete:
                lacking = self._changes_of(name, ~complete & self._accepted, False)
                found += (
                    replace(each, note=each.note if each.witness is None else _LACKING)
                    for each in lacking
                    if each.verdict is Verdict.FOUND or not found
                )
            if not found and self._is_sampled:
                found.append(
                    _untold(name, "the rows that were tried show no change", searched=True)
                )
            elif not found and any(
                rests_on_total(v.circuit.program, name) for v in self._joint.versions
            ):
                size = items_tried(*(each.program for each in self._rules))
                note = f"no list of up to {size} items shows a change"
                found.append(_untold(name, note, searched=True))
            yield from sorted(found, key=_importance)
        yield from self._refusals()

    def _changes_of(self, name: str, scope: Unit, complete: bool) -> Iterator[Change]:
        is_composite = any(name in each.circuit.parts for each in self._joint.versions)
        size = None if is_composite else self._size(name)
        yield from self._kinds(name, scope, size is not None, complete)
        if size is not None:
            yield from self._largest(name, self._graph.where(scope, size, 0.0))

    def _kinds(self, name: str, scope: Unit, graded: bool, complete: bool) -> Iterator[Change]:
        """Find a change, rule out all of its kind, and look again."""
        graph, versions = self._graph, self._joint.versions
        a, b = (version.port(name).value for version in versions)
        statuses = [{s: version.has_status(name, s) for s in STATUSES} for version in versions]
        listed = all(_is_listed(version.variables[name]) for version in versions)
        moved = graph.false if a is b else (a < b) | (b < a) if listed else self._apart(name, a, b)
        if graded and isinstance(self._new.variables[name].domain, Range):
            moved = graph.false
        in_parts = composites_differ(self._old, self._new, name)
        moved = in_parts or moved
        pairs = zip(statuses[0].values(), statuses[1].values(), strict=True)
        goal = scope & graph.any([moved, *(x & ~y for x, y in pairs if x is not y)])
        for _ in range(_MOST_KINDS):
            self._finder.prepare([goal])
            answer = self._finder.find(goal, at_ties=True, complete=complete)
            if answer.verdict is not Verdict.FOUND:
                if answer.verdict is Verdict.UNTOLD:
                    yield self._gave_up(name)
                return
            trace = self._joint.trace(answer.point)
            kind = [bit for each in statuses for bit in each.values() if trace[bit]]
            if listed and not in_parts:
                kind += [self._alike(name, each, trace) for each in (a, b) if trace[each.known]]
            elif trace[a.known] and trace[b.known] and not in_parts:
                kind.append(a < b if trace[a] < trace[b] else b < a)
            yield self._confirmed(name, goal & graph.all(kind), answer.point)
            goal &= ~graph.all(kind)
        yield _untold(name, f"more than these {_MOST_KINDS} kinds of change were not looked for")

    def _alike(self, name: str, value: Unit, trace: Trace) -> Unit:
        """The bit for having this case's value. An open category's unlisted values count as one."""
        domains = [version.variables[name].domain for version in self._joint.versions]
        if encoding(domains[0]) == "text":
            texts = (text for each in domains for text in getattr(each, "by_text", ()))
            codes = sorted({self._joint.codes[text] for text in texts})
            if trace[value] not in codes:
                return ~self._graph.any(value.equals(code) for code in codes)
        return value.equals(trace[value])

    def _size(self, name: str) -> Unit | None:
        """How far apart a fuzzy number or the beliefs are; None for any other result."""
        graph, old, new = self._graph, self._old, self._new
        before, after = old.variables[name], new.variables[name]
        if before.priors and after.priors:
            one, other = (version.circuit.beliefs(name) for version in (old, new))
            pairs = (
                (
                    old[one[v]] if v in one else graph.zero,
                    new[other[v]] if v in other else graph.zero,
                )
                for v in {**one, **other}
            )
            sizes = (graph.where(self._apart(name, a, b), abs(a - b), 0.0) for a, b in pairs)
            return graph.greatest(size.as_degree() for size in sizes)
        if isinstance(after.domain, Range) and any(
            version.variables[each].kind is not Kind.CRISP
            for version in (old, new)
            for each in _sources(version.circuit.program, name)
            if each == name or not _is_listed(version.variables[name])
        ):
            a, b = old.port(name).value, new.port(name).value
            return graph.where(self._apart(name, a, b), abs(a - b), 0.0)
        return None

    def _scale(self, name: str) -> float:
        return max(version.circuit.scales.get(name, 0.0) for version in self._joint.versions)

    def _apart(self, name: str, a: Unit, b: Unit) -> Unit:
        """Whether two numbers are known, and not the same."""
        if a is b:
            return self._graph.false
        return below(a, b, self._scale(name)).true | below(b, a, self._scale(name)).true

    def _largest(self, name: str, size: Unit) -> Iterator[Change]:
        goal = size > 0.0
        self._finder.prepare([goal])
        answer = self._finder.find(goal)
        if answer.verdict is Verdict.PROVED:
            return
        if size.kind is Op.CONSTANT:
            largest, point = size.payload, answer.point
        else:
            largest, point = self._finder.largest(size, answer.point)
        # Two ways to one centroid or belief may differ by more than one rounding.
        if largest <= DEGREE_TOLERANCE * (
            1.0 if self._new.variables[name].priors else self._scale(name)
        ):
            note = "a search found no difference in degree, which is not a proof"
            yield _untold(name, note, searched=True)
            return
        change = self._confirmed(name, size >= largest * _NEARLY_LARGEST, point)
        if change.verdict is Verdict.FOUND:
            change = replace(change, searched=True, difference=_distance(change.old, change.new))
        yield change

    def _refusals(self) -> Iterator[Change]:
        """Cases that only one version refuses, because a result leaves its domain."""
        for one, other in ((self._old, self._new), (self._new, self._old)):
            faults = (
                f for f in one.circuit.faults if not is_later_item(one.circuit.program, f.name)
            )
            for fault in faults if one.fault is not other.fault else ():
                goal = one[fault.happens] & ~other.fault
                self._finder.prepare([goal])
                answer = self._finder.find(goal)
                if answer.verdict is Verdict.FOUND:
                    yield self._confirmed(fault.name, goal, answer.point)
                elif answer.verdict is Verdict.UNTOLD:
                    yield _untold(fault.name, "it may leave its domain in other cases than before")

    def _gave_up(self, name: str) -> Change:
        cause = "time ran out" if self._finder.out_of_time else "the solver could not settle it"
        return _untold(name, f"there may be changes that are not shown: {cause}")

    def _confirmed(self, name: str, goal: Unit, point: Point) -> Change:
        having = [version for version in self._joint.versions if name in version.variables]
        point = self._finder.polished(goal, point, *(each.port(name).value for each in having))
        witness, trace = self._joint.witness(point), self._joint.trace(point)
        old, new = (outcome_of(rules, name, witness) for rules in self._rules)
        if old == new:
            return _untold(name, "a case that the solver offered made no difference when run")
        old, new = (
            outcome._replace(rules=tuple(self._responsible(version, name, trace)))
            for outcome, version in zip((old, new), self._joint.versions, strict=True)
        )
        below = [u for u, x in point.items() if x < 0 and self._joint.is_amount(u)]
        note = f"with {listing(self._joint.axes[u].name for u in below)} below 0" * bool(below)
        return Change("behaviour", name, old, new, witness, note=note)

    def _responsible(self, version: Version, name: str, trace: Trace) -> Iterator[Rule]:
        if name not in version.variables:
            return
        for each in _sources(version.circuit.program, name):
            states = {
                repr([trace[unit] for unit in (port.value, port.status, *port.beliefs)])
                for port in (v.port(each) for v in self._joint.versions if each in v.variables)
            }
            is_new = not all(each in v.variables for v in self._joint.versions)
            if each == name or is_new or len(states) > 1:
                yield from deciding(version, version.variables[each], trace)


def _is_listed(variable: Variable) -> bool:
    """Whether each of its values is a kind of its own; other numbers just rise or fall."""
    if not isinstance(variable.domain, Range):
        return encoding(variable.domain) != "number" or not variable.domain.open
    return (
        variable.kind is Kind.CRISP
        and variable.role != "input"
        and "collect" not in variable.options
        and all(isinstance(rule.conclusion, Constant) for rule in variable.rules)
    )


def _distance(old: Outcome, new: Outcome) -> float:
    if old.beliefs or new.beliefs:
        values = {*old.beliefs, *new.beliefs}
        return max(abs(old.beliefs.get(v, 0.0) - new.beliefs.get(v, 0.0)) for v in values)
    a, b = (day_number(x) if isinstance(x, date) else float(x or 0) for x in (old.value, new.value))
    return abs(a - b)


def _sources(program: Program, name: str) -> list[str]:
    """The variable and those that it rests on, each after those that it reads."""
    return [each for each in dependencies_of(program, name) if each in program.variables]
