"""Tables as people save them, through the one reader and writer."""

import csv
import datetime
import io
import json
from random import Random

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

import rulelang
from rulelang.tables import delimited
from rulelang.tables.source import TableFile
from rulelang.values.spelling import read_number

RULES = rulelang.loads("""input price: 0..9999  input kind: {thé, "a,b"}  input sale: bool
output due: number
if sale and kind = thé then due := price / 2 else due := price""")
CLEAN = 'id,price,kind,sale\n007,1234.5,thé,yes\n008,3.25,"a,b",no\n009,,thé,no\n'
DUE = ["617.25", "3.25", ""]
SEMICOLONS = "id;price;kind;sale\n007;1.234,5;thé;yes\n008;3,25;a,b;no\n009;;thé;no\n"
VARIANTS = {
    "clean": CLEAN.encode(),
    "no final newline": CLEAN.strip().encode(),
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16 and tabs": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "semicolons": SEMICOLONS.encode(),
    "sep line": ("sep=|\n" + SEMICOLONS.replace(";", "|")).encode(),
    "title": ("Prices, by kind\n\n" + CLEAN).encode(),
    "padded title": ("Prices,,,\n,,,\n" + CLEAN).encode(),
    "blank rows": CLEAN.replace("yes\n", "yes\n\n,,,\n").encode(),
    "row of spaces": CLEAN.replace("yes\n", "yes\n  \n").encode(),
    "trailing separators": CLEAN.replace("no\n", "no,\n").encode(),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n").encode(),
    "cells of spaces": CLEAN.replace("yes\n", "yes\n , ,\xa0,\n").encode(),
    "dollars": CLEAN.replace("1234.5", '"$1,234.50"').replace("3.25", " $3.25 ").encode(),
    "German": b"id;price;kind;sale\n007;1.234,50\xa0\x80;th\xe9;WAHR\n"
    b"008;3,25\xa0\x80;a,b;FALSCH\n009;#NV;th\xe9;nein\n",
    "invisible": CLEAN.replace("price", "\u200bPrice:").replace("3.25", "3.25\u200e").encode(),
    "end-of-file mark": (CLEAN + "\x1a").encode(),
    "case and space": b' ID, Price ,KIND,Sale\n007," 1,234.5",TH\xc3\x89 ,Y\n'
    b'008,3.25,"A,B",FALSE\n009,N/A,th\xc3\xa9,0\n',
}


@pytest.fixture
def run(tmp_path):
    def run(data, name="in.csv", rules=RULES, **options):
        if data is not None:
            (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        run.summary = rulelang.run_file(rules, tmp_path / name, tmp_path / "out.csv", **options)
        with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
            return list(csv.reader(file))

    return run


@pytest.mark.parametrize("variant", VARIANTS)
def test_saved_another_way_gives_the_same_result(run, variant):
    rows = run(VARIANTS[variant])
    assert [row[-1] for row in rows] == ["due", *DUE]
    assert [row[0] for row in rows[1:]] == ["007", "008", "009"]


def test_own_cells_come_back_as_they_were(run):
    text = 'price,kind,sale,,note,note,due\n1.50,thé,NO, x ,"two\nlines","say ""hi""",=1+1\n'
    header, row = run(text)
    assert header == ["price", "kind", "sale", "", "note", "note", "due", "due.inferred"]
    assert row == ["1.50", "thé", "NO", " x ", "two\nlines", 'say "hi"', "=1+1", "1.5"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CLEAN + "\n010,cheap,thé,no\n",
            r"row 4 \(line 6\), column 'price': 'cheap' is not a number",
        ),
        (CLEAN + "010,0x10,thé,no\n", "'0x10' is not a number"),
        (CLEAN + "010,inf,thé,no\n", "'inf' is not a number"),
        (CLEAN + "010,1\n", "line 5: it has 2 cells"),
        (CLEAN.replace("00", "A") + "Mary Ann", "line 5: it has 1 cell,"),
        (CLEAN + "010", "line 5: it has 1 cell,"),
        (CLEAN + "Page 2 of 2\n010,1,thé,no\n", "line 5: it has 1 cell,"),
        (CLEAN + "010,#DIV/0!,thé,no\n", "is a spreadsheet's error"),
        (CLEAN + "010,5%,thé,no\n", "'5%' could mean 5 or 0.05"),
        (CLEAN + "010,$5,thé,no\n011,5 €,thé,no\n", r"is in €, but its column is in \$"),
        ('id,price,kind,sale\n"a\nb",1,thé,no\n\nc,x,thé,no\n', r"row 2 \(line 5\)"),
        (CLEAN + '010,1,thé,"no\n011,2,thé,no\n', "line 5: a quoted cell"),
        (CLEAN.replace("price", "prize"), "'price'; did you mean 'prize'"),
        (CLEAN.replace("id", "price"), "several columns could be 'price'"),
        ("price;kind;sale\n1.234;thé;no\n", "could mean 1234 or 1.234; say which with --decimal"),
        ("", "it is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not text"),
    ],
)
def test_bad_tables_are_refused_and_the_old_output_stays(run, tmp_path, text, message):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(rulelang.RulelangError, match=message):
        run(text)
    assert (tmp_path / "out.csv").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_decimal_settles_an_ambiguous_number(run):
    assert run("price;kind;sale\n1.234;thé;no\n", decimal=",")[1][-1] == "1234"


