"""The warnings that need reasoning: gaps, conflicts, and rules that are dead or redundant."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import TypeVar

from rulelang.analysis.joint_graph import JointGraph, Version
from rulelang.analysis.long_tables import is_sampled
from rulelang.analysis.redundancy import Rivals, deciding, rivals_of
from rulelang.analysis.slices import slices_of
from rulelang.analysis.space import (
    Point,
    Witness,
    for_reasoning,
    is_later_item,
    items_tried,
    rests_on_total,
)
from rulelang.analysis.witnesses import Budget, Verdict, WitnessFinder, command
from rulelang.base.collector import collector_paused
from rulelang.checker.dependencies import provided_for, upstream
from rulelang.checker.program import Kind, Program, Rule, Variable, place_of, walk
from rulelang.checker.report import allowances
from rulelang.checker.warnings import is_stuck_at_prior
from rulelang.errors import CaseError, Diagnostic, Source, Span, counted, listing
from rulelang.ir.circuit import Status
from rulelang.ir.units import Unit
from rulelang.rulebase import RuleBase
from rulelang.syntax import tree
from rulelang.syntax.parser import parse
from rulelang.values import show

Subject = TypeVar("Subject")
SECONDS = 6.0
_MOST_CONFLICTS = 10
_MOST_NAMED = 5
_COVERED = "wherever it holds, other rules settle it"
_QUESTIONS = {
    "gap": "whether there is a gap in",
    "conflict": "whether there is a conflict in",
    "never-holds": "whether a case ever meets",
    "redundant-rule": "whether a case ever needs",
}


@collector_paused()
def review(rules: RuleBase, seconds: float = SECONDS) -> list[Diagnostic]:
    """Look for gaps, conflicts, and rules that are dead or redundant.

    Args:
        rules: The rule base.
        seconds: The time for reasoning. What takes longer is one more warning, `could-not-tell`.

    Returns:
        The warnings beyond `rules.warnings`, each gap and conflict with a witness. An empty list is
        a proof, within what `shortcuts` says of lists and long tables.
    """
    found = _Review(rules, Budget(seconds)).diagnostics()
    return sorted(found, key=lambda each: (each.file, each.span.start))


def shortcuts(rules: RuleBase) -> Iterator[str]:
    """What `review` leaves out of these rules, in words."""
    if rules.program.list_names:
        yield f"lists were tried with up to {items_tried(rules.program)} items"
    if is_sampled(rules.program):
        yield "long tables were tried by one key of each kind"


def name_of(rule: Rule, beside: Source | None = None) -> str:
    is_near = beside is not None and rule.span.source.name == beside.name
    place = f"line {rule.span.line}" if is_near else rule.span.place
    return f"'{rule.label}' ({place})" if rule.label else place


class _Review:
    def __init__(self, rules: RuleBase, budget: Budget) -> None:
        self._run_case = rules.run
        (rules,), self._is_cut = for_reasoning(rules)
        self._rules, self._budget = rules, budget
        # Only through a belief can a missing input settle what no complete case settles.
        self._monotone = not any(each.priors for each in rules.program.variables.values())
        self._untold: dict[str, dict[str, Span]] = defaultdict(dict)
        self._reported: Counter[tuple[str, str]] = Counter()
        """How many gaps and conflicts of each variable have been reported."""
        self._holding: dict[Span, Verdict] = {}
        self._needed: dict[Rule, Verdict] = {}
        """The most that any slice has shown of each branch, and of each conclusion that holds."""
        self._covers: dict[Rule, str] = {}
        statements = rules.file.statements
        self._source = statements[0].span.source if statements else None
        self._definitions = {
            s.span for s in statements if isinstance(s, tree.Definition | tree.Declaration)
        }
        codes = ("threshold-outside-range", "duplicate-rule")
        self._warned = sorted(each.span.start for each in rules.warnings if each.code in codes)
        self._allowances = cache(self._allowances_in)

    def diagnostics(self) -> Iterator[Diagnostic]:
        for part in slices_of(self._rules.program):
            if part.lacks_key and self._monotone and part.key not in provided_for(part.programs[0]):
                continue
            if self._budget.is_spent:
                self._give_up(part.programs[0])
            else:
                yield from self._examine(JointGraph(part))
        if self._is_cut:
            self._give_up(self._rules.program)
        branches = {rule.span: rule for rule in self._own(self._rules.program)}
        for span, rule in branches.items():
            yield from self._dead(rule, self._holding.get(span, Verdict.PROVED))
        for rule, verdict in self._needed.items():
            yield from self._redundant(rule, verdict)
        yield from self._doubts()

    def _give_up(self, program: Program) -> None:
        for variable in (each for each in program.variables.values() if each.rules):
            for code in ("gap", "conflict"):
                if not self._reported[code, variable.name]:
                    self._untold[code][f"'{variable.name}'"] = variable.span
        for rule in self._own(program):
            _combine(self._holding, rule.span, Verdict.UNTOLD)
            if self._needed.get(rule) is Verdict.PROVED:
                self._needed[rule] = Verdict.UNTOLD

    def _examine(self, joint: JointGraph) -> Iterator[Diagnostic]:
        """Report one slice's gaps and conflicts, and note which rules hold and are needed in it."""
        self._joint, (self._version,) = joint, joint.versions
        self._finder = WitnessFinder(joint, self._budget)
        (program,), whole = joint.part.programs, self._rules.program.variables
        variables = [each for name, each in program.variables.items() if whole[name].rules]
        variables = [each for each in variables if _is_examined(program, each.name)]
        gaps = {v: self._goal(v, Status.NO_RULE) for v in variables if v.role != "input"}
        conflicts = {each: self._goal(each, Status.CONFLICT) for each in variables}
        own = [rule for rule in self._own(program) if self._needed.get(rule) is not Verdict.FOUND]
        rivals = {r: each for v in variables for r, each in rivals_of(self._version, v).items()}
        needs = [rivals[rule].needed for rule in own if rule in rivals]
        goals = [*gaps.values(), *conflicts.values(), *map(self._holds, own)]
        self._finder.prepare([*goals, *needs])
        self._finder.exhaust(goals, self._monotone)
        doubting = cache(lambda: Version(joint, program, doubt_gaps=True))
        for variable, goal in gaps.items():
            yield from self._gap(variable, goal, doubting)
        for variable, goal in conflicts.items():
            yield from self._conflicts(variable, goal)
        verdicts = self._finder.verdicts(map(self._holds, own), self._monotone)
        for rule in own:
            _combine(self._holding, rule.span, verdicts[self._holds(rule)])
        live = [rule for rule in own if verdicts[self._holds(rule)] is Verdict.FOUND]
        needed = self._finder.verdicts((rivals[r].needed for r in live if r in rivals), False)
        # Of two rules that each cover the other, only the later one is spare.
        spare: set[Rule] = set()
        for rule in reversed(live):
            verdict = needed[rivals[rule].needed] if rule in rivals else Verdict.FOUND
            if verdict is Verdict.PROVED:
                verdict = self._confirm_spare(rule, rivals[rule], spare)
            _combine(self._needed, rule, verdict)

    def _goal(self, variable: Variable, status: Status) -> Unit:
        return self._version.has_status(variable.name, status) & ~self._version.fault

    def _holds(self, rule: Rule) -> Unit:
        return self._version[self._version.circuit.side.applies[rule]] & ~self._joint.elsewhere

    def _own(self, program: Program) -> list[Rule]:
        """The rules that may be called dead or redundant: the file's own, with no warning yet."""

        def is_own(rule: Rule) -> bool:
            span, warned = rule.span, self._warned
            is_warned = bisect_left(warned, span.start) < bisect_left(warned, span.end)
            return (
                span.source.home is self._source and span not in self._definitions and not is_warned
            )

        def waits_in_vain(rule: Rule) -> bool:
            names = (getattr(node, "name", None) for node in walk(rule.condition))
            return rule.is_probabilistic and not stuck.isdisjoint(names)

        stuck = {each.name for each in program.variables.values() if is_stuck_at_prior(each)}
        # A rule that reads a total may be waiting for more items than are tried.
        names = (n for n in program.variables if _is_examined(program, n))
        variables = [program.variables[n] for n in names if not rests_on_total(program, n)]
        rules = (rule for each in variables for rule in each.rules + each.overrides)
        return [rule for rule in rules if is_own(rule) and not (stuck and waits_in_vain(rule))]

    def _witness(
        self, variable: Variable, goal: Unit, status: Status
    ) -> tuple[Point, Witness] | None:
        """A round case that the interpreter has confirmed."""
        answer = self._finder.find(goal, at_ties=True, complete=self._monotone)
        if answer.verdict is Verdict.FOUND:
            port = self._version.port(variable.name)
            point = self._finder.polished(goal, answer.point, port.value, port.status)
            witness = self._joint.witness(point)
            try:
                if self._run_case(witness).status(variable.name) is status:
                    return point, witness
            except CaseError:
                pass
        if answer.verdict is not Verdict.PROVED:
            code = "gap" if status is Status.NO_RULE else "conflict"
            self._untold[code][f"'{variable.name}'"] = variable.span
        return None

    def _gap(
        self, variable: Variable, goal: Unit, doubting: Callable[[], Version]
    ) -> Iterator[Diagnostic]:
        if self._allowed("gap", variable.span) or self._reported["gap", variable.name]:
            return
        readers: dict[str, Unit] = {}
        if (
            self._as_declared(variable).role == "var"
            and self._finder.find(goal, complete=self._monotone).verdict is not Verdict.PROVED
        ):
            readers = self._held_up_by(variable, doubting())
            goal &= self._joint.graph.any(readers.values())
            self._finder.prepare([goal])
        if found := self._witness(variable, goal, Status.NO_RULE):
            self._reported["gap", variable.name] += 1
            trace, witness = self._joint.trace(found[0]), found[1]
            message = f"no rule gives '{variable.name}' a value{_when(witness)}"
            for name in [name for name, bit in readers.items() if trace[bit]][:1]:
                message += f", and then {self._run_case(witness).describe(name)}"
            hint = f"add a rule, an 'else' or a default=; to see it: {self._run(variable, witness)}"
            yield Diagnostic("warning", "gap", message, hint, variable.span, witness)

    def _as_declared(self, variable: Variable) -> Variable:
        """For one item's variable, that of all the items."""
        place = place_of(variable.name) if variable.name in self._rules.program.items else None
        return self._rules.program.variables[place[0]] if place else variable

    def _held_up_by(self, step: Variable, doubting: Version) -> dict[str, Unit]:
        """For each result that reads a `var`: whether its gap affects that result."""
        joint, program, bits = self._joint, doubting.circuit.program, {}
        for name in self._rules.reported:
            if step.name in (grounds := upstream(program, [name])):
                waits = doubting.has_status(name, Status.UNKNOWN)
                # A belief goes on without what is unknown, so any gap behind one reaches it.
                if any(program.variables[n].priors for n in grounds if n in program.variables):
                    waits = joint.graph.true
                # Where the result has no rule either, its own warning shows the same case.
                waits &= ~self._version.has_status(name, Status.NO_RULE)
                read = set(joint.leaves_of(self._version.port(name).status, waits))
                bits[name] = joint.graph.all(
                    [waits, *(u.known for u in joint.required if u in read)]
                )
        return bits

    def _conflicts(self, variable: Variable, goal: Unit) -> Iterator[Diagnostic]:
        if self._allowed("conflict", variable.span):
            return
        key, reported = ("conflict", variable.name), self._reported
        is_crisp = variable.kind is Kind.CRISP
        while reported[key] < _MOST_CONFLICTS and (
            found := self._witness(variable, goal, Status.CONFLICT)
        ):
            point, witness = found
            rules = self._clashing(variable, point)
            if not any(self._allowed("conflict", rule.span) for rule in rules):
                reported[key] += 1
                span = rules[-1].span if rules else variable.span
                names = listing(name_of(rule, span.source) for rule in rules)
                message = f"the rules at {names} disagree on '{variable.name}'{_when(witness)}"
                if reported[key] == _MOST_CONFLICTS:
                    message += "; more conflicts were not looked for"
                remedy = "narrow a condition" + ", or add a priority=" * is_crisp
                hint = f"{remedy}; to see it: {self._run(variable, witness)}"
                yield Diagnostic("warning", "conflict", message, hint, span, witness)
            if not (is_crisp and rules):
                return
            side = self._version.circuit.side
            vetoes = (~self._version[veto] for rule in rules for veto in side.vetoes(rule))
            goal &= ~self._joint.graph.all([*map(self._holds, rules), *vetoes])

    def _clashing(self, variable: Variable, point: Point) -> list[Rule]:
        rules = deciding(self._version, variable, self._joint.trace(point))
        if variable.kind is Kind.PROBABILISTIC:
            return [rule for rule in rules if rule.option("p", 1.0) in (0, 1)]
        return rules

    def _dead(self, rule: Rule, verdict: Verdict) -> Iterator[Diagnostic]:
        if verdict is Verdict.FOUND or self._allowed("never-holds", rule.span):
            return
        if verdict is Verdict.UNTOLD:
            self._untold["never-holds"][name_of(rule, self._source)] = rule.span
            return
        later = rule.chain is not None and rule.span.line > rule.chain.line
        message = (
            "no case reaches this branch and meets it" if later else "this rule can never hold"
        )
        hint = (
            "check its condition against the inputs' domains and the rules before it, or remove it"
        )
        yield Diagnostic("warning", "never-holds", message, hint, rule.span)

    def _confirm_spare(self, rule: Rule, rivals: Rivals, spare: set[Rule]) -> Verdict:
        """Whether a rule is needed once the spare ones are gone. If not, it joins them."""
        others = [each for each in rivals.peers if each is not rule and each not in spare]
        verdict = Verdict.PROVED
        if len(others) + 1 < len(rivals.peers):
            verdict = self._finder.find(rivals.needed_beside(others)).verdict
        if verdict is Verdict.PROVED:
            spare.add(rule)
            self._covers[rule] = _COVERED if rule in self._covers else self._cover(rule, others)
        return verdict

    def _redundant(self, rule: Rule, verdict: Verdict) -> Iterator[Diagnostic]:
        if verdict is Verdict.FOUND or self._allowed("redundant-rule", rule.span):
            return
        if verdict is Verdict.UNTOLD:
            self._untold["redundant-rule"][name_of(rule, self._source)] = rule.span
            return
        message = f"this rule never changes '{rule.variable}': {self._covers[rule]}"
        hint = "remove this conclusion, or check its condition and its priority"
        yield Diagnostic("warning", "redundant-rule", message, hint, rule.conclusion_span)

    def _cover(self, rule: Rule, peers: list[Rule]) -> str:
        """Names rules that hold where this one does, until they leave it no case."""
        variable, goal = self._version.variables[rule.variable], self._holds(rule)
        rank = rule.option("priority")
        higher = [r for r in variable.rules + variable.overrides if r.option("priority") > rank]
        named: list[Rule] = []
        while len(named) <= _MOST_NAMED and (answer := self._finder.find(goal)).point:
            trace = self._joint.trace(answer.point)
            holding = [each for each in peers + higher if trace[self._holds(each)]]
            if not holding:
                break
            named.append(holding[0])
            goal &= ~self._holds(holding[0])
        if not 0 < len(named) <= _MOST_NAMED or answer.verdict is not Verdict.PROVED:
            return _COVERED
        names = listing(name_of(r, self._source) for r in sorted(named, key=lambda r: r.span.start))
        which = "the rule" if len(named) == 1 else "one of the rules"
        return f"wherever it holds, so does {which} at {names}"

    def _doubts(self) -> Iterator[Diagnostic]:
        parts: list[str] = []
        spans: list[Span] = []
        for code, subjects in self._untold.items():
            kept = {n: s for n, s in subjects.items() if not self._allowed("could-not-tell", s)}
            of_rules = f"{counted(len(kept), 'rule')}: " * (code not in ("gap", "conflict"))
            parts += [f"{_QUESTIONS[code]} {of_rules}{listing(kept, 6)}"] * bool(kept)
            spans += kept.values()
        if parts:
            cause = f"in {self._budget.seconds:g} s " * self._budget.is_spent
            message = f"could not tell {cause}{'; nor '.join(parts)}"
            hint = "this is neither a fault nor a proof; a longer --seconds may settle it"
            yield Diagnostic("warning", "could-not-tell", message, hint, spans[0])

    def _run(self, variable: Variable, witness: Witness) -> str:
        assert self._source
        variable = self._as_declared(variable)
        hidden = variable.name not in self._rules.reported
        return command(self._source.name, witness, *["--goal", variable.name] * hidden)

    def _allowed(self, code: str, span: Span) -> bool:
        return (span.line, code) in self._allowances(span.source)

    def _allowances_in(self, source: Source) -> set[tuple[int, str]]:
        if "allow:" not in source.text.lower():
            return set()
        return allowances(self._rules.file if source is self._source else parse(source).file)


def _is_examined(program: Program, name: str) -> bool:
    return name not in program.wholes and not is_later_item(program, name)


def _combine(verdicts: dict[Subject, Verdict], subject: Subject, verdict: Verdict) -> None:
    """A case in any slice outweighs a doubt, and a doubt in any outweighs the others' proofs."""
    order = [Verdict.PROVED, Verdict.UNTOLD, Verdict.FOUND]
    verdicts[subject] = max(verdicts.get(subject, verdict), verdict, key=order.index)


def _when(witness: Witness) -> str:
    facts = listing(f"{name} = {show(value)}" for name, value in witness.items())
    return f" when {facts}" if facts else " when no input is given"
