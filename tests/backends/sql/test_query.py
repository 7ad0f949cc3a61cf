"""The shape of the query: its errors, its names, its size, what it refuses, and the command."""

import doctest
import sqlite3
from contextlib import closing

import duckdb
import pytest
import sqlglot
from sqlglot import exp

import rulelang
from rulelang.backends.sql import chains, dialects, lookups, schedule
from rulelang.backends.sql.dialects import DIALECTS

from support.cases import ROOT
from support.command import rulelang as command
from support.generated import CRISP, Model

REFUNDS, PUMP = (ROOT / "examples" / name for name in ("refunds.rules", "pump.rules"))
OPEN = "input c: {a, ...} input x: number input d: date output y = c = a and 2 ^ x > 1 output e = d"
TEXTS = """input c: text input n: number places=2 output said = c + n
output y = matches(c, "a.[0-9]") or contains(c, "b") or ends_with(c, "c") or length(c) > 1"""
AWKWARD = r"""
input `it's "x"; --`: {"O'Brien", "a\\b", "100%", "two\nlines", "'); DROP TABLE t; --"}
input select: number
output `a.b`: {"O'Brien", "a\\b", "100%", "two\nlines", "'); DROP TABLE t; --"}
output error: bool
if select > 0 then `a.b` := `it's "x"; --`, error
"""


def test_a_bad_cell_or_result_gives_an_error_and_no_results(engine):
    rules = rulelang.loads("""
        input x: 0..10
        input n: number
        input b: bool
        input c: {red, green}
        input size: {1, 2.5}
        output y: 0..100
        if b or c = red then y := x + n * size
    """)
    good = {"x": 1, "n": 2, "b": "yes", "c": "red", "size": 2.5}
    bad = [("x", 11), ("x", "3 apples"), ("n", "Infinity"), ("n", "1e999"), ("b", 2)]
    bad += [("c", "blue"), ("size", 2)]
    rows = [good, *(good | {name: cell} for name, cell in bad), good | {"n": 500}]
    engine.load(dict.fromkeys(good, "TEXT"), rows)
    got = engine.run(rules)
    assert got["y"] == [6] + [None] * (len(rows) - 1)
    assert got["y_status"] == ["decided"] + [None] * (len(rows) - 1)
    first, *of_cells, of_result = got["error"]
    assert (first, of_cells[0]) == (None, "column 'x' does not fit 0..10")
    assert [each.split("'")[1] for each in of_cells] == [name for name, _ in bad]
    assert of_result == "the rules give 'y' a value outside 0..100"


def test_a_code_is_found_in_a_column_of_numbers_and_a_doubtful_word_is_an_error(engine):
    rules = rulelang.loads("""
        input zip: {00501, 10001, ...}
        input region: {EU, ...} default=EU
        output near = zip = 00501 and region = EU
    """)
    rows = [{"zip": 501}, {"zip": 502, "region": ""}, {"zip": 501, "region": "NA"}]
    engine.load({"zip": "INT", "region": "TEXT"}, rows)
    got = engine.run(rules, goals="near")
    assert got["near"] == [True, False, None] and "'region'" in got["error"][2]


def test_a_column_that_ignores_letter_case(engine):
    collation = "" if engine.dialect == "postgres" else "COLLATE NOCASE"
    engine.load({"c": f"TEXT {collation}"}, [{"c": each} for each in ("RED", "red", "Blue")])
    rules = rulelang.loads("input c: {red, blue}\noutput warm = c = red")
    assert engine.run(rules)["warm"] == [True, True, False]


def test_a_short_float_is_the_decimal_that_it_stands_for(engine):
    engine.load({"x": "REAL"}, [{"x": 0.1}, {"x": 19.99}])
    got = engine.run(rulelang.loads("output low = x <= 0.1\noutput same = x * 1"))
    assert (got["low"], got["same"]) == ([True, False], [0.1, 19.99])


