"""Every defuzzifier, on random sets, against independent quadrature."""

import os
import random
from fractions import Fraction
from functools import reduce
from itertools import combinations, pairwise

import numpy as np
import pytest

import rulelang
from rulelang.ir.operations import Op

from support.memberships import OPERATORS, hedged, membership

SEEDS = range(int(os.environ.get("RULELANG_SEEDS", "72")) // 3)
STRAIGHT = ("tri", "trap", "down", "up", "points")
CURVED = ("gauss", "bell", "sigmoid")


class System:
    """Sets on a range of width 100, each concluded with a strength that the case gives."""

    def __init__(self, seed, forms, hedges=("",), count=None, **options):
        self.random, self.options = random.Random(seed), options
        self.low = self.random.choice([0, -70, 1000])
        count = count or self.random.randint(1, 6)
        self.sets = [self.random_set(forms, hedges) for _ in range(count)]
        lines = [
            f"output y: {self.low}..{self.low + 100} "
            + " ".join(f"{k}={v}" for k, v in options.items())
        ]
        for i, (hedge, form, numbers) in enumerate(self.sets):
            lines.append(
                f"if h{i} is up(0, 1) then y := {hedge} {form}({', '.join(map(str, numbers))})"
            )
        self.text = "\n".join(lines)

    def random_set(self, forms, hedges):
        choose, form = self.random.choice, self.random.choice(forms)
        count = {"tri": 3, "trap": 4, "points": 5}.get(form, 2)
        while True:
            xs = sorted(self.low + 5 * self.random.randint(-1, 21) for _ in range(count))
            numbers = {
                "points": [n for x in xs for n in (x, choose([0, 0, 0.25, 0.5, 1]))],
                "gauss": [xs[0], choose([2, 7, 30])],
                "bell": [xs[0], choose([3, 15]), choose([0.7, 2, 5])],
                "sigmoid": [xs[0], choose([-1, -0.1, 0.05, 0.4])],
            }.get(form, xs)
            hedge = choose(hedges)
            degrees = membership(form, numbers, self.low + np.arange(0.5, 100))
            if min(degrees.max(), hedged(hedge, degrees).max()) > 0.05:
                return hedge, form, numbers

    def strengths(self):
        levels = [0, 0, 1, 0.5, 0.25, *(self.random.random() for _ in range(5))]
        strengths = [self.random.choice(levels) for _ in self.sets]
        return strengths if any(strengths) else self.strengths()

    def implied(self, strengths, x):
        imply = OPERATORS[self.options.get("implication", "min")]
        pairs = zip(strengths, self.sets, strict=True)
        return [
            imply(h, hedged(hedge, membership(form, numbers, x)))
            for h, (hedge, form, numbers) in pairs
        ]

    def joined(self, strengths, x):
        return reduce(OPERATORS[self.options.get("aggregation", "max")], self.implied(strengths, x))

    def answers(self, rows):
        """For each row of strengths, the interpreter's answer and the network's."""
        rules = rulelang.loads(self.text)
        table = {
            f"h{i}": np.array(column, float) for i, column in enumerate(zip(*rows, strict=True))
        }
        batch = rules.compile().run(table)["y"]
        return [
            (rules.run(dict(zip(table, row, strict=True)))["y"], y)
            for row, y in zip(rows, batch, strict=True)
        ]

    def straight_cells(self, strengths):
        """Cut at every vertex and at every crossing of any two lines, clipping heights included."""
        edges = set()
        for a, b in pairwise(range(self.low, self.low + 101, 5)):
            inner = np.array([a + 1.25, a + 3.75])
            lines = [
                hedged(hedge, membership(form, numbers, inner))
                for hedge, form, numbers in self.sets
            ]
            lines += [h * line for h, line in zip(strengths, lines, strict=True)] + [
                [h, h] for h in strengths
            ]
            for one, other in combinations(lines, 2):
                near, far = (Fraction(float(one[i])) - Fraction(float(other[i])) for i in (0, 1))
                if near != far and a < (x := a + 1.25 + 2.5 * float(near / (near - far))) < b:
                    edges.add(x)
            edges |= {a, b}
        return np.array(sorted(edges), float)

    def centroid(self, strengths, edges):
        nodes, weights = np.polynomial.legendre.leggauss(4)
        x = edges[:-1, None] + np.diff(edges)[:, None] * (nodes + 1) / 2
        mass = self.joined(strengths, x) * weights * np.diff(edges)[:, None]
        return self.low + (mass * (x - self.low)).sum() / mass.sum()

    def share_before(self, strengths, edges, place):
        def area(edges):
            nodes, weights = np.polynomial.legendre.leggauss(4)
            x = edges[:-1, None] + np.diff(edges)[:, None] * (nodes + 1) / 2
            return self.joined(strengths, x) @ weights @ np.diff(edges)

        return area(np.append(edges[edges < place], place)) / area(edges)


def operators(seed):
    choose = random.Random(seed).choice
    if seed % 2:
        return {}
    return {
        "implication": choose(["min", "product"]),
        "aggregation": choose(["max", "sum", "probor"]),
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_centroid_of_straight_sets_is_exact(seed):
    system = System(seed, STRAIGHT, ("", "", "", "not"), **operators(seed))
    rows = [system.strengths() for _ in range(6)]
    for strengths, answers in zip(rows, system.answers(rows), strict=True):
        expected = system.centroid(strengths, system.straight_cells(strengths))
        assert answers == pytest.approx((expected, expected), abs=1e-9 * 100, rel=0), system.text


@pytest.mark.parametrize("seed", SEEDS)
def test_centroid_under_operators_that_make_no_corners(seed):
    choose, is_straight = random.Random(seed).choice, seed % 2
    system = System(
        seed,
        STRAIGHT if is_straight else (*CURVED, "tri"),
        ("", "", "not", "" if is_straight else "very"),
        implication=choose(["product", "einstein_product"]),
        aggregation=choose(["probor", "probor", "einstein_sum", "sum"]),
    )
    lines = system.text.split("\n")
    for _ in range(choose([0, 3, 9])):  # More rules for the same sets.
        again = choose(range(len(system.sets)))
        lines.append(lines[1 + again].replace(f"h{again} ", f"h{len(system.sets)} "))
        system.sets.append(system.sets[again])
    system.text = "\n".join(lines)
    rows = [system.strengths() for _ in range(8)]
    rows.append([each * 1e-200 for each in rows[0]])
    for strengths, answers in zip(rows, system.answers(rows), strict=True):
        expected = system.centroid(strengths, system.low + np.linspace(0, 100, 2001))
        error = 1e-9 if is_straight else 1e-6
        assert answers == pytest.approx((expected,) * 2, abs=error * 100, rel=0), system.text


@pytest.mark.parametrize("scale", [1, 1e-200])
def test_scaled_neighbours_need_no_sweep(scale):
    system = System(0, ["tri"], implication="product")
    system.low = 0
    system.sets = [("", "down", [10, 45]), ("", "trap", [20, 40, 50, 80]), ("", "up", [60, 110])]
    system.text = "output y: 0..100 implication=product" + "".join(
        f" if h{i} is up(0, 1) then y := {form}{tuple(numbers)}"
        for i, (_, form, numbers) in enumerate(system.sets)
    )
    assert all(unit.kind is not Op.LOOP for unit in rulelang.loads(system.text).circuit.graph.units)
    for strengths in ([1, 1, 1], [0.9, 0.1, 0.5], [0, 0.3, 0.7], [0.2, 0, 0]):
        expected = system.centroid(strengths, system.straight_cells(strengths))
        (answers,) = system.answers([[h * scale for h in strengths]])
        assert answers == pytest.approx((expected, expected), abs=1e-8)


@pytest.mark.parametrize("implication", ["min", "product"])
def test_a_hundred_neighbours_need_no_sweep(implication):
    system = System(0, ["tri"], implication=implication)
    system.low, system.sets = 0, [("", "tri", [i - 1, i, i + 1]) for i in range(101)]
    system.text = f"output y: 0..100 implication={implication}" + "".join(
        f" if h{i} is up(0, 1) then y := tri({i - 1}, {i}, {i + 1})" for i in range(101)
    )
    assert all(unit.kind is not Op.LOOP for unit in rulelang.loads(system.text).circuit.graph.units)
    strengths = system.strengths()
    expected = system.centroid(strengths, np.linspace(0, 100, 20_001))
    assert system.answers([strengths])[0] == pytest.approx((expected, expected), abs=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
def test_bisector_of_straight_sets_is_exact(seed):
    system = System(seed, STRAIGHT, ("", "", "", "not"), defuzzify="bisector", **operators(seed))
    rows = [system.strengths() for _ in range(4)]
    for strengths, (one, of_many) in zip(rows, system.answers(rows), strict=True):
        share = system.share_before(strengths, system.straight_cells(strengths), of_many)
        assert share == pytest.approx(0.5, abs=1e-9), system.text
        assert one == pytest.approx(of_many, abs=1e-6), system.text


@pytest.mark.parametrize("options", ["", "implication=product", "aggregation=probor"])
@pytest.mark.parametrize("shapes", ["tri(10,15,20) tri(70,75,80)", "cosine(15,10) cosine(75,10)"])
@pytest.mark.parametrize("strength", [1, 0.3, 1e-30])
def test_a_bisector_between_two_equal_humps_is_midway(options, shapes, strength):
    text = f"output y: 0..100 defuzzify=bisector {options}"
    text += "".join(f" if h is up(0, 1) then y := {each}" for each in shapes.split())
    rules = rulelang.loads(text)
    assert rules.run({"h": strength})["y"] == pytest.approx(45, abs=0.05)
    assert rules.compile().run({"h": [strength]})["y"] == pytest.approx([45], abs=0.05)


@pytest.mark.parametrize("method", ["centroid", "bisector"])
@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 10])
def test_a_tangle_of_sets_at_any_strength(seed, method):
    options = {"implication": ["min", "min", "product"][seed % 3], "defuzzify": method}
    system = System(seed, CURVED + STRAIGHT, ("", "", "", "very"), count=24, **options)
    edges = system.low + np.linspace(0, 100, 20_001)
    rows = [[system.random.random() ** power for _ in system.sets] for power in (1, 30)]
    rows.append([h * 1e-40 * (system.random.random() < 0.3) for h in rows[0]])
    rows[-1][0] = 1e-41
    for strengths, answers in zip(rows, system.answers(rows), strict=True):
        assert answers[0] == pytest.approx(answers[1], abs=1e-6)
        if method == "centroid":
            assert answers[0] == pytest.approx(system.centroid(strengths, edges), abs=1e-4)
        else:
            assert system.share_before(strengths, edges, answers[0]) == pytest.approx(0.5, abs=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_centroid_of_curved_sets_is_within_a_millionth(seed):
    system = System(
        seed, CURVED * 2 + STRAIGHT, ("", "", "", "very", "somewhat", "not"), **operators(seed)
    )
    rows = [system.strengths() for _ in range(3)]
    rows.append([h * 1e-5 for h in rows[0]])
    for strengths, answers in zip(rows, system.answers(rows), strict=True):
        expected = system.centroid(strengths, system.low + np.linspace(0, 100, 20_001))
        assert answers == pytest.approx((expected, expected), abs=1e-6 * 100, rel=0), system.text


@pytest.mark.parametrize("implication", ["product", "hamacher_product"])
def test_two_sets_that_cross_where_both_are_nearly_level(implication):
    system = System(0, ["gauss"])
    system.options = {"implication": implication}
    system.low, system.sets = 0, [("", "sigmoid", [75, -1]), ("", "sigmoid", [40, 0.4])]
    system.text = f"""output y: 0..100 implication={implication}
        if h0 is up(0, 1) then y := sigmoid(75, -1)  if h1 is up(0, 1) then y := sigmoid(40, 0.4)"""
    expected = system.centroid([1, 1], np.linspace(0, 100, 5001))
    assert system.answers([[1, 1]])[0] == pytest.approx((expected, expected), abs=1e-4)


@pytest.mark.parametrize("scale", [1e-12, 1e-80, 1e-250])
def test_faint_gaussians_keep_their_accuracy(scale):
    system = System(0, ["gauss"])
    system.low, system.sets = 0, [("", "gauss", [20, 1]), ("", "gauss", [55, 2])]
    system.text = """output y: 0..100
        if h0 is up(0, 1) then y := gauss(20, 1)  if h1 is up(0, 1) then y := gauss(55, 2)"""
    strengths = [scale, 0.3 * scale]
    expected = system.centroid(strengths, np.linspace(0, 100, 50_001))
    assert system.answers([strengths])[0] == pytest.approx((expected, expected), abs=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_bisector_halves_the_area(seed):
    system = System(seed, STRAIGHT + CURVED, defuzzify="bisector", **operators(seed))
    rows = [system.strengths() for _ in range(3)]
    edges = system.low + np.linspace(0, 100, 100_001)
    for strengths, answers in zip(rows, system.answers(rows), strict=True):
        reached = np.append(0, system.joined(strengths, (edges[1:] + edges[:-1]) / 2).cumsum())
        assert np.interp(answers, edges, reached / reached[-1]) == pytest.approx(0.5, abs=1e-6), (
            system.text
        )


@pytest.mark.parametrize("method", ["mom", "som", "lom"])
@pytest.mark.parametrize("seed", SEEDS)
def test_maxima_of_straight_sets(seed, method):
    system = System(seed, STRAIGHT[: 4 + seed % 2], defuzzify=method, **operators(seed // 2))
    rows = [system.strengths() for _ in range(4)]
    for strengths, answers in zip(rows, system.answers(rows), strict=True):
        if system.options.get("aggregation") == "probor":
            x = system.low + np.linspace(0, 100, 20_001)
            nearby = system.joined(strengths, np.add.outer([-1e-6, 0, 1e-6], answers)).max(axis=0)
            assert method == "mom" or min(nearby) > system.joined(strengths, x).max() - 1e-5, (
                system.text
            )
            continue
        edges = np.unique(system.straight_cells(strengths).round(11))
        middles = (edges[1:] + edges[:-1]) / 2
        top = system.joined(strengths, edges).max() * (1 - 1e-10)
        peaks, flat = (
            edges[system.joined(strengths, edges) >= top],
            system.joined(strengths, middles) >= top,
        )
        mean = (
            np.average(middles[flat], weights=np.diff(edges)[flat]) if flat.any() else peaks.mean()
        )
        expected = {"mom": mean, "som": peaks.min(), "lom": peaks.max()}[method]
        assert answers == pytest.approx((expected, expected), abs=1e-6), (system.text, strengths)


@pytest.mark.parametrize("aggregation", ["max", "sum", "bounded_sum"])
@pytest.mark.parametrize("seed", SEEDS[::4])
def test_maxima_of_curved_sets(seed, aggregation):
    options = {"implication": ["min", "product"][seed // 4 % 2], "aggregation": aggregation}
    systems = [
        System(seed, ["gauss"], count=4, defuzzify=method, **options)
        for method in ("som", "mom", "lom")
    ]
    rows = [[systems[0].random.uniform(0.3, 1) for _ in range(4)] for _ in range(2)]
    x = systems[0].low + np.linspace(0, 100, 200_001)
    for strengths, *answers in zip(rows, *(each.answers(rows) for each in systems), strict=True):
        heights = systems[0].joined(strengths, x)
        tops = x[heights >= heights.max() * (1 - 1e-12)]
        expected = np.repeat([tops.min(), tops.mean(), tops.max()], 2)
        assert np.ravel(answers) == pytest.approx(expected, abs=5e-3), (systems[0].text, strengths)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_centroid_under_the_further_operators(seed):
    choose = random.Random(seed).choice
    system = System(
        seed,
        STRAIGHT + CURVED,
        implication=choose(["min", "bounded_difference", "einstein_product", "hamacher_product"]),
        aggregation=choose(["max", "bounded_sum", "einstein_sum"]),
    )
    rows = [[1.0, *system.strengths()[1:]] for _ in range(2)]
    for strengths, answers in zip(rows, system.answers(rows), strict=True):
        expected = system.centroid(strengths, system.low + np.linspace(0, 100, 20_001))
        assert answers == pytest.approx((expected, expected), abs=1e-4, rel=0), system.text


@pytest.mark.parametrize("seed", SEEDS[::5])
def test_a_crowd_of_sets(seed):
    """Under an implication with no closed form, so that the sweep has to pick those that show."""
    options = {
        "implication": "hamacher_product",
        "aggregation": ["max", "bounded_sum"][seed % 3 // 2],
    }
    system = System(seed, CURVED + STRAIGHT, ("", "", "not"), count=40, **options)
    rows = [[system.random.random() ** 4 for _ in system.sets], system.strengths()]
    for strengths, answers in zip(rows, system.answers(rows), strict=True):
        expected = system.centroid(strengths, system.low + np.linspace(0, 100, 10_001))
        assert answers == pytest.approx((expected, expected), abs=1e-4, rel=0), system.text
