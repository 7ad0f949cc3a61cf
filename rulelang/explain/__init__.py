"""Explanations, read from the side table and the trace of one case; nothing is evaluated here."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from rulelang.base.collector import collector_paused
from rulelang.checker.program import Constant, FuzzySet, Kind, Rule, Variable
from rulelang.compiler import TESTS
from rulelang.errors import CaseError, listing
from rulelang.explain.conditions import Conditions, Detail
from rulelang.explain.nodes import Explanation, Node
from rulelang.explain.variables import Rules
from rulelang.runtime.evaluation import Evaluation
from rulelang.syntax.words import words_at
from rulelang.values import Range, quoted, show

_MOST_RULES = 4
_MOST_LINES = 32


def how(evaluation: Evaluation, name: str, full: bool = False) -> Explanation:
    return _Story(evaluation, full).tell(name, lambda rules: rules.how(with_failures=True))


def why_not(evaluation: Evaluation, name: str, value: object, full: bool = False) -> Explanation:
    circuit = evaluation.circuit
    circuit.port(name)  # Raises for an unknown name.
    variable = circuit.program.variables[name]
    named = variable.sets.get(value) if isinstance(value, str) else None
    try:
        wanted = getattr(named, "value", value) if named else variable.domain.read(value)
    except ValueError as reason:
        raise CaseError(f"'{name}': {quoted(value)} {reason}") from None

    def obstacles(rules: Rules) -> list[Node]:
        own = [rule for rule in rules.all if _could_give(rule, variable, wanted)]
        found: object = evaluation.value(name)
        if variable.is_collected and isinstance(found, list) and wanted in found:
            return [Node("note", f"but it has {show(wanted)}"), *rules.how(with_failures=False)]
        if variable.is_collected:
            return rules.listed(rules.nearest_first(own), f"for {show(wanted)}")
        if name in circuit.program.wholes:
            return rules.how(with_failures=True)
        if circuit.is_same(name, found, wanted):
            return [Node("note", f"but it is {show(wanted)}"), *rules.how(with_failures=False)]
        if variable.priors and wanted not in variable.domain.values:
            note = Node("note", f"{show(wanted)} has no prior, so it can only be given")
            return [note, *rules.how(with_failures=False)]
        if variable.priors or not variable.concluded or (_is_blended(variable) and not named):
            return rules.how(with_failures=True)
        rivals = [rule for rule in rules.of_state("true", "partly", "undecided") if rule not in own]
        is_default = wanted == variable.default or (wanted is False and not own)
        nodes = rules.listed(rules.nearest_first(own), f"for {show(wanted)}")
        if not own:
            remark = "; it is the default" * is_default
            nodes.append(Node("note", f"no rule concludes {show(wanted)}{remark}"))
        states = set(map(rules.state, own))
        if is_default or states & {"true", "partly"}:
            nodes += rules.listed(rivals, "in the way")
        elif "overridden" in states:
            nodes += rules.listed([r for r in rivals if rules.state(r) == "true"], "in the way")
        return nodes

    story = _Story(evaluation, full, _MOST_RULES * 2)
    return story.tell(name, obstacles, f"why not {show(wanted)}?")


def _is_blended(variable: Variable) -> bool:
    """Whether its rules together can give a number that none of them concludes."""
    is_fuzzy = variable.kind is Kind.FUZZY and variable.domain.is_measure
    return is_fuzzy or variable.options.get("collect") in ("sum", "count")


def _could_give(rule: Rule, variable: Variable, wanted: Any) -> bool:
    """`wanted` is a value, or the name of a set."""
    said, domain = rule.conclusion, variable.domain
    if isinstance(said, FuzzySet) or isinstance(variable.sets.get(show(wanted)), FuzzySet):
        return isinstance(said, FuzzySet) and said.label == show(wanted)
    if not isinstance(said, Constant):
        return True
    if not isinstance(domain, Range) or wanted is None:
        return bool(said.value == wanted)
    # A result is clamped and rounded before anything reads it.
    number = min(max(float(said.value), domain.low), domain.high)
    slack = 0.0 if domain.places is None else 0.5 * 10.0**-domain.places
    return abs(number - domain.encode(wanted, float)) <= slack * (1 + 1e-9)


def told_once(stories: Iterable[Explanation]) -> list[Explanation]:
    """Explanations of one case that are read in a row: each leaves out what came before."""
    told: set[object] = set()
    shorter = []
    for story in stories:
        root, repeats = replace(story.tree, children=[]), False
        for node in story.tree.children:
            key = node.figures.get("name") or (node.span, node.text, node.state, node.note)
            decides = node.kind == "rule" and node.state in ("true", "partly") and not root.note
            if key in told and node.kind != "note" and not decides:
                repeats = True
            else:
                root.children.append(node)
            told.add(key)
        if not root.note:
            told.add(root.figures.get("name"))
        root.children += [Node("note", "… and the rest as above")] * repeats
        shorter.append(Explanation.of(root))
    return shorter


class _Story:
    """Tells of the goal, then of the names that it rests on, nearest first, while it is short."""

    def __init__(self, evaluation: Evaluation, full: bool, most: int = _MOST_RULES) -> None:
        self._evaluation, self._program = evaluation, evaluation.circuit.program
        self._full = full
        self._most = None if full else most
        self._readers: dict[str, str] = {}
        self._waiting: list[str] = []

    @collector_paused()
    def tell(
        self, goal: str, children: Callable[[Rules], list[Node]], note: str = ""
    ) -> Explanation:
        self._readers[goal] = TESTS if goal in self._program.lets else goal
        root = self._let(goal) if goal in self._program.lets else self._variable(goal, children)
        root.note, lines, untold = note or root.note, _size(root), []
        for name in self._waiting:
            if not self._full and lines >= _MOST_LINES:
                untold.append(name)
                continue
            node = self._let(name) if name in self._program.lets else self._variable(name, None)
            root.children.append(node)
            lines += _size(node)
        if untold:
            root.children.append(Node("note", f"… not explained here: {listing(untold, 8)}"))
        return Explanation.of(root)

    def _conditions(self, reader: str, with_earlier: bool) -> Conditions:
        def mention(name: str) -> None:
            variable = self._program.variables.get(name)
            is_fact = variable and (
                not variable.concluded or self._evaluation.case.get(name) is not None
            )
            if not is_fact and name not in self._readers:
                self._readers[name] = reader
                self._waiting.append(name)

        return Conditions(self._evaluation, reader, mention, Detail(self._full, with_earlier))

    def _variable(self, name: str, children: Callable[[Rules], list[Node]] | None) -> Node:
        evaluation, is_goal = self._evaluation, self._readers[name] == name
        status, variable = evaluation.status(name), self._program.variables[name]
        digits = 6 if variable.kind is Kind.FUZZY and not is_goal else 17
        node = Node("variable", evaluation.describe(name, digits), status.value)
        node.figures = {"name": name, "value": evaluation.value(name)}
        conditions = self._conditions(name, with_earlier=is_goal or self._full)
        rules = Rules(
            evaluation,
            variable,
            conditions,
            self._most if is_goal or self._full else _MOST_RULES - 1,
        )
        if variable.binding:
            bound = Node(
                "let", f"bound to {words_at(variable.binding.span)}", span=variable.binding.span
            )
            bound.note = ", ".join(conditions.seen(variable.binding, bound))
            node.children.append(bound)
        if variable.rules or variable.priors or not variable.binding:
            node.children += children(rules) if children else rules.how(with_failures=self._full)
        return node

    def _let(self, name: str) -> Node:
        let, conditions = self._program.lets[name], self._conditions(self._readers[name], False)
        node = Node("let", words_at(let.span), span=let.span)
        if let.is_condition:
            node.state, node.children = conditions.state(let.value), conditions.explain(let.value)
            if len(node.children) == 1 and node.children[0].children:
                node.children = node.children[0].children
        else:
            node.note = ", ".join(conditions.seen(let.value, node))
        return node


def _size(node: Node) -> int:
    return 1 + sum(map(_size, node.children))
