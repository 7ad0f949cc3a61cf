"""What learned rules do with blanks, and that effects keep their direction."""

from itertools import product

import numpy as np
import pytest

import rulelang
from rulelang import learn
from rulelang.errors import RulelangError
from rulelang.learn.examples import examples_of
from rulelang.learn.itrule.cases import Cases
from rulelang.learn.itrule.features import Binned, Features
from rulelang.learn.itrule.fitting import Fit, Term
from rulelang.learn.itrule.goals import FilledIn, Goal
from rulelang.learn.itrule.joint import Backups, _model
from rulelang.learn.itrule.selection import problem_of
from rulelang.learn.itrule.text import write_models


def borrowers(seed, rows=1200):
    """Correlated inputs. The risk rises with `late`, and has a dip in `age`."""
    random = np.random.default_rng(seed)
    strain = random.normal(size=rows)
    late, debt, age = (strain + random.normal(size=rows) / 2 for _ in range(3))
    late, debt, age = (
        np.round(late + 2).clip(0, 6),
        np.round(40 + 9 * debt, 2),
        np.round(45 - 8 * age),
    )
    owner = random.random(rows) < 0.5
    odds = late - 3 + (debt > 45) * owner * 2 + abs(age - 45) / 8 - owner
    table = {"late": late, "debt": debt, "age": age, "owner": owner}
    table["debt"][random.random(rows) < 0.1] = np.nan
    return table | {"bad": random.logistic(size=rows) < odds}


def sweeps(rules, table, name, values, rows=25):
    """The belief for each value of one input, in some rows with each set of the others missing."""
    others = [each for each in table if each not in (name, "bad")]
    for hidden in product([False, True], repeat=len(others)):
        cases = {name: np.tile(values, rows)}
        for other, hide in zip(others, hidden, strict=True):
            cells = np.repeat(table[other][:rows], len(values))
            cases[other] = [None] * len(cells) if hide else cells
        yield rules.compile().probabilities(cases, "bad")[True].reshape(rows, -1)


@pytest.mark.parametrize("learner", [learn.itrule, learn.scorecard])
@pytest.mark.parametrize("seed", range(3))
def test_directions_hold_whatever_is_missing(learner, seed):
    table, positive = borrowers(seed), bool(seed % 2)
    up, down = ["late", "debt"], ["age", "owner"]
    rising, falling = (up, down) if positive else (down, up)
    rules = learner(table, "bad", rising=rising, falling=falling, positive=positive)
    assert "A higher value never lowers" in rulelang.dumps(rules) and "late" in rules.inputs
    grid = np.linspace(-5, 90, 60)
    for name in up + down:
        for beliefs in sweeps(rules, table, name, [False, True] if name == "owner" else grid):
            assert (np.diff(beliefs) * (1 if name in up else -1)).min() >= -1e-12


@pytest.mark.parametrize("seed", range(6))
def test_what_rises_in_every_complete_case_rises_whatever_is_missing(seed):
    table = borrowers(seed, 2000)
    table["bad"] |= np.isnan(table["debt"]) & bool(seed % 2)
    rules = learn.itrule(table, "bad")
    assert any(" and " in line for line in rulelang.dumps(rules).splitlines() if line[:2] == "if")
    axes = {"late": np.arange(7.0), "debt": np.arange(5.0, 75), "age": np.arange(15.0, 80)}
    axes = {name: np.append(each, np.nan) for name, each in (axes | {"owner": [0, 1]}).items()}
    grid = np.meshgrid(*axes.values(), indexing="ij")
    cases = {name: each.ravel() for name, each in zip(axes, grid, strict=True)}
    beliefs = rules.compile().probabilities(cases, "bad")[True].reshape(grid[0].shape)
    directed = 0
    for axis, sign in product(range(4), (1, -1)):
        steps = sign * np.diff(np.moveaxis(beliefs, axis, 0)[:-1], axis=0)
        complete = steps[:, :-1, :-1, :-1].reshape(len(steps), -1)
        never_falls = complete.min(axis=1) > -1e-12
        rises = never_falls & (never_falls.all() | (complete.max(axis=1) > 1e-9))
        directed += rises.sum() * (complete.max() > 1e-9)
        assert complete.max() < 1e-9 or steps[rises].min(initial=0) > -1e-12
    assert directed > 20


def test_a_blank_counts_for_little_where_most_inputs_are_missing():
    random = np.random.default_rng(0)
    table = {f"x{i}": each for i, each in enumerate(random.normal(size=(8, 3000)))}
    blank = random.random(3000) < 0.2
    bad = random.logistic(size=3000) < sum(table.values()) / 2 + 3 * blank - 2.5
    table["x0"][blank] = np.nan
    rules = learn.itrule(table | {"bad": bad}, "bad")
    filled_in, begun = (
        rules.run({f"x{i}": 0 for i in range(1, count)}).probabilities("bad")[True]
        for count in (8, 3)
    )
    assert filled_in > 0.5 and begun < 0.35


