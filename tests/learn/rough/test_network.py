from itertools import product

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize

import rulelang
from rulelang import CaseError, learn
from rulelang.learn.encoding import encode
from rulelang.learn.examples import examples_of
from rulelang.learn.rough import gaussian, rbf
from rulelang.learn.rough.interior import linear_step, minimise
from rulelang.learn.writing import rule_base

GRADIENT = np.array([3.0, -0.2, 1e-3, -40.0, 0.0])
RADIUS = np.array([0.5, 2.0, 1.0, 0.01, 1.0])


def mixed_table(rows=120):
    random = np.random.default_rng(0)
    x, colour = random.normal(5e6, 20, rows), random.choice(["red", "blue", "near_1", None], rows)
    flag, legs = random.random(rows) < 0.5, random.choice([0, 2, 4, np.nan], rows)
    classes = np.where(x > 5e6 + 8, "a", np.where((colour == "red") | flag & (legs != 2), "b", "c"))
    x[:6] = np.nan
    return {"near_1": x, "colour": colour, "flag": flag, "legs": legs, "class": classes}


def problem_of(table, units):
    dataset = encode(table, ["class"])
    features = rbf.features_of(dataset.attributes)
    return rbf.Problem(dataset.attributes, dataset.targets[0], features, units)


def test_the_linear_step_ends_at_the_corner():
    assert linear_step(GRADIENT, RADIUS) == pytest.approx(-RADIUS * np.sign(GRADIENT), abs=1e-8)


@pytest.mark.parametrize("mu", [100, 1, 0.03, 1e-5])
def test_the_linear_step_follows_the_central_path(mu):
    path = -GRADIENT * RADIUS**2 / (mu + np.sqrt(mu**2 + GRADIENT**2 * RADIUS**2))
    assert linear_step(GRADIENT, RADIUS, mu) == pytest.approx(path, rel=1e-8, abs=1e-12)


def test_a_bounded_quadratic_has_its_known_minimum():
    aim, stiffness = np.linspace(-2, 2, 30), np.geomspace(0.1, 30, 30)

    def objective(x):
        return stiffness @ (x - aim) ** 2, 2 * stiffness * (x - aim)

    found = minimise(objective, np.zeros(30), -np.ones(30), np.ones(30), 200)
    assert found.point == pytest.approx(np.clip(aim, -1, 1), abs=1e-4)


def test_gradients_match_finite_differences():
    problem = problem_of(mixed_table(), 3)
    point = np.random.default_rng(0).uniform(problem.low, problem.high)
    numeric = approx_fprime(point, lambda x: problem(x)[0], 1e-7)
    assert problem(point)[1] == pytest.approx(numeric, abs=1e-5)


def test_training_ends_level_with_l_bfgs_b():
    problem, ours, theirs = problem_of(mixed_table(), 8), [], []
    bounds = list(zip(problem.low, problem.high, strict=True))
    for seed in range(5):
        start = problem.start(np.random.default_rng(seed))
        ours.append(minimise(problem, start, problem.low, problem.high, rbf.STEPS).value)
        options = {"maxiter": rbf.STEPS}
        theirs.append(
            minimize(
                problem, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
            ).fun
        )
    assert np.median(ours) <= 1.03 * np.median(theirs)


def test_the_network_finds_attributes_that_interact_amid_noise():
    robots = np.array(list(product(*map(range, (3, 3, 2, 3, 4, 2))))).T
    for seed in range(3):
        noise = np.random.default_rng(seed).integers(0, 3, (24, 432))
        table = {f"c{i}": each for i, each in enumerate([*robots, *noise])}
        table["class"] = (robots[0] == robots[1]) | (robots[4] == 0)
        found = learn.reducts(table, "class", method="rbf")
        assert found.reducts == [["c0", "c1", "c4"]] and found.network.accuracy == 1


@pytest.mark.parametrize("noise_only", [False, True])
def test_fuzzy_rules_reproduce_the_network(noise_only):
    table = mixed_table()
    if noise_only:
        table = {"flag": [True, False] * 6, "class": ["a", "a", "b", "b", "b", "b"] * 2}
    dataset, examples = encode(table, ["class"]), examples_of(table, ["class"]).repeated()
    network = rbf.train(examples.attributes, examples.targets[0], hidden=6, seed=3)
    text = rulelang.dumps(learn.rough(table, "class", method="rbf", fuzzy=True, hidden=6, seed=3))
    rules = rulelang.loads(text)
    beliefs = np.array(list(rules.compile().probabilities(table, "class").values())).T
    attributes = sorted(dataset.attributes, key=lambda each: each.name)
    assert beliefs == pytest.approx(network.probabilities(attributes), abs=1e-4)
    assert ("gauss(" in text) != noise_only and not rules.warnings


def test_twin_units_both_count_in_the_fuzzy_rules():
    table = {"x": [0.5, 1.5, 4.5], "class": ["a", "b", "b"]}
    dataset = encode(table, ["class"])
    weights = np.array([[1.0, 2.0], [0.0, -1.0]])
    twins = rbf.Parameters(np.zeros((2, 1)), np.ones(2), np.ones(1), weights, np.zeros(2))
    network = rbf.RbfNetwork(rbf.features_of(dataset.attributes), twins)
    rules = rule_base([], *gaussian.paragraphs(network, dataset.attributes, dataset.targets[0]))
    expected = network.probabilities(dataset.attributes)[:, 0]
    assert rules.compile().probabilities(table, "class")["a"] == pytest.approx(expected, abs=1e-5)


def test_options_that_do_not_go_together_are_refused():
    with pytest.raises(CaseError, match="need the method 'rbf'"):
        learn.rough(mixed_table(), "class", fuzzy=True)
    with pytest.raises(CaseError, match="no precision"):
        learn.rough(mixed_table(), "class", method="rbf", fuzzy=True, precision=0.9)
    with pytest.raises(CaseError, match="proposes one reduct"):
        learn.reducts(mixed_table(), "class", method="rbf", all=True)
