import numpy as np
import pytest

import rulelang
from rulelang import learn, scoring
from rulelang.checker.program import tests_in as conditions_of
from rulelang.errors import RulelangError

from support.cases import SHARED, needs_shared


def patients(rows=600, seed=0):
    random = np.random.default_rng(seed)
    age, smokes = random.integers(20, 90, rows) * 1.0, random.random(rows) < 0.4
    return {
        "age": age,
        "smokes": np.where(smokes, "yes", "no"),
        "coughs": np.where(smokes ^ (random.random(rows) < 0.1), "yes", "no"),
        "colour": random.choice(["red", "green", "blue"], rows),
        "risk": np.select([smokes & (age >= 50), smokes], ["high", "some"], "low"),
    }


def test_a_planted_concept_is_found():
    rules = learn.itrule(patients(), "risk")
    scores = scoring.score(rules, patients(seed=1))
    assert scores["outputs"]["risk"]["accuracy"] == 1 and scores["conditions"] <= 12
    assert "age >= 50" in rulelang.dumps(rules) and not rules.warnings


def test_missing_inputs_fall_back_on_stand_ins_and_then_the_prior():
    table = patients()
    rules = learn.itrule(table, "risk")
    assert rules.run({"coughs": "yes", "age": 80})["risk"] == "high"
    assert rules.run({"coughs": "no", "age": 80})["risk"] == "low"
    for value, belief in rules.run({}).probabilities("risk").items():
        assert belief == pytest.approx(np.mean(table["risk"] == value), abs=1e-3)


def test_rules_that_only_pay_together_are_found():
    bits = np.random.default_rng(0).random((5, 500)) < 0.5
    table = {f"b{i}": each for i, each in enumerate(bits)} | {"y": bits[0] ^ bits[1]}
    assert scoring.score(learn.itrule(table, "y"), table)["outputs"]["y"]["accuracy"] == 1


@needs_shared
def test_the_lines_of_tic_tac_toe_are_found():
    """Counts of the marks imitate the lines well enough to trap a search that starts from them."""
    path = SHARED / "data" / "tables" / "tic-tac-toe.csv"
    scores = scoring.score(learn.itrule(path, "x_wins"), path)
    assert (scores["rules"], scores["conditions"]) == (8, 24)
    assert scores["outputs"]["x_wins"]["accuracy"] == 1


def test_a_steady_trend_is_one_graded_rule():
    random = np.random.default_rng(0)
    x = random.uniform(0, 100, 3000)
    rules = learn.itrule({"x": x, "y": random.logistic(size=3000) < (x - 50) / 15}, "y")
    assert rules.run({"x": 65}).probabilities("y")[True] == pytest.approx(0.73, abs=0.04)
    assert "x is up(" in rulelang.dumps(rules)


@pytest.mark.parametrize("top", [False, True])
@pytest.mark.parametrize("target", ["risk", None])
@pytest.mark.parametrize(("k", "longest"), [(1, 1), (3, 2), (8, 1)])
def test_caps_hold(top, target, k, longest):
    rules = learn.itrule(patients(200), target, k=k, max_conditions=longest, top=top)
    written = [rule for each in rules.program.variables.values() for rule in each.rules]
    assert 1 <= len(written) <= k
    assert max(len(conditions_of(rule.condition)) for rule in written) <= longest


def test_with_no_target_any_column_is_a_goal():
    rules = rulelang.loads(rulelang.dumps(learn.itrule(patients())))
    assert not any(step.cyclic for step in rules.program.steps) and not rules.warnings
    assert rules.run({"risk": "high", "colour": "never seen"})["smokes"] == "yes"
    assert rules.run({"risk": "some"})["age"] < 50 <= rules.run({"risk": "high"})["age"]
    assert rules.with_network("uncertainty").run({"risk": "high"})["smokes"] == "yes"


def test_a_column_of_very_many_values_stays_short_and_open():
    codes = np.random.default_rng(0).zipf(1.3, 3000) % 900
    table = {"zip": [f"z{code}" for code in codes], "y": np.isin(codes, (2, 5))}
    rules = learn.itrule(table, "y")
    assert len(rulelang.dumps(rules)) < 1000
    assert [rules.run({"zip": each})["y"] for each in ("z5", "z700", "new")] == [True, False, False]


def test_a_class_too_rare_for_the_sample_is_still_a_value():
    random = np.random.default_rng(0)
    cause = random.choice(["u", "v"], 40_000)
    rules = learn.itrule({"a": cause, "b": ["rare", *cause[1:]]})
    assert rules.run({"a": "u"})["b"] == "u" and "rare" in rules.run({}).probabilities("b")