def test_a_rare_blank_is_as_strong_as_the_table_says():
    random = np.random.default_rng(0)
    table = {f"x{i}": each for i, each in enumerate(random.normal(size=(8, 6000)))}
    common, rare = random.random((2, 6000)) < [[0.2], [0.02]]
    bad = random.logistic(size=6000) < sum(table.values()) / 2 + 2.5 * common + 5 * rare - 2.5
    table["x0"][common], table["x1"][rare] = np.nan, np.nan
    rules = learn.itrule(table | {"bad": bad}, "bad")
    beliefs = rules.compile().probabilities(table, "bad")[True]
    for rows in (common, rare, ~common & ~rare):
        assert beliefs[rows].mean() == pytest.approx(bad[rows].mean(), abs=0.04)
    assert rules.run({}).probabilities("bad")[True] == pytest.approx(bad.mean(), abs=1e-3)


def test_a_worse_record_is_not_safer_when_related_inputs_are_missing():
    """A second late month adds less than the first, which invites a rule that takes some back."""
    random = np.random.default_rng(0)
    months = np.round(random.normal(size=6000) + random.normal(size=(3, 6000)) / 2).clip(-1, 3)
    odds = 1.2 * months.max(axis=0) - 0.25 * months[1] - 1.5
    table = {f"late{i}": each for i, each in enumerate(months)}
    rules = learn.itrule(table | {"bad": random.logistic(size=6000) < odds}, "bad")
    for name in rules.inputs:
        alone = [rules.run({name: late}).probabilities("bad")[True] for late in range(-1, 4)]
        assert alone == sorted(alone) and alone[0] < alone[-1]


@pytest.mark.parametrize("trend", [0, 3])
def test_a_blank_that_says_something_is_named(trend):
    random = np.random.default_rng(1)
    income, blank = random.integers(10, 90, 900) * 1.0, random.random(900) < 0.3
    bad = random.logistic(size=900) < np.where(blank, 2.5, trend * (50 - income) / 40 - 2)
    rules = learn.itrule({"income": np.where(blank, np.nan, income), "bad": bad}, "bad")
    assert "if income is unknown" in rulelang.dumps(rules) and not rulelang.review(rules)
    assert rules.run({}).probabilities("bad")[True] == pytest.approx(bad[blank].mean(), abs=0.03)


def test_the_fitted_scores_are_those_that_the_written_rules_compute():
    table, random = borrowers(0, 300), np.random.default_rng(0)
    data = examples_of(table, ["bad"], special={"late": [0, 6]})
    labels, rows = data.targets[0].data, np.arange(len(data.weights))
    features = Features([Binned(each, rows, labels) for each in data.attributes], rows)
    problem, _ = problem_of(features, labels, data.weights, [0.7, 0.3], 0)
    picks = (random.permutation(len(features))[: 1 + size % 3] for size in range(30))
    by_input = ({features.owners[i]: int(i) for i in p if not features.blanks[i]} for p in picks)
    tests = (tuple(sorted(each.values())) for each in by_input)
    blank = next(i for i, each in enumerate(features) if each.tests_blank)
    terms = [Term(each, 1) for each in dict.fromkeys([(), (blank,), *tests])]
    fit = Fit(problem, terms, problem.columns(terms), random.normal(size=len(terms)).round(2), 1)
    filled_in = FilledIn(("age", "late", "owner"), 2)
    shown = random.random((len(data.attributes), len(rows))) < 0.6
    columns, offsets, _ = Cases(features, rows, shown, filled_in).design(fit)
    goal = Goal(data.targets[0], data.attributes)
    model = _model(goal, [0.7, 0.3], features, fit, Backups({}), filled_in)
    cases = {
        each.name: np.where(known, each.data, np.nan)
        for each, known in zip(data.attributes, shown, strict=True)
    }
    beliefs = write_models([model], [], True, False).compile().probabilities(cases, "bad")
    expected = fit.weights @ columns + offsets[1] - offsets[0]
    assert np.log(beliefs[True] / beliefs[False]) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rising": "x", "falling": "x"}, "both rising and falling"),
        ({"rising": "job"}, "has no direction"),
        ({"rising": "x", "positive": "maybe"}, "not a class"),
        ({"rising": "x", "target": "job"}, "two classes"),
        ({"rising": "x", "target": None}, "need a target"),
        ({"rising": "x", "top": True}, "cannot keep a direction"),
    ],
)
def test_impossible_directions_are_refused(options, message):
    table = {"x": [1, 2, 3, 4, 5, 6], "job": [*"abcabc"], "y": [*"nnnyyy"]}
    with pytest.raises(RulelangError, match=message):
        learn.itrule(table, **{"target": "y"} | options)
