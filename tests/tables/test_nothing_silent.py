"""No row, code or missing value is settled by a guess, and what was assumed is said."""

import io
import warnings
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulelang
from rulelang.base import files
from rulelang.errors import Remark
from rulelang.tables import delimited

from support.command import rulelang as command

COPY = rulelang.loads("input x: number  output y = x")
ROWS = "name,x\n" + "".join(f"firm {i},{i}.99\n" for i in range(1, 7))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.rules").write_text("input x: number  output y = x")
    return tmp_path


def run(data, rules=COPY, **options):
    """The lines written, and the remarks."""
    with open("in.csv", "wb") as file:
        file.write(data if isinstance(data, bytes) else data.encode())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", Remark)
        rulelang.run_file(rules, "in.csv", "out.csv", **options)
    with open("out.csv", encoding="utf-8") as file:
        return file.read().splitlines()[1:], "\n".join(str(each.message) for each in caught)


def test_the_lines_that_are_left_out_are_named():
    rows, remarks = run("Sales\n\n" + ROWS.replace("firm 3", "\nfirm 3") + "Total,26.94\n")
    assert len(rows) == 6
    assert "1 title line (line 1); 1 blank row (line 6); 1 total (line 11)" in remarks
    assert len(run(ROWS + "Total,26.94\n", footer=0)[0]) == 7


@pytest.mark.parametrize(
    ("ending", "count"),
    [
        ("Printed: May 1, 2020, by me\n", 1),
        ("Average,n.d.\n\nSource: the till\n", 2),
        ("(6 rows)", 1),
    ],
)
def test_an_error_in_the_last_rows_suggests_the_footer_that_mends_it(ending, count):
    text = ROWS + "Total,26.94\n" + ending
    with pytest.raises(rulelang.RulelangError, match="--footer"):
        run(text)
    rows, remarks = run(text, footer=count)
    assert len(rows) == 6 and "footer line" in remarks


@pytest.mark.parametrize(
    "arguments",
    [
        "run a.rules t.csv",
        "test a.rules --table t.csv",
        "score a.rules t.csv",
        "explain a.rules --table t.csv --row 1",
        "diff a.rules a.rules --table t.csv",
        "reducts t.csv --target y",
    ],
)
def test_every_command_says_what_it_left_out_and_assumed(folder, arguments):
    text = "Café sales\n\nx,y\n" + "1,1\n2,2\n-99,1\n" * 4
    (folder / "t.csv").write_bytes(text.replace("-99,1", "-99,unknown").encode("cp1252"))
    said = command(*arguments.split(), "--na", "-99,x y").stderr
    assert "1 title line (line 1)" in said and "Windows-1252" in said


@pytest.mark.parametrize("line", [2, 3, 5])
def test_a_nearly_utf8_file_is_refused_at_its_bad_line(line):
    lines = [each.encode() for each in ("x,city", "1,Köln", "2,Zürich", "3,Málaga", "4,Århus")]
    lines[line - 1] = b"9,Caf\xe9"
    with pytest.raises(rulelang.FileError, match=f"line {line}: this is not UTF-8"):
        run(b"\n".join(lines))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["€5", "°C", "Größe “gut”", "O’Brien"])
def test_short_texts_are_read_in_each_encoding(encoding, text):
    assert run(f"x,note\n1,{text}\n".encode(encoding))[0] == [f"1,{text},1"]


@given(
    st.text(st.sampled_from("a5,\n€é°“Łя男😊😀"), min_size=1),
    st.sampled_from(["utf-8", "utf-16-le", "utf-16-be"]),
    st.sampled_from([2, 4, 10]),
)
def test_an_encoding_is_told_wherever_its_sample_ends(text, encoding, size):
    data = ("\ufeff" * (encoding != "utf-8") + text).encode(encoding)
    with mock.patch.object(files, "_BLOCK", size):
        assert files.text_of(io.BytesIO(data), "notes", len(data)) == text


@pytest.mark.parametrize("text", ["output y = x", "# Köln\noutput y = x"])
@pytest.mark.parametrize("encoding", ["utf-32", "utf-16-le", "utf-16-be"])
def test_other_forms_of_unicode_are_named_as_the_fault(tmp_path, text, encoding):
    (path := tmp_path / "a.rules").write_bytes(text.encode(encoding))
    with pytest.raises(rulelang.FileError, match="not text in UTF-8, UTF-16 or Windows-1252"):
        rulelang.load(path)


def test_a_currency_holds_across_batches(monkeypatch):
    monkeypatch.setattr(delimited, "_LARGEST_BLOCK", 1 << 16)
    dollars, bare, euros = (f"{'a' * 200},{x}\n" * 3000 for x in ("$5", "7", "€5"))
    with pytest.raises(rulelang.CaseError, match=r"row 6001 .* is in €, but its column is in \$"):
        run("n,x\n" + dollars + bare + euros)


SANCTIONS = rulelang.loads("input sanctioned: bool default=false  output pay = not sanctioned")


@pytest.mark.parametrize(
    "header", ["is_sanctioned", "IsSanctioned", "Sanctioned (Y/N)", "sanctiond"]
)
def test_a_default_does_not_stand_in_beside_a_column_like_it(header):
    with pytest.raises(rulelang.CaseError, match="resembles"):
        run(f"id,{header}\n1,yes\n", SANCTIONS)
    with pytest.raises(rulelang.CaseError, match="resembles"):
        SANCTIONS.compile().run({header: [True]})
    assert run(f"id,{header}\n1,yes\n", SANCTIONS, missing=["sanctioned"]) == (["1,yes,true"], "")


