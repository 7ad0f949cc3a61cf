"""Other tools' terms as the language's sets, numbers and formulas."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from rulelang.base import arithmetic
from rulelang.errors import counted, listing, suggestion
from rulelang.fuzzy import shapes
from rulelang.importers.fuzzy.formulas import call, infix, linear, term_of
from rulelang.importers.fuzzy.system import Term
from rulelang.importers.messages import broken, refusal
from rulelang.syntax import tree

INF = math.inf
_HEIGHTS = {"tri": (0, 1, 0), "trap": (0, 1, 1, 0), "up": (0, 1), "down": (1, 0)}


class Set(NamedTuple):
    form: str
    numbers: tuple[float, ...]
    height: float = 1.0
    """What a curved set is still to be multiplied by; a straight one has it in its points."""

    @property
    def written(self) -> tree.Call:
        return call(self.form, *self.numbers)

    @property
    def shape(self) -> shapes.Shape:
        return shapes.build(self.form, self.numbers)


def tidy(computed: float) -> float:
    """Without the noise of its last bits, so that it reads as it would be written."""
    return float(f"{computed:.15g}")


def _set(form: str, *numbers: float) -> Set:
    return Set(form, numbers)


def _trapezoid(a: float, b: float, c: float, d: float) -> Set:
    if a == -INF or d == INF:
        both = a == -INF and d == INF
        return _level(1.0) if both else _set("down", c, d) if a == -INF else _set("up", a, b)
    if a < b and c < d and c < b and a < d:
        # MATLAB lets the shoulders cross: the sides then meet below 1.
        height = (d - a) / (b - a + d - c)
        return _set("points", a, 0.0, a + height * (b - a), height, d, 0.0)
    return _set("trap", a, b, c, d)


def _triangle(a: float, b: float, c: float) -> Set:
    return _trapezoid(a, b, b, c) if INF in (-a, c) else _set("tri", a, b, c)


def _level(height: float) -> Set:
    return _set("points", 0.0, height)


def _smooth(side: str) -> Callable[[float, float], Set]:
    return lambda a, b: (
        _set(f"smooth_{side}", a, b) if a < b else _set(side, (a + b) / 2, (a + b) / 2)
    )


def _through(*numbers: float) -> Set:
    """Points, by the name of their shape if it has one."""
    named = (form for form, heights in _HEIGHTS.items() if heights == numbers[1::2])
    return next((_set(form, *numbers[::2]) for form in named), _set("points", *numbers))


def _spikes(*numbers: float) -> Set:
    pairs = sorted(zip(numbers[::2], numbers[1::2], strict=True))
    return _set("points", *(each for x, m in pairs for each in (x, 0.0, x, m, x, 0.0)))


_BUILDERS: dict[str, tuple[int | None, Callable[..., Set]]] = {
    "Triangle": (3, _triangle),
    "Trapezoid": (4, _trapezoid),
    "Rectangle": (2, lambda a, b: _trapezoid(min(a, b), min(a, b), max(a, b), max(a, b))),
    "Ramp": (
        2,
        lambda a, b: _set("up", a, b) if a < b else _set("down", b, a) if a > b else _level(0.0),
    ),
    "Binary": (2, lambda at, toward: _set("up" if toward > at else "down", at, at)),
    "Discrete": (None, _through),
    "Constant": (1, _level),
    "Gaussian": (2, lambda mean, sd: _set("gauss", mean, abs(sd))),
    "GaussianProduct": (4, lambda a, s, b, t: _set("gauss2", a, abs(s), b, abs(t))),
    "Bell": (3, lambda centre, width, slope: _set("bell", centre, abs(width), slope)),
    "Sigmoid": (2, lambda centre, slope: _set("sigmoid", centre, slope) if slope else _level(0.5)),
    "SigmoidDifference": (4, lambda a, s, t, b: _set("sigmoid_difference", a, s, b, t)),
    "SigmoidProduct": (4, lambda a, s, t, b: _set("sigmoid_product", a, s, b, t)),
    "SShape": (2, _smooth("up")),
    "ZShape": (2, _smooth("down")),
    "PiShape": (4, lambda *corners: _set("smooth_trap", *corners)),
    "Cosine": (2, lambda centre, width: _set("cosine", centre, width)),
    "Spike": (2, lambda centre, width: _set("spike", centre, abs(width))),
    "Concave": (2, lambda half, top: _set("concave", half, top)),
    "Arc": (2, lambda foot, top: _set("arc", foot, top)),
    "SemiEllipse": (2, lambda a, b: _set("ellipse", tidy((a + b) / 2), tidy(abs(b - a)))),
}
KINDS = {*_BUILDERS, "Linear", "Function"}
"""fuzzylite's terms. The other tools add these:"""
_BUILDERS |= {
    "Rising": (2, lambda a, b: _set("up", a, b)),
    "Falling": (2, lambda a, b: _set("down", a, b)),
    "HalfCosine": (2, lambda centre, half: _set("cosine", centre, 2 * half)),
    "Singleton": (1, lambda x: _set("tri", x, x, x)),
    "Singletons": (None, _spikes),
}
CRISP = ("Constant", "Singleton", "Linear", "Function")
"""The terms that give a number, in an output whose rules are weighed."""


