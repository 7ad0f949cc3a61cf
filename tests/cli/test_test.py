from xml.etree import ElementTree

import pytest

from rulelang import FileError, loads, run_suite

from support.command import rulelang

RULES = """input x: 0..10
output third = x / 3
output o: {high, low, top}
if x >= 5 then o := high
else o := low
if x = 10 then o := top priority=1
test "good" given x = 7 expect o = high
test "<bad> \\u0001" given x = 4 expect o = high
"""


def test_a_folder_with_reasons_coverage_and_junit(tmp_path):
    (tmp_path / "a.rules").write_text(RULES)
    (tmp_path / "a.test.csv").write_text("test,x,o\nfine,1,low\nwrong,6,low\n")
    (tmp_path / "broken.rules").write_text("if")
    text = rulelang("test", ".", "--coverage", "--junit", "out.xml", cwd=tmp_path, status=1).stdout
    assert "  expected: o = high\n  found:    o = low\n  why: " in text and "x >= 5" in text
    assert "a.test.csv:3: FAILED wrong" in text and "a.rules:6: no test fires" in text
    assert text.endswith("fire 2 of 3 rules\n2 passed, 2 failed, 1 file could not be run\n")
    root = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["5", "2", "1"]
    noted = rulelang("test", "a.rules", "--format", "github", cwd=tmp_path, status=1).stdout
    assert "::error file=a.test.csv,line=3," in noted


def passes(tmp_path, table, **options):
    (tmp_path / "t.csv").write_text(table)
    return [each.passed for each in run_suite(loads(RULES), [tmp_path / "t.csv"], **options)[2:]]


def test_what_a_cell_can_expect(tmp_path):
    table = "X,Expected o,third\n3,Low,1\n,unknown,\n1,,0.33\n11,low,\n1,hihg,\n1,,\n1,no rule,\n"
    assert passes(tmp_path, table) == [True, True, False, False, False, False, False]
    assert passes(tmp_path, table, tolerance=0.01)[2]


@pytest.mark.parametrize(
    ("table", "message"), [("x,o,thrid\n1,low,5\n", "'third'"), ("x\n1\n", "no column")]
)
def test_a_table_that_would_check_too_little_is_refused(tmp_path, table, message):
    with pytest.raises(FileError, match=message):
        passes(tmp_path, table)


def test_a_table_among_the_files_gets_a_hint(tmp_path):
    said = rulelang("test", "a.rules", "cases.csv", cwd=tmp_path, status=2).stderr
    assert "--table cases.csv" in said


def test_the_items_of_a_list_are_compared_as_single_results_are(tmp_path):
    rules = loads("""input l: list  input l.p: number  input l.id: text
    output l.third = l.p / 3  output l.line = "Item " + l.id
    output all: number collect=all  if true then all := sum(l.p) / 3.  if true then all := 10""")
    row = '{"l": [{"p": 1, "id": "A"}], "l.third": [%s], "l.line": ["item a"], "all": [10, %s]}\n'
    (table := tmp_path / "t.jsonl").write_text(row % (0.333, 0.333) + row % (0.33, 0.333))
    assert [each.passed for each in run_suite(rules, [table], 0.001)] == [True, False]
