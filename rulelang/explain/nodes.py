"""An explanation as a tree, and the tree as text and as JSON."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from rulelang.errors import Span, printable
from rulelang.values import for_json

MARKS = {"true": "✓", "false": "✗", "undecided": "?", "partly": "~", "overridden": "↓"}


@dataclass
class Node:
    """`kind` is variable, let, rule, condition or note; `state` is a key of MARKS or a status."""

    kind: str
    text: str
    state: str = ""
    note: str = ""
    span: Span | None = None
    figures: dict[str, Any] = field(default_factory=dict)
    children: list["Node"] = field(default_factory=list)

    @property
    def mark(self) -> str:
        return MARKS.get(self.state, "")

    def to_dict(self) -> dict[str, Any]:
        place = {"file": self.span.source.name, "line": self.span.line} if self.span else {}
        words = {"kind": self.kind, "text": self.text, "state": self.state, "note": self.note}
        return (  # type: ignore[no-any-return]
            words
            | place
            | for_json(self.figures)
            | {"children": [each.to_dict() for each in self.children]}
        )

    def lines(self, first: str = "", rest: str = "") -> Iterator[str]:
        parts = [self.mark, self.text, self.note and f"— {self.note}"]
        place = f"  [{short_place(self.span)}]" if self.span else ""
        yield first + printable(" ".join(filter(None, parts)) + place)
        for child in self.children:
            branch, below = ("└─ ", "   ") if child is self.children[-1] else ("├─ ", "│  ")
            yield from child.lines(rest + branch, rest + below)


class Explanation(str):
    """The text of an explanation; `tree` and `to_dict` give its structure."""

    tree: Node

    @classmethod
    def of(cls, tree: Node) -> "Explanation":
        explanation = cls("\n".join(tree.lines()))
        explanation.tree = tree
        return explanation

    def __repr__(self) -> str:
        return str(self)

    def to_dict(self) -> dict[str, Any]:
        return self.tree.to_dict()


def short_place(span: Span) -> str:
    return re.split(r"[/\\]", span.place)[-1]
