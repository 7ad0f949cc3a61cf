"""The network in layers, in the user's names: inputs, a unit for each rule, and what they conclude.

As in the ITRULE paper, a variable that feeds back has a twin among the inputs, and a link from
itself to that twin. A large network is drawn by variable alone.
"""

import math
import re
import textwrap
from collections import Counter

from rulelang.checker.program import (
    Constant,
    Expression,
    FuzzySet,
    Program,
    Query,
    Read,
    Rule,
    Variable,
    walk,
)
from rulelang.compiler.probabilistic import values_of
from rulelang.errors import counted
from rulelang.explain.conditions import is_else
from rulelang.report.page import render
from rulelang.report.placement import LINE_HEIGHT, LONGEST_LABEL, MARGIN, Box, Drawing, Link
from rulelang.runtime.model import Model
from rulelang.syntax.words import words_at
from rulelang.values import show

_MOST_RULES = 40
_MOST_IN_COLUMN = 40
_MOST_COLUMNS = 24
_LANE = 7
# A wider picture would be illegible if shrunk to a window, so it is left to scroll.
_WIDEST_SHRUNK = 2200


def network_svg(rules: Model) -> str:
    """Draw the inputs, the rules and what they conclude, in layers.

    Args:
        rules: The rule base.

    Returns:
        The SVG.
    """
    picture = _Picture(rules.program)
    drawing, lanes = picture.drawing, _LANE * len(picture.feedback)
    drawing.arrange(MARGIN + lanes, MARGIN + lanes)
    loops = []
    for lane, (source, twin) in enumerate(sorted(picture.feedback, key=lambda pair: pair[0].y), 1):
        right, top = drawing.width + _LANE * lane, MARGIN + lanes - _LANE * lane
        is_last = source.right >= drawing.width - 1
        right = right if is_last else source.right + 4 + 22 * lane / len(picture.feedback)
        leaving = f"M{source.right:.0f} {source.y - 4:.0f}H{right + 3:.0f}V{top}"
        loops.append(f"{leaving}H{top - 6}V{twin.y:.0f}H{twin.x:.0f}")
    legend = ["grey: input; blue: crisp; green: fuzzy; orange: probabilistic; bold: output"]
    legend += ["dashed: feedback"] * bool(loops)
    if not picture.detailed:
        legend.append("summarised by variable: a link is thicker the more rules read along it")
    elif any(each.priors for each in rules.program.variables.values()):
        legend.append("a signed weight is evidence, in natural log-odds")
    return render(
        "network.svg",
        drawing=drawing,
        loops=loops,
        legend=legend,
        fits=drawing.width <= _WIDEST_SHRUNK,
        line_height=LINE_HEIGHT,
        opacity=max(0.12, min(0.8, 12 / math.sqrt(len(drawing.links) + 1))),
        width=round(max(drawing.width + lanes + MARGIN, 600)),
        height=round(drawing.height + MARGIN + LINE_HEIGHT * (len(legend) + 1)),
    )