def test_marking_goes_on_past_bad_cells(run):
    rows = run(CLEAN + "010,-1,thé,no\n011,2,thé,no\n", on_error="mark")
    assert [row[-2:] for row in rows[-2:]] == [
        ["", "column 'price': '-1' is outside 0..9999"],
        ["2", ""],
    ]
    assert (run.summary.errors, dict(run.summary.statuses["due"])) == (
        1,
        {"decided": 3, "unknown": 1},
    )


def test_what_shows_only_late_in_a_long_file(run):
    text = "price,kind,sale\n" + '1,"a,b",no\n' * 150_000 + "2.5,thé,yes\n"
    rows = run(text.encode("cp1252"))
    assert (len(rows), rows[-1]) == (150_002, ["2.5", "thé", "yes", "1.25"])
    with pytest.raises(rulelang.CaseError, match=r"row 150002 \(line 150003\)"):
        run(text + "x,thé,no\n")


def test_a_goal_never_sees_its_own_column(run):
    rules = rulelang.loads("input m: bool  input n: bool  if m then n p=0.9  if n then m p=0.8")
    assert run("m,n\nyes,no\n", rules=rules)[1][2:] == ["true", "1", "false", "1"]
    assert run("m,n\nyes,no\n", rules=rules, goals=["n", "m"]) == [
        ["m", "n", "n.inferred", "n.p", "m.inferred", "m.p"],
        ["yes", "no", "true", "0.9", "false", "0.5"],
    ]


def test_typed_formats_are_read(run, tmp_path):
    frame = pd.DataFrame(
        {"price": [1234.5, 3.25, None], "kind": ["thé", "a,b", "thé"], "sale": [True, False, False]}
    )
    frame.to_parquet(tmp_path / "in.parquet")
    frame.to_json(tmp_path / "in.jsonl", orient="records", lines=True)
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        book.add_worksheet("notes").write(0, 0, "nothing here")
        sheet = book.add_worksheet("data")
        sheet.write(0, 1, "A title")
        for line, row in enumerate(
            [frame.columns, *frame.fillna({"price": 0}).astype(object).values], 2
        ):
            sheet.write_row(line, 1, [cell if cell != 0 or cell is False else None for cell in row])
    for name in ("in.parquet", "in.jsonl", "in.xlsx"):
        assert [row[-1] for row in run(None, name)] == ["due", *DUE]
    with pytest.raises(rulelang.FileError, match="would lose"):
        rulelang.run_file(RULES, tmp_path / "in.xlsx", tmp_path / "in.xlsx")


