"""Very many rules of each kind, from their file to the results of a table, in a new process."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import scaling
import workloads
from commands import RULELANG, peak_memory
from timing import duration, fastest, heading, row

import rulelang

SIZES, ROWS = (10_000, 100_000), 20_000
KINDS = {
    "layered": lambda size, _: workloads.layered_text(workloads.layered(size // 100)),
    "fuzzy grid": lambda size, _: workloads.grid(round(np.log10(size)), 10).text,
} | {
    name: build
    for name, (build, *_) in scaling.KINDS.items()
    if build not in (scaling.belief_cycle, scaling.own_sets)
}


def measure(build, size, folder):
    random, peaks = np.random.default_rng(0), []
    rules, source, result = (folder / name for name in ("many.rules", "in.parquet", "out.parquet"))
    rules.write_text(build(size, random))
    pd.DataFrame(scaling.rows_for(rulelang.load(rules), size, ROWS, random)).to_parquet(source)
    command = *RULELANG, "run", rules, source, "-o", result
    (seconds,) = fastest(lambda: peaks.append(peak_memory(*command)), rounds=1)
    return f"{duration(seconds)}, {peaks[0]}"


def main():
    heading(f"`run` on {ROWS:,} rows", "kind", *(f"{size:,} rules" for size in SIZES))
    with TemporaryDirectory() as folder:
        for name, build in KINDS.items():
            row(name, *(measure(build, size, Path(folder)) for size in SIZES))
