"""The page that explains one case, under one rule file or several side by side."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple, Protocol

from rulelang import explain
from rulelang.checker.program import Kind
from rulelang.explain.nodes import Node, short_place
from rulelang.report.inference import Side, inference
from rulelang.report.page import colour, render
from rulelang.runtime.evaluation import Evaluation
from rulelang.runtime.model import Model
from rulelang.values import show

_MOST_GOALS = 24


class Bar(NamedTuple):
    """A step of the log-odds, as percentages of the chart's width."""

    text: str
    figure: str
    left: float
    width: float
    tone: str


class Explained(Protocol):
    """What a page needs of a `Result`."""

    rules: Model

    @property
    def evaluation(self) -> Evaluation: ...


class Chart(NamedTuple):
    file: int
    name: str
    rivals: str
    bars: list[Bar]
    zero: float


def explanation_page(
    results: Explained | Mapping[str, Explained],
    goals: Sequence[str] = (),
    full: bool = False,
    why_not: Mapping[str, object] | None = None,
) -> str:
    """Explain a case on one self-contained page.

    Args:
        results: A result, or several by title to show side by side.
        goals: The variables to explain; by default the outputs.
        full: Whether to leave nothing out.
        why_not: Values that variables were expected to have. These then take the goals' place.

    Returns:
        The HTML.
    """
    return render("explanation.html", **page_values(results, goals, full, why_not))


def page_values(
    results: Explained | Mapping[str, Explained],
    goals: Sequence[str] = (),
    full: bool = False,
    why_not: Mapping[str, object] | None = None,
) -> dict[str, object]:
    """What explanation.html shows. The parameters are those of `explanation_page`."""
    goals = list(why_not or goals)
    titled = {"": results} if not isinstance(results, Mapping) else dict(results)
    names = [PurePath(title).name for title in titled]
    files = names if len(set(names)) == len(names) else list(titled)
    wanted = list(
        goals or dict.fromkeys(name for each in titled.values() for name in each.rules.reported)
    )
    shown = wanted if goals or full else wanted[:_MOST_GOALS]
    stories: dict[str, dict[int, Node]] = {goal: {} for goal in shown}
    sides: dict[str, dict[int, Side]] = defaultdict(dict)
    charts: dict[tuple[str, int], Chart] = {}
    for goal in shown:
        if not any(goal in each.rules.circuit.ports for each in titled.values()):
            next(iter(titled.values())).rules.circuit.port(goal)
    for index, result in enumerate(titled.values()):
        own = [goal for goal in shown if goal in result.rules.circuit.ports]
        whole = [explain.how(result.evaluation, goal, full) for goal in own]
        asked = (
            [explain.why_not(result.evaluation, goal, why_not[goal], full) for goal in own]
            if why_not
            else whole
        )
        for goal, told in zip(own, asked if full else explain.told_once(asked), strict=True):
            stories[goal][index] = told.tree
        for story in (each.tree for each in whole):
            for node in (story, *(each for each in story.children if each.kind == "variable")):
                variable = result.rules.program.variables[node.figures["name"]]
                if variable.kind is Kind.FUZZY:
                    sides[variable.name][index] = Side(result.evaluation, variable, colour(index))
                elif chart := _chart(index, node):
                    charts[variable.name, index] = chart
    case = {
        n: each.evaluation.case[n]
        for each in titled.values()
        for n in each.rules.inputs
        if n in each.evaluation.case
    }
    return {
        "files": files,
        "place": short_place,
        "case": {name: "unknown" if value is None else show(value) for name, value in case.items()},
        "stories": stories,
        "left_out": len(wanted) - len(shown),
        "inferences": [inference(list(each.values()), full) for each in sides.values()],
        "charts": list(charts.values()),
    }


def _chart(file: int, variable: Node) -> Chart | None:
    """A waterfall from the prior to the belief, in the log-odds of one value against its rival."""
    beliefs = next(
        (each.figures["belief"] for each in variable.children if "belief" in each.figures), None
    )
    if not beliefs:
        return None
    is_bool = list(beliefs) == ["false", "true"]
    one, other = (
        ("true", "false") if is_bool else sorted(beliefs, key=lambda value: -beliefs[value])[:2]
    )
    steps = list(_steps(variable, one, other))
    ends = [0.0, *(end for _, start, stop, _ in steps for end in (start, stop))]
    low, high, reach = min(ends), max(ends), max(1.0, *map(abs, ends))
    low, span = low - 0.03 * reach, high - low + 0.06 * reach
    bars = [
        Bar(
            node.text,
            figure,
            100 * (min(start, stop) - low) / span,
            100 * abs(stop - start) / span,
            "total" if "scores" in node.figures else "for" if stop >= start else "against",
        )
        for node, start, stop, figure in steps
    ]
    return Chart(file, variable.figures["name"], f"{one} against {other}", bars, -100 * low / span)


def _steps(variable: Node, one: str, other: str) -> Iterator[tuple[Node, float, float, str]]:
    reached = 0.0
    for node in variable.children:
        scores = node.figures.get("scores") or node.figures.get("evidence")
        if scores is None:
            continue
        start = 0.0 if "scores" in node.figures else reached
        if None in (pair := [scores.get(one, 0.0), scores.get(other, 0.0)]):
            yield node, start, start, "certain"
        else:
            reached = start + pair[0] - pair[1]
            yield node, start, reached, f"{reached - start:+.2f}"
