"""Tables as other programs write them."""

import datetime
import gzip
import json
import re
import zipfile

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import rulelang

from support.command import rulelang as command

COPY = rulelang.loads("input x: number  output y = x")
LOAD = rulelang.loads('input load: 0..100  input zip: {"02134", ...}  output y = load')


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def lines(name, rules=COPY, output="out.csv"):
    rulelang.run_file(rules, name, output)
    with open(output, encoding="utf-8") as file:
        return file.read().splitlines()


def write_xlsx(edit=str, zip_format="00000"):
    with xlsxwriter.Workbook("plain.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["load", "zip"])
        sheet.write(1, 0, 0.85, book.add_format({"num_format": "0%"}))
        sheet.write(1, 1, 2134, book.add_format({"num_format": zip_format}))
    with zipfile.ZipFile("plain.xlsx") as old, zipfile.ZipFile("t.xlsx", "w") as new:
        for name in old.namelist():
            text = old.read(name).decode()
            new.writestr(name, edit(text) if name.endswith("sheet1.xml") else text)
    return "t.xlsx"


def write_xls():
    xlwt = pytest.importorskip("xlwt")
    sheet = (book := xlwt.Workbook()).add_sheet("s")
    for column, (header, value, shown) in enumerate(
        [("load", 0.85, "0.0%"), ("zip", 2134, "00000")]
    ):
        sheet.write(0, column, header)
        sheet.write(1, column, value, xlwt.easyxf(num_format_str=shown))
    book.save("t.xls")
    return "t.xls"


def write_ods():
    spaces = {
        name: f"urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"
        for name in ("office", "table", "text", "manifest")
    }
    declared = " ".join(f'xmlns:{name}="{urn}"' for name, urn in spaces.items())

    def row(*cells):
        inner = (
            f"<table:table-cell {kind}><text:p>{shown}</text:p></table:table-cell>"
            for kind, shown in cells
        )
        return f"<table:table-row>{''.join(inner)}</table:table-row>"

    typed = 'office:value-type="{}" office:value="{}"'.format
    rows = row(*(('office:value-type="string"', each) for each in ("load", "zip")))
    rows += row((typed("percentage", 0.85), "85%"), (typed("float", 2134), "02134"))
    with zipfile.ZipFile("t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", f"<manifest:manifest {declared}/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {declared}><office:body><office:spreadsheet>"
            '<table:table table:name="s">'
            f"{rows}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return "t.ods"


WRITERS = {
    "xlsx": write_xlsx,
    "prefixed": lambda: write_xlsx(
        lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x=")
    ),
    "reordered": lambda: write_xlsx(
        lambda xml: re.sub(r'<c (r="\w+") (s="\d+")', r"<c \2 \1", xml)
    ),
    "no places": lambda: write_xlsx(lambda xml: re.sub(r' r="\w+"', "", xml)),
    "xls": write_xls,
    "ods": write_ods,
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_cell_is_read_as_it_is_shown(writer):
    assert lines(WRITERS[writer](), LOAD)[1] == "85%,02134,85"
    with pytest.raises(rulelang.CaseError, match=r"could mean 85 or 0\.85"):
        lines(WRITERS[writer](), rulelang.loads("output y = load"))


@pytest.mark.parametrize(
    ("shown", "text"),
    [("000-000", "002-134"), ('"A"00000', "A02134"), ("00", "2134"), ("0.00", "2134")],
)
def test_other_formats_of_codes(shown, text):
    assert lines(write_xlsx(zip_format=shown), LOAD)[1] == f"85%,{text},85"


def test_compressed_files_json_arrays_and_feather(folder):
    (folder / "t.csv.gz").write_bytes(gzip.compress("x;n\n19,99;é\n".encode("cp1252")))
    (folder / "t.jsonl.zst").write_bytes(pa.compress(b'{"x": 19.99, "n": "\\u00e9"}', "zstd"))
    (folder / "t.json").write_text(json.dumps([{"x": 19.99, "n": "é"}], indent=2))
    pyarrow.feather.write_feather(pa.table({"x": [19.99], "n": ["é"]}), "t.feather")
    for name in ("t.csv.gz", "t.jsonl.zst", "t.json", "t.feather"):
        assert lines(name)[1].endswith(",é,19.99")


def test_a_partitioned_folder_keeps_its_columns(folder):
    table = pa.table({"x": [1, 2, 3], "c": ["007", "a b/c", None], "y": [1, 2, 3]})
    pq.write_to_dataset(table, "ds", partition_cols=["c"])
    (folder / "a.rules").write_text('input x: number  input c: {"007", ...}  output z = c = "007"')
    printed = command("run", "a.rules", "ds").stdout.splitlines()
    assert sorted(printed[1:]) == ["1,1,007,true", "2,2,a b/c,false", "3,3,,"]
    assert rulelang.score(COPY, "ds")["outputs"]["y"]["rows"] == 3


def test_pandas_own_types_pass_through(folder):
    periods = {
        f: pd.period_range("2024-02-29", periods=2, freq=f)
        for f in ("M", "Q", "Y", "D", "W", "W-WED", "h")
    }
    waits = pd.to_timedelta(["90min", "-26h 0.5s"]).as_unit("ns")
    frame = pd.DataFrame({"x": [1, 2], "wait": waits, **periods})
    frame.set_axis(pd.Index(["00501", "b"], name="key")).to_parquet("t.parquet")
    (folder / "a.rules").write_text("output z = x")
    command("run", "a.rules", "t.parquet", "-o", "out.parquet")
    pd.testing.assert_frame_equal(
        pd.read_parquet("out.parquet").drop(columns="z"), pd.read_parquet("t.parquet")
    )
    printed = command("run", "a.rules", "t.parquet").stdout.splitlines()
    assert printed[1:] == lines("t.parquet")[1:]
    assert printed[1].split(",")[1:-2] == ["1:30:00", *(str(each[0]) for each in periods.values())]
    assert printed[2].split(",")[1] == "-26:00:00.500000000"


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl"])
def test_far_dates_pass_through(output):
    end = datetime.datetime(9999, 12, 31)
    table = pa.table({"x": [1], "until": [end], "far": pa.array([3_000_000], pa.date32())})
    pq.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True)
    written = lines("t.parquet", output=output)[-1]
    assert "9999-12-31" in written and "10183-09-21" in written


def test_long_json_decimals_pass_through(folder):
    row = '{"x":1,"wei":0.123456789012345678901,"in":{"a":[12345678901234567890.5]}'
    (folder / "t.jsonl").write_text(row + "}")
    assert lines("t.jsonl", output="out.jsonl") == [row + ',"y":1.0}']
    assert "0.123456789012345678901" in lines("t.jsonl")[1]


def test_lazy_frames_and_arrow_streams():
    net, table = COPY.compile(), pa.table({"x": [19.99, None]})
    assert net.run(pl.from_arrow(table).lazy())["y"].to_list() == [19.99, None]
    assert net.run(table.to_reader())["y"].to_pylist() == [19.99, None]
    relation = pytest.importorskip("duckdb").sql("select 19.99 as x")
    assert net.run(relation)["y"].to_pylist() == [19.99]


@pytest.mark.parametrize("count", [0, 1, 40_000])
def test_json_is_written_as_one_array_and_json_lines_as_lines(folder, count):
    odd = {"x": 19.99, "100%s": 'a,\n"b" é', "tags": [1e-7, {"k": None}], "ok": True}
    rows = [odd, {"x": None, "100%s": None, "tags": None, "ok": None}] * count
    pq.write_table(pa.table({"x": pa.array([], "f8")}), "in.parquet")
    (folder / "in.jsonl").write_text("".join(json.dumps(each) + "\n" for each in rows))
    source, expected = "in.jsonl" if count else "in.parquet", [x | {"y": x["x"]} for x in rows]
    assert json.loads("".join(lines(source, output="out.json"))) == expected
    assert list(map(json.loads, lines(source, output="out.jsonl"))) == expected
