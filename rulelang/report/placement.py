"""Lays a layered graph out from left to right, with few crossings and no line through a box."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

from rulelang.report.axes import cut

LINE_HEIGHT, CHARACTER_WIDTH, MARGIN = 15, 7.3, 20
LONGEST_LABEL = 30
_MOST_WAYPOINTS = 400


@dataclass(eq=False)
class Box:
    """A unit; with no lines of text, only a point that a long link passes through."""

    lines: list[str]
    style: str
    column: int
    hover: str = ""
    x: float = 0
    y: float = 0
    width: float = 0
    clear: float = 0
    """Where the column's labels end, so that a link may turn."""

    @property
    def height(self) -> float:
        return len(self.lines) * LINE_HEIGHT + 10 if self.lines else 0

    @property
    def right(self) -> float:
        return self.x + self.width


@dataclass(eq=False)
class Link:
    boxes: list[Box]
    label: str = ""
    style: str = ""
    thickness: float = 1.0
    drop: float = 0.0
    """How far below the middle of its first box it leaves, to give each label its own line."""

    @property
    def path(self) -> str:
        first, *rest = self.boxes
        x, y = first.clear, first.y + self.drop
        parts = [f"M{first.right:.0f} {y:.0f}"]
        for box in rest:
            parts.append(f"H{x:.0f}")
            middle = (x + box.x) / 2
            parts.append(f"C{middle:.0f} {y:.0f} {middle:.0f} {box.y:.0f} {box.x:.0f} {box.y:.0f}")
            x, y = box.clear, box.y
        return "".join(parts)


@dataclass
class Drawing:
    boxes: list[Box] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    width: float = 0
    height: float = 0

    def add(self, lines: list[str], style: str, column: int) -> Box:
        shown = [cut(each, LONGEST_LABEL) for each in lines]
        self.boxes.append(Box(shown, style, column, " ".join(lines)))
        return self.boxes[-1]

    def arrange(self, left: float, top: float) -> None:
        self._add_waypoints()
        columns: dict[int, list[Box]] = defaultdict(list)
        for box in self.boxes:
            columns[box.column].append(box)
        ordered = [columns[index] for index in sorted(columns)]
        tallest = max((sum(box.height + 10 for box in column) for column in ordered), default=0)
        neighbours: dict[Box, list[Box]] = defaultdict(list)
        labels: dict[int, float] = defaultdict(float)
        for link in self.links:
            start = link.boxes[0].column
            labels[start] = max(labels[start], text_width(link.label))
            for a, b in pairwise(link.boxes):
                neighbours[a].append(b)
                neighbours[b].append(a)
        # Each box moves to the mean height of its neighbours, a few times in both directions.
        for column in ordered:
            _spread(column, top, tallest)
        for column in (*ordered[1:], *ordered[-2::-1]) * 3:
            column.sort(key=lambda box: fmean([each.y for each in neighbours[box]] or [box.y]))
            _spread(column, top, tallest)
        gap = min(140, 30 + tallest / 14)
        for column in ordered:
            width = max((text_width(line) for box in column for line in box.lines), default=0) + 16
            for box in column:
                box.x, box.width = left, width
                box.clear = box.right + labels[box.column] + 6 * bool(labels[box.column])
            left += width + gap + labels[column[0].column]
        self.width, self.height = left - gap * bool(ordered), top + tallest

    def _add_waypoints(self) -> None:
        """Links from one box share their waypoints, and so run as one line until they part."""
        waypoints: dict[tuple[Box, int], Box] = {}
        spans = {(link.boxes[0], column) for link in self.links for column in _between(link)}
        if len(spans) <= _MOST_WAYPOINTS:
            for link in self.links:
                for key in ((link.boxes[0], column) for column in _between(link)):
                    waypoints[key] = waypoints.get(key) or self.add([], "", key[1])
                    link.boxes.insert(-1, waypoints[key])


def text_width(text: str) -> float:
    return CHARACTER_WIDTH * sum(
        2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text
    )


def _between(link: Link) -> range:
    return range(link.boxes[0].column + 1, link.boxes[-1].column)


def _spread(column: list[Box], top: float, tallest: float) -> None:
    gap = min(50, (tallest - sum(box.height for box in column)) / len(column))
    y = top + (tallest - sum(box.height + gap for box in column) + gap) / 2
    for box in column:
        box.y = y + box.height / 2
        y += box.height + gap