def check_count(term: Term) -> None:
    if term.kind == "Function" and term.formula is None:
        raise broken(term.span, f"'{term.name}' has no formula", "write it after Function")
    if term.kind in ("Linear", "Function"):
        return
    if term.kind not in _BUILDERS:
        hint = suggestion(term.kind, KINDS, f"the shapes are {listing(sorted(KINDS), 30)}")
        raise broken(term.span, f"'{term.kind}' is not a shape", hint)
    count, given = _BUILDERS[term.kind][0], len(term.numbers)
    if given < (count or 2) or (count and given > count + (term.kind != "Constant")):
        wanted = counted(count, "number") if count else "pairs of numbers"
        raise broken(term.span, f"{term.kind} takes {wanted}, not {given}", "mend the list")


def is_fixed(term: Term) -> bool:
    """Whether it is a shape that no variable moves."""
    return term.kind in _BUILDERS and not any(isinstance(each, str) for each in term.numbers)


def is_valley(term: Term) -> bool:
    """A bell whose slope training has taken below 0, which turns it upside down."""
    return term.kind == "Bell" and isinstance(term.numbers[2], float) and term.numbers[2] < 0


def as_set(term: Term) -> Set:
    count, build = _BUILDERS[term.kind]
    numbers = [float(each) for each in term.numbers]
    count = count or len(numbers) // 2 * 2
    built, height = build(*numbers[:count]), numbers[count] if numbers[count:] else 1.0
    fault = shapes.FORMS[built.form].fault(built.numbers)
    if any(map(math.isnan, numbers)) or not all(abs(each) < 1e150 for each in built.numbers):
        fault = "its numbers must be finite, and below 1e150"
    if not 0 <= height <= 1:
        fault = "its height must be from 0 to 1"
    if fault:
        message = f"'{term.name}' is not a set that the language has: {fault}"
        form = shapes.FORMS[built.form]
        raise refusal(term.span, message, f"it would be {built.form}({form.parameters})")
    if height == 1 or not (built.form in _HEIGHTS or built.form == "points"):
        return built._replace(height=height)
    places, heights = built.numbers, _HEIGHTS.get(built.form) or built.numbers[1::2]
    pairs = zip(places[::2] if built.form == "points" else places, heights, strict=True)
    return _set("points", *(each for x, m in pairs for each in (x, m * height)))


def _require_finite(term: Term) -> None:
    if any(isinstance(each, float) and not math.isfinite(each) for each in term.numbers):
        raise refusal(term.span, f"'{term.name}' is not finite", "give it finite numbers")