def test_typed_formats_are_written(tmp_path):
    day = datetime.date(2020, 2, 29)
    table = pa.table({"id": ["=1+1"], "day": [day], "price": [3], "kind": ["thé"], "sale": [True]})
    pyarrow.parquet.write_table(table, tmp_path / "in.parquet")
    for suffix in ("parquet", "jsonl", "xlsx", "tsv"):
        rulelang.run_file(RULES, tmp_path / "in.parquet", tmp_path / f"out.{suffix}")
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet") == table.append_column(
        "due", [[1.5]]
    )
    assert json.loads((tmp_path / "out.jsonl").read_bytes())["due"] == 1.5
    assert (
        (tmp_path / "out.tsv").read_text("utf-8").endswith("=1+1\t2020-02-29\t3\tthé\ttrue\t1.5\n")
    )
    assert sheet_rows(tmp_path / "out.xlsx")[1] == ["=1+1", day, 3, "thé", True, 1.5]
    with pytest.raises(rulelang.FileError, match=r"use \.csv"):
        rulelang.run_file(RULES, tmp_path / "in.parquet", tmp_path / "out.xls")


def sheet_rows(path):
    book = CalamineWorkbook.from_path(path)
    return book.get_sheet_by_index(0, load_merged_cells=False).to_python()


def test_text_stays_text_in_a_workbook(tmp_path):
    texts = ["{=1+1}", "@SUM(1)", "007", "mailto:a", "_x0041_", "a\x01b", "<r>a & <b</r>"]
    rows = "".join(json.dumps({"x": 1, "text": text}) + "\n" for text in texts)
    (tmp_path / "in.jsonl").write_text(rows)
    rulelang.run_file(COPY, tmp_path / "in.jsonl", tmp_path / "out.xlsx")
    assert [row[1] for row in sheet_rows(tmp_path / "out.xlsx")[1:]] == texts


def test_a_workbook_is_read_as_it_is_seen(run, tmp_path):
    rules = rulelang.loads("""input share: 0..100  input part: 0..1  input area: {north, south}
    output y: number  if area = north then y := share + part""")
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet, old = book.add_worksheet(), book.add_worksheet()
        old.hide()
        for each in (sheet, old):
            each.write_row(0, 0, ["area", "share", "part", "id"])
        sheet.merge_range(1, 0, 4, 0, "north")
        for row, share in enumerate([0.07, 0.5, 0.1, 0.1], 1):
            sheet.write(row, 1, share, book.add_format({"num_format": "0.0%"}))
            sheet.write(row, 2, 0.25, book.add_format({"num_format": 9}))
            sheet.write(row, 3, 123456789012)
        sheet.write_formula(3, 2, "=1/0", None, "#DIV/0!")
        sheet.write_formula(4, 2, "=1/4", None, "")
    rows = run(None, "in.xlsx", rules, on_error="mark")[1:]
    assert [row[3:5] for row in rows] == [["123456789012", y] for y in ("7.25", "50.25", "", "")]
    assert rows[0][1:3] == ["7%", "25%"]
    assert "'#DIV/0!' is a spreadsheet's error" in rows[2][-1]
    assert "a formula with no result" in rows[3][-1]


def test_every_job_takes_a_sheet_and_a_decimal_mark(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        for name, y in (("a", 0), ("b", 1250)):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, ["x", "y"])
            sheet.write_row(1, 0, ["1,250", y])
    with pytest.raises(rulelang.FileError, match="several sheets"):
        rulelang.score(COPY, tmp_path / "in.xlsx")
    scores = rulelang.score(COPY, TableFile(tmp_path / "in.xlsx", sheet="b", decimal="."))
    assert scores["outputs"]["y"]["rmse"] == 0


def test_another_encoding_is_owned_up_to_and_can_be_named(run):
    data = "x,city\n1,Łódź\n".encode("cp1250")
    assert run(data, rules=COPY, encoding="cp1250")[1][1] == "Łódź"
    assert not run.summary.is_guessed
    run(data, rules=COPY)
    assert run.summary.is_guessed


