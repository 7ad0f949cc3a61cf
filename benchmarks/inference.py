"""Many rows and one case, beside the fastest peer for each workload."""

import numpy as np
import peers
import workloads
from timing import duration, fastest, heading, ratio, row, warm_up

import rulelang

ROWS = 1_000_000
CASES = 1_000


def contests():
    random = np.random.default_rng(0)
    systems = {
        "grid, 625 rules": workloads.grid(),
        "9 terms, 81 rules": workloads.grid(2, 9),
        "wide overlaps, 25 rules": workloads.grid(2, 5, reach=2),
        "wide overlaps, 343 rules": workloads.grid(3, 7, reach=1.7),
        "5 Gaussians, 25 rules": workloads.grid(2, 5, 0.5, "gauss"),
        "9 Gaussians, 81 rules": workloads.grid(2, 9, 0.5, "gauss"),
    }
    if workloads.SHARED.is_dir():
        systems = {"advisor": workloads.advisor(), **systems}
    for name, system in systems.items():
        yield (
            name,
            rulelang.loads(system.text),
            system.rows(ROWS, random),
            peers.ferrifuzz(system),
            20_000,
        )
    if workloads.SHARED.is_dir():
        loan = rulelang.load(workloads.SHARED / "cases" / "loan.rules")
        rows = workloads.loan_rows(ROWS, random)
        yield "loan", loan, rows, peers.zen_loan(preloaded=True), 5_000
    chains = workloads.layered()
    rules = rulelang.loads(workloads.layered_text(chains))
    yield (
        "layered, 1,000 rules",
        rules,
        workloads.layered_rows(ROWS, random),
        peers.clips_layered(chains, rules.outputs),
        300,
    )


def check_agreement(rules, ours, theirs):
    """Categories must match; ferrifuzz samples its centroid, so may be off by 1% of the range."""
    for name, output in rules.outputs.items():
        expected = np.array(theirs[name])
        if expected.dtype.kind == "f":
            width = output.domain.high - output.domain.low
            np.testing.assert_allclose(
                np.array(ours[name], float), expected, atol=0.01 * width, rtol=0
            )
        else:
            np.testing.assert_array_equal(ours[name], expected)


def with_gaps(column, seed):
    is_gap = np.random.default_rng(seed).random(len(column)) < 0.1
    return np.where(is_gap, None if column.dtype == object else np.nan, column)


def contest(name, rules, table, peer, peer_rows):
    net, outputs = rules.compile(), list(rules.outputs)
    sample = {key: column[:peer_rows] for key, column in table.items()}
    prepared, cases = peer.prepare(sample), workloads.as_cases(sample, CASES)
    theirs = peer.many(prepared)
    check_agreement(rules, net.run(sample), theirs)
    singly = {key: [rules.run(case)[key] for case in cases] for key in outputs}
    check_agreement(rules, singly, {key: theirs[key][: len(cases)] for key in outputs})

    def each_case(run):
        for case in cases:
            result = run(case)
            for key in outputs:
                result[key]

    gaps = {key: with_gaps(column, seed) for seed, (key, column) in enumerate(table.items())}
    single, threaded, gapped, rival = fastest(
        lambda: net.run(table, threads=1),
        lambda: net.run(table, threads=2),
        lambda: net.run(gaps, threads=1),
        lambda: peer.many(prepared),
        rounds=7,
    )
    warm_up(lambda: [rules.run(case) for case in cases[:10]])
    one, rival_one = fastest(lambda: each_case(rules.run), lambda: each_case(peer.one), rounds=5)
    per_row, per_case = rival / peer_rows, rival_one / len(cases)
    row(
        name,
        peer.name,
        f"{duration(single / ROWS)} / {duration(per_row)}",
        f"**{ratio(per_row / (single / ROWS))}**",
        ratio(single / threaded),
        ratio(gapped / single),
        f"{duration(one / len(cases))} / {duration(per_case)}",
        f"**{ratio(rival_one / one)}**",
    )


def by_hand():
    """The loan policy on data frames, beside the same policy written in their own terms."""
    import duckdb
    import polars as pl
    from sql import BY_HAND

    net = rulelang.load(workloads.SHARED / "cases" / "loan.rules").compile()
    rows = workloads.loan_rows(ROWS, np.random.default_rng(0))
    frame = pl.DataFrame(rows | {"job": rows["job"].tolist()}, nan_to_null=True)
    database, table = duckdb.connect(config={"threads": 1}), frame.to_arrow()
    database.from_arrow(table).create("loans")
    query = f"SELECT decision FROM ({BY_HAND})"
    heading("The loan policy by hand", "peer", "a row, ours / peer", "many rows")
    for name, given, peer in (
        ("polars", frame, lambda: peers.polars_loan(frame)),
        ("DuckDB", table, lambda: database.sql(query).to_arrow_table()),
    ):
        assert pl.DataFrame(net.run(given)).equals(pl.DataFrame(peer()))
        ours, theirs = fastest(lambda given=given: net.run(given, threads=1), peer, rounds=9)
        row(
            name,
            f"{duration(ours / ROWS)} / {duration(theirs / ROWS)}",
            f"**{ratio(theirs / ours)}**",
        )


def main():
    columns = (
        "a row, ours / peer",
        "many rows",
        "gain from two threads",
        "time with a tenth missing",
        "a case, ours / peer",
        "one case",
    )
    heading("Inference", "workload", "peer", *columns)
    for each in contests():
        contest(*each)
    if workloads.SHARED.is_dir():
        by_hand()
