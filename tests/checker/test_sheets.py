"""Long keyed tables are looked up, and behave as the rules that their rows stand for."""

import pickle
import random

import numpy as np
import pytest

import rulelang
from rulelang.checker import sheets
from rulelang.checker.spelling_out import sheets_of
from rulelang.testing import coverage, run_suite

from support.cases import plain

RULES = """
input code: text  input zone: 0..9999 places=0  input day: date  input region: {north, south}
output fee: 0..1e4 places=2  output group: text  output urgent: bool
table fees: "./fees.csv" if code, zone, day, region then fee, group, urgent
output dear = fee > 250
"""
DAYS = ["", "2024-01-01..2024-02-29", ">= 2024-03-01"]


def write_sheet(path, rows):
    lines = ["code,zone,day,region,fee,group,urgent", *map(",".join, rows)]
    path.write_text("\n".join(lines))


def drawn_rows(draw, count, is_plain=False):
    for _ in range(count):
        tests = [f"{draw.randrange(400):05}", str(draw.randrange(20)), DAYS[0], "north"]
        if not is_plain:
            tests[1:] = draw.choice([tests[1], ""]), draw.choice(DAYS), draw.choice(["", "south"])
        fee = f"{draw.randrange(50_000) / 100}" if draw.random() < 0.98 else ""
        yield [*tests, fee, f"g{draw.randrange(30)}", draw.choice(["yes", "yes", "no"])]


@pytest.mark.parametrize("hit", ["", "hit=first"])
def test_a_lookup_gives_what_the_rows_give_as_rules(tmp_path, monkeypatch, hit):
    draw, text = random.Random(1), RULES.replace("urgent\n", f"urgent {hit}\n")
    rows = list(
        {(a, b): [a, b, "2024-02-29", *c] for a, b, _, *c in drawn_rows(draw, 300, True)}.values()
    )
    rows += drawn_rows(draw, 600)
    write_sheet(tmp_path / "fees.csv", rows)
    monkeypatch.setattr(sheets, "FEWEST_LOOKED_UP", 10)
    quick = pickle.loads(pickle.dumps(rulelang.loads(text, tmp_path)))
    monkeypatch.setattr(sheets, "FEWEST_LOOKED_UP", 10_000)
    slow = rulelang.loads(text, tmp_path)
    assert sheets_of(quick.program) and not sheets_of(slow.program)
    cases = [
        {
            "code": draw.choice([code, code, code, "501"]),
            "zone": int(zone or 3),
            "day": draw.choice(["2024-02-29", "2024-03-01"]),
            "region": draw.choice(["north", "south"]),
        }
        for code, zone, *_ in draw.sample(rows, 150)
    ]
    table = {name: [case[name] for case in cases] * 30 for name in quick.inputs}
    columns = quick.compile().run(table)
    for row, case in enumerate(cases):
        found, expected = quick.run(case), slow.run(case)
        assert found.to_dict()["status"] == expected.to_dict()["status"], case
        assert dict(found) == dict(expected) == {n: plain(c[row]) for n, c in columns.items()}
        partial = {name: value for name, value in case.items() if draw.random() < 0.7}
        assert all(v in (None, slow.run(partial)[n]) for n, v in dict(quick.run(partial)).items())


@pytest.fixture
def prices(tmp_path):
    def load(change=lambda i: 0, more="", name="a", count=3000):
        rows = "".join(f"c{i},{100 + i + change(i)}.5\n" for i in range(count))
        (tmp_path / f"{name}.csv").write_text(f"Code,Cap\n{rows}{more}")
        text = f"""input code: text  input billed: 0..1e6  var cap: number  output band: {{a, b}}
            table caps: "./{name}.csv" if code then cap
            output pay = min(billed, cap)
            if cap < 2000.5 then band := a.  if cap > 2000.5 then band := b
            test "one" given code = "C17", billed = 500 expect pay = 117.5"""
        return rulelang.loads(text, tmp_path)

    return load


def test_a_row_is_known_by_its_number_and_line(prices, tmp_path):
    rules = prices()
    story = rules.run({"code": "c17"}).explain("cap")
    assert 'caps row 18: if code = "c17" then cap := 117.5  [a.csv:19]' in story
    assert "✗ a row has this code — code = zz" in rules.run({"code": "zz"}).explain("cap")
    (tmp_path / "in.csv").write_text("code\nc17\nzz\n")
    rulelang.run_file(rules, tmp_path / "in.csv", tmp_path / "out.csv", goals=["cap"], why=True)
    assert (tmp_path / "out.csv").read_text().splitlines()[1:] == [
        "c17,117.5,decided,caps row 18",
        "zz,,no rule,",
    ]
    fired = coverage(rules, run_suite(rules))
    assert [each.label for each in fired if fired[each] and each.label] == ["caps row 18"]
    assert len(fired) == 3002


def test_check_finds_the_one_key_with_a_gap_and_the_one_with_a_conflict(prices):
    found = rulelang.review(prices(more="c2222,7\n"))
    witnesses = {(each.code, (each.witness or {}).get("code")) for each in found}
    assert witnesses == {("gap", "other"), ("gap", "c1900"), ("conflict", "c2222")}


def test_diff_finds_the_one_key_that_changed(prices):
    old = prices()
    assert rulelang.diff(old, prices(name="b")) == []
    changes = rulelang.diff(old, prices(lambda i: 50 * (i == 1234), name="b"))
    assert {each.witness["code"] for each in changes if each.witness} == {"c1234"}
    (added, *_) = rulelang.diff(old, prices(more="new,5\n", name="b"))
    assert added.witness["code"] == "new"


def test_a_sheet_exports(prices):
    runtime, duckdb = pytest.importorskip("onnxruntime"), pytest.importorskip("duckdb")
    rules = prices(count=150)
    session = runtime.InferenceSession(rules.to_onnx(goals="pay"))
    code = float(rules.inputs["code"].domain.values.index("c17"))
    assert session.run(["pay"], {"code": np.array([code]), "billed": np.array([500.0])})[0] == 117.5
    query = f"SELECT pay FROM ({rules.to_sql('t', goals='pay')})"
    database = duckdb.connect()
    database.sql("CREATE TABLE t AS SELECT 'c17' AS code, 500 AS billed")
    assert database.sql(query).fetchall() == [(117.5,)]
    # As rules, 3,000 rows would pass PostgreSQL's limit on columns.
    assert "c2999" in prices().to_sql("t", "postgres")
