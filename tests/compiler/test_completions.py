"""A belief lies among those that its missing inputs could lead to."""

import math
import random
import statistics
from itertools import product

import pytest

import rulelang

from support.cases import as_table


def belief(text, **case):
    rules = rulelang.loads(text)
    single = rules.run(case).probabilities("y")[True]
    assert rules.compile().probabilities(as_table(rules, [case]), "y")[True][0] == single
    return single


@pytest.mark.parametrize("parents", [2, 3, 7])
def test_a_table_of_probabilities_is_averaged_over_its_unseen_parents(parents):
    draw, names = random.Random(parents), [f"x{i}" for i in range(parents)]
    rates = {name: draw.choice([0.07, 0.35, 0.8]) for name in names}
    table = {row: draw.randint(31, 99) / 100 for row in product((True, False), repeat=parents)}
    lines = ["prior y p=0.17", *(f"rate {name} p={rate}" for name, rate in rates.items())]
    for row, p in table.items():
        tests = (name if true else f"not {name}" for name, true in zip(names, row, strict=True))
        lines.append(f"if {' and '.join(tests)} then y p={p}")
    rules = rulelang.loads("\n".join(lines))
    for _ in range(15):
        case = {name: draw.random() < 0.5 for name in names if draw.random() < 0.5}
        chances = rates | {name: float(true) for name, true in case.items()}
        wanted = sum(
            p * math.prod(c if t else 1 - c for c, t in zip(chances.values(), row, strict=True))
            for row, p in table.items()
        )
        assert rules.run(case).probabilities("y")[True] == pytest.approx(wanted, abs=1e-12)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("if a then y p=0.9 else y p=0.7", 0.8),
        ("if a then y p=0.9  if not a then y p=0.6  prior a p=0.3", 0.69),
        ("if a then y p=0.9  if not a then y p=0.3", 0.5),
        ("if a then y p=0.9", 0.5),
        ("if a then y p=1  if not a then y p=0.6", 0.8),
        ("if age > 65 then y p=0.9  if age <= 65 then y p=0.7  rate age > 65 p=0.2", 0.74),
        ("input k: {s, m, l}  if k = s then y p=0.6  if k != s then y p=0.9", 0.8),
        ("input k: {s, m, l}  if k = s then y p=0.6 else y p=0.9  rate k = s p=0.5", 0.75),
        ("input k: {s, m, l}  if k = s then y p=0.6  if k = m then y p=0.9", 0.5),
        ("input k: {s, ...}  if k = s then y p=0.6  if k != s then y p=0.9", 0.5),
        ("input a: bool input b: bool  if b then a  if a then y p=0.9 else y p=0.7", 0.5),
    ],
)
def test_when_a_belief_is_moved_to_the_mean(text, wanted):
    assert belief(text) == wanted


def test_separate_inputs_count_as_independent():
    odds = [a * b for a in (9, 4) for b in (4, 7 / 3)]
    text = "if a then y p=0.9 else y p=0.8  if b then y p=0.8 else y p=0.7"
    assert belief(text) == pytest.approx(sum(each / (1 + each) for each in odds) / 4)


@pytest.mark.parametrize("count", [3, 12])
def test_each_missing_input_has_the_belief_between_its_values(count):
    draw, ps = random.Random(count), (0.2, 0.45, 0.55, 0.6, 0.7)
    lines = [f"if x{i} then y p={draw.choice(ps)} else y p={draw.choice(ps)}" for i in range(count)]
    rules = rulelang.loads("\n".join(lines))
    for _ in range(8):
        case = {name: draw.random() < 0.5 for name in rules.inputs if draw.random() < 0.4}
        for name in rules.inputs.keys() - case.keys():
            now, *ends = (
                rules.run(case | {name: each}).probabilities("y")[True]
                for each in (None, True, False)
            )
            # Past a few inputs each is averaged apart from the others, which is nearly the same.
            slack = 1e-12 if count == 3 else 2e-3
            assert min(ends) - slack <= now <= max(ends) + slack


def test_the_result_and_its_explanation_say_what_is_missing():
    result = rulelang.loads("if a then y p=0.9 else y p=0.7").run({})
    assert result.describe("y") == "y = true (p=0.8) (missing: a)"
    assert "the mean over the values that a missing input could have" in result.explain("y")


def test_a_name_with_only_a_prior_is_an_input():
    rules = rulelang.loads("prior rain p=0.3  if rain then y p=0.9  if not rain then y p=0.1")
    assert rulelang.review(rules) == []
    assert rules.run({"rain": True}).probabilities("y")[True] == 0.9


@pytest.mark.parametrize("seed", range(12))
def test_a_belief_lies_among_the_rows_that_an_unknown_total_can_reach(seed):
    draw = random.Random(seed)
    points = {name: draw.choice([1, 2, 3, 5, -2]) for name in "abcde"}
    least, most = (sum(pick(0, each) for each in points.values()) for pick in (min, max))
    starts = sorted({least, *draw.sample(range(least, most + 1), 4)})
    rows = {
        range(start, stop): draw.randint(3, 97) / 100
        for start, stop in zip(starts, [*starts[1:], most + 1], strict=True)
    }
    lines = ["var points: number collect=sum  prior y p=0.45  let total = points + 0"]
    lines += [f"if {name} then points := {each}" for name, each in points.items()]
    subject = draw.choice(["points", "total"])
    lines += [f"if {subject} in {row[0]}..{row[-1]} then y p={p}" for row, p in rows.items()]
    for _ in range(8):
        case = {name: draw.random() < 0.5 for name in points if draw.random() < 0.6}
        totals = [
            sum(points[name] * holds for name, holds in zip(points, each, strict=True))
            for each in product(*([case[n]] if n in case else [False, True] for n in points))
        ]
        reached = [p for row, p in rows.items() if row[0] <= max(totals) and min(totals) <= row[-1]]
        wanted = 0.45 if min(reached) <= 0.45 <= max(reached) else statistics.mean(reached)
        assert belief("\n".join(lines), **case) == pytest.approx(wanted, abs=1e-12)


CARD = """var points: number collect=sum  prior y p=0.2
    if young then points := 4  if late then points := 3  if new then points := 1"""


@pytest.mark.parametrize(
    ("rows", "wanted"),
    [
        ("if points < 4 then y p=0.1 else if points < 7 then y p=0.5 else y p=0.9", 0.7),
        ("let high = points >= 7  if high then y p=0.9  if not high then y p=0.6", 0.75),
        ("if points in 0..4 then y p=0.5  if points >= 7 then y p=0.9", 0.2),
        ("if points >= 7 then y p=0.9", 0.2),
        ("if points / 8 < 0.6 then y p=0.5 else y p=0.7", 0.6),
    ],
)
def test_when_a_belief_on_a_total_is_moved(rows, wanted):
    assert belief(f"{CARD}  {rows}", young=True) == wanted


def test_a_belief_on_a_count_of_items():
    text = """input visits: list of 0..500  prior y p=0.1  let dear = count(visits > 99.5)
        if dear = 0 then y p=0.05  if dear = 1 then y p=0.3  if dear >= 2 then y p=0.6"""
    assert belief(text, visits=[250, None, 19.99]) == 0.45


def test_no_question_is_asked_once_the_row_is_settled():
    rules = rulelang.loads(f"{CARD}  if points < 4 then y p=0.1 else y p=0.9")
    assert rules.run({"late": True}).next_question("y")
    assert rules.run({"young": True}).next_question("y") is None
