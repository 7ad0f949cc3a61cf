"""Arithmetic on amounts, against exact fractions, in every back end."""

import math
import operator
import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import rulelang

AMOUNTS = [
    "19.99",
    "0.07",
    "100.30",
    "100.10",
    "0.2",
    "1.19",
    "556.31",
    "12",
    "0.35",
    "68000000.05",
]
STEPS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


class TooLong(Exception):
    pass


def formula(draw, depth):
    if not depth or draw.random() < 0.2:
        return draw.choice(["a", "b", "c", "a", "b", "c", *draw.sample(AMOUNTS, 2), "4", "100"])
    return draw.choice("++--**/"), formula(draw, depth - 1), formula(draw, depth - 1)


def text(node):
    return node if isinstance(node, str) else f"({text(node[1])} {node[0]} {text(node[2])})"


def exactly(node, case):
    """Raises TooLong if a step has more than 14 digits."""
    if isinstance(node, str):
        return Fraction(case.get(node, node))
    sign, a, b = node[0], exactly(node[1], case), exactly(node[2], case)
    if sign == "/" and not b:
        raise TooLong
    result = STEPS[sign](a, b)
    size = max(abs(a), abs(b), abs(result)) if sign in "+-" else abs(result)
    places = min(13 - math.floor(math.log10(size or 1)), 22)
    if size > 2**51 or (result * Fraction(10) ** places).denominator != 1:
        raise TooLong
    return result


def amount(draw):
    if draw.random() < 0.3:
        return draw.choice(AMOUNTS)
    return str(
        Decimal(draw.randrange(-999, 10 ** draw.randint(2, 8))).scaleb(-draw.choice([1, 2, 2]))
    )


def by_onnx(rules, table):
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(rules.to_onnx(values_only=True))
    columns = session.run(None, {name: np.array(table[name]) for name in rules.inputs})
    return {each.name: c for each, c in zip(session.get_outputs(), columns, strict=True)}


def by_interpreter(rules, table):
    rows = zip(*table.values(), strict=True)
    results = [rules.run(dict(zip(table, row, strict=True))) for row in rows]
    return {name: [result[name] for result in results] for name in rules.outputs}


BACK_ENDS = [by_interpreter, lambda rules, table: rules.compile().run(table), by_onnx]


@pytest.mark.parametrize("run", BACK_ENDS, ids=["interpreter", "network", "onnx"])
@pytest.mark.parametrize("seed", range(4))
def test_generated_formulas_equal_fractions(seed, run):
    draw = random.Random(seed)
    formulas = [formula(draw, 3) for _ in range(25)]
    lines = [f"output y{i} = {text(each)}" for i, each in enumerate(formulas)]
    rules = rulelang.loads("input a: number input b: number input c: number\n" + "\n".join(lines))
    cases = [{name: amount(draw) for name in "abc"} for _ in range(200)]
    results = run(rules, {name: [float(case[name]) for case in cases] for name in "abc"})
    compared = 0
    for i, each in enumerate(formulas):
        for row, case in enumerate(cases):
            try:
                wanted = float(exactly(each, case))
            except TooLong:
                continue
            assert results[f"y{i}"][row] == wanted, (text(each), case)
            compared += 1
    assert compared > 1000


@pytest.mark.parametrize("run", BACK_ENDS, ids=["interpreter", "network", "onnx"])
def test_exactly_one_of_less_equal_and_greater_holds_and_it_is_the_true_one(run):
    draw = random.Random(7)
    rules = rulelang.loads(
        "output less = a * b < c  output equal = a * b = c  output more = a * b > c"
        " output back = a / b * b = a and a / 3 * 3 = a and sqrt(abs(a)) ^ 2 = abs(a)"
    )
    pairs = [(Decimal(amount(draw)), Decimal(draw.choice(AMOUNTS[:9]))) for _ in range(600)]
    # The third number is the product, or misses it by one in the fourteenth digit.
    nudges = [draw.choice([-1, 0, 1]) if a else 0 for a, _ in pairs]
    c = [
        a * b + Decimal(n).scaleb((a * b).adjusted() - 13)
        for (a, b), n in zip(pairs, nudges, strict=True)
    ]
    columns = zip("abc", [*zip(*pairs, strict=True), c], strict=True)
    results = run(rules, {name: list(map(float, each)) for name, each in columns})
    for name, nudge in (("less", 1), ("equal", 0), ("more", -1)):
        assert list(map(bool, results[name])) == [each == nudge for each in nudges]
    assert all(results["back"])


def test_whole_numbers_are_exact_to_the_last_that_a_float_holds():
    rules = rulelang.loads("output next = n + 1  output same = n + 1 = m  output back = m - n")
    for n in (2**53 - 2, 4000123412341234, 999999999999999):
        assert dict(rules.run({"n": n, "m": n + 2})) == {"next": n + 1, "same": False, "back": 2}


def test_a_sum_is_the_same_in_any_order():
    draw = random.Random(3)
    for _ in range(20):
        amounts = [amount(draw) for _ in range(12)]
        written = " ".join(f"if on then fee := {each}" for each in dict.fromkeys(amounts))
        scaled = " ".join(f"if on then tax := {each} * rate" for each in dict.fromkeys(amounts))
        rules = rulelang.loads(
            f"output fee: number collect=sum output tax: number collect=sum {written} {scaled}"
        )
        total = sum(map(Fraction, set(amounts)))
        wanted = {"fee": float(total), "tax": float(total * Fraction("0.07"))}
        assert dict(rules.run({"on": True, "rate": 0.07})) == wanted


def test_beliefs_and_centroids_equal_their_exact_values():
    rules = rulelang.loads("""
        output kind: {a, b, c}
        if seen then kind := a p=0.5
        output power: -10..10
        if load is up(0, 1) then power := tri(-1, 0, 2)
        test "thirds" given load = 1 expect probability(kind = a) * 3 = 1 and power = 1 / 3
        test "all" expect probability(kind = a) + probability(kind = b) + probability(kind = c) = 1
        test "no more" given load = 1 expect not (power > 1 / 3 or power < 1 / 3)
    """)
    assert [each.passed for each in rulelang.run_tests(rules)] == [True] * 3


def test_a_printed_result_passes_as_expected_and_a_cent_more_does_not(tmp_path):
    rules = rulelang.loads("output share = sales / 7  output fee = sales - 0.02")
    result = rules.run({"sales": 68000000})
    share, fee = (result.describe(name).partition(" = ")[2] for name in ("share", "fee"))
    (tmp_path / "t.csv").write_text(
        f"sales,share,fee\n68000000,{share},{fee}\n68000000,{share},67999999.99\n"
    )
    assert [each.passed for each in rulelang.run_suite(rules, [tmp_path / "t.csv"])] == [
        True,
        False,
    ]
    loosely = rulelang.run_suite(rules, [tmp_path / "t.csv"], tolerance=0.01)
    assert [each.passed for each in loosely] == [True, True]
