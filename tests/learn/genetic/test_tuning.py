"""Tuning through the API: what it reaches, and what it leaves alone."""

import re
from itertools import combinations

import numpy as np
import pytest

import rulelang
from rulelang import learn
from rulelang.learn.genetic.tuning import evolve
from rulelang.scoring import score

from support.cases import ROOT, SHARED, needs_shared

EXAMPLES = ROOT / "examples" / "evolve"
ORIGINAL, NONSENSE = (rulelang.load(EXAMPLES / f"{n}.rules") for n in ("original", "nonsense"))
UNUSED = [("churn", "high"), ("margin", "thin"), ("burn", "high")]
QUICK = {"population": 30, "generations": 25}
X = np.linspace(0, 10, 120)


def numbers(rules, name, label):
    return [number.value for number in rules.program.variables[name].sets[label].numbers]


def loss(rules, table):
    results = rules.compile().run(table)
    errors = [
        (results[name] - table[name]) / size for name, size in (("invest", 100), ("risk", 10))
    ]
    return np.sqrt(np.mean(np.nan_to_num(errors, nan=1.0) ** 2, axis=1)).mean()


def test_error_predicts_as_well_as_the_true_sets():
    tuned, fresh = (
        learn.tune(NONSENSE, learn.sample(ORIGINAL)),
        learn.sample(ORIGINAL, 9000, seed=1),
    )
    assert loss(tuned, fresh) < 1.1 * loss(ORIGINAL, fresh)


def test_likelihood_finds_the_true_sets_despite_uneven_clusters_and_empty_cells():
    table, remarks = learn.sample(ORIGINAL, 2000, proportions=[1, 2, 4, 1]), []
    table["growth"][::10] = np.nan
    tuned = learn.tune(NONSENSE, table, fitness="likelihood", population=60, remark=remarks.append)
    errors = [
        abs(true - found) / variable.domain.high
        for name, variable in ORIGINAL.program.variables.items()
        for label in variable.sets
        if (name, label) not in UNUSED
        for true, found in zip(*(numbers(r, name, label) for r in (ORIGINAL, tuned)), strict=True)
    ]
    assert np.mean(errors) < 0.02
    assert all(numbers(tuned, *each) == numbers(NONSENSE, *each) for each in UNUSED)
    assert "no rule uses them: churn.high, margin.thin, burn.high" in remarks[0]
    assert remarks[1].startswith("200 rows with empty cells used")


def test_the_wrong_rule_evolves_back_to_sense():
    table = learn.sample(rulelang.load(EXAMPLES / "one-input.rules"))
    tuned = learn.tune(rulelang.load(EXAMPLES / "one-rule.rules"), table, **QUICK)
    assert tuned.run({"arg": 10})["ia"] == 2 and tuned.run({"arg": 85})["ia"] > 7


def test_a_gaussian_sugeno_system_improves_on_rows_that_it_never_saw():
    diabetes = pytest.importorskip("sklearn.datasets").load_diabetes(scaled=False)
    table = dict(zip(diabetes.feature_names, diabetes.data.T, strict=True), target=diabetes.target)
    seen, unseen = ({k: v[part] for k, v in table.items()} for part in (np.s_[:300], np.s_[300:]))
    rules = rulelang.load(EXAMPLES / "diabetes.rules")
    before, after = (
        score(each, unseen)["outputs"]["target"]["rmse"]
        for each in (rules, learn.tune(rules, seen, **QUICK))
    )
    assert after < 0.9 * before


@pytest.mark.parametrize("fitness", ["error", "likelihood"])
@pytest.mark.parametrize(
    "form",
    [
        "gauss({}, 2)",
        "bell({}, 2, 2)",
        "sigmoid({}, 1)",
        "points(0, 0, {}, 0.8, 10, 0)",
        "very trap(0, 1, {}, 10)",
        "not down({}, 10)",
    ],
)
def test_every_shape_evolves(form, fitness):
    text = "input x: 0..10  output y: 0..10  if x is {0} then y := {0}"
    table = learn.sample(rulelang.loads(text.format(form.format(8))), 100)
    start = rulelang.loads(text.format(form.format(2)))
    tuned = evolve(start, table, fitness=fitness, population=16, generations=8)
    assert tuned.after < tuned.before


def test_a_sugeno_line_is_recovered():
    rules = rulelang.loads("input x: 0..10  if x is up(-1, 0) then y := 1 -1*x")
    tuned = learn.tune(rules, {"x": X, "y": 3 * X - 4}, fixed=["x"], generations=40)
    assert tuned.run({"x": 5})["y"] == pytest.approx(11, abs=0.2)