@pytest.mark.parametrize(
    "text", [b"Prices\n\nx,z\n1,2\n", b"z,x\n" + b"a,1\n" * 5 + b"Total,5\n", b"x,z\n1,\xe9\n"]
)
def test_a_run_in_place_loses_nothing(tmp_path, text):
    (tmp_path / "in.csv").write_bytes(text)
    with pytest.raises(rulelang.FileError, match="would lose"):
        rulelang.run_file(COPY, tmp_path / "in.csv", tmp_path / "in.csv")
    assert (tmp_path / "in.csv").read_bytes() == text


@pytest.mark.parametrize(
    ("last", "is_data"),
    [
        ("Total,15,", False),
        ("Summe:,15,", False),
        (",15,", True),
        ("Total Energies,15,", True),
        ("Source: the till,,", True),
        ("Total,16,", True),
        ("Total,15,oil", True),
        ("average,3,", True),
        ("summer,15,", True),
        (",6,", True),
        ("f,,", True),
        ("Ann Lee,,", True),
        ("\nf,,", True),
    ],
)
def test_a_last_row_that_could_be_data_stays(run, last, is_data):
    rows = run(f"name,x,z\na,1,k\nb,2,k\nc,3,k\nd,4,k\ne,5,k\n{last}\n", rules=COPY)
    assert len(rows) == 6 + is_data


@pytest.mark.parametrize(
    "text",
    [
        "id,loss,x\n1,partial,5\n2,partial,7\n3,total,90",
        "loss,x\ntotal,5\npartial,7\ntotal,12",
        "loss,x\nnone,0\nminor,25\npartial,75\ntotal,100",
        "grade,x\npoor,1\ngood,2\naverage,3",
        "firm,x\nShell,100\nBP,200\nTotal,300",
        "ticket,x\nA1,10\nA2,200\n#A3,",
        "z,x\na,1\na,2\na,5\na,10\na,100000\n,100001",
        "x,z\n1,3\n2,3\n3,1\n4,\n5,2\n15,",
        "case,x,z,y\nlow,1,2,1\nedge: nothing known,,,unknown",
        "subject,x\nHello there,1\nRe: my late order,",
        "id,x,a,b\n1,1,1,1\n#2,9,,",
        'name,x,z\nAl,1,a\nCy,3,"a\nb"\nMary Ann Lee,,',
        "name,x\nAl,1\n\nBo,2\nCy,3\n\nMary Ann Lee,",
        "x,tags\n1,a\n2,loss|x|y",
        "a,b,x\nx,y,\nk,l,2",
    ],
)
def test_an_ordinary_table_loses_no_row(run, text):
    rules = rulelang.loads("input x: number  input loss: {none, ...}  output y = x")
    rows = list(filter(None, csv.reader(io.StringIO(text))))
    assert [row[: len(rows[0])] for row in run(text, rules=rules)] == rows


@pytest.mark.parametrize(("last", "is_data"), [("Total,0", 0), ("Total,-9000", 0), ("Total,-9", 1)])
def test_a_total_is_checked_against_all_of_a_long_table(run, monkeypatch, last, is_data):
    monkeypatch.setattr(delimited, "_LARGEST_BLOCK", 1 << 16)
    is_zero = last == "Total,0"
    rows = "".join(f"{'a' * 200},{x}\n" * 1500 for x in (-3, 3 if is_zero else -3))
    assert len(run(f"n,x\n\n{rows}{last}\n".encode("utf-16"), rules=COPY)) == 3001 + is_data
    assert run.summary.left_out["blank row"] == 1


def test_a_long_table_keeps_to_one_mark_and_loses_its_total(run, monkeypatch):
    monkeypatch.setattr(delimited, "_LARGEST_BLOCK", 1 << 16)
    points, whole = ("n\tx\n" + f"{'a' * 200}\t{x}\n" * 3000 for x in ("1.250", 7))
    with pytest.raises(rulelang.CaseError, match=r"row 3001 .* has a decimal comma"):
        run(points + "b\t1.250,50\n", rules=COPY)
    assert len(run(points + "Total\t3750\n", rules=COPY)) == 3001
    late = run(whole + "b\t1.250\nc\t0,5\n", rules=COPY)
    assert [row[-1] for row in late[-2:]] == ["1250", "0.5"]


