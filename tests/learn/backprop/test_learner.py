import csv
from itertools import product

import numpy as np
import pytest

import rulelang
from rulelang import learn
from rulelang.errors import RulelangError
from rulelang.learn.backprop.conditions import decisions_of, inputs_of
from rulelang.learn.backprop.hardening import Steps
from rulelang.learn.backprop.training import Stack
from rulelang.learn.backprop.wording import Wording
from rulelang.learn.examples import examples_of
from rulelang.learn.writing import rule_base
from rulelang.scoring import score

from support.cases import SHARED, needs_shared


def mixed_table(rows, seed=0, noise=0):
    random = np.random.default_rng(seed)
    dose, colour = random.integers(0, 10, rows), random.choice(["red", "if", "dose", "a b"], rows)
    smoker, blank = random.random(rows) < 0.5, random.random(rows) < 0.15
    high = (dose >= 6) & ~blank
    return {
        "dose": np.where(blank, np.nan, dose),
        "pattern1": colour.tolist(),
        "smoker?": smoker,
        "ward": random.choice(["east", "west", None], rows).tolist(),
        **{f"noise{i}": random.normal(size=rows) for i in range(noise)},
        "grade": np.where(high ^ smoker, "a", np.where(colour == "red", "b", "c")).tolist(),
        "alarm": high & (colour != "if"),
    }


def test_gradients_match_finite_differences():
    random = np.random.default_rng(0)
    for outputs in (1, 3):
        shaped = Stack.zeros(2, 5, 4, outputs)
        stack = shaped.like(random.normal(size=shaped.flat.shape))
        rows, wanted = random.normal(size=(7, 5)), random.integers(-1, 2, (outputs, 7))
        gradient = stack.like(np.zeros_like(stack.flat))
        stack.backward(rows, wanted, 0, gradient)
        for index, step in enumerate(1e-6 * np.eye(stack.flat.shape[1])):
            up, down = (
                (np.logaddexp(0, -wanted * stack.like(flat).forward(rows, 0)[2]) * abs(wanted))
                for flat in (stack.flat + step, stack.flat - step)
            )
            slopes = (up - down).sum(axis=(1, 2)) / len(rows) / 2e-6
            assert gradient.flat[:, index] == pytest.approx(slopes, abs=1e-7)


@pytest.mark.parametrize("seed", range(40))
def test_the_text_gives_the_answers_of_any_hardened_network(seed):
    table, random = mixed_table(200, seed), np.random.default_rng(seed)
    special = {"dose": [0, 5]} if seed % 3 == 0 else None
    data = examples_of(table, ["grade", "alarm"], special=special)
    inputs, decisions = inputs_of(data), decisions_of(data)
    stack = Stack.zeros(1, len(inputs.tests), 3, 3)
    stack.second[:] = 1
    steps = Steps(stack, 0, inputs.truth, decisions)
    shape = steps.weights.shape
    steps.weights[:] = random.integers(-3, 4, shape) * (random.random(shape) < 0.1 * (1 + seed % 5))
    steps.weights[:3, -3:] = 0
    if seed % 4 == 0:
        steps.weights[3] = np.eye(shape[1])[-1] * random.choice([-2, 2])
    steps.needed[:] = random.integers(-1, 3, 6)
    hidden = inputs.truth @ steps.weights[:3, :-3].T >= steps.needed[:3]
    fired = np.hstack([inputs.truth, hidden]) @ steps.weights[3:].T >= steps.needed[3:]

    rules = rule_base([], *Wording(steps, data, inputs, decisions).paragraphs({}, True))
    cells = {
        each.name: each.data if each.numeric else [(*each.values, None)[i] for i in each.data]
        for each in data.attributes
    }
    answers = rulelang.loads(rulelang.dumps(rules)).compile().run(cells)
    for target, chain, link in zip(data.targets, decisions.chains, decisions.links(), strict=True):
        first = np.column_stack([fired[:, link], np.ones(len(fired))]).argmax(axis=1)
        assert list(answers[target.name]) == [target.values[chain[i]] for i in first]


def test_several_targets_and_classes_among_noise_and_empty_cells():
    remarks, shares = [], []
    rules = learn.bp(
        mixed_table(900, noise=20),
        ["grade", "alarm"],
        remark=remarks.append,
        progress=shares.append,
    )
    outputs = score(rules, mixed_table(500, seed=1, noise=20))["outputs"]
    assert min(each["accuracy"] for each in outputs.values()) > 0.98
    assert not any(name.startswith("noise") for name in rules.inputs)
    assert sum("before hardening" in remark for remark in remarks) == 2
    assert shares == sorted(shares) and shares[-1] == 1


def test_without_defaults_an_empty_cell_is_not_guessed():
    table, case = mixed_table(400), {"pattern1": "red"}
    assert learn.bp(table, "alarm", ignore="grade").run(case, "ignore")["alarm"] is False
    strict = learn.bp(table, "alarm", ignore="grade", defaults=False)
    assert strict.run(case, "ignore").status("alarm") == "unknown"


def test_the_same_seed_gives_the_same_bytes():
    assert len({rulelang.dumps(learn.bp(mixed_table(150), "grade", seed=3)) for _ in "ab"}) == 1


def test_hidden_caps_the_units():
    a, b = np.array(list(product([0, 1], repeat=2))).T
    table = {"a": a, "b": b, "y": a ^ b}
    assert score(learn.bp(table, "y"), table)["outputs"]["y"]["accuracy"] == 1
    flat = learn.bp(table, "y", hidden=0)
    assert "var " not in rulelang.dumps(flat)
    assert score(flat, table)["outputs"]["y"]["accuracy"] <= 0.75


def test_a_long_table_is_hardened_on_all_its_rows():
    x = np.arange(21_000) % 7
    table = {"x": x, "y": (x == 2) | (x == 5)}
    assert score(learn.bp(table, "y"), table)["outputs"]["y"]["accuracy"] == 1


def test_noise_gives_the_commonest_class():
    random = np.random.default_rng(0)
    rules = learn.bp({"x": random.random(300), "y": random.random(300) < 0.8}, "y")
    assert rules.run({})["y"] is True


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": []}, "at least one target"),
        ({"target": "grde"}, "did you mean 'grade'"),
        ({"target": "grade", "hidden": 10**6}, "hidden must be"),
        ({"target": "grade", "costs": {"dosee": 1}}, "did you mean 'dose'"),
        ({"target": "grade", "costs": {"dose": -1}}, "cost of 'dose'"),
        ({"target": list(mixed_table(1))}, "no column to learn from"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(RulelangError, match=message):
        learn.bp(mixed_table(50), **options)


@needs_shared
@pytest.mark.parametrize(
    ("name", "least"),
    [("tic-tac-toe", 0.97), ("chess", 0.985), ("mushroom", 0.999), ("monks-2", 0.99)],
)
def test_accuracy_on_public_tables(name, least):
    with (SHARED / "data" / "tables" / f"{name}.csv").open() as file:
        headers, *rows = csv.reader(file)
    rows = np.random.RandomState(0).permutation(rows)
    train, test = (
        dict(zip(headers, part.T.tolist(), strict=True))
        for part in np.split(rows, [int(0.7 * len(rows))])
    )
    scores = score(rulelang.loads(rulelang.dumps(learn.bp(train, headers[-1]))), test)
    assert scores["rules"] <= 15
    assert scores["outputs"][headers[-1]]["accuracy"] >= least
