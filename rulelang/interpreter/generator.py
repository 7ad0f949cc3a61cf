"""Generates a Python function from units, with guards that skip whatever lies behind a zero.

Each unit is computed in the innermost block that holds all its uses. The arms of a select are
blocks. So are the guards of the terms of a sum or a maximum: a term that is the minimum of degrees
a and b sits under `if a:` and `if b:`, in a tree of guards shared with its neighbours.

The source is built from unit numbers and floats alone; no text from a rule file becomes code.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from rulelang.operations import NAMESPACE, OPERATIONS
from rulelang.units import Body, Unit, cone

_DEEPEST_BLOCK = 24
_DEEPEST_EXPRESSION = 20
_MOST_GUARDS = 8
_LONGEST_INLINE_SUM = 3
# Without NaN to mind, one comparison is enough.
_ON_DEGREES = {"minimum": "{0} if {0} < {1} else {1}", "maximum": "{0} if {0} > {1} else {1}"}
_RAISE_TO = {
    1: "if {1} > {0}: {0} = {1}",
    2: "if {2} > {0} and {1} > {0}: {0} = {1} if {1} < {2} else {2}",
}
_ON_CONSTANT = {
    "minimum": "{1} if {0} > {1} else {0}",
    "maximum": "{1} if {0} < {1} else {0}",
    "divide": "{0} / {1}",
}


class _Block:
    __slots__ = ("depth", "guarded", "parent", "terms", "trees", "units")

    def __init__(self, parent: "_Block | None") -> None:
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.units: list[Unit] = []
        self.trees: dict[int, _Block] = {}
        self.guarded: dict[Unit, _Block] = {}
        self.terms: list[tuple[Unit, tuple[Unit, ...]]] = []


class Generator:
    """After construction, `lines` compute the roots, and `text` gives an expression for each."""

    def __init__(self, roots: Sequence[Unit], leaves: Mapping[Unit, str]) -> None:
        self.namespace: dict[str, Any] = dict(NAMESPACE)
        self._texts = dict(leaves)
        self._nesting: dict[Unit, int] = {}
        self._levels: dict[Unit, int] = dict.fromkeys(leaves, 0)
        self._guards: dict[Unit, tuple[Unit, ...]] = {}
        self._uses: Counter[Unit] = Counter()
        self._blocks: dict[Unit, _Block] = {}
        self._arms: dict[Unit, tuple[_Block, _Block]] = {}
        self._accumulators: set[Unit] = set()
        self._fuzzy: set[Unit] = set()
        units = [unit for unit in cone(roots, leaves) if unit not in leaves]
        for unit in units:
            self._survey(unit, leaves)
        top = _Block(None)
        for root in roots:
            self._use(root, top, times=2)
        for unit in reversed(units):
            if unit.kind != "constant" and unit in self._blocks:
                self._place(unit, self._blocks[unit])
        self.lines = self._statements(top)

    def text(self, unit: Unit) -> str:
        return self._texts[unit]

    def bind(self, value: object) -> str:
        """A name under which the generated code finds a value."""
        name = f"c{len(self.namespace)}"
        self.namespace[name] = value
        return name

    def function(self, parameters: str, lines: Sequence[str]) -> Callable[..., Any]:
        source = "\n ".join([f"def generated({parameters}):", *lines])
        exec(compile(source, "<rules>", "exec"), self.namespace)
        return self.namespace["generated"]  # type: ignore[no-any-return]

    def _survey(self, unit: Unit, leaves: Mapping[Unit, str]) -> None:
        kind, operands = unit.kind, unit.operands
        level = max([self._levels[each] for each in operands], default=0)
        if kind == "constant":
            self._texts[unit] = f"({unit.payload!r})"
        elif kind == "weigh" or (
            kind == "minimum" and all(each.sort == "degree" for each in operands)
        ):
            guards = (
                g for each in operands if each.sort == "degree" for g in self._guards_of(each)
            )
            self._guards[unit] = tuple(dict.fromkeys(guards))[:_MOST_GUARDS]
        elif (
            kind == "greatest"
            or (kind == "sum" and len(operands) > _LONGEST_INLINE_SUM)
            or (kind == "sum" and any(each.kind == "weigh" for each in operands))
        ):
            self._accumulators.add(unit)
            level += 1
        self._levels[unit] = level
        if kind == "greatest" or not self._fuzzy.isdisjoint(operands):
            self._fuzzy.add(unit)

    def _guards_of(self, degree: Unit) -> tuple[Unit, ...]:
        return self._guards.get(degree, () if degree.kind == "constant" else (degree,))

    def _use(self, unit: Unit, block: _Block, times: int = 1) -> None:
        self._uses[unit] += times
        other = self._blocks.get(unit, block)
        while other is not block:
            if other.depth < block.depth:
                block, other = other, block
            other = other.parent  # type: ignore[assignment]
        self._blocks[unit] = block

    def _place(self, unit: Unit, block: _Block) -> None:
        block.units.append(unit)
        if unit in self._accumulators:
            tree = block.trees.get(self._levels[unit]) or _Block(block)
            block.trees[self._levels[unit]] = tree
            for term in unit.operands:
                self._place_term(unit, term, tree)
        elif unit.kind == "select" and block.depth < _DEEPEST_BLOCK and not self._is_usual(unit):
            self._arms[unit] = _Block(block), _Block(block)
            for operand, where in zip(unit.operands, (block, *self._arms[unit]), strict=True):
                self._use(operand, where)
        else:
            template = _template(unit)
            for position, operand in enumerate(unit.operands):
                self._use(operand, block, template.count(f"{{{position}}}") or 1)

    def _is_usual(self, select: Unit) -> bool:
        """Whether it mostly takes a fuzzy arm, whose guards are better shared with others."""
        _, then, otherwise = select.operands
        return otherwise is select.graph.nan and then in self._fuzzy

    def _place_term(self, total: Unit, term: Unit, block: _Block) -> None:
        guards, parts = self._guards.get(term, ()), None
        if total.kind == "greatest" and term.kind == "minimum" and guards:
            # Comparing each side with the total so far is a guard already, and a stricter one.
            guards, parts = self._guards_of(term.operands[0]), term.operands
        if block.depth > _DEEPEST_BLOCK:
            guards = ()
        elif term not in self._texts and _is_gated(term):
            guards, term = term.operands[:1], term.operands[1]
        for guard in guards:
            if guard not in block.guarded:
                block.guarded[guard] = _Block(block)
                self._use(guard, block)
            block = block.guarded[guard]
        block.terms.append((total, parts or (term,)))
        for part in parts or (term,):
            self._use(part, block, times=2 if total.kind == "greatest" else 1)

    def _statements(self, block: _Block) -> list[str]:
        lines: list[str] = []
        # A level's totals are all accumulated together, before anything that reads them.
        units = sorted(
            block.units, key=lambda u: (self._levels[u], u not in self._accumulators, u.number)
        )
        for unit, following in zip(units, [*units[1:], None], strict=False):
            if unit not in self._accumulators:
                self._compute(unit, lines)
                continue
            self._texts[unit] = f"u{unit.number}"
            lines.append(f"u{unit.number} = 0.0")
            if following not in self._accumulators or self._levels[following] != self._levels[unit]:
                lines += self._statements(block.trees[self._levels[unit]])
        for total, parts in block.terms:
            form = "{0} += {1}" if total.kind == "sum" else _RAISE_TO[len(parts)]
            lines.append(form.format(*(self._texts[each] for each in (total, *parts))))
        for guard, inner in block.guarded.items():
            lines.append(f"if {self._texts[guard]}:")
            lines += [" " + line for line in self._statements(inner)]
        return lines

    def _compute(self, unit: Unit, lines: list[str]) -> None:
        name = f"u{unit.number}"
        arms = [self._statements(arm) if arm.units else [] for arm in self._arms.get(unit, ())]
        texts = [self._texts[each] for each in unit.operands]
        if any(arms):
            for opening, arm, text in zip(
                (f"if {texts[0]}:", "else:"), arms, texts[1:], strict=True
            ):
                lines += [opening, *(" " + line for line in arm), f" {name} = {text}"]
            self._texts[unit] = name
            return
        text = self._expression(unit, texts)
        nesting = 1 + max([self._nesting.get(each, 0) for each in unit.operands], default=0)
        if self._uses[unit] == 1 and nesting < _DEEPEST_EXPRESSION:
            self._texts[unit], self._nesting[unit] = f"({text})", nesting
        else:
            self._texts[unit] = name
            lines.append(f"{name} = {text}")

    def _expression(self, unit: Unit, texts: list[str]) -> str:
        match unit.kind:
            case "and" | "or":
                return f" {unit.kind} ".join(texts)
            case "sum":
                return " + ".join(texts)
            case "lookup":
                return f"{self.bind(memoryview(unit.payload.values))}[{texts[0]}]"
            case "rank":
                return f"{self.bind(partial(bisect, unit.payload.values.tolist()))}({texts[0]})"
            case "item":
                return f"{texts[0]}[{unit.payload}]"
            case "loop" | "opaque":
                return f"{self.bind(callable_of(unit))}({', '.join(texts)})"
        return _template(unit).format(*texts)


def _is_gated(term: Unit) -> bool:
    """Whether a term is 0 unless a bit is set. A membership is too, but is a guard itself."""
    if term.kind != "select" or not term.operands[2].is_constant(0.0):
        return False
    return term.sort != "degree" or term.operands[1].kind == "constant"


def _template(unit: Unit) -> str:
    kind, operands = unit.kind, unit.operands
    if kind in _ON_CONSTANT and operands[1].kind == "constant":
        constant = operands[1].payload
        if constant == constant and (constant or kind != "divide"):
            return _ON_CONSTANT[kind]
    if kind in _ON_DEGREES and operands[0].sort == operands[1].sort == "degree":
        return _ON_DEGREES[kind]
    return OPERATIONS.get(kind, "")


def callable_of(unit: Unit) -> Callable[..., Any]:
    """A loop or an opaque unit, as a function of its operands."""
    if unit.kind == "opaque":
        return lambda *operands: unit.payload(*operands).item()
    body: Body = unit.payload
    if "scalar" not in body.compiled:
        body.compiled["scalar"] = _loop(body)
    return body.compiled["scalar"]  # type: ignore[no-any-return]


def _loop(body: Body) -> Callable[..., Any]:
    names = {leaf: f"u{leaf.number}" for leaf in body.leaves}
    generator = Generator(body.following, names)
    states = "".join(f"{names[state]}, " for state in body.states)
    lines = [
        f"old = {states}",
        f"for _ in range({body.rounds}):",
        *(" " + line for line in generator.lines),
        f" {states} = new = {''.join(f'{generator.text(each)}, ' for each in body.following)}",
        " if new == old: break",
        " old = new",
        "return new",
    ]
    return generator.function(", ".join(names.values()), lines)
