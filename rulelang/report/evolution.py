"""The page about a run of `rulelang tune`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulelang.base.arrays import Array
from rulelang.fuzzy import shapes
from rulelang.report.axes import Axis, Frame
from rulelang.report.page import colour, render
from rulelang.report.plots import SMALL, Marker, outline, set_plot
from rulelang.values import show

_MOST_PANELS, _MOST_SMALL_PANELS, _MOST_LINES = 60, 12, 12
_MOST_DOTS, _MOST_PAIRS, _MOST_CHANGED_LINES = 600, 30, 500
_MEDIUM = (260, 80)


class Piece(NamedTuple):
    """A set, or a number if `form` is no shape, and where a member holds its numbers."""

    name: str
    form: str
    genes: slice
    free: bool


class Panel(NamedTuple):
    """The pieces that share an axis. Coefficients have no place on it, and are not drawn."""

    title: str
    ends: tuple[float, float] | None
    pieces: Sequence[Piece]


class Snapshot(NamedTuple):
    """Some members of one generation, each with its rank and fitness."""

    number: int
    members: Sequence[tuple[int, float, Array]]


class Prediction(NamedTuple):
    """Numbers, with NaN for none; or categories as objects, with None."""

    actual: Array
    before: Array
    after: Array


class Run(NamedTuple):
    file: str
    summary: str
    population: int
    generations: Sequence[int]
    curves: Mapping[str, Array]
    start: Array
    winner: Array
    panels: Sequence[Panel]
    lines: Sequence[tuple[int, str, str]]
    """Each changed line's number, and its text before and after."""
    snapshots: Sequence[Snapshot]
    predictions: Mapping[str, Prediction]
    predicted_rows: str


def evolution_page(run: Run) -> str:
    scale = Axis.around(np.concatenate(list(run.curves.values())), "fitness")
    frame = Frame(Axis.around(run.generations, "generation", "whole"), scale, 420, 170)
    evolving = [panel for panel in run.panels if any(piece.free for piece in panel.pieces)]

    drawn = [panel for panel in evolving if panel.ends]

    def shown(panel: Panel, member: Array, size: tuple[int, int]) -> dict[str, Any]:
        lines = [
            (colour(index), piece.name, _text(piece, member), piece.free)
            for index, piece in enumerate(panel.pieces)
            if piece.free or size != SMALL
        ]
        return {
            "title": panel.title,
            "plot": _plot(panel, member, size),
            "lines": lines[:_MOST_LINES],
            "more": max(0, len(lines) - _MOST_LINES),
        }

    populations = {
        number: [
            (rank, fitness, [shown(each, member, SMALL) for each in evolving[:_MOST_SMALL_PANELS]])
            for rank, fitness, member in members
        ]
        for number, members in run.snapshots
    }
    return render(
        "evolution.html",
        run=run,
        frame=frame,
        curves={name: frame.line(run.generations, y) for name, y in run.curves.items()},
        changes=[
            [shown(panel, member, _MEDIUM) for member in (run.start, run.winner)]
            for panel in drawn[:_MOST_PANELS]
        ],
        not_drawn=max(0, len(drawn) - _MOST_PANELS),
        most_lines=_MOST_CHANGED_LINES,
        not_in_populations=max(0, len(evolving) - _MOST_SMALL_PANELS),
        populations=populations,
        predictions={name: _compared(each) for name, each in run.predictions.items()},
    )


def _text(piece: Piece, member: Array) -> str:
    numbers = ", ".join(show(float(f"{number:.10g}")) for number in member[piece.genes])
    return f"{piece.form}({numbers})" if piece.form in shapes.FORMS else numbers


def _plot(panel: Panel, member: Array, size: tuple[int, int]) -> str:
    if panel.ends is None:
        return ""
    curves, markers = [], []
    for index, piece in enumerate(panel.pieces):
        numbers = member[piece.genes].tolist()
        if piece.form in shapes.FORMS:
            curves.append(outline(shapes.build(piece.form, numbers), colour(index), not piece.free))
        else:
            markers.append(Marker(numbers[0], colour(index), 1.0))
    return set_plot(curves, *panel.ends, markers, size)


def _compared(prediction: Prediction) -> list[dict[str, Any]]:
    """Before and after: a scatter of numbers, or counts of categories."""
    actual, *results = prediction
    if actual.dtype == object:
        counts = (Counter(zip(actual.tolist(), each.tolist(), strict=True)) for each in results)
        return [{"pairs": each.most_common(_MOST_PAIRS)} for each in counts]
    across, up = (Axis.around(np.concatenate(prediction), name) for name in ("actual", "predicted"))
    frame, sides = Frame(across, up, 200, 200), []
    for predicted in results:
        decided = ~np.isnan(predicted)
        errors = (predicted - actual)[decided]
        sides.append(
            {
                "frame": frame,
                "dots": frame.points(actual[decided][:_MOST_DOTS], predicted[decided][:_MOST_DOTS]),
                "rmse": float(np.sqrt(np.mean(errors**2))) if len(errors) else None,
                "holes": len(actual) - len(errors),
                "rows": len(actual),
            }
        )
    return sides
