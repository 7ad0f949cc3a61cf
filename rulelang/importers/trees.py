"""The parsers of other tools' languages, and ways through their trees and ours."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from lark import Lark, Tree

from rulelang.base.files import shipped
from rulelang.syntax import tree
from rulelang.syntax.tree import Expression

_OPTIONS: dict[str, dict[str, Any]] = {
    "fll": {"start": ["start", "term", "rule", "formula", "leftward"]},
    "feel": {"start": "tests", "lexer": "basic", "maybe_placeholders": False},
}


@cache
def parser_for(grammar: str) -> Lark:
    text = shipped("grammars").joinpath(f"{grammar}.lark").read_text("utf-8")
    return Lark(text, parser="lalr", **_OPTIONS.get(grammar, {}))


def levels(root: Tree[Any] | Expression) -> Iterator[list[Any]]:
    """The nodes of a parser's tree or of an expression, a level at a time from the root."""
    level: list[Any] = [root]
    while level:
        yield level
        if isinstance(root, Tree):
            level = [each for node in level for each in node.children if isinstance(each, Tree)]
        else:
            level = [each for node in level for each in tree.children(node)]


def walk(*nodes: Expression) -> Iterator[Expression]:
    """Some expressions and all that is in them, the last first."""
    waiting = list(nodes)
    while waiting:
        yield (node := waiting.pop())
        waiting += tree.children(node)
