"""The shapes, hedges, operators, functions and defuzzifiers that other tools' systems need."""

import math
import random

import numpy as np
import pytest

import rulelang
from rulelang.base import arithmetic
from rulelang.fuzzy.operators import CHOICES


def sigmoid(x, centre, slope):
    return (1 + np.tanh(slope * (x - centre) / 2)) / 2


def s_curve(x, a, b):
    t = np.clip((x - a) / (b - a), 0, 1)
    return np.where(t < 0.5, 2 * t**2, 1 - 2 * (1 - t) ** 2)


def half_gauss(distance, sd):
    return np.where(distance > 0, np.exp(-((distance / sd) ** 2) / 2), 1)


CURVES = {
    "smooth_up(2, 7)": lambda x: s_curve(x, 2, 7),
    "smooth_down(1, 4)": lambda x: 1 - s_curve(x, 1, 4),
    "smooth_trap(1, 3, 4, 9)": lambda x: s_curve(x, 1, 3) * (1 - s_curve(x, 4, 9)),
    "gauss2(3, 1, 5, 2)": lambda x: half_gauss(3 - x, 1) * half_gauss(x - 5, 2),
    "gauss2(6, 1, 4, 2)": lambda x: half_gauss(6 - x, 1) * half_gauss(x - 4, 2),
    "cosine(4, 6)": lambda x: (abs(x - 4) < 3) * (1 + np.cos(np.pi * (x - 4) / 3)) / 2,
    "spike(7, 5)": lambda x: np.exp(-2 * abs(x - 7)),
    "ellipse(3, 4)": lambda x: np.sqrt(np.maximum(4 - (x - 3) ** 2, 0)) / 2,
    "concave(6, 8)": lambda x: 2 / (10 - np.minimum(x, 8)),
    "concave(3, 2)": lambda x: 1 / (np.maximum(x, 2) - 1),
    "arc(5, 9)": lambda x: np.sqrt(16 - (9 - np.clip(x, 5, 9)) ** 2) / 4,
    "arc(5, 1)": lambda x: np.sqrt(16 - (np.clip(x, 1, 5) - 1) ** 2) / 4,
    "sigmoid_product(3, 2, 7, -5)": lambda x: sigmoid(x, 3, 2) * sigmoid(x, 7, -5),
    "sigmoid_product(3, 2, 7, 1)": lambda x: sigmoid(x, 3, 2) * sigmoid(x, 7, 1),
    "sigmoid_difference(2, 1, 3, 5)": lambda x: abs(sigmoid(x, 2, 1) - sigmoid(x, 3, 5)),
    "extremely tri(0, 2, 8)": lambda x: np.interp(x, [0, 2, 8], [0, 1, 0]) ** 3,
    "intensely up(3, 6)": lambda x: s_curve(x, 3, 6),
    "vaguely smooth_up(3, 6)": lambda x: np.interp(x, [3, 6], [0, 1]),
    "not cosine(5, 20)": lambda x: (1 - np.cos(np.pi * (x - 5) / 10)) / 2,
    "not sigmoid_product(3, 2, 7, -5)": lambda x: 1 - sigmoid(x, 3, 2) * sigmoid(x, 7, -5),
}
JOINS = {
    "sum": np.add,
    "probor": lambda a, b: a + b - a * b,
    "min": np.minimum,
    "max": np.maximum,
    "product": np.multiply,
    "bounded_difference": lambda a, b: np.maximum(a + b - 1, 0),
    "bounded_sum": lambda a, b: np.minimum(a + b, 1),
    "einstein_product": lambda a, b: a * b / (2 - (a + b - a * b)),
    "einstein_sum": lambda a, b: (a + b) / (1 + a * b),
    "hamacher_product": lambda a, b: a * b / np.where(a + b, a + b - a * b, 1),
    "hamacher_sum": lambda a, b: 1 - JOINS["hamacher_product"](1 - a, 1 - b),
    "drastic_product": lambda a, b: np.where(a == 1, b, np.where(b == 1, a, 0)),
    "drastic_sum": lambda a, b: np.where(a == 0, b, np.where(b == 0, a, 1)),
    "nilpotent_min": lambda a, b: np.minimum(a, b) * (a + b > 1),
    "nilpotent_max": lambda a, b: np.where(a + b < 1, np.maximum(a, b), 1),
}
DEGREE = "output y: number defuzzify=weighted_sum default=0"
GRID = (np.arange(40_000) + 0.5) / 4_000


