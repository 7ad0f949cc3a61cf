"""Explains a condition by the tests that settled it, with the values that they saw."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeGuard

from rulelang.checker.program import (
    AtLeast,
    Constant,
    Expression,
    Logic,
    Lookup,
    Program,
    Query,
    Read,
    Rule,
    Total,
)
from rulelang.errors import Span, counted, listing
from rulelang.explain.nodes import Node
from rulelang.explain.readings import Readings
from rulelang.runtime.evaluation import Evaluation
from rulelang.syntax.words import words_at
from rulelang.values import show
from rulelang.values.figures import brief, share

_MOST_SHOWN = 6


class Detail(NamedTuple):
    full: bool
    with_earlier: bool
    """Whether an `else if` that holds also says why the branches before it do not."""


class Conditions(Readings):
    """Chooses the tests to show, and arranges their readings as a tree."""

    def __init__(
        self, evaluation: Evaluation, variable: str, mention: Callable[[str], None], detail: Detail
    ) -> None:
        super().__init__(evaluation, variable, mention, None if detail.full else _MOST_SHOWN)
        self._detail = detail
        self._taken_before: dict[str, Expression] = {}

    def parts(self, condition: Expression) -> list[Expression]:
        """A rule's own tests; for an `else`, also the let that stands for the earlier branches."""
        if isinstance(condition, Logic) and condition.operator == "and":
            if self.is_else(condition.operands[0]):
                return [condition.operands[0], *self.parts(condition.operands[1])]
            if not _is_one_test(condition):
                return list(condition.operands)
        return [] if isinstance(condition, Constant) else [condition]

    def origin(self, rule: Rule) -> tuple[str | None, Span]:
        """A rule's label and place. For a sheet, they are those of the row that was found."""
        if rule.lookup is None or (row := self._row(rule.lookup)) is None:
            return rule.label, rule.span
        return rule.lookup.sheet.label(row), rule.lookup.sheet.spans([row])[row]

    def _row(self, node: Lookup) -> int | None:
        row = self._trace[self._evaluation.circuit.side.rows[node]]
        return int(row) if row == row else None

    def is_else(self, node: Expression) -> TypeGuard[Read]:
        return is_else(node, self._evaluation.circuit.program)

    def explain(self, condition: Expression) -> list[Node]:
        parts, state = self.parts(condition), self.state(condition)
        if state != "false" and len(parts) > 1 and not self._detail.with_earlier:
            parts = [part for part in parts if not self.is_else(part) or self.state(part) != "true"]
        is_brief = state == "false" or (state == "undecided" and not self._detail.full)
        return self._settling(parts, state if is_brief else None)

    def _settling(self, parts: Sequence[Expression], only: str | None) -> list[Node]:
        # Degrees may come to 0 or 1 together, as under bounded_difference, though none does alone.
        chosen = [part for part in parts if only in (None, self.state(part))] or list(parts)
        # An `else` branch's own tests say more than the earlier branches' do, so they come first.
        chosen.sort(key=self.is_else)
        nodes = [
            self._else(part) if self.is_else(part) else self._node(part)
            for part in chosen[: self._most]
        ]
        if len(chosen) > len(nodes):
            nodes.append(Node("note", f"… and {len(chosen) - len(nodes)} more tests"))
        return nodes

    def _else(self, node: Read) -> Node:
        state = self.state(node)
        words = {"true": "no earlier branch holds", "false": "an earlier branch holds"}
        if state == "false":
            children = [self._node(self._taken(node))]
        else:
            tests = (
                test
                for _, test in self._earlier(node)
                if state == "true" or self.state(test) == state
            )
            nearest = list(tests if state == "true" else islice(tests, _MOST_SHOWN))
            children = self._settling(nearest[::-1], None)
        return Node(
            "condition", words.get(state, "an earlier branch may hold"), state, children=children
        )

    def _earlier(self, node: Read | None) -> Iterator[tuple[Read, Expression]]:
        """Back along a chain: each `else`, and the test of the branch before it."""
        while node:
            earlier, test = self._lets[node.name].last_branch
            yield node, test
            node = earlier

    def _taken(self, node: Read) -> Expression:
        """The first test that holds, of the branches before an `else` that is not reached."""
        passed: list[str] = []
        taken: Expression = node
        for step, test in self._earlier(node):
            if step.name in self._taken_before or self.state(step) != "false":
                taken = self._taken_before.get(step.name, taken)
                break
            passed.append(step.name)
            taken = test
        self._taken_before |= dict.fromkeys(passed, taken)
        return taken

    def _node(self, node: Expression) -> Node:
        state, degree = self.state(node), self.degree(node)
        explained = Node("condition", words_at(node.span), state, figures={"degree": degree})
        if isinstance(node, Lookup):
            keys, row = listing(each.name for each in node.sheet.keys), self._row(node)
            explained.text = f"a row has this {keys}" if row is None else node.sheet.key_words(row)
        notes = [f"degree {share(degree)}"] if degree and state == "partly" else []
        inner = node
        while isinstance(inner, Logic) and inner.operator == "not":
            inner = inner.operands[0]
        if isinstance(inner, AtLeast):
            states = [self.state(term) for term in inner.operands]
            reached = sum(
                w for w, each in zip(inner.weights, states, strict=True) if each == "true"
            )
            notes.append(f"{brief(float(reached))} of the {brief(inner.count)} needed")
            explained.children = self._settling(
                inner.operands, "true" if self.state(inner) == "true" else None
            )
        elif isinstance(inner, Total):
            notes += self._total(inner, explained)
        elif isinstance(inner, Logic) and not _is_one_test(inner):
            decisive = "false" if inner.operator == "and" else "true"
            only = self.state(inner) if self.state(inner) in (decisive, "undecided") else None
            explained.children = self._settling(inner.operands, only)
        else:
            if isinstance(inner, Logic) and inner.operator == "and":
                # Of `x in 18..65`, the end that is not met says by how much.
                ends = inner.operands
                inner = next((end for end in ends if self.state(end) != "true"), ends[0])
            notes = [*self.seen(inner, explained), *notes, *self._margin(inner, explained)]
            notes += self._bounds(inner) if state != "undecided" else []
            notes += ["by chain=strength"] * self._is_chained(inner)
            if isinstance(inner, Query) and inner.operator == "in" and self.state(inner) == "false":
                ruled_out = f" is unknown, but is not {listing(map(show, inner.values))}"
                notes = [note.replace(" is unknown", ruled_out) for note in notes]
        explained.note = ", ".join(note for note in notes if note != explained.text)
        return explained

    def _total(self, node: Total, explained: Node) -> list[str]:
        """Explain `any` or `all` by the items that settle it, or by all of them if none does."""
        terms = self._terms(node)
        decisive = "true" if node.function == "any" else "false"
        only = self.state(node) if self.state(node) in (decisive, "undecided") else None
        counting = [
            (position, where if self.state(where) == "undecided" == self.state(node) else term)
            for position, (where, term) in enumerate(terms, 1)
            if self.state(where) != "false"
        ]
        chosen = [each for each in counting if only in (None, self.state(each[1]))] or counting
        for position, test in chosen[: self._most]:
            explained.children.append(child := self._node(test))
            child.text = f"{node.list}[{position}]: {child.text}"
        if rest := len(chosen) - len(explained.children):
            explained.children.append(Node("note", f"… and {counted(rest, 'more item')}"))
        if terms and not counting:
            return ["no item meets the 'where'"]
        return [] if terms else [self._length(node.list)]


def is_else(node: Expression, program: Program) -> TypeGuard[Read]:
    """Whether it is the test, implied by an `else`, that no earlier branch holds."""
    return isinstance(node, Read) and node.name in program.lets and program.lets[node.name].implied


def _is_one_test(node: Logic) -> bool:
    """`x in {1, 2}` is several tests in the program, but one in the file."""
    return all(each.span == node.span and not isinstance(each, Lookup) for each in node.operands)