def as_number(term: Term, inputs: Sequence[str]) -> tree.Expression:
    if term.formula:
        return term.formula
    _require_finite(term)
    if term.kind != "Linear":
        return term_of(term.numbers[0])
    numbers = [each for each in term.numbers if isinstance(each, float)]
    fits = len(inputs) <= len(numbers) == len(term.numbers)
    if not fits or any(numbers[len(inputs) + 1 :]):
        message = (
            f"'{term.name}' has {len(term.numbers)} numbers for {counted(len(inputs), 'input')}"
        )
        raise broken(term.span, message, "give one for each input, and then the constant")
    return linear(numbers, inputs)


def as_degree(term: Term, x: str, inputs: Sequence[str]) -> tree.Expression:
    """The membership of `x` in a term that is a formula, or whose numbers are variables."""
    if term.kind in ("Linear", "Function", "Constant"):
        return as_number(term, inputs)
    _require_finite(term)
    count = _BUILDERS[term.kind][0]
    if len(term.numbers) == (count or len(term.numbers) // 2 * 2):
        match term.kind, term.numbers:
            case "Gaussian", (mean, sd):
                squared = infix(infix(infix(x, "-", mean), "/", sd), "^", 2)
                return call("exp", infix(-0.5, "*", squared))
            case "Bell", (centre, width, float(slope)) if slope < 0:
                upright = replace(term, numbers=(centre, width, -slope))
                return infix(1, "-", as_degree(upright, x, inputs))
            case "Bell", (centre, width, slope):
                distance = call("abs", infix(infix(x, "-", centre), "/", width))
                return infix(1, "/", infix(1, "+", infix(distance, "^", infix(2, "*", slope))))
            case "Sigmoid", (centre, slope):
                bent = call("tanh", infix(slope, "*", infix(x, "-", centre), "/", 2))
                return infix(infix(1, "+", bent), "/", 2)
            case "Triangle" | "Trapezoid", corners:
                return _polyline(x, corners, _HEIGHTS["tri" if len(corners) == 3 else "trap"])
            case "Discrete", numbers if not any(isinstance(m, str) for m in numbers[1::2]):
                return _polyline(x, numbers[::2], [float(m) for m in numbers[1::2]])
    message = f"a variable cannot stand for this number of '{term.name}'"
    raise refusal(term.span, message, "write a number in its place")


def _polyline(x: str, places: Sequence[float | str], heights: Sequence[float]) -> tree.Expression:
    """The first height, and each later step for as far as `x` has come along it."""
    parts: list[Any] = [heights[0]]
    for (left, before), (right, after) in pairwise(zip(places, heights, strict=True)):
        # Measured from the upper end, so that the membership on a vertical edge is the higher.
        width = call("max", infix(right, "-", left), 1e-100)
        share = infix(infix(x, "-", right if after > before else left), "/", width)
        step: Any = call(
            "min", 1, call("max", 0, infix(1, "+", share) if after > before else share)
        )
        if after != before:
            size = abs(after - before)
            parts += ["+" if after > before else "-", step if size == 1 else infix(size, "*", step)]
    parts = parts[2:] if parts[:2] == [0, "+"] else parts
    return infix(*parts) if parts[1:] else term_of(parts[0])


def universe(found: Set) -> tuple[float, float]:
    """The stretch that a set is taken to span, in a variable that has no range."""
    if found.form == "points":
        return found.numbers[0], found.numbers[-2]
    if found.form in ("gauss", "gauss2"):
        return found.numbers[0] - 4 * found.numbers[1], found.numbers[-2] + 4 * found.numbers[-1]
    if found.form.startswith("sigmoid"):
        pairs = zip(found.numbers[::2], found.numbers[1::2], strict=True)
        ends = [centre + side * 9 / slope for centre, slope in pairs for side in (-1, 1)]
    elif found.form in ("bell", "spike"):
        ends = list(found.shape.cut(arithmetic, 0.001)[0])
    else:
        ends = found.shape.landmarks()
    return min(ends), max(ends)