def test_names_and_values_stay_text(engine):
    rules, name = rulelang.loads(AWKWARD), 'it\'s "x"; --'
    values = list(rules.inputs[name].domain.values)
    for table in ("cells", 'my "table"'):
        rows = [{name: each, "select": 1} for each in values]
        engine.load({name: "TEXT", "select": "INT"}, rows, table)
        got = engine.run(rules, table, values_only=True)
        assert list(got) == ["row", name, "select", "a.b", "error", "error_inferred"]
        assert got["a.b"] == got[name] == values


def test_a_view_with_equal_rows_and_without_a_column(engine):
    engine.load({"days": "INT", "state": "TEXT"}, [{"days": 3, "state": "sealed"}, {}])
    view = "SELECT * FROM cases UNION ALL SELECT * FROM cases"
    engine.connection.execute(f"CREATE TEMPORARY VIEW twice AS {view}")
    rules = rulelang.load(REFUNDS)
    got = engine.run(rules, "twice", goals="decision", missing=["member", "faulty"])
    with pytest.raises(Exception, match=r"member|faulty"):
        engine.run(rules, "twice", goals="decision")
    engine.connection.execute("DROP VIEW twice")
    assert got["decision"] == ["refund", "refund", None, None]


@pytest.mark.parametrize(
    "around",
    [
        "SELECT action, COUNT(*) FROM ({}) GROUP BY ALL",
        "SELECT * FROM ({}) WHERE action = 'stop' AND error IS NULL",
    ],
)
def test_a_query_around_ours_does_not_paste_the_steps_into_each_other(around):
    rules = rulelang.loads("output action: {go, stop}\nif x * y - x > 5 then action := stop")
    query = rules.to_sql("t")
    with duckdb.connect(config={"threads": 1, "explain_output": "physical_only"}) as db:
        db.execute("CREATE TABLE t AS SELECT range * 1.5 AS x, range AS y FROM range(9)")
        alone, inside = (
            db.execute(f"EXPLAIN (FORMAT JSON) {each}").fetchone()[1]
            for each in (query, around.format(query))
        )
    assert inside.count("CASE") <= alone.count("CASE")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_parses_as_one_select_with_every_name_quoted(dialect):
    texts = TEXTS.replace("matches", "starts_with") if dialect == "sqlite" else TEXTS
    for rules in (rulelang.load(PUMP), *map(rulelang.loads, (OPEN, texts, AWKWARD))):
        (query,) = sqlglot.parse(rules.to_sql("shop.returns", dialect), read=dialect)
        assert isinstance(query, exp.Select) and query.named_selects[-1].startswith("error")
        assert all(each.quoted for each in query.find_all(exp.Identifier))
    assert {"O'Brien", "two\nlines"} < {each.name for each in query.find_all(exp.Literal)}


def test_a_query_has_no_invisible_character():
    query = rulelang.loads("input a: text input b: text output same = a = b").to_sql("t")
    assert query.replace("\n", "").isprintable()


def test_a_small_query_has_a_step_for_each_variable_in_the_rules_words():
    query = sqlglot.parse_one(rulelang.load(PUMP).to_sql("pumps"), read="duckdb")
    steps = [each.alias for each in query.ctes if "_" not in each.alias]
    assert steps == ["cells", "inputs", "wear", "failure", "action", "results"]
    assert "\"rl_state\" = 'sealed'" in rulelang.load(REFUNDS).to_sql("returns")


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])
@pytest.mark.parametrize(
    "line",
    [
        "else if x < {n} and y > {n} then z := 1{n}",
        "if x is up(0, {n}) and y is up(1, 1{n}) then z := 1",
        "let v{n} = max(v{m}, y) if v{n} > {n} then z := 1",
    ],
)
def test_the_query_grows_in_proportion_to_the_rules(dialect, line):
    def length(count):
        lines = (line.format(n=n, m=n - 1) for n in range(1, count + 1))
        return len(rulelang.loads("\n".join(["if x < 0 then z := 1", *lines])).to_sql("t", dialect))

    assert length(60) < 3.3 * length(20)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("output y: 0..9 defuzzify=bisector if x is up(0, 9) then y := gauss(2, 3)", "curved sets"),
        ("output y: 0..9 if x is up(0, 9) then y := gauss(2, 3)", "curved sets"),
        ("if x then y p=0.8. if y then w p=0.7. if w then y p=0.6. output y: bool", "cycle"),
    ],
)
def test_what_sql_cannot_say_is_refused_by_name(text, words):
    rules = rulelang.loads(f"{text}\noutput fine = n > 1")
    with pytest.raises(rulelang.RulelangError, match=f"'[yw]' cannot be written as SQL.*{words}"):
        rules.to_sql("t")
    assert '"fine"' in rules.to_sql("t", goals=["fine"])