class _Picture:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.drawing = Drawing()
        written = {
            rule.condition for each in program.variables.values() for rule in _rules_of(each)
        }
        self.detailed = len(written) <= _MOST_RULES
        self._behind: dict[str, list[str]] = {}
        for name, let in program.lets.items():
            self._behind[name] = self._reads(let.value)
        self._boxes: dict[str, Box] = {}
        self._twins: dict[str, Box] = {}
        self._crowds: dict[int, tuple[Box, list[str]]] = {}
        self._units: dict[tuple[Expression, int], tuple[Box, set[Box], list[Link]]] = {}
        self._filled: Counter[int] = Counter()
        self._summarised: dict[tuple[Box, Box], Link] = {}
        for step in program.steps:
            self._add([program.variables[name] for name in step.names if name in program.variables])
        twins = list(self._twins.items())[:_MOST_IN_COLUMN]
        self.feedback = [(self._boxes[name], twin) for name, twin in twins]

    def _reads(self, *expressions: Expression | FuzzySet | None) -> list[str]:
        nodes = (
            node for each in expressions if isinstance(each, Expression) for node in walk(each)
        )
        names = (node.name for node in nodes if isinstance(node, Read | Query))
        return list(
            dict.fromkeys(each for name in names for each in self._behind.get(name, [name]))
        )

    def _add(self, variables: list[Variable]) -> None:
        """Variables that settle together share a column."""
        reads = {
            rule: self._reads(rule.condition, rule.conclusion)
            for each in variables
            for rule in _rules_of(each)
        }
        sources = {
            rule: [self._source(name, self._program.variables[rule.variable]) for name in names]
            for rule, names in reads.items()
        }
        bound = [
            self._source(name, each) for each in variables for name in self._reads(each.binding)
        ]
        earlier = max(
            (box.column for boxes in (*sources.values(), bound) for box in boxes), default=0
        )
        for variable in variables:
            column = earlier + 1 + self.detailed if variable.concluded else 0
            box = self._boxes[variable.name] = self._box(
                variable, column, variable.kind if variable.concluded else "input"
            )
            self.drawing.links += [Link([source, box]) for source in bound if source is not box]
            for rule in sorted(_rules_of(variable), key=lambda rule: rule.span.start):
                self._connect(rule, variable, sources[rule], box)

    def _source(self, name: str, reader: Variable) -> Box:
        variable = self._program.variables[name]
        if name in self._boxes and not (name in reader.as_given and variable.concluded):
            return self._boxes[name]
        if name not in self._twins:
            self._twins[name] = self._box(variable, 0, "input")
        return self._twins[name]

    def _box(self, variable: Variable, column: int, style: str) -> Box:
        is_far = column > _MOST_COLUMNS and not self.detailed
        column = _MOST_COLUMNS if is_far else column
        self._filled[column] += 1
        if is_far or self._filled[column] > _MOST_IN_COLUMN:
            if column not in self._crowds:
                self._crowds[column] = self.drawing.add([""], "input", column), []
            box, names = self._crowds[column]
            names.append(variable.name)
            box.lines = [f"{len(names):,} more"]
            return box
        lines = [variable.name]
        if style != "input" and not self.detailed:
            lines.append(counted(len(_rules_of(variable)), "rule"))
        elif style != "input" and len(variable.priors) == 2:
            second = show(values_of(variable)[1])
            lines.append(f"prior {variable.priors[1]:.3g} {second}".removesuffix(" true"))
        return self.drawing.add(
            lines, style + " output" * (variable.role == "output" and style != "input"), column
        )

    def _connect(self, rule: Rule, variable: Variable, sources: list[Box], target: Box) -> None:
        if not self.detailed:
            for source in sources:
                if (source, target) in self._summarised:
                    link = self._summarised[source, target]
                    link.thickness = min(4.0, link.thickness + 0.2)
                elif source.column < target.column:
                    self._summarised[source, target] = Link([source, target], thickness=0.8)
                    self.drawing.links.append(self._summarised[source, target])
            return
        words = re.split(r"(?i)\sthen\s", words_at(rule.span))[0]
        if any(is_else(each, self._program) for each in walk(rule.condition)):
            words = f"else {words}" if words.lower().startswith("if") else "else"
        weight = _weight(rule, variable)
        tone = "" if weight is None else "for" if weight >= 0 else "against"
        if (rule.condition, target.column) not in self._units:
            head = [f"{rule.label}:"] * bool(rule.label)
            head += [f"priority {rule.option('priority'):g}"] * ("priority" in rule.options)
            lines = textwrap.wrap(words, LONGEST_LABEL - 2, max_lines=3, placeholder=" …")
            unit = self.drawing.add(
                textwrap.wrap(" ".join(head), LONGEST_LABEL, break_long_words=False) + lines,
                "rule",
                target.column - 1,
            )
            unit.hover = f"{words_at(rule.span)} ({rule.span.place})"
            self._units[rule.condition, target.column] = unit, set(), []
        # A rule with several conclusions is one unit, with a link for each.
        unit, linked, leaving = self._units[rule.condition, target.column]
        leaving.append(
            Link([unit, target], _label(rule, weight), tone, 1 + min(abs(weight or 0), 3))
        )
        unit.lines += [""] * (len(leaving) - len(unit.lines))
        for index, link in enumerate(leaving):
            link.drop = (index - (len(leaving) - 1) / 2) * (LINE_HEIGHT + 2) + 4 * (
                len(leaving) > 1
            )
        self.drawing.links += [Link([each, unit]) for each in sources if each not in linked]
        self.drawing.links.append(leaving[-1])
        linked.update(sources)


def _rules_of(variable: Variable) -> tuple[Rule, ...]:
    return variable.rules + variable.overrides


def _weight(rule: Rule, variable: Variable) -> float | None:
    """A probabilistic rule's evidence, in log-odds."""
    if "evidence" in rule.options:
        return rule.option("evidence")
    if "p" not in rule.options or not isinstance(rule.conclusion, Constant):
        return None
    p, prior = rule.option("p"), variable.priors[values_of(variable).index(rule.conclusion.value)]
    if p in (0, 1):
        return math.copysign(math.inf, p - 0.5)
    return math.log(p / (1 - p) * (1 - prior) / prior)


def _label(rule: Rule, weight: float | None) -> str:
    conclusion = rule.conclusion
    if isinstance(conclusion, FuzzySet):
        value = conclusion.label or conclusion.form
    else:
        value = (
            show(conclusion.value)
            if isinstance(conclusion, Constant)
            else words_at(conclusion.span)
        )
    parts = [value[:18] + "…" * (len(value) > 18)] * (value != "true" or weight is None)
    parts += [f"{weight:+.2f}".replace("inf", "∞")] if weight is not None else []
    parts += [f"×{rule.option('weight'):g}"] * ("weight" in rule.options)
    return " ".join(parts)