def test_quoted_line_breaks_across_blocks(run, monkeypatch):
    monkeypatch.setattr(delimited, "_LARGEST_BLOCK", 1 << 16)
    note = "a line\r\n" * 9 + "b" * 100
    text = "x,note\n" + f'1,"{note}"\n' * 3000
    assert run(text, rules=COPY)[1:] == [["1", note, "1"]] * 3000
    with pytest.raises(rulelang.CaseError, match=r"row 3001 \(line 30002\)"):
        run(text + "bad,a\n", rules=COPY)


def test_any_cells_come_back_as_the_standard_library_reads_them(run):
    random = Random(0)
    for _ in range(60):
        cells = ["".join(random.choices('a,;" \n\ré', k=random.randrange(4))) for _ in range(8)]
        rows = [["x", "n", "m"], *(["1", *cells[i : i + 2]] for i in range(0, 8, 2))]
        text, quoting = io.StringIO(), random.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
        csv.writer(text, delimiter=random.choice(",;"), quoting=quoting).writerows(rows)
        assert [row[:3] for row in run(text.getvalue(), rules=COPY)] == rows


@pytest.mark.parametrize(
    "text",
    [
        "1234567.5",
        "1,234,567.5",
        "1.234.567,5",
        "1 234 567,5",
        "1'234'567.5",
        "12,34,567.5",
        "1.2345675E6",
        "$ 1,234,567.50",
        "1\u202f234\u202f567,50 €",
        "CHF 1’234’567.5",
    ],
)
def test_numbers_as_people_write_them(text):
    assert read_number(text) == 1234567.5


@pytest.mark.parametrize("text", ["-$5", "$-5", "($5.00)", "$(5)", "−5 €", "-500%"])
def test_negative_amounts(text):
    assert read_number(text) == -5


@pytest.mark.parametrize(
    "text", ["1,2,3", "1.2.2020", "1_000", "12 34", "e5", "1,23,4.5", "10²", "(5", "--5", "$5%"]
)
def test_what_only_looks_like_a_number(text):
    with pytest.raises(ValueError, match="not a number"):
        read_number(text)


COPY = rulelang.loads("input x: number  output y = x")


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ('x,tags\n1.250,a\n3.125,"1,2"\n', "1.25"),
        ("x;z\n1.250;3,5\n", "1250"),
        ("x;z\n1,250;a\n", "1.25"),
        ('x,z\n"1,250",a\n', "1250"),
        ('x,z\n"1,250",3.5\n', "1250"),
        ("Report,x\n\nid,x,z\n1,2,3\n", "2"),
    ],
)
def test_what_other_cells_may_settle(run, text, first):
    assert run(text, rules=COPY)[1][-1] == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x;day\n1,250;24.12\n", "could mean"),
        ("x;z\n1.250;3.5\n", "could mean"),
        ("x\tz\n1,250\t3,5\n", "could mean"),
        ("x\tz\n1.250\t1\n1,5\t1\n1.5\t1\n", "could mean"),
        ("x;z\n" + "1,250;a\n" * 9 + "3.5;a\n", "could mean"),
        ('x,z\n1.250,a\n"1,5",a\n2.125,a\n', "could mean"),
        ("x,z\n5 eur,a\n5 EUR,a\n5 usd,a\n", "row 3 .* is in usd"),
        ("id,n\n1,a\n2,x\n3,b\n", "no column is the input 'x'"),
        ('x,n\n2,"Big" Al\n', "line 2: a quoted cell"),
    ],
    ids=lambda text: text[:20],
)
def test_what_other_cells_may_not_settle(run, text, message):
    with pytest.raises(rulelang.RulelangError, match=message):
        run(text, rules=COPY)
