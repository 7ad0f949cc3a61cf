"""The other kinds of rule base and of table, each small, usual and ten times that."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
import workloads
from timing import duration, fastest, heading, row, warm_up

import rulelang

LOAN = workloads.SHARED / "cases" / "loan.rules"
TABLE_ROWS = (100, 10_000, 100_000)


def evidence(size, random):
    rules = (
        f"if s{i % 50} and not s{50 + i // 50} then y p={random.uniform(0.2, 0.4):.3f}\n"
        for i in range(size)
    )
    return "prior y p=0.3\n" + "".join(rules)


def belief_chain(size, random):
    links = (
        f"if v{i} then v{i + 1} p=0.95\nif s{random.integers(20)} then v{i + 1} p=0.6\n"
        for i in range(size // 2)
    )
    return f"output v{size // 2}: bool\n" + "".join(links)


def belief_cycle(size, random):
    """Each variable has a sign of its own, and two others that bear on it."""
    count = size // 3
    return "output v0: bool\n" + "".join(
        f"prior v{i} p=0.3\nif s{i} then v{i} p=0.7\n"
        + "".join(
            f"if v{(i + step) % count} then v{i} p={random.uniform(0.15, 0.6):.2f}\n"
            for step in (1, 2)
        )
        for i in range(count)
    )


def bool_cycle(size, random):
    count = size // 2
    return "output v0: bool\nif s0 then v1\n" + "".join(
        f"if v{other} and s{random.integers(30)} then v{i}\n"
        for i in range(count)
        for other in ((i + 1) % count, random.integers(count))
    )


def tariff(size, random):
    return "".join(
        f"if zone = {i // 10} and {i % 10} <= x0 < {i % 10 + 1} then y := {random.integers(999)}\n"
        for i in range(size)
    )


def scorecard(size, random):
    return "output y: number collect=sum\n" + "".join(
        f"if x{i % 30} > {random.uniform(0, 10):.3f} then y := {random.integers(20)}\n"
        for i in range(size)
    )


def sugeno(size, random):
    return "".join(
        "if x0 is gauss({:.2f}, 2) and x1 is gauss({:.2f}, 2) then y := {:.2f} * x0 + 1\n".format(
            *random.uniform(0, 10, 3)
        )
        for _ in range(size)
    )


def own_sets(size, random):
    return "output y: 0..10\n" + "".join(
        f"if x0 is tri({a:.2f}, {a + 1:.2f}, {a + 3:.2f})"
        f" then y := tri({b:.2f}, {b + 1:.2f}, {b + 2:.2f})\n"
        for a, b in random.uniform(0, 8, (size, 2))
    )


KINDS = {
    "a decision table": (tariff, 30, 300, 3000),
    "a scorecard": (scorecard, 10, 100, 1000),
    "evidence for one `bool`": (evidence, 10, 100, 1000),
    "a chain of beliefs": (belief_chain, 10, 100, 1000),
    "a cycle of beliefs": (belief_cycle, 9, 15, 150),
    "a cycle of `bool`s": (bool_cycle, 10, 100, 1000),
    "Sugeno, Gaussian sets": (sugeno, 10, 100, 1000),
    "Mamdani, a set for each rule": (own_sets, 4, 10, 100),
}


def rows_for(rules, size, count, random):
    columns = {
        "x": lambda: random.uniform(0, 10, count),
        "z": lambda: random.integers(size // 10, size=count),
    }
    return {n: columns.get(n[0], lambda: random.random(count) < 0.5)() for n in rules.inputs}


def time_rules(build, size):
    random = np.random.default_rng(0)
    rules, count = rulelang.loads(build(size, random)), 2000 if build is belief_cycle else 20_000
    table = rows_for(rules, size, count, random)
    net, cases = rules.compile(), workloads.as_cases(table, 60)
    warm_up(lambda: [rules.run(case) for case in cases[:10]])
    one, many = fastest(
        lambda: [rules.run(case) for case in cases], lambda: net.run(table, threads=1), rounds=3
    )
    return f"{size:,}: {duration(one / len(cases))} / {duration(many / count)}"


def in_memory(net, frames):
    def gaps(frame):
        return frame.mask(np.random.default_rng(0).random(frame.shape) < 0.5)

    forms = {
        "pandas, text": lambda frame: frame,
        "pandas, categories": lambda frame: frame.astype({"job": "category"}),
        "pandas, half the cells missing": gaps,
        "polars, text": pl.from_pandas,
        "lists": lambda frame: frame.to_dict("list"),
    }
    for name, form in forms.items():
        jobs = [partial(net.run, form(frame), threads=1) for frame in frames]
        row(name, *map(duration, fastest(*jobs, rounds=9)))


def on_disk(rules, frames, folder):
    for frame in frames:
        frame.to_csv(folder / f"{len(frame)}.csv", index=False)
        frame.to_csv(folder / f"{len(frame)}.txt", index=False, sep=";", decimal=",")
        frame.to_parquet(folder / f"{len(frame)}.parquet")
        frame.to_excel(folder / f"{len(frame)}.xlsx", index=False)
    for name, read, written, why in (
        ("CSV to CSV", "csv", "csv", False),
        ("with `--why`", "csv", "csv", True),
        ("semicolons, decimal commas", "txt", "csv", False),
        ("Parquet to Parquet", "parquet", "parquet", False),
        ("xlsx to CSV", "xlsx", "csv", False),
        ("CSV to xlsx", "csv", "xlsx", False),
    ):
        cells, result = [], folder / f"out.{written}"
        for source in (folder / f"{len(frame)}.{read}" for frame in frames):
            command = [sys.executable, "-m", "rulelang", "run", LOAN, source, "-o", result]
            times = fastest(
                partial(rulelang.run_file, rules, source, result, why=why),
                partial(subprocess.run, command + ["--why"] * why, check=True, capture_output=True),
                rounds=2,
            )
            cells.append(" / ".join(map(duration, times)))
        row(name, *cells)


def main():
    heading("Rules: a case / a row", "kind", "small", "usual", "ten times that")
    for name, (build, *sizes) in KINDS.items():
        row(name, *(time_rules(build, size) for size in sizes))
    if not LOAN.is_file():
        return
    rules, random = rulelang.load(LOAN), np.random.default_rng(0)
    frames = [pd.DataFrame(workloads.loan_rows(count, random)) for count in TABLE_ROWS]
    heading("Tables: API / command", "table", *(f"{count:,} rows" for count in TABLE_ROWS))
    in_memory(rules.compile(), frames)
    with TemporaryDirectory() as folder:
        on_disk(rules, frames, Path(folder))
