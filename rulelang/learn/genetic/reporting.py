"""The page about a run of `rulelang tune`. Its template is `report/evolution.html`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import counted
from rulelang.fuzzy import shapes
from rulelang.learn.genetic.axes import positions
from rulelang.learn.genetic.editing import changed_lines, source_of
from rulelang.learn.genetic.genome import Genome
from rulelang.learn.genetic.history import History
from rulelang.learn.genetic.observations import Observations
from rulelang.learn.genetic.parts import Part
from rulelang.report.axes import Axis, Frame
from rulelang.report.page import colour, render
from rulelang.report.plots import SMALL, Marker, outline, set_plot
from rulelang.rulebase import RuleBase
from rulelang.values import Range, show

if TYPE_CHECKING:
    from rulelang.learn.genetic.tuning import Judge, Tuned

_MOST_PANELS, _MOST_SMALL_PANELS, _MOST_CAPTIONS = 60, 12, 12
_MOST_DOTS, _MOST_PAIRS, _MOST_LINES = 600, 30, 500
_MEDIUM = (260, 80)


class _Panel(NamedTuple):
    """The parts that share an axis. Coefficients have no place on it, and so no `ends`."""

    title: str
    ends: tuple[float, float] | None
    genes: dict[Part, slice]

    def drawn(self, numbers: Column, size: tuple[int, int]) -> dict[str, Any]:
        """The plot and the captions of one member's numbers."""
        curves, markers, captions = [], [], []
        for index, (part, genes) in enumerate(self.genes.items()):
            own, shade = numbers[genes].tolist(), colour(index)
            text = ", ".join(show(float(f"{number:.10g}")) for number in own)
            if part.is_set:
                curves.append(outline(shapes.build(part.form, own), shade, not part.free))
                text = f"{part.form}({text})"
            else:
                markers.append(Marker(own[0], shade, 1.0))
            if part.free or size != SMALL:
                captions.append((shade, part.label or f"line {part.span.line}", text, part.free))
        return {
            "title": self.title,
            "plot": set_plot(curves, *self.ends, markers, size) if self.ends else "",
            "lines": captions[:_MOST_CAPTIONS],
            "more": len(captions[_MOST_CAPTIONS:]),
        }


def page_of(
    rules: RuleBase,
    tuned: "Tuned",
    winner: Column,
    genome: Genome,
    judge: "Judge",
    history: History,
) -> str:
    generations, champions, best, medians = zip(*history.champions, strict=True)
    curves = {
        "the fittest": best,
        "the median": medians,
        f"the fittest one's {judge.measure}": judge.judge(np.array(champions)),
    }
    scale = Axis.around(np.array([*curves.values()]), "fitness")
    frame = Frame(Axis.around(generations, "generation", "whole"), scale, 420, 170)
    panels, size = _panels(genome, winner), len(history.populations[0].members)
    placed, small = [each for each in panels if each.ends], panels[:_MOST_SMALL_PANELS]
    ranks = sorted({0, 1, size // 4, size // 2, size - 1} & {*range(size)})
    sides = np.hstack([part.values for part in genome.parts]), genome.shown(winner)
    lines = list(changed_lines(rules, tuned.rules))

    def drawn(member: Column) -> list[dict[str, Any]]:
        numbers = genome.shown(member)
        return [each.drawn(numbers, SMALL) for each in small]

    return render(
        "evolution.html",
        file=PurePath(source_of(rules).name).name,
        tuned=tuned,
        frame=frame,
        curves={name: frame.line(generations, heights) for name, heights in curves.items()},
        changes=[[each.drawn(side, _MEDIUM) for side in sides] for each in placed[:_MOST_PANELS]],
        not_drawn=len(placed[_MOST_PANELS:]),
        lines=lines[:_MOST_LINES],
        more_lines=len(lines[_MOST_LINES:]),
        predicted_rows=counted(judge.shown.count, judge.shown_as),
        predictions={
            name: [*_compared(name, judge.shown, rules, tuned.rules)]
            for name, actual in judge.shown.actual.items()
            if not np.isnan(actual).all()
        },
        size=size,
        populations={
            number: [(rank + 1, fitnesses[rank], drawn(members[rank])) for rank in ranks]
            for number, members, fitnesses in history.populations
        },
        not_in_populations=len(panels) - len(small),
    )


def _panels(genome: Genome, winner: Column) -> list[_Panel]:
    """Those in which some part is free."""
    groups: dict[tuple[str, bool], dict[Part, slice]] = defaultdict(dict)
    for part, genes in genome.genes.items():
        groups[", ".join(part.variables) or part.name, bool(positions(part))][part] = genes
    panels = []
    for (title, is_placed), own in groups.items():
        axis = genome.axes[next(iter(own))]
        marks = [winner[genes][index] for part, genes in own.items() for index in positions(part)]
        ends = min([axis.low, *marks]), max([axis.high, *marks])
        ends = (axis.domain.low, axis.domain.high) if axis.domain.bounded else ends
        if any(part.free for part in own):
            panels.append(_Panel(title, ends if is_placed else None, own))
    return panels


def _compared(name: str, table: Observations, *bases: RuleBase) -> Iterator[dict[str, Any]]:
    """For each rule base, a scatter of its numbers or counts of its categories."""
    table = table.take(np.flatnonzero(~np.isnan(table.actual[name]))).hiding(name)
    actual, rules = table.actual[name], bases[0]
    results = [b.engine.evaluate((b.circuit.port(name).value,), table.rows)[0] for b in bases]
    if not isinstance(rules.program.variables[name].domain, Range):
        truths, *answers = (
            rules.engine.answers(name, each, table.rows).to_numpy().tolist()
            for each in (actual, *results)
        )
        for each in answers:
            pairs = zip(truths, (x if x == x else None for x in each), strict=True)
            yield {"pairs": Counter(pairs).most_common(_MOST_PAIRS)}
        return
    numbers = np.concatenate([actual, *results])
    frame = Frame(Axis.around(numbers, "actual"), Axis.around(numbers, "predicted"), 200, 200)
    for predicted in results:
        decided = ~np.isnan(predicted)
        errors = (predicted - actual)[decided]
        yield {
            "frame": frame,
            "dots": frame.points(actual[decided][:_MOST_DOTS], predicted[decided][:_MOST_DOTS]),
            "rmse": float(np.sqrt(np.mean(errors**2))) if len(errors) else None,
            "holes": len(actual) - len(errors),
            "rows": len(actual),
        }