def test_the_same_seed_gives_the_same_bytes():
    first, second = (rulelang.dumps(learn.itrule(patients(200), seed=3)) for _ in range(2))
    assert first == second


@pytest.mark.parametrize("top", [False, True])
@pytest.mark.parametrize("target", ["if", None])
@pytest.mark.parametrize("rows", [2, 5, 60])
def test_awkward_tables_give_rules_that_run(top, target, rows):
    def cycled(*cells):
        return [cells[row % len(cells)] for row in range(rows)]

    table = {
        "rate": cycled("if", 'a "b"', "rate", "unknown"),
        "5 yr": cycled(-1e300, 1e300, None, 0.5, 1e-9, 7.0),
        "flag": cycled(True, False, None),
        "sparse": cycled("x", None),
        "same": cycled(1),
        "void": cycled(None),
        "if": cycled(1, 2, 1, 3),
    }
    rules = rulelang.loads(rulelang.dumps(learn.itrule(table, target, top=top)))
    assert scoring.score(rules, table)["outputs"]["if"]["accuracy"] >= 0.5


@pytest.mark.parametrize("options", [{"k": 0}, {"k": 1.5}, {"max_conditions": -1}])
def test_bad_caps_are_refused(options):
    with pytest.raises(RulelangError, match="whole number"):
        learn.itrule(patients(20), "risk", **options)


@needs_shared
@pytest.mark.parametrize(("name", "least"), [("monks-2", 0.98), ("vote", 0.94), ("zoo", 0.92)])
def test_accuracy_on_public_tables(name, least):
    table = scoring.columns_of(SHARED / "data" / "tables" / f"{name}.csv")
    target = table.headers[-1]
    scores = scoring.cross_validate(lambda part: learn.itrule(part, target), table, 5)
    assert scores["outputs"][target]["accuracy"] >= least


@needs_shared
def test_the_untargeted_model_matches_naive_bayes_on_votes():
    headers, *lines = (SHARED / "data" / "tables" / "vote.csv").read_text().split()
    cells = np.array([line.split(",") for line in lines])
    cells = np.random.RandomState(0).permutation(cells[(cells != "").all(axis=1)])
    train, test = np.split(cells, 2)
    names, random = headers.split(","), np.random.default_rng(0)
    net = learn.itrule(dict(zip(names, train.T, strict=True))).compile()
    for given, slack in {0: 0.03, 1: 0.03, 2: 0.03, 5: 0, 9: 0}.items():
        excess = []
        for goal, name in enumerate(names):
            order = random.random(test.shape)
            order[:, goal] = 2
            shown = order.argsort(axis=1).argsort(axis=1) < given
            table = dict(zip(names, np.where(shown, test, None).T, strict=True))
            beliefs = net.probabilities(table, name)
            joint = {}
            for value in beliefs:
                alike = train[train[:, goal] == value]
                chances = ((test[:, None] == alike).sum(axis=1) + 1) / (len(alike) + 2)
                joint[value] = (len(alike) + 1) * np.where(shown, chances, 1).prod(axis=1)
            actual = [test[:, goal] == value for value in beliefs]
            bayes = np.select(actual, list(joint.values())) / sum(joint.values())
            excess.append(np.log(bayes / np.select(actual, list(beliefs.values()))))
        assert np.mean(excess) <= slack, given


def test_a_trend_against_a_class_is_written_as_a_falling_set_for_it():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 900)
    odds = np.exp([4 - 0.8 * x, 0 * x, 0 * x])
    y = np.array(list("abc"))[(np.log(odds) + random.gumbel(size=odds.shape)).argmax(axis=0)]
    rules = learn.itrule({"x": x, "y": y}, "y")
    assert "x is down(" in rulelang.dumps(rules) and "evidence=-" not in rulelang.dumps(rules)
    beliefs = rules.compile().probabilities({"x": x}, "y")["a"]
    assert np.abs(beliefs - odds[0] / odds.sum(axis=0)).mean() < 0.05


def test_sets_of_a_category_that_is_only_noise_are_not_learned():
    random = np.random.default_rng(0)
    x, towns = random.normal(size=6000), random.integers(0, 100, 6000).astype(str)
    table = {"x": x, "town": np.char.add("t", towns), "y": x + random.logistic(size=6000) > 0}
    assert list(learn.itrule(table, "y").inputs) == ["x"]