def test_named_formulas_are_fitted_by_least_squares_and_other_lets_stay():
    rules = rulelang.loads(
        """input a: 0..10 { low = down(0, 10)  high = up(0, 10) }  input b: number
        let one = 0 * a + 0 * b + 0  let other = 0 * a + 0 * b + 0  let limit = 2 * b + 90
        if a is low then y := one  if a is high then y := other  if a > limit then y := limit"""
    )
    b = np.random.default_rng(0).uniform(0, 10, len(X))
    table = {"a": X, "b": b, "y": (1 - X / 10) * (X + 2 * b) + X / 10 * (4 - 3 * b)}
    tuned = evolve(rules, table, fixed=["a"], **QUICK)
    assert tuned.rules.compile().run(table)["y"] == pytest.approx(table["y"], abs=0.2)
    assert "limit = 2 * b + 90" in tuned.text


def test_categories_and_variables_on_the_way():
    rules = rulelang.loads(
        """input x: 0..10  var v: 0..1  output c: {no, yes}
        if x is down(0, 2) then v := 0  if x is up(0, 2) then v := 1
        if v is down(0, 1) then c := no  if v is up(0, 1) then c := yes"""
    )
    table = {"x": X, "c": np.where(X > 7, "yes", "no").tolist()}
    assert score(learn.tune(rules, table, **QUICK), table)["outputs"]["c"]["accuracy"] > 0.95


def test_only_numbers_change_and_they_read_well():
    tuned = evolve(NONSENSE, learn.sample(ORIGINAL), fixed=["risk", "growth.slow", "yes"], **QUICK)
    before, after = (EXAMPLES / "nonsense.rules").read_text(), tuned.text
    assert before != after and re.sub(r"[\d.]+", "", before) == re.sub(r"[\d.]+", "", after)
    assert not re.search(r"\d\.\d{3}", after)
    for held in (("risk", "low"), ("risk", "high"), ("growth", "slow"), ("invest", "yes")):
        assert numbers(tuned.rules, *held) == numbers(NONSENSE, *held)


def test_rules_that_fit_already_are_not_changed():
    table, remarks = learn.sample(ORIGINAL), []
    table |= ORIGINAL.compile().run(table)
    assert learn.tune(ORIGINAL, table, remark=remarks.append, **QUICK) is ORIGINAL
    assert "nothing better" in remarks[-1]


def test_tuning_opens_no_hole_where_there_are_no_rows():
    rules = rulelang.loads(
        """input x: 0..100 { low = tri(0, 0, 60)  high = tri(40, 100, 100) }
        if x is low then y := 0  if x is high then y := 1"""
    )
    tuned = learn.tune(rules, {"x": X + 40, "y": (X > 3) * 1.0}, **QUICK)
    assert tuned is not rules
    assert not np.isnan(tuned.compile().run({"x": np.linspace(0, 100, 1001)})["y"]).any()


@pytest.mark.parametrize("domain", ["0..10", "number"])
def test_a_default_hides_no_hole_beyond_the_rows(domain):
    rules = rulelang.loads(
        f"""input x: {domain} {{ a = tri(-2, 0, 5)  b = tri(0, 5, 10)  c = tri(5, 10, 12) }}
        output y: 0..10 default=5
        if x is a then y := 1  if x is b then y := 5  if x is c then y := 9"""
    )
    table = {"x": X * 0.3, "y": np.interp(X * 0.3, [0, 1, 2, 2.5, 3], [1, 3, 9, 9, 5])}
    for seed in range(4):
        tuned = evolve(rules, table, seed=seed, **QUICK)
        bare = rulelang.loads(tuned.text.replace("default=5", ""))
        assert tuned.changed and not np.isnan(bare.compile().run({"x": X[X > 3.5]})["y"]).any()


def test_empty_cells_are_counted():
    table, remarks = learn.sample(ORIGINAL), []
    table["burn"][:7], table["risk"][5:20] = np.nan, np.nan
    learn.tune(NONSENSE, table, remark=remarks.append, **QUICK)
    assert "7 rows of 200 left out for empty cells" in remarks
    assert "13 rows with empty cells used for only some outputs" in remarks


def test_the_sets_of_an_input_with_no_column_stay():
    table = learn.sample(ORIGINAL)
    del table["burn"]
    tuned = learn.tune(NONSENSE, table, fitness="likelihood", missing=["burn"], **QUICK)
    assert numbers(tuned, "burn", "medium") == [0, 0, 0] != numbers(tuned, "churn", "medium")


def test_ctrl_c_keeps_the_best_so_far():
    def interrupt(generation, best):
        if generation == 5:
            raise KeyboardInterrupt

    tuned = evolve(NONSENSE, learn.sample(ORIGINAL), population=30, progress=interrupt)
    assert tuned.generations == 5 and tuned.after < tuned.before == 1