def test_a_default_for_a_whole_table_is_remarked_on():
    assert "default=false applies" in run("id,mortgage\n1,yes\n", SANCTIONS)[1]


def test_na_is_counted_where_it_could_be_a_value_and_never_becomes_a_default():
    text, table = "input region: {EMEA, ...} %s output eu = region = EMEA", "region\nNA\nNA\nEMEA\n"
    rows, remarks = run(table, rulelang.loads(text % ""))
    assert rows[0] == "NA," and "'NA' was taken as missing in 2 cells of 'region'" in remarks
    defaulted = rulelang.loads(text % "default=EMEA")
    with pytest.raises(rulelang.CaseError, match=r"declare it .* --na NA"):
        run(table, defaulted)
    with pytest.raises(rulelang.CaseError, match="declare it"):
        defaulted.run({"region": "NA"})
    assert run(table, defaulted, na=["na"]) == (["NA,true", "NA,true", "EMEA,true"], "")
    declared = rulelang.loads((text % "default=EMEA").replace("...", "NA, ..."))
    assert run(table, declared)[0][0] == "NA,false"


def test_a_test_column_that_would_be_ignored_is_an_error_or_a_remark(folder):
    rules = rulelang.loads("input x: number  output decision = x > 1  output y = x")
    (folder / "t.csv").write_text("x,y,Decision (expected)\n2,2,false\n")
    with pytest.raises(rulelang.FileError, match=r"Decision \(expected\)"):
        rulelang.run_suite(rules, ["t.csv"])
    (folder / "t.csv").write_text("x,y,comment\n2,2,fine\n")
    with pytest.warns(Remark, match="'comment'"):
        rulelang.run_suite(rules, ["t.csv"])


def test_a_failing_test_called_sum_is_no_total(folder):
    (folder / "t.csv").write_text("test,x,y\n" + "a,1,1\n" * 5 + "sum,5,5\n")
    capped = rulelang.loads("output y = min(x, 4)")
    assert [each.passed for each in rulelang.run_suite(capped, ["t.csv"])] == [True] * 5 + [False]


@pytest.mark.parametrize(
    "column",
    [["4000123412341234567"], [4000123412341234567, None], np.array([1, 4000123412341234567])],
)
def test_a_long_code_in_a_column_of_numbers_is_refused(column):
    with pytest.raises(rulelang.CaseError, match="more digits than a number can hold"):
        COPY.compile().run({"x": column})


def test_an_unknown_result_names_its_cause(folder):
    rules = rulelang.loads("""
        if x > 100 then rate := 0.02
        if x = 0 then rate := 0.01
        output fee = 1200 * rate / x
    """)
    assert rules.run({"x": 0}).describe("fee") == "fee is unknown (1200 * rate / x divides by zero)"
    assert rules.run({"x": 5}).to_dict()["causes"] == {"fee": ["no rule gives rate a value"]}
    assert "no rule gives rate a value" in rules.run({"x": 5}).explain("fee")
    assert run("x\n0\n5\n?\n200\n", rules, why=True)[0] == [
        "0,,unknown,1200 * rate / x divides by zero",
        "5,,unknown,no rule gives rate a value",
        "?,,unknown,",
        "200,0.12,decided,line 4",
    ]
    (folder / "b.rules").write_text(rulelang.dumps(rules))
    assert "in 1 row, no rule gives rate a value" in command("run", "b.rules", "in.csv").stderr


def test_a_failure_that_has_no_say_is_not_blamed():
    rules = rulelang.loads("if x > 0 and 1 / x > 2 then y := 1  if z > 0 then y := 2")
    assert rules.run({"x": 0}).describe("y") == "y is unknown (missing: z)"


@pytest.mark.parametrize(
    "arguments",
    [
        "run b.rules t.csv -o a.rules",
        "run b.rules t.csv t.csv -o a.rules",
        "run b.rules --set x=1 -o a.rules",
        "explain b.rules --set x=1 -o a.rules",
        "explain b.rules --table t.csv --row 1 -o t.csv",
        "test b.rules --junit b.test.csv",
        "test b.rules --junit a.rules",
        "sample b.rules -n 3 -o link.csv",
    ],
)
def test_no_file_that_a_command_reads_is_overwritten(folder, arguments):
    (folder / "a.rules").write_text("input x: 0..9 {low = down(1, 8)}  if x is low then y := 1")
    (folder / "b.rules").write_text('use "./a.rules"')
    (folder / "link.csv").symlink_to("a.rules")
    for name in ("t.csv", "b.test.csv"):
        (folder / name).write_text("x,y\n1,1\n")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "would write over" in command(*arguments.split(), status=2).stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_standard_output_is_utf8_in_any_locale(folder, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    (folder / "b.rules").write_text('if x > 0 then city := "Łódź"', "utf-8")
    assert command("run", "b.rules", "--set", "x=1").stdout == "city = Łódź\n"


def test_a_damaged_parser_cache_is_rebuilt(folder, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    command("run", "a.rules", "--set", "x=1")
    if not (cache := next(folder.glob("rulelang/*.lalr"), None)):
        pytest.skip("this system keeps its caches elsewhere")
    cache.write_bytes(cache.read_bytes().replace(b"output", b"outpat"))
    assert command("run", "a.rules", "--set", "x=1").stdout == "y = 1\n"
