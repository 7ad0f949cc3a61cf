"""A refit keeps the directions that a learner's comment states, or stops stating them."""

import re
from datetime import date, timedelta
from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import rulelang
from rulelang import learn
from rulelang.analysis.formatter import format_text
from rulelang.learn.genetic import evolve

RANDOM, ROWS = np.random.default_rng(0), 2000
LATE, DAYS = RANDOM.choice([-9, 0, 1, 2, 3, 4, 99], ROWS), RANDOM.integers(0, 900, ROWS)
OWNER, LUCK = RANDOM.random(ROWS) < 0.4, RANDOM.random(ROWS)
DATES = [date(2020, 2, 29) + timedelta(int(each)) for each in DAYS]
INPUTS = {"late, ever": LATE, "opened": DATES, "owner": np.where(OWNER, "yes", "no").tolist()}
STEPS = {"late, ever": [0, 1, 2, 3, 4], "opened": sorted(DATES)[::250], "owner": ["yes", "no"]}
PROMISE = """# Rising: x. A higher value never lowers the probability of bad = true, whatever else
#   is known or missing.
"""


def table_of(learner, turned):
    late = np.select([LATE == -9, LATE == 99], [2, -1], abs(LATE - 3 * turned) / 1.5)
    score = late + (1 - 2 * turned) * (DAYS / 400 - OWNER) - 2 + 2 * turned
    is_bad = np.where(expit(score) > LUCK, "yes", "no").tolist()
    return INPUTS | {"y": score + LUCK if learner is learn.fuzzy else is_bad}


@cache
def learned(learner):
    options = {"rising": ["late, ever", "opened"], "falling": ["owner"]}
    return learner(table_of(learner, False), "y", special={"late, ever": [-9, 99]}, **options)


def steepest_fall(rules):
    """Along any input's steps, with each other input at every step or missing."""
    choices = [[*steps, None] for steps in STEPS.values()]
    results = [rules.run(dict(zip(STEPS, case, strict=True))) for case in product(*choices)]
    is_belief = rules.outputs["y"].priors
    grid = np.array([r.probabilities("y")["yes"] if is_belief else r["y"] for r in results], float)
    grid = grid.reshape([len(each) for each in choices])
    return max(np.nanmax(-np.diff(np.delete(grid, -1, i), axis=i)) for i in range(3))


@pytest.mark.parametrize("learner", [learn.itrule, learn.scorecard, learn.fuzzy])
def test_a_table_that_goes_the_other_way_turns_nothing(learner):
    rules, table, size = learned(learner), table_of(learner, True), {"generations": 8}
    tuned = evolve(rules, table, **size)
    assert tuned.after < 0.9 * tuned.before and steepest_fall(tuned.rules) < 1e-12
    assert "Rising: late, ever, opened." in tuned.text and "Falling: owner." in tuned.text
    assert format_text(tuned.text) == tuned.text
    assert evolve(tuned.rules, table, generations=0).text.count("is a special code") == 1
    free = rulelang.loads(re.sub(r"(?m)^#.*\n", "", rulelang.dumps(rules)))
    assert steepest_fall(learn.tune(free, table, **size)) > 0.01


@pytest.mark.parametrize("learner", [learn.itrule, learn.scorecard])
def test_a_direction_may_speak_of_the_first_class(learner):
    options = {"rising": ["owner"], "falling": ["late, ever", "opened"], "positive": "no"}
    rules = learner(table_of(learner, False), "y", special={"late, ever": [-9, 99]}, **options)
    tuned = evolve(rules, table_of(learner, True))
    assert steepest_fall(tuned.rules) < 1e-12 and tuned.text.count("A higher value never") == 2