def test_other_files_are_left_alone_and_broken_tests_are_named(tmp_path):
    (tmp_path / "sets.rules").write_text("type t: 0..10 { any = up(-1, 0) }")
    text = """use "./sets.rules"  input x: t  if x is any then y := 1
        test "one" given x = 1 expect y = 1"""
    remarks = []
    tuned = evolve(rulelang.loads(text, tmp_path), {"x": X, "y": X}, remark=remarks.append, **QUICK)
    assert tuned.changed == 1 and "another file: x.any" in remarks[0] and '"one"' in remarks[-1]


@pytest.mark.parametrize(
    ("text", "table", "options", "message"),
    [
        ("if x is up(0, 1) then y := 1", {"x": X}, {}, "lacks the outputs"),
        ("if x is up(0, 1) then y := 1", {"x": X[:3], "y": X[:3]}, {}, "needs 5 rows"),
        ("if x is up(0, 1) then y := 1", {"x": [], "y": []}, {}, "no values of y"),
        ("input x: list  input x.a: number  output y = sum(x.a)", None, {}, "take the list 'x'"),
        ("if x > 1 then y := 1", None, {}, "nothing to tune"),
        ("if x is up(0, 1) then y := 1", None, {"fixed": ["x", "y"]}, "nothing to tune"),
        ("if x is up(0, 1) then y := 1", None, {"fixed": ["z"]}, "no variable, set or rule 'z'"),
        ("if x is up(0, 1) then y := 1", None, {"fitness": "likelihood"}, "error fitness can"),
        ("if x is up(0, 1) then y := 1", None, {"fitness": "eror"}, "did you mean 'error'"),
        ("if x is up(0, 1) then y := 1", None, {"population": 10**9}, "at most"),
    ],
)
def test_clear_refusals(text, table, options, message):
    with pytest.raises(rulelang.RulelangError, match=message):
        learn.tune(rulelang.loads(text), table or {"x": X, "y": X}, **options)


@pytest.mark.parametrize(
    "conclusions", [("tri(0, 1, 2)", "tri(1, 2, 3)"), ("2 * `<i>`", "5"), ("a", "b")]
)
def test_the_report_shows_each_kind_of_output_and_escapes_names(tmp_path, conclusions):
    one, other = conclusions
    rules = rulelang.loads(
        f"if `<i>` is down(0, 11) then y := {one}  if `<i>` is up(0, 3) then y := {other}"
    )
    table = {"<i>": X, "y": np.where(X > 6, "b", "a").tolist() if one == "a" else X}
    learn.tune(rules, table, report=tmp_path / "page.html", **QUICK)
    page = (tmp_path / "page.html").read_text()
    assert "&lt;i&gt;" in page and "<i>" not in page and "nan" not in page
    assert all(f"Generation {n}<" in page for n in (0, 6, 25)) and "down(0, 11)" in page


@needs_shared
def test_jangs_system_from_zero_coefficients():
    path = SHARED / "data" / "numbers" / "mackey-glass.csv"
    rows = np.genfromtxt(path, delimiter=",", names=True)
    seen, unseen = ({n: part[n].copy() for n in rows.dtype.names} for part in np.split(rows, 2))
    rules = learn.tune(rulelang.load(EXAMPLES / "jang.rules"), seen, population=20, generations=40)
    assert score(rules, unseen)["outputs"]["ahead"]["rmse"] < 0.0025


def test_sugeno_placeholders_make_no_difference():
    text = """input year: number { early = down(2000, 2010)  late = up(2000, 2010) }
        if year is early then price := {0} * year + {0}  if year is late then price := {0}"""
    prices = (1 - X / 10) * (19.99 + 3 * X) + X / 10 * 45
    for placeholder in (0, 1, -1e6):
        rules = rulelang.loads(text.replace("{0}", str(placeholder)))
        tuned = learn.tune(rules, {"year": 2000 + X, "price": prices}, fixed=["year"], **QUICK)
        assert tuned.compile().run({"year": 2000 + X})["price"] == pytest.approx(prices, abs=0.02)


@pytest.mark.parametrize("output", ["0..10", "number places=0"])
def test_least_squares_heeds_a_range_and_sees_through_rounding(output):
    rules = rulelang.loads(
        f"""input x: 0..10  output y: {output}
        if x is down(0, 10) then y := 0 * x + 5  if x is up(0, 10) then y := 0 * x + 5"""
    )
    table = {"x": X, "y": np.clip(2 * X - 5, 0, 10)}
    tuned = learn.tune(rules, table, **QUICK)
    assert score(tuned, table)["outputs"]["y"]["rmse"] < 0.45


