"""Loading and checking, a first small job, and compiling to machine code."""

from functools import partial

import numpy as np
import peers
import workloads
from timing import duration, fastest, heading, ratio, row

import rulelang

ROWS = 200_000


def compiling_time(text, table):
    """What a first table takes beyond a second. At this size all the rules are compiled."""
    run = partial(rulelang.loads(text).compile().run, table, threads=1)
    first, second = fastest(run, run, rounds=1)
    return first - second


def measure(name, text, table, peer=None):
    (case,) = workloads.as_cases(table, 1)
    first_row = {key: column[:1] for key, column in table.items()}
    loading, *small_jobs = fastest(
        lambda: rulelang.loads(text),
        lambda: rulelang.loads(text).run(case),
        lambda: rulelang.loads(text).compile().run(first_row),
        rounds=3,
    )
    compiling = min(compiling_time(text, table) for _ in range(3))
    theirs = f"{peer().name}, {duration(*fastest(peer, rounds=3))}" if peer else ""
    row(name, *map(duration, (loading, *small_jobs, compiling)), ratio(compiling / loading), theirs)


def main():
    columns = "load", "and a case", "or a row", "compiling", "against loading", "a peer's load"
    heading("Loading", "rules", *columns)
    random = np.random.default_rng(0)
    systems = {
        "5 Gaussians, 25": workloads.grid(2, 5, 0.5, "gauss"),
        "fuzzy grid, 625": workloads.grid(),
        "fuzzy grid, 10,000": workloads.grid(4, 10),
    }
    if workloads.SHARED.is_dir():
        loan = (workloads.SHARED / "cases" / "loan.rules").read_text(encoding="utf-8")
        measure("loan", loan, workloads.loan_rows(ROWS, random))
        systems = {"advisor": workloads.advisor(), **systems}
    for name, system in systems.items():
        measure(name, system.text, system.rows(ROWS, random), partial(peers.ferrifuzz, system))
    for layers in (10, 100):
        chains = workloads.layered(layers)
        clips = partial(peers.clips_layered, chains, list(chains)[-20:])
        table = workloads.layered_rows(ROWS, random)
        measure(f"layered, {layers * 100:,}", workloads.layered_text(chains), table, clips)
