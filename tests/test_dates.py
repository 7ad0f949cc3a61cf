"""Dates, against `datetime`, and as people write them in tables."""

import calendar
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulelang
from rulelang.consult import Dialogue, Session

from support.cases import ROOT
from support.command import rulelang as command

PARTS = rulelang.loads("""input d: date
output y = year(d)  output m = month(d)  output n = day(d)  output w = weekday(d)
output again = date(y, m, n)""")
SPANS = rulelang.loads("""input a: date  input b: date  input n: number
output moved = add_months(a, n)  output whole_months = months(a, b)  output age = years(a, b)
output days = b - a  output last = max(a, b) + n""")
DUE = "input loss: date\ninput today: date\noutput due = loss + 14\noutput late = today > due\n"
DAYS = st.dates(date(1890, 1, 1), date(2110, 1, 1)) | st.sampled_from(
    [date(2024, 2, 29), date(2023, 2, 28), date(2024, 1, 31), date(2000, 2, 29), date(1900, 3, 1)]
)


def test_every_day_of_four_centuries():
    days = [date(1800, 1, 1) + timedelta(each) for each in range(146_097)]
    found = PARTS.compile().run(pa.table({"d": days})).to_pydict()
    assert list(zip(found["y"], found["m"], found["n"], found["w"], strict=True)) == [
        (each.year, each.month, each.day, each.isoweekday()) for each in days
    ]
    assert found["again"] == days


@given(DAYS, DAYS, st.integers(-500, 500))
def test_months_and_ages(a, b, n):
    year, month = divmod(a.year * 12 + a.month - 1 + n, 12)
    first, last = sorted((a, b))
    months = (last.year - first.year) * 12 + last.month - first.month - (last.day < first.day)
    sign = 1 if a <= b else -1
    expected = {
        "moved": date(year, month + 1, min(a.day, calendar.monthrange(year, month + 1)[1])),
        "whole_months": sign * months,
        "age": sign * (months // 12),
        "days": (b - a).days,
        "last": last + timedelta(n),
    }
    result = SPANS.run({"a": a, "b": b, "n": n})
    assert {name: result[name] for name in expected} == expected


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-02-29", "29 Feb 2024", "29.2.2024", "2/29/2024", "February 29th, 2024"),
        *("2024-02-29T23:59:00-08:00", datetime(2024, 2, 29, 23, 59), np.datetime64("2024-02-29")),
    ],
)
def test_spellings(cell):
    assert PARTS.run({"d": cell})["again"] == date(2024, 2, 29)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("2023-02-29", "no day of"), ("1/2/2027", "--dates"), ("1/13/27", "four"), (45351, "not a")],
)
def test_a_doubtful_date_is_refused(cell, cause):
    with pytest.raises(rulelang.CaseError, match=cause):
        PARTS.run({"d": cell})


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_timestamps_in_frames(frame):
    table = frame({"d": [datetime(1969, 12, 31, 23, 59), datetime(2024, 2, 29, 12), None]})
    found = pa.table(PARTS.compile().run(table))["n"].to_pylist()
    assert found == [31, 29, None]


def test_a_column_settles_its_order_and_set_gives_every_row_a_value(tmp_path):
    (tmp_path / "due.rules").write_text(DUE)
    run = ("run", tmp_path / "due.rules", tmp_path / "t.csv", "--set", "today=2027-02-10")
    (tmp_path / "t.csv").write_text("loss\n1/2/2027\n13/1/2027\n")
    table = pl.read_csv(command(*run).stdout.encode())
    assert table.select("due", "late").rows() == [("2027-02-15", False), ("2027-01-27", True)]
    (tmp_path / "t.csv").write_text("loss\n1/2/2027\n")
    assert "--dates" in command(*run, status=2).stderr
    assert "2027-01-16" in command(*run, "--dates", "mdy").stdout
    (tmp_path / "t.csv").write_text("loss,today\n2027-01-02,2027-01-03\n")
    assert "has a column" in command(*run, status=2).stderr