def test_the_fit_is_the_best_one_with_those_signs():
    x = RANDOM.integers(0, 6, 20_000)
    bad = RANDOM.random(len(x)) < expit(np.array([-2, -0.5, -1.5, -1, 1, 0.5])[x])
    steps = "".join(f"if x >= {i} then bad evidence=-0.1\n" for i in range(1, 6))
    tuned = learn.tune(rulelang.loads(f"{PROMISE}prior bad p=0.5\n{steps}"), {"x": x, "bad": bad})
    tests, signs = x >= np.arange(6)[:, None], np.where(bad, -1, 1)
    best = minimize(
        lambda w: np.logaddexp(0, signs * (w @ tests)).mean(),
        np.zeros(6),
        bounds=[(None, None)] + [(0, None)] * 5,
    ).x
    found = [tuned.run({"x": each}).probabilities("bad")[True] for each in range(6)]
    assert found == pytest.approx(expit(best.cumsum()), abs=0.006)


CARD = """output bad: bool  output points: number collect=sum  prior bad p=0.5
if x >= 1 then points := 1
if x >= 2 then points := 1
table risk:
| if points | then bad | p   |
| 0         | true     | 0.1 |
| 1         | true     | 0.2 |
| >= 2      | true     | 0.3 |
"""
X = np.repeat([0, 1, 2], [1000, 3000, 1000])
COUNTED = {"x": X, "z": X % 2 == 0, "bad": np.arange(5000) % 10 < np.array([1, 6, 2])[X]}


def test_bands_that_are_out_of_order_share_the_rate_of_their_rows():
    tuned = learn.tune(rulelang.loads(PROMISE + CARD), COUNTED)
    found = [tuned.run({"x": each}).probabilities("bad")[True] for each in range(3)]
    assert found == pytest.approx([0.1, 0.5, 0.5], abs=0.002)


@pytest.mark.parametrize(
    "text",
    [
        CARD.replace("x >= 2 then points := 1", "x >= 2 then points := -1"),
        CARD.replace("x >= 2 then points := 1", "x >= 2 then points := 0.5"),
        CARD.replace("x >= 2 then", "x >= 2 and z then"),
        CARD.replace("| 1         | true     | 0.2 |\n", ""),
        "prior bad p=0.5  rule kept: if x > 1 then bad evidence=-1",
        "prior bad p=0.5  if x is tri(0, 1, 2) then bad evidence=0  if z then bad evidence=0",
        "prior bad p=0.5  if x >= 1 and z then bad evidence=0",
        "prior bad p=0.5  if x >= 1 then bad p=0.5",
        "prior bad p=0.5  if x * x >= 1 or z then bad evidence=0",
    ],
)
def test_a_direction_that_an_edit_has_spoilt_leaves_the_comment(text):
    remarks, fixed = [], ["kept"] * ("kept" in text)
    rules = rulelang.loads(PROMISE.replace("x.", "x, unused.") + "# Ours.\n" + text)
    tuned = evolve(rules, COUNTED, fixed=fixed, generations=0, remark=remarks.append)
    assert tuned.text.startswith("# Ours.\n") and rulelang.dumps(tuned.rules).startswith("# Ours.")
    assert any("no longer says that x is rising" in each for each in remarks)


def test_the_other_directions_stay_in_the_comment():
    text = "prior bad p=0.5  if x is tri(0, 1, 2) then bad evidence=0  if z then bad evidence=1"
    rules = rulelang.loads(PROMISE.replace("x.", "x, z.") + text)
    tuned = evolve(rules, COUNTED, fixed=["x"]).text
    assert tuned.startswith("# Rising: z. A higher value") and tuned.endswith("bad evidence=0")


def test_a_refit_does_not_claim_that_the_classes_are_balanced():
    balanced = learn.itrule(COUNTED, "bad", balanced=True)
    assert "balanced" in rulelang.dumps(balanced)
    assert "balanced" not in evolve(balanced, COUNTED).text


def test_asking_whether_an_input_is_given_has_no_direction():
    text = """let filled = at least 2 of (x is not unknown, z is not unknown)
        prior bad p=0.5  if x >= 1 then bad evidence=0  if filled and z then bad evidence=0"""
    assert evolve(rulelang.loads(PROMISE + text), COUNTED).text.startswith(PROMISE)
