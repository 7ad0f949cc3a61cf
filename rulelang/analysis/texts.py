"""Reasons about texts that no rule names, by what the rules ask of them.

Each written piece gets a leaf that says whether the text has it, and the length gets one too. Pairs
of pieces rule out most of what no text could do: none starts with both E10 and E11. That leaves
every real text in, so a proof holds. For a witness, a text is then built from the pieces.

>>> Texts.built({("starts_with", "e1"): 1.0, ("contains", "."): 1.0, ("length", ""): 5.0})
'e1.xx'
"""

import math
from collections.abc import Iterator, Mapping
from itertools import permutations, product

from rulelang.analysis.space import Axis, Point
from rulelang.ir.circuit import Measure
from rulelang.ir.units import Graph, Unit
from rulelang.values.text import folded_piece, least_match, measure

_Piece = tuple[str, str]
_HOLDS = {"starts_with": str.startswith, "ends_with": str.endswith, "contains": str.__contains__}
_LENGTH, _LONGEST = ("length", ""), 1_000_000


class Texts:
    """The unnamed values of one input."""

    def __init__(self, graph: Graph, name: str, asked: list[Measure]) -> None:
        self._graph = graph
        pieces = dict.fromkeys(piece for each in asked for piece in _pieces(each))
        self._leaves = {piece: graph.leaf(piece) for piece in pieces}
        self.axes = {
            leaf: Axis(name, None, 1.0, math.inf, 0)
            if piece == _LENGTH
            else Axis(name, {0.0: False, 1.0: True})
            for piece, leaf in self._leaves.items()
        }

    def measured(self, asked: Measure) -> Unit:
        if asked.function == "length":
            return self._length
        return self._graph.where(self._graph.any(map(self._has, _pieces(asked))), 1.0, 0.0)

    @property
    def _length(self) -> Unit:
        return self._graph.where(self._leaves[_LENGTH].known, self._leaves[_LENGTH], 1.0)

    def _has(self, piece: _Piece) -> Unit:
        return self._leaves[piece].equals(1.0)

    def impossible(self) -> Iterator[Unit]:
        """Bits, each of which no real text sets."""
        plain = [each for each in self._leaves if each[0] not in ("length", "matches")]
        for (function, text), (other, inner) in permutations(plain, 2):
            if other in (function, "contains") and _HOLDS[other](text, inner):
                yield self._has((function, text)) & ~self._has((other, inner))
            elif function == other != "contains" and not _HOLDS[other](inner, text):
                yield self._has((function, text)) & self._has((other, inner))

    def text(self, point: Point) -> str:
        return self.built(
            {p: point[leaf] for p, leaf in self._leaves.items() if point.get(leaf, -1.0) >= 0}
        )

    @staticmethod
    def built(wanted: Mapping[_Piece, float]) -> str:
        """The text, among a few that are tried, that meets the most of what is wanted."""
        had = sorted((piece for piece, value in wanted.items() if value), key=lambda p: -len(p[1]))
        start, end = (
            next((t for f, t in had if f == side), "") for side in ("starts_with", "ends_with")
        )
        inner = [text for function, text in had if function == "contains"]
        tried = [least_match(text) for function, text in had if function == "matches"]
        for filler, gap in product("x0-", (0, 1)):
            middle = (filler * gap).join(["", *inner, ""])
            short = int(min(wanted.get(_LENGTH, 1), _LONGEST)) - len(start + middle + end)
            tried.append(start + middle + filler * short + end)
        tried += [start + each[len(start) :] for each in tried]
        return max(
            tried, key=lambda text: sum(measure(f, (t,))(text) == x for (f, t), x in wanted.items())
        )


def _pieces(asked: Measure) -> list[_Piece]:
    is_folded = asked.function != "matches"
    written = [folded_piece(each) if is_folded else each for each in asked.written]
    return [(asked.function, each) for each in written or [""]]