def test_weights_are_fitted_if_asked_for_or_if_nothing_else_is_free():
    text = (
        "input x: 0..10  if x is down(0, 10) then y := 0  if x is up(0, 10) then y := 9 weight={}"
    )
    table = {"x": X} | rulelang.loads(text.format(0.3)).compile().run({"x": X})
    start = rulelang.loads(text.format(1))
    assert evolve(start, table, fixed=["x", "y"], **QUICK).text == text.format(0.3)
    assert evolve(start, table, fixed=["x"], **QUICK).text.endswith("weight=1")
    assert evolve(start, table, fixed=["x"], weights=True, **QUICK).text == text.format(0.3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", ["gauss({}, 2)", "tri({0}, {0}, {0})"])
def test_sets_stay_among_the_rows_and_apart(shape, seed):
    """Here the best fit would merge two sets, and push the third far out."""
    sets = "  ".join(f"{n} = {shape.format(x)}" for n, x in zip("abc", (2, 5, 8), strict=True))
    rules = rulelang.loads(
        f"""input x: number {{ {sets} }}  output y: number
        if x is a then y := 1  if x is b then y := 2  if x is c then y := 3"""
    )
    tuned = learn.tune(rules, {"x": X, "y": np.exp(X / 2)}, seed=seed, **QUICK)
    sets = tuned.program.variables["x"].sets
    with np.errstate(all="ignore"):
        degrees = [each.shape.membership(np, np.linspace(0, 10, 2001)) for each in sets.values()]
    assert tuned is not rules and all(each.max() > 0.9 for each in degrees)
    for one, other in combinations(degrees, 2):
        assert np.minimum(one, other).sum() < 0.65 * np.maximum(one, other).sum()


def test_a_constant_that_no_row_reaches_is_kept():
    text = (
        """input x: 0..100  if x is down(20, 60) then y := 0  if x is up(50, 90) then y := 19.99"""
    )
    tuned = evolve(rulelang.loads(text), {"x": X, "y": X}, fixed=["x"], **QUICK)
    assert tuned.changed == 1 and tuned.text.endswith("19.99")


@pytest.mark.parametrize(("domain", "base"), [("0..10000 clamp=true", 80), ("number", 250_000)])
def test_the_amounts_of_a_sum_may_lie_outside_its_range_and_its_rows(domain, base):
    rules = rulelang.loads(f"""input x: 0..10 {{ high = up(2, 8) }}
        output y: {domain} defuzzify=weighted_sum
        if true then y := 0  if x is high then y := 0""")
    table = {"x": X, "y": base - 19.5 * np.clip((X - 2) / 6, 0, 1)}
    tuned = learn.tune(rules, table, fixed=["x"], **QUICK)
    assert [tuned.run({"x": x})["y"] for x in (0, 10)] == pytest.approx([base, base - 19.5])


def test_a_range_far_wider_than_the_rows_costs_no_accuracy():
    rules = rulelang.loads("""input x: 0..10  output y: 0..1000000
        if x is down(2, 8) then y := 0 * x + 1  if x is up(2, 8) then y := 0 * x + 1""")
    low = np.clip((8 - X) / 6, 0, 1)
    table = {"x": X, "y": low * (19.99 + 7 * X) + (1 - low) * (300 - 3 * X)}
    tuned = learn.tune(rules, table, fixed=["x"], **QUICK)
    assert score(tuned, table)["outputs"]["y"]["rmse"] < 0.01


def test_curved_conclusions_reach_the_fit_of_all_the_rows_though_the_search_sees_few():
    text = """input x: 0..10  output y: 0..10
        if x is down(0, 10) then y := gauss({}, 1)  if x is up(0, 10) then y := gauss({}, 1)"""
    table = {"x": np.linspace(0, 10, 300)}
    table |= rulelang.loads(text.format(2.5, 8)).compile().run(table)
    start = rulelang.loads(text.format(4, 6))
    tuned = learn.tune(start, table, fixed=["x"], population=10, generations=8)
    assert score(tuned, table)["outputs"]["y"]["rmse"] < 0.02


def test_a_rule_added_to_learned_rules_gets_its_amount():
    random = np.random.default_rng(3)
    x, is_wet = random.random((12, 150)), random.random(150) < 0.5
    table = {f"x{i}": each for i, each in enumerate(x)}
    table["y"] = 10 * x.sum(axis=0) + random.normal(0, 1, 150) + 0.6 * is_wet
    learned = rulelang.dumps(learn.fuzzy(table, "y"))
    edited = rulelang.loads(learned + "input wet: bool\nif wet then y := 0\n")
    tuned = evolve(edited, table | {"wet": is_wet}, population=10, generations=2)
    assert float(tuned.text.split()[-1]) == pytest.approx(0.6, abs=0.3)
    assert evolve(tuned.rules, table | {"wet": is_wet}, population=10, generations=2).changed == 0
