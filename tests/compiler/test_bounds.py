"""What is known of an unknown total, against trying every completion."""

import random
from itertools import product

import pytest

import rulelang

from support.cases import as_table

ANSWERS = {"a": (False, True), "b": (False, True), "size": ("s", "m", "l"), "n": (0, 2.5, 5, 9.99)}
INPUTS = "input a: bool  input b: bool  input size: {s, m, l}  input n: 0..9.99\n"
# Each part reads an input of its own, so that the bounds of their total are reached.
SURE_PARTS = {
    "a": ["var pa: number collect=sum  if a then pa := {}", "if a then pa := {} else pa := {}"],
    "b": [
        "var pb: number default={}  if b then pb := {}",
        "if b then pb := {}  if not b then pb := {}",
    ],
    "size": ["if size = s then ps := {}  if size in {{m, l}} then ps := {}"],
    "n": [
        "let pn = n * {}",
        "let pn = min(n, {})",
        "if n < 5 then pn := {}  if n >= 5 then pn := {}",
    ],
}
UNSURE_PARTS = [
    "if n < 5 then pn := {}  if n > 5 then pn := {}",
    "if n <= 5 then pn := {}  if n >= 5 then pn := 0.01",
    "let pn = {} / n",
]


def total_test(draw, last_parts):
    amounts = [draw.choice([0.1, 0.2, 1.15, 3, -2, -0.3]) for _ in range(8)]
    forms = [draw.choice(each) for each in (SURE_PARTS | {"n": last_parts}).values()]
    parts = [form.format(*amounts[2 * i :]) for i, form in enumerate(forms)]
    total = draw.choice(
        ["pa + pb - ps + pn", "max(pa, pb) + 2 * ps - pn / 4", "-(pa + pb + ps + pn)"]
    )
    test = f"{draw.choice(['<', '<=', '>', '>='])} {draw.choice([-3, -0.3, 0.3, 1.45, 4])}"
    return INPUTS + "\n".join([*parts, f"var total = {total}", f"output hit = total {test}"])


def outcomes(rules, case):
    absent = [name for name in ANSWERS if name not in case]
    fillings = product(*(ANSWERS[name] for name in absent))
    return {rules.run(case | dict(zip(absent, each, strict=True)))["hit"] for each in fillings}


def partial_cases(draw):
    return [
        {n: draw.choice(v) for n, v in ANSWERS.items() if draw.random() < 0.6} for _ in range(12)
    ]


@pytest.mark.parametrize("seed", range(25))
def test_a_test_is_decided_just_when_all_completions_agree(seed):
    draw = random.Random(seed)
    rules, cases = rulelang.loads(text := total_test(draw, SURE_PARTS["n"])), partial_cases(draw)
    column = rules.compile().run(as_table(rules, cases))["hit"]
    for case, in_table in zip(cases, column, strict=True):
        possible, result = outcomes(rules, case), rules.run(case)
        wanted = possible.pop() if len(possible) == 1 else None
        assert result["hit"] is in_table is wanted, (case, text)
        assert (result.next_question("hit") is None) == (wanted is not None)


@pytest.mark.parametrize("seed", range(12))
def test_a_part_that_could_end_with_no_value_has_no_bounds(seed):
    draw = random.Random(seed)
    rules = rulelang.loads(text := total_test(draw, UNSURE_PARTS))
    for case in partial_cases(draw):
        if (decided := rules.run(case)["hit"]) is not None:
            assert outcomes(rules, case) == {decided}, (case, text)


def test_a_settled_total_inside_an_open_rule_is_not_asked_about():
    rules = rulelang.loads("""
        var points: number collect=sum
        if a then points := 3  if b then points := 2  if c then points := 1
        output refer = points >= 3 and adult
    """)
    result = rules.run({"a": True})
    assert (result.missing("refer"), result.next_question("refer")) == (["adult"], "adult")
    assert "points will be at least 3 and at most 6" in result.explain("refer", full=True)


def test_news2_at_17_points_is_high_whatever_is_missing():
    case = {"resp": 30, "spo2": 85, "on_oxygen": True, "systolic": 80, "pulse": 140}
    result = rulelang.loads('use "std/news2"').run(case | {"consciousness": "unresponsive"})
    assert (result["risk"], result["score"]) == ("high", None)
    assert (result.missing("risk"), result.next_question("risk")) == ([], None)


def test_a_default_that_could_still_undo_the_bounds_is_asked_about():
    rules = rulelang.loads("""
        input a: bool  input b: bool  input waived: bool default=false
        var points: number collect=sum
        if a then points := 3  if b then points := 2  if waived then points := -9
        output refer = points >= 3
    """)
    result = rules.run({"a": True})
    assert result["refer"] is True and "waived" in result.missing("refer")


def test_a_long_chain_of_totals_needs_no_recursion():
    chain = "".join(f"let s{i + 1} = s{i} + 0.01\n" for i in range(3000))
    rules = rulelang.loads(f"input s0: 0..5\n{chain}output big = s3000 >= 30")
    assert rules.run({})["big"] is True