def answers(text, **table):
    """The network's `y`, once the interpreter has agreed with it."""
    rules = rulelang.loads(text)
    table = {name: np.asarray(column, float) for name, column in table.items()}
    found = np.asarray(rules.compile().run(table)["y"], float)
    for row in range(0, len(found), 1 + len(found) // 8):
        value = rules.run({name: column[row] for name, column in table.items()})["y"]
        assert (math.nan if value is None else value) == pytest.approx(found[row], nan_ok=True)
    return found


@pytest.mark.parametrize("written", CURVES)
def test_membership(written):
    x = np.linspace(-2, 12, 141)
    found = answers(f"{DEGREE} if x is {written} then y := 1", x=x)
    assert found == pytest.approx(CURVES[written](x), abs=1e-7)


@pytest.mark.parametrize("written", CURVES)
def test_a_cut_is_where_the_membership_reaches_the_level(written):
    shape = rulelang.loads(f"output y: 0..10 if a then y := {written}").outputs["y"].rules[0]
    shape, heights = shape.conclusion.shape, CURVES[written](GRID)
    for level in (0.01, 0.3, 0.55, 0.9, 0.999):
        inside = np.any([(a <= GRID) & (b >= GRID) for a, b in shape.cut(np, level)], axis=0)
        assert (inside == (heights >= level))[abs(heights - level) > 1e-9].all()
    assert shape.peak(arithmetic, 0.0, 10.0) == pytest.approx(heights.max(), abs=1e-3)


@pytest.mark.parametrize("seed", range(32))
def test_defuzzifiers_against_sampling(seed):
    choose = random.Random(seed)
    sets = choose.sample(sorted(CURVES), 3)
    imply = choose.choice([name for name in JOINS if name in CHOICES["implication"]])
    join = choose.choice([name for name in JOINS if name in CHOICES["aggregation"]])
    imply, join = ("min", "max") if seed < 8 else (imply, join)
    if seed >= 24:
        imply, join = (
            choose.choice(["product", "einstein_product"]),
            choose.choice(["probor", "einstein_sum"]),
        )
    method = "bisector" if seed % 4 == 3 else "centroid"
    text = f"output y: 0..10 implication={imply} aggregation={join} defuzzify={method}\n"
    text += "".join(f"if h{i} is up(0, 1) then y := {each}\n" for i, each in enumerate(sets))
    strengths = np.array([[choose.choice([0, 1, choose.random()]) for _ in range(5)] for _ in sets])
    strengths[seed % 3] = np.linspace(0.5, 1, 5)
    found = answers(text, **{f"h{i}": each for i, each in enumerate(strengths)})
    joined = 0
    for each, heights in zip(sets, strengths, strict=True):
        joined = JOINS[join](joined, JOINS[imply](heights[:, None], CURVES[each](GRID)))
    if method == "centroid":
        assert found == pytest.approx(joined @ GRID / joined.sum(axis=1), abs=2e-5)
    else:
        before = (joined * (found[:, None] > GRID)).sum(axis=1) / joined.sum(axis=1)
        assert before == pytest.approx(0.5, abs=5e-4)


@pytest.mark.parametrize("written", [each for each in CURVES if not each.startswith("not")])
def test_the_mean_of_a_clipped_sets_maxima(written):
    text = f"output y: 0..10 defuzzify=mom if h is up(0, 1) then y := {written}"
    top = GRID[CURVES[written](GRID) >= 0.3]
    assert answers(text, h=[0.3]) == pytest.approx([top.mean()], abs=1e-3)


def test_maxima_under_an_implication_that_neither_clips_nor_scales():
    text = """output y: 0..10 defuzzify=lom implication=bounded_difference
    if a is up(0, 1) then y := tri(0, 2, 4)
    if b is up(0, 1) then y := points(6, 0, 8, 0.5, 10, 0)"""
    # The second set reaches 0.4 at most, and nothing at a strength of 0.4.
    found = answers(text, a=[0.42, 0.38, 0], b=[0.9, 0.9, 0.4])
    assert found == pytest.approx([2, 8, math.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("word", "name"), [(word, name) for word in ("and", "or") for name in CHOICES[word][3:]]
)
def test_operators(word, name):
    a, b = np.array(np.meshgrid(*[[0, 1e-9, 0.25, 0.5, 0.75, 1]] * 2)).reshape(2, -1)
    text = f"{DEGREE} {word}={name} if a is up(0, 1) {word} b is up(0, 1) then y := 1"
    assert answers(text, a=a, b=b) == pytest.approx(JOINS[name](a, b), abs=1e-12)


@pytest.mark.parametrize("function", ["tan", "tanh", "atan", "floor", "ceil"])
def test_functions(function):
    x = np.array([-1e200, -30, -2.5, -1, -1e-3, 0, 0.4, 1, 7.25, 1e9, math.nan])
    found = answers(f"output y = {function}(x)", x=x)
    expected = getattr(np, function.replace("atan", "arctan"))(x)
    assert found == pytest.approx(expected, rel=1e-12, abs=1e-15, nan_ok=True)


TSUKAMOTO = """output y: number defuzzify=tsukamoto {}
if a is up(0, 1) then y := up(10, 20)
if b is up(0, 1) then y := up(10, 20)
if c is up(0, 1) then y := sigmoid(0, -1)"""


def test_tsukamoto_places_each_rule_unless_told_to_join_them():
    table = {"a": [0.2, 0, 0], "b": [0.6, 0, 0], "c": [0.5, 0.2, 0]}
    expected = [(0.2 * 12 + 0.6 * 16) / 1.3, math.log(4), math.nan]
    assert answers(TSUKAMOTO.format(""), **table) == pytest.approx(expected, nan_ok=True)
    assert answers(TSUKAMOTO.format("aggregation=max"), **table)[0] == pytest.approx(9.6 / 1.1)


def test_a_sentinel_may_lie_outside_the_range():
    text = "output y: 1..5 sentinel=-1 if x is up(0, 1) then y := tri(1, 2, 3)"
    assert answers(text, x=[0, 1]) == pytest.approx([-1, 2])


def test_a_named_number_may_need_quotes():
    assert answers('output y: 0..9 {"a-b" = 4} if x is up(0, 1) then y := "a-b"', x=[1]) == [4]


def test_a_hedge_is_a_name_where_no_set_follows():
    rules = rulelang.loads(
        'if x = vaguely then y := extremely\nrule "a b": if z then y := intensely'
    )
    assert rules.run({"x": "vaguely", "z": False})["y"] == "extremely"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("output y: number defuzzify=tsukamoto if a then y := tri(0, 1, 2)", "only rise"),
        ("output y: number defuzzify=tsukamoto if a then y := not up(0, 1)", "only rise"),
        ("output y: number defuzzify=tsukamoto if a then y := 1 weight=1", "conclude sets"),
        ("output y: 0..1 defuzzify=weighted_sum if a then y := 1 weight=1", "outside 0..1"),
        ("output y: number defuzzify=weighted_sum if a then y := tri(0, 1, 2)", "numbers"),
        ("output y: 0..1 sentinel=5 if a then y := 1", "conclude sets"),
        ("output y: 0..1 sentinel=5 clamp=true if a then y := up(0, 1)", "no clamp"),
        ("output y: 0..1 sentinel=5 default=0 if a then y := up(0, 1)", "also has"),
        ("if x is arc(1, 1) then y", "must differ"),
        ("if x is gauss2(1, 1, 2, 0) then y", "above 0"),
        ("if x is sigmoid_product(1, 1, 2, 0) then y", "slope"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(rulelang.RuleError, match=message):
        rulelang.loads(text)


@pytest.mark.parametrize("seed", range(8))
def test_the_centroid_of_a_crowd_of_curves_needs_no_sweep(seed):
    draw = random.Random(seed)
    curves = {name: CURVES[name](GRID) for name in draw.sample(list(CURVES), 8)}
    for _ in range(8):
        mean, sd = round(draw.uniform(-2, 12), 2), round(draw.uniform(0.2, 3), 2)
        curves[f"gauss({mean}, {sd})"] = half_gauss(abs(GRID - mean), sd)
    text = "output y: 0..10\n" + "".join(
        f"if h{i} is up(0, 1) then y := {name}\n" for i, name in enumerate(curves)
    )
    strengths = np.array(
        [
            [draw.choice([0, 0, 1, 0.5, draw.random(), draw.random() ** 9]) * scale for _ in curves]
            for scale in (1, 1, 1, 0.3, 1e-2, 1e-6)
        ]
    )
    outlines = np.minimum(strengths[:, :, None], list(curves.values())).max(axis=1)
    found = answers(text, **{f"h{i}": each for i, each in enumerate(strengths.T)})
    assert found == pytest.approx(outlines @ GRID / outlines.sum(axis=1), abs=1e-5)
    assert all(unit.kind != "loop" for unit in rulelang.loads(text).circuit.graph.units)
