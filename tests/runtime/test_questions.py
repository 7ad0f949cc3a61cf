import random

import pytest

import rulelang

from support.cases import SHARED, approximately, needs_shared
from support.generated import Model


def consulted(rules, goal, full):
    """The answers that a consultation asks for."""
    case = {}
    while name := rules.run(case).next_question(goal):
        assert name not in case
        case[name] = full.get(name)
    return case


@needs_shared
def test_loan_asks_few_and_cheap_questions():
    rules, draw = rulelang.load(SHARED / "cases" / "loan.rules"), random.Random(0)
    ranges = {
        "age": (16, 80),
        "years": (0, 15),
        "income": (12_000, 180_000),
        "debt": (0, 50_000),
        "amount": (2_000, 300_000),
        "collateral": (20_000, 600_000),
        "score": (450, 850),
        "defaults": (0, 2),
    }
    asked = []
    for _ in range(400):
        full = {name: draw.randint(*ends) for name, ends in ranges.items()}
        full["job"] = draw.choice(rules.inputs["job"].domain.values)
        case = consulted(rules, "decision", full)
        assert rules.run(case)["decision"] == rules.run(full)["decision"]
        asked += case
    assert len(asked) / 400 <= 5.2
    assert sum(rules.inputs[name].cost for name in asked) / 400 <= 9.5


@pytest.mark.parametrize("seed", range(60))
def test_a_consultation_ends_as_the_full_case_does(seed):
    model = Model(seed)
    rules = rulelang.loads(model.text)
    for goal, output in rules.outputs.items():
        for gaps in (0, 0.2):
            full = model.case(gaps)
            ending, expected = rules.run(consulted(rules, goal, full)), rules.run(full)
            if "confidence" not in output.options:
                assert ending.status(goal) == expected.status(goal), model.text
                assert ending[goal] == approximately(expected[goal], 1e-8), model.text


@pytest.mark.parametrize(
    ("text", "case", "best"),
    [
        ("input a: bool cost=9  input b: bool  if a or b then y", {}, "b"),
        ("if gate and (a or b or c) then y", {}, "gate"),
        ("if a and b then y", {"a": None}, "b"),
        ("if a then y := 1  if b then y := 2  if c > 0 then y := c", {"a": True, "b": True}, None),
        ("output y: bool or=probor  if a is up(0, 1) or b is up(0, 1) then y", {"a": 1}, None),
        ("if a then y := 1  if b is unknown then y := 1 else y := 2", {"a": True}, "b"),
        ("if a + b > 1 then y", {"a": None}, None),
        ("input a: 0..9 default=1  if a > 5 then y", {}, "a"),
        ("if weak then y p=0.55  if strong then y p=0.95", {}, "strong"),
        (
            "input weak: bool  input strong: bool cost=500"
            " if weak then y p=0.6  if strong then y p=0.95",
            {},
            "weak",
        ),
        # Only a rare answer can move a belief far one way and hardly at all the other.
        (
            "if rare then y p=0.99  if not rare then y p=0.499"
            " if usual then y p=0.7  if not usual then y p=0.3",
            {},
            "usual",
        ),
        ("if a and b then y p=0.99  if c then y p=0.501", {"b": True}, "a"),
        ("input y: bool  input a: bool  if a then y p=0.9", {"a": True}, None),
        (
            "if gate and (" + " or ".join(f"a{i} and b{i}" for i in range(20)) + ") then y",
            {},
            "gate",
        ),
    ],
)
def test_the_best_question(text, case, best):
    assert rulelang.loads(text).run(case).next_question("y") == best


def test_the_items_of_a_list_are_asked_in_their_order():
    rules = rulelang.loads("""input debts: list  input debts.kind: {card, car}
        input debts.balance: 0..1e6  output owed = sum(debts.balance where debts.kind = card)""")
    case, asked = {"count(debts)": 3}, []
    while name := rules.run(case).next_question("owed"):
        asked.append(name.partition(".")[0])
        case[name] = "card" if name.endswith("kind") else 19.99
    assert asked == [f"debts[{i}]" for i in (1, 1, 2, 2, 3, 3)]
