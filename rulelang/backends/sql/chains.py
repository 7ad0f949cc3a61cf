"""Makes a long chain of `and`s or of `or`s shallow, so that it takes few steps of a query.

In a run of `else` branches, each "no earlier branch holds" is the last one and a further test. Here
each link of such a chain is instead an earlier link and one block of all the tests since. The
blocks have 1, 3, 7, ... tests and are built from each other, as skew-binary jump pointers are, so
the depth is logarithmic and the size stays linear:

>>> graph, chains = Graph(), Chains(Op.AND)
>>> link = graph.leaf("first", "bit")
>>> for number in range(15):
...     link = chains.join([link, graph.leaf(number, "bit")])
>>> link.operands[0].payload
'first'
"""

from collections.abc import Sequence
from typing import NamedTuple

from rulelang.ir.operations import Op
from rulelang.ir.units import Graph, Unit

_SHORT = 8


class _Link(NamedTuple):
    """A unit as the join of an `earlier` link and a `block` that covers `span` links."""

    position: int
    earlier: Unit
    block: Unit
    span: int


class Chains:
    """Builds the units of one `kind`, which is `and` or `or`."""

    def __init__(self, kind: Op) -> None:
        self._plain = Graph.all if kind is Op.AND else Graph.any
        self._links: dict[Unit, _Link] = {}

    def join(self, operands: Sequence[Unit]) -> Unit:
        """A unit with the value of the join of the `operands`."""
        graph, links, plain = operands[0].graph, self._links, self._plain
        last = max(operands, key=lambda unit: links[unit].position if unit in links else 0)
        rest = plain(graph, [each for each in operands if each is not last])
        near = links.get(last)
        far = near and links.get(near.earlier)
        link = _Link(near.position + 1 if near else 1, last, rest, 1)
        if near and far and near.span == far.span:
            block = plain(graph, [far.block, near.block, rest])
            link = _Link(link.position, far.earlier, block, 2 * near.span + 1)
        # A short chain is easier to read as it was written.
        unit = plain(graph, operands if link.position <= _SHORT else [link.earlier, link.block])
        if unit not in operands:
            links.setdefault(unit, link)
        return unit
