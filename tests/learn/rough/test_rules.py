from itertools import product

import numpy as np
import pytest

import rulelang
from rulelang import CaseError, learn
from rulelang.learn.rough import induction
from rulelang.scoring import score
from rulelang.syntax import tree
from rulelang.syntax.printer import print_expression

from support.cases import SHARED, needs_shared


def branches(rules):
    return [each.branches[0] for each in rules.file.statements if isinstance(each, tree.Rule)]


def option(branch, name):
    return next((each.value.value for each in branch.options if each.name.text == name), None)


def rows_meeting(rules, conditions, table):
    """For each condition, whether it is true of each row, as the language sees it."""
    inputs = [line for line in rulelang.dumps(rules).splitlines() if line.startswith("input ")]
    probes = [f"if {text} then hit{i}" for i, text in enumerate(conditions)]
    out = rulelang.loads("\n".join(inputs + probes)).compile().run(table)
    return [np.array([cell is True for cell in out[f"hit{i}"]]) for i in range(len(probes))]


def test_consistent_tables_give_crisp_rules_that_reproduce_every_row(naive):
    for seed in range(60):
        case = naive(seed, consistent=True)
        rules = rulelang.loads(rulelang.dumps(learn.rough(case.table, "class")))
        assert list(rules.compile().run(case.table)["class"]) == case.classes, seed
        assert list(rules.inputs) in case.reducts() and not rules.warnings
        assert all(option(each, "p") is None for each in branches(rules))


def test_inconsistent_tables_give_each_row_its_commonest_class(naive):
    for seed in range(60):
        case = naive(seed)
        rules = learn.rough(case.table, "class")
        answers = rules.compile().run(case.table)["class"]
        for block in case.blocks(rules.inputs):
            shares = case.shares(block)
            assert all(shares[answers[row]] == max(shares.values()) for row in block), seed


@pytest.mark.parametrize("precision", [1, 0.75])
def test_support_and_p_are_counts_of_the_table(naive, precision):
    for seed in range(30):
        case = naive(seed)
        rules = learn.rough(case.table, "class", precision=precision)
        if not (written := branches(rules)):
            continue
        hits = rows_meeting(rules, [print_expression(b.condition) for b in written], case.table)
        for branch, rows in zip(written, hits, strict=True):
            value = branch.conclusions[0].value
            value = value.text if isinstance(value, tree.Name) else value.value
            right = sum(case.classes[row] == value for row in np.flatnonzero(rows))
            assert option(branch, "support") == right, seed
            assert (option(branch, "p") or 1) == pytest.approx(right / rows.sum(), abs=3e-4)


def test_no_rule_has_a_needless_test_and_none_is_needless():
    random = np.random.default_rng(0)
    table = {name: random.choice(list("abcd"), 150) for name in "uvw"} | {"x": random.random(150)}
    table["class"] = np.where((table["u"] == table["v"]) | (table["x"] > 0.7), "yes", "no")
    table["class"][:8] = "odd"
    rules = learn.rough(table, "class")
    written = branches(rules)
    hits = np.array(rows_meeting(rules, [print_expression(b.condition) for b in written], table))
    assert all((rows & (hits.sum(axis=0) == 1)).any() for rows in hits)
    shorter = []
    for branch in written:
        is_and = getattr(branch.condition, "operators", [""])[0] == "and"
        tests = list(map(print_expression, branch.condition.operands)) if is_and else []
        shorter += [" and ".join(tests[:i] + tests[i + 1 :]) for i in range(len(tests))]
    assert len(shorter) > 20
    assert all(len(set(table["class"][rows])) > 1 for rows in rows_meeting(rules, shorter, table))


@pytest.mark.parametrize("precision", [1, 0.7])
def test_unseen_rows_are_always_decided(naive, precision):
    for seed in range(40):
        case = naive(seed)
        rules = learn.rough(case.table, "class", precision=precision)
        domains = [dict.fromkeys(case.table[name]) for name in case.names]
        grid = dict(zip(case.names, map(list, zip(*product(*domains), strict=True)), strict=True))
        assert set(rules.compile().status(grid, "class")) == {"decided"}, seed


