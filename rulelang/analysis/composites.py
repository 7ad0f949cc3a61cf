"""Whether two versions differ in a result that is more than one float."""

from collections.abc import Callable
from functools import cache

from rulelang.analysis.joint_graph import Version
from rulelang.compiler.numbers import same
from rulelang.ir.circuit import Part
from rulelang.ir.units import Unit, toposort


def composites_differ(old: Version, new: Version, name: str) -> Unit | None:
    """Whether a `collect=all` list or a joined text is decided in both, and is not the same.

    None for any other variable.
    """
    if name not in old.circuit.parts and name not in new.circuit.parts:
        return None
    graph, a, b = old.joint.graph, old.port(name).value, new.port(name).value
    collected = [each.variables[name].is_collected for each in (old, new)]
    if not any(collected) and a is b and _wordings(old, name) == _wordings(new, name):
        return graph.false
    if not any(collected):
        return a.known & b.known & ~_same_text(old, new)(a, b)
    if not all(collected):
        return a.known & b.known
    ones, others = ([each[unit] for unit in each.circuit.parts[name]] for each in (old, new))
    lacking = (x.known & ~graph.any(same(x, y) for y in others) for x in ones if x not in others)
    return a.known & b.known & graph.any([graph.false if a is b else ~a.equals(b), *lacking])


def _wordings(version: Version, name: str) -> dict[float, list[object]]:
    """The words and the values of each join that a variable may be made from, by its code."""
    parts = (version[each] for each in version.circuit.parts.get(name, ()))
    inside = set(toposort([version.port(name).value, *parts]))
    return {
        code: [x if isinstance(x, str) else (version[x[0]], x[1]) for x in own]
        for code, own in version.circuit.joins.items()
        if version.joint.graph.unit(code) in inside
    }


def _same_text(old: Version, new: Version) -> Callable[[Unit, Unit], Unit]:
    """Two joins are the same where their words are, and each of their values."""
    graph = old.joint.graph

    def alike(one: Part, other: Part) -> Unit:
        if isinstance(one, str) or isinstance(other, str):
            return graph.unit(one == other)
        x, y = old[one[0]], new[other[0]]
        is_text = one[1].is_coded and other[1].is_coded
        return same_text(x, y) if is_text else x.equals(y) & (one[1].places == other[1].places)

    def joins(version: Version, text: Unit) -> list[tuple[Unit, tuple[Part, ...]]]:
        """Those that a text may be: it is made after their parts, and from their codes."""
        inside = set(toposort([text]))
        return [
            (text.equals(code), parts)
            for code, parts in version.circuit.joins.items()
            if graph.unit(code) in inside
            and all(isinstance(x, str) or version[x[0]].id < text.id for x in parts)
        ]

    @cache
    def same_text(a: Unit, b: Unit) -> Unit:
        pairs = (
            graph.all([is_one, is_other, *map(alike, parts, others)])
            for is_one, parts in joins(old, a)
            for is_other, others in joins(new, b)
            if len(parts) == len(others)
        )
        return graph.any([a.equals(b) & (a < float(len(old.joint.codes))), *pairs])

    return same_text