@pytest.mark.parametrize(
    ("text", "arguments", "words"),
    [
        ("output y = x > 0", ["t", "postgress"], "did you mean 'postgres'"),
        ("output y = x > 0", ["shop..t"], "is not TABLE"),
        ("input l: list of number output y = sum(l)", ["t"], "the list 'l'"),
        ('input c: text output y = matches(c, "\\\\ba")', ["t", "postgres"], "only RE2 reads"),
        ("output y = x > X", ["t"], "cannot tell"),
        ('if x = "${env:HOME}" then y', ["t", "spark"], "contains"),
        ("output y = " + " + ".join(f"x{i}" for i in range(120)), ["t"], "the limit is 400"),
    ],
)
def test_other_refusals(text, arguments, words):
    with pytest.raises(rulelang.RulelangError, match=words):
        rulelang.loads(text).to_sql(*arguments)


@pytest.mark.parametrize("module", [chains, dialects, lookups, schedule])
def test_the_worked_examples(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


def test_the_same_rules_give_the_same_text():
    text = Model(3, CRISP).text
    assert rulelang.loads(text).to_sql("t") == rulelang.loads(text).to_sql("t")


def test_the_command_writes_a_query_that_runs(tmp_path):
    path = tmp_path / "q.sql"
    options = ["--dialect", "sqlite", "--result", "decision", "--missing", "faulty"]
    command("compile", REFUNDS, "-o", path, "--from", "main.returns", "--values-only", *options)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE returns AS SELECT 3 AS days, 'sealed' AS state, 0 AS member")
        assert db.execute(path.read_text("utf-8")).fetchall() == [(3, "sealed", 0, "refund", None)]
    assert "needs --from" in command("compile", REFUNDS, "-o", path, status=2).stderr


def test_an_amount_does_not_pass_for_a_new_value_where_numbers_are_listed(engine):
    rules = rulelang.loads("""
        input x: {1, -1, 1000, none, ...}
        output y: {one, less, many, other} default=other
        if x = 1 then y := one.  if x = -1 then y := less.  if x = 1000 then y := many
    """)
    plain = ["1.0", "01", "7", "12-34", "b7", "e1", "$", "1.", "1_000", "1e3", "+1", "1 EUR", "usd"]
    starts = ["", "-", "+ ", "−", "$", "-$", "$-", "EUR ", "eur", "- Chf ", "ZŁ ", "₹", "＄"]
    numerals = ["1", "1,0", "1 000", "1’000", "1.000,0", "1,0e3", "10e-1", "10E−1", "１"]
    cells = plain + [start + numeral for start in starts for numeral in numerals]
    engine.load({"x": "TEXT"}, [{"x": each} for each in cells])
    found = engine.run(rules)
    assert found["error"][: len(plain)] == [None] * len(plain)
    for cell, value, error in zip(cells, found["y"], found["error"], strict=True):
        assert error or value == rules.run({"x": cell})["y"], cell


@pytest.mark.parametrize("name", ["y", "y_status", "error"])
def test_a_column_of_the_table_does_not_pass_for_a_result(engine, name):
    engine.load({"x": "INT", name: "TEXT"}, [{"x": 1, name: "last year's"}])
    query = rulelang.loads("output y = x + 1").to_sql("cases", engine.dialect)
    with pytest.raises(Exception, match=f"(?i)ambiguous.*{name}|{name}.*ambiguous"):
        engine.connection.execute(f'SELECT "{name}" FROM ({query}) AS results')