def test_a_boundary_set_keeps_its_own_odds_even_outside_the_reduct():
    table = {"a": ["p"] * 100 + ["q"] * 100, "class": ["x"] * 90 + ["y"] * 50 + ["x"] * 60}
    assert learn.reducts(table, "class").reducts == [[]]
    rules = learn.rough(table, "class")
    beliefs = [rules.run({"a": value}).probabilities("class")["x"] for value in "pq"]
    assert beliefs == pytest.approx([0.9, 0.6])


@pytest.mark.parametrize("columns", [1, 3])
def test_noisy_numbers_with_gaps_are_reproduced(columns):
    random = np.random.default_rng(1)
    table = {f"x{i}": random.normal(size=300) * 10.0 ** (4 * i - 4) for i in range(columns)}
    table["class"] = random.choice(["a", "b", "c"], 300)
    table["x0"][:20], table["class"][:20] = np.nan, "b"
    assert score(learn.rough(table, "class"), table)["outputs"]["class"]["accuracy"] == 1


def test_words_for_an_empty_cell_and_awkward_names(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text(
        'if,b c,class\n?,1,then\nNA,1,then\nunknown,,x y\nif,1,x y\n"a""b",,then\nif,,x y\n'
    )
    rules = rulelang.loads(rulelang.dumps(learn.rough(path, "class")))
    assert score(rules, path)["outputs"]["class"]["accuracy"] == 1


def test_a_table_with_no_useful_column_gives_priors():
    rules = learn.rough({"a": [1, 1, 1], "class": ["x", "y", "y"]}, "class")
    assert rules.run({}).probabilities("class")["y"] == pytest.approx(2 / 3, abs=1e-4)


def test_too_many_rules_are_refused(monkeypatch):
    monkeypatch.setattr(induction, "MOST_RULES", 20)
    random = np.random.default_rng(0)
    with pytest.raises(CaseError, match="more than 20 rules"):
        learn.rough({"x": random.random(200), "class": random.integers(0, 2, 200)}, "class")


@needs_shared
@pytest.mark.parametrize(
    ("name", "target"),
    [("vote", "party"), ("heart", "disease"), ("breast-w", "class"), ("tic-tac-toe", "x_wins")],
)
def test_real_tables_with_empty_cells_are_reproduced(name, target):
    path = SHARED / "data" / "tables" / f"{name}.csv"
    assert score(learn.rough(path, target), path)["outputs"][target]["accuracy"] == 1


@needs_shared
def test_a_credit_table_with_blanks_gets_rules_that_fit_on_a_page():
    path = SHARED / "data" / "risk" / "hmeq.csv"
    rules = learn.rough(path, "bad")
    scores = score(rules, path)
    # Always saying "no" is wrong in a fifth of the rows. The rules save over a third of those.
    assert scores["conditions"] < 60 and 1 - scores["outputs"]["bad"]["accuracy"] < 0.2 * 2 / 3
    assert "p=0.9999" not in rulelang.dumps(rules)


def test_a_noisy_table_gets_a_short_list_that_holds_on_new_rows():
    def table(seed):
        random = np.random.default_rng(seed)
        columns = {f"x{i}": random.normal(size=900).round(2) for i in range(4)}
        return columns | {"class": random.random(900) < np.where(columns["x0"] > 0.8, 0.8, 0.1)}

    rules, exact = (learn.rough(table(0), "class", prune=prune) for prune in (True, False))
    pruned, kept = (score(each, table(1)) for each in (rules, exact))
    assert pruned["rules"] <= 4 < 50 < kept["rules"] and not rulelang.review(rules)
    assert pruned["outputs"]["class"]["accuracy"] > 0.85 > kept["outputs"]["class"]["accuracy"]
    assert score(exact, table(0))["outputs"]["class"]["accuracy"] == 1
