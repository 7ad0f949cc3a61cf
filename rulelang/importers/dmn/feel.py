"""Parses FEEL. Its names may hold spaces, signs and keywords, so the known ones are marked first.

Pre-bureau risk in ]1..5[        is parsed as        `Pre-bureau risk` in (1..5)
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import Any

from lark import Tree, UnexpectedInput

from rulelang.base import limits
from rulelang.importers.dmn.values import Refusal
from rulelang.importers.trees import levels, parser_for

LONGEST = 100_000
_BUILT_IN = ("years and months duration", "date and time", "get or else")
_PIECE = r"""(?sx) (?P<kept> "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' | `[^`]*` )
    | (?P<comment> //[^\n]* | /\*.*?(?:\*/|$) )
    | (?P<opening> (?:^|,|\(|\bin)\s* ) \] (?=[^\[\],]{1,200}?\.\.)
    | (?P<closing> \[ (?=\s*(?:[,)]|$|(?:and|or|then)\b)) )
    | \w+ | ."""


def parse(text: str, names: Iterable[str] = (), fields: Iterable[str] = ()) -> Tree[Any]:
    """One expression, or several with commas, as the children of a tree.

    Args:
        text: The FEEL.
        names: The names in scope.
        fields: Names that count only after a dot, before a colon or in a filter.
    """
    if len(text) > LONGEST:
        raise Refusal(f"it is longer than {LONGEST:,} characters")
    words = " ".join(text.split())
    found = ((name for name in each if name in words) for each in ((*names, *_BUILT_IN), fields))
    return _parsed(text.strip(), *map(frozenset, found))


@lru_cache(4096)
def _parsed(text: str, names: frozenset[str], fields: frozenset[str]) -> Tree[Any]:
    patterns = [
        (name, re.compile(r"\s+".join(map(re.escape, name.split())) + r"(?!(?<=\w)\w)"))
        for name in sorted(names | fields, key=len, reverse=True)
        if re.match(r"[^\s\"`]", name) and not re.fullmatch(r"[-\d.]+|true|false|null", name)
    ]
    pieces, at, brackets, piece = [""], 0, 0, re.compile(_PIECE)
    while found := piece.match(text, at):
        marked = {"comment": " ", "opening": f"{found['opening']}(", "closing": ")"}
        written, end = marked.get(found.lastgroup or "", found[0]), found.end()
        for name, pattern in patterns if found.lastgroup is None else ():
            if (match := pattern.match(text, at)) and (
                name in names
                or brackets > 0
                or pieces[-1] == "."
                or text.startswith(":", match.end())
            ):
                written, end = f"`{name}`", match.end()
                break
        brackets += (written == "[") - (written == "]")
        pieces.append(written)
        at = end
    try:
        parsed = parser_for("feel").parse("".join(pieces))
    except UnexpectedInput as error:
        met = getattr(error, "char", None) or str(getattr(error, "token", ""))[:30].strip("`")
        raise Refusal(f"'{met}' cannot be read here" if met else "it ends too soon") from None
    if any(islice(levels(parsed), limits.NESTING, None)):
        raise Refusal(f"it nests more than {limits.NESTING} levels deep")
    return parsed


def name_of(node: Tree[Any] | str) -> str:
    """The text of a name, or of a string that stands for one."""
    if isinstance(node, Tree):
        return " ".join(str(each).strip("`") for each in node.children)
    return node[1:-1] if hasattr(node, "type") else node
