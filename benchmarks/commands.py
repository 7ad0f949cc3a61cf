"""Whole commands, each in a new process: start-up, and CSV to CSV beside DuckDB's plain copy."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pyarrow as pa
import workloads
from timing import duration, fastest, heading, ratio, row

EXAMPLES = Path(__file__).parents[1] / "examples"
RULELANG = [sys.executable, "-m", "rulelang"]
# A child's peak memory starts at its parent's, so a small process stands between.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def job(*command):
    return lambda: subprocess.run(command, check=True, capture_output=True).stdout


def peak_memory(*command):
    if os.uname().sysname != "Linux":
        return "not measured"
    return f"{int(job(sys.executable, '-c', PEAK, *command)().split()[-1]) // 1024:,} MB"


def start_up():
    heading("Start-up", "command", "ours", "importing lark, numpy, click", "ratio")
    bare = job(sys.executable, "-c", "import lark, numpy, click")
    for name, fact in (("refunds", "days=3"), ("fan", "temperature=24"), ("pump", "hours=9")):
        ours, theirs = fastest(
            job(*RULELANG, "run", EXAMPLES / f"{name}.rules", "--set", fact), bare, rounds=9
        )
        row(f"`run {name}.rules --set`", duration(ours), duration(theirs), ratio(ours / theirs))


def write_rows(path, rows):
    """Whole numbers without a point, and others to two places, as tables usually have them."""
    columns = {}
    for name, column in rows.items():
        is_float = column.dtype.kind == "f"
        columns[name] = pa.array(column.round(2) if is_float else column, from_pandas=True)
        if is_float and np.all(np.nan_to_num(column) % 1 == 0):
            columns[name] = columns[name].cast(pa.int64())
    duckdb.from_arrow(pa.table(columns)).write_csv(str(path))


def csv_to_csv(name, rules, rows, folder):
    source, result = folder / "rows.csv", folder / "out.csv"
    write_rows(source, rows)
    count = len(next(iter(rows.values())))
    ours = [*RULELANG, "run", rules, source, "-o", result]
    copy = "import duckdb, sys; duckdb.read_csv(sys.argv[1]).write_csv(sys.argv[2])"
    times = fastest(job(sys.executable, "-c", copy, source, result), job(*ours), rounds=2)
    assert duckdb.read_csv(str(result)).count("*").fetchall() == [(count,)]
    peaks = peak_memory(*ours), peak_memory(*ours, "--why")
    row(name, f"{count:,}", *map(duration, times[::-1]), ratio(times[1] / times[0]), *peaks)


def main():
    start_up()
    columns = "rows", "ours", "DuckDB's copy", "ratio", "our peak memory", "with `--why`"
    heading("CSV to CSV", "workload", *columns)
    random = np.random.default_rng(0)
    with TemporaryDirectory() as name:
        folder = Path(name)
        if workloads.SHARED.is_dir():
            for count in (10_000, 1_000_000, 10_000_000):
                loan = workloads.SHARED / "cases" / "loan.rules"
                csv_to_csv("loan", loan, workloads.loan_rows(count, random), folder)
        grid, layered = workloads.grid(), workloads.layered_text(workloads.layered())
        for title, text, rows in (
            ("grid", grid.text, grid.rows(1_000_000, random)),
            ("layered", layered, workloads.layered_rows(1_000_000, random)),
        ):
            (folder / "bench.rules").write_text(text)
            csv_to_csv(title, folder / "bench.rules", rows, folder)