def test_diff_and_explanations_speak_in_dates(tmp_path):
    for name, sign in (("old", ">="), ("new", ">")):
        (tmp_path / f"{name}.rules").write_text(f"input d: date\nif d {sign} 2024-02-29 then ok\n")
    found = command("diff", tmp_path / "old.rules", tmp_path / "new.rules", status=1).stdout
    assert "2024-02-29" in found
    result = rulelang.loads(DUE).run({"loss": "2024-02-15", "today": "2024-03-01"})
    assert "due = 2024-02-29" in str(result.explain("late"))


@pytest.mark.parametrize("value", ["a + b", "a * 2", "a + 0.5", "sqrt(a)", "a > 5", "year(3)"])
def test_what_makes_no_sense_of_a_date(value):
    with pytest.raises(rulelang.RulelangError, match="wrong-type"):
        rulelang.loads(f"input a: date  input b: date  output x = {value}")


def test_the_household_example_holds_in_onnx_too():
    runtime = pytest.importorskip("onnxruntime")
    path = ROOT / "examples" / "household.rules"
    assert "5 passed" in command("test", path).stdout
    days = [(each - date(1970, 1, 1)).days for each in (date(2026, 5, 31), date(1979, 7, 14))]
    rules = rulelang.load(path)
    given_ = dict(zip(rules.inputs, ([float(x)] for x in (*days, 64399.5, 0, 1)), strict=True))
    session = runtime.InferenceSession(rules.to_onnx())
    tax, due = session.run(["tax", "due"], {name: np.array(x) for name, x in given_.items()})
    assert (tax[0], date(1970, 1, 1) + timedelta(due[0])) == (13746.9, date(2027, 2, 28))


def test_a_date_of_another_century_is_shown_how_to_be_written():
    with pytest.raises(rulelang.RuleError, match=r"write date\(9999, 12, 1\)"):
        rulelang.loads("input ends: date  output is_open = ends >= 9999-12-01")


def test_a_case_with_dates_of_other_centuries_is_saved_as_a_test(tmp_path):
    (path := tmp_path / "a.rules").write_text("input born: date  output due = add_months(born, 12)")
    dialogue = Dialogue(Session(path, "due"))
    dialogue.reply("1888-02-29")
    dialogue.reply("save test")
    assert "expect due = date(1889, 2, 28)" in path.read_text()
    assert [each.passed for each in rulelang.run_tests(rulelang.load(path))] == [True]


def test_a_date_is_written_one_way_in_rules_tests_and_tables(tmp_path):
    (tmp_path / "rates.csv").write_text("day,rate\n< 1899-12-31,1\n1899-12-31..2024-02-29,2\n")
    text = """input day: date  output rate: number default=3
    table rates: "./rates.csv" if day then rate
    output open = day = date(9999, 12, 31) or day = date(2024, 3, 1)
    test "t" given day = date(9999, 12, 31) expect open and rate = 3"""
    rules = rulelang.loads(text, tmp_path)
    assert rulelang.run_tests(rules)[0].passed
    assert "day = date(9999, 12, 31) or day = 2024-03-01" in rulelang.format_text(text, tmp_path)
    story = rules.run({"day": "2000-01-01"}).explain("rate")
    assert "if date(1899, 12, 31) <= day <= 2024-02-29 then" in story
    for other in ("9999-12-31", '"9999-12-31"'):
        with pytest.raises(rulelang.RuleError, match=r"write date\(9999, 12, 31\)"):
            rulelang.loads(
                text.replace("given day = date(9999, 12, 31)", f"given day = {other}"), tmp_path
            )


def test_a_date_of_another_century_stands_in_a_declaration():
    text = "input born: date(1850, 1, 1)..2027-01-03 default=date(1888, 2, 29)\n"
    text += "output y = year(born)\n"
    assert rulelang.loads(text).run({})["y"] == 1888
    assert rulelang.format_text(text).split() == text.split()
    with pytest.raises(rulelang.RuleError, match=r"date\(1900, 2, 29\)"):
        rulelang.loads(text.replace("1888", "1900"))
