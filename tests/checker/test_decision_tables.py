"""Decision tables mean the rules that they stand for, and their mistakes name a cell."""

import itertools
import subprocess

import pytest

import rulelang

from support.command import rulelang as command

HEAD = """input score: 0..300
input job: {clerk, "self-employed", retired}
output risk: {low, medium, high}
"""
TABLE = """table risk: hit=first
| if score | job | then risk | ref |
|---|---|---|---|
| < 99.5 | | high | Art. 12 |
| [99.5..120) | clerk, "self-employed" | medium | |
| (250..300] | not retired | medium | |
| - | - | low | |
"""
RULES = """if score < 99.5 then risk := high
else if 99.5 <= score < 120 and job in {clerk, "self-employed"} then risk := medium
else if 250 < score and job != retired then risk := medium
else risk := low
"""
FEES = """input zip: text
input kg: number
output fee: number places=2
table fees: "./fees.csv" if zip, kg then fee
"""


def test_a_table_is_its_rules():
    table, rules = rulelang.loads(HEAD + TABLE), rulelang.loads(HEAD + RULES)
    scores = (None, 99.49, 99.5, 119.99, 120, 250, 250.01, 300)
    for score, job in itertools.product(scores, (None, "clerk", "self-employed", "retired")):
        case = {"score": score, "job": job}
        assert table.run(case).to_dict() == rules.run(case).to_dict()
    explanation = str(table.run({"score": 12}).explain("risk"))
    assert "risk row 1" in explanation
    assert "Art. 12" in explanation


def test_fmt_aligns_a_table_and_keeps_its_meaning(tmp_path):
    path, plain = tmp_path / "table.rules", tmp_path / "plain.rules"
    path.write_text(HEAD + TABLE)
    plain.write_text(HEAD + RULES)
    command("fmt", path)
    assert len({len(line) for line in path.read_text().splitlines() if "|" in line}) == 1
    command("fmt", "--check", path)
    command("diff", path, plain)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("not retired", "not retierd", "risk row 3, column 'job'"),
        ("< 99.5", "< 1,000", "one number or two"),
        ("| - | - |", "| - |", "row 4 has 3 cells"),
        ("hit=first", "hit=last", "bad-option"),
    ],
)
def test_a_mistake_names_its_cell(old, new, message):
    with pytest.raises(rulelang.RulelangError, match=message):
        rulelang.loads(HEAD + TABLE.replace(old, new))


@pytest.fixture
def fees(tmp_path):
    (tmp_path / "fees.rules").write_text(FEES)
    (tmp_path / "fees.csv").write_text(
        'Fees 2027\n\nZIP;KG;Fee\n00501;<= 2,5;4,99\n00501;> 2,5;19,99\n"a"" then fee := 1";;7,50\n'
    )
    return tmp_path / "fees.rules"


def test_a_file_is_read_as_data(fees):
    rules = rulelang.load(fees)
    cases = [("00501", 2.5), ("00501", 2.51), ("501", 1), ('a" then fee := 1', None)]
    assert [rules.run({"zip": z, "kg": kg})["fee"] for z, kg in cases] == [4.99, 19.99, None, 7.5]
    sheet = fees.with_suffix(".csv")
    sheet.write_text(sheet.read_text().replace("19,99", "ask"))
    with pytest.raises(rulelang.RulelangError, match=r"fees\.csv:5:.*fees row 2, column 'fee'"):
        rulelang.load(fees)


def test_the_file_is_part_of_the_rules(fees, monkeypatch):
    monkeypatch.chdir(fees.parent)
    sheet, author = fees.with_suffix(".csv"), ["-c", "user.name=t", "-c", "user.email=t@localhost"]
    for step in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "fees"]):
        subprocess.run(["git", *step], check=True)
    changed = sheet.read_text().replace("19,99", "21,49")
    sheet.write_text(changed)
    assert "21.49" in command("diff", "HEAD:fees.rules", "fees.rules", status=1).stdout
    (fees.parent / "parcels.csv").write_text("zip,kg\n00501,3\n")
    command("run", fees, "parcels.csv", "-o", sheet, status=2)
    assert sheet.read_text() == changed


def test_a_range_may_start_with_a_quoted_name():
    rules = rulelang.loads("""
        input `free limit`: number  input spent: number  input note: text
        table fees: hit=first
        | if spent          | note   | then fee |
        | `free limit`..400 |        | 4.95     |
        | -                 | "a..b" | 1        |
        | -                 | -      | 0        |
    """)
    fees = [rules.run({"free limit": 19.99, "spent": x, "note": "a..b"})["fee"] for x in (20, 19)]
    assert fees == [4.95, 1]


def test_an_or_in_a_cell_stays_inside_it():
    rules = rulelang.loads("table t:\n| if x | z | then y |\n| < 5 or x > 9 | 1 | true |")
    assert [rules.run({"x": 1, "z": z})["y"] for z in (1, 2)] == [True, False]


def test_an_ambiguous_cell_of_a_file_is_not_blamed_on_a_missing_option(tmp_path):
    (tmp_path / "t.csv").write_text("day;fee\n1/2/2027;1.234\n")
    text = 'input day: date  output fee: number  table t: "t.csv" if day then fee'
    with pytest.raises(rulelang.RuleError) as raised:
        rulelang.loads(text, tmp_path)
    first, second = (each.message for each in raised.value.diagnostics)
    assert first.endswith("the day or the month first") and second.endswith("1234 or 1.234")


def test_a_misspelt_heading_is_one_mistake_and_hides_no_other():
    rows = "".join(f"| {score} | high |\n" for score in range(250))
    head = "input score: 0..300\noutput risk: {low, high}\ntable t:\n| if scroe | then risk |\n"
    with pytest.raises(rulelang.RuleError) as raised:
        rulelang.loads(f"{head}{rows}if score > 299 then risk := lwo")
    assert [each.line for each in raised.value.diagnostics] == [5, 255]
