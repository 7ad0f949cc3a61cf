"""Each defuzzifier and implication that ferrifuzz also has, on straight and on curved sets."""

from itertools import product

import numpy as np
import peers
import workloads
from timing import duration, fastest, heading, ratio, row, warm_up

import rulelang

ROWS, PEER_ROWS, CASES = 100_000, 5_000, 200
SETS = {"triangles": workloads.grid(2, 5), "Gaussians": workloads.grid(2, 5, 0.5, "gauss")}
METHODS = [
    *product(("bisector", "mom", "som", "lom"), ["min"]),
    *product(("centroid", "bisector"), ["product"]),
]


def contest(system, method, implication):
    declaration = "output y: 0..100"
    options = f"{declaration} defuzzify={method} implication={implication}"
    rules = rulelang.loads(system.text.replace(declaration, options))
    named = {"min": "mamdani", "product": "larsen"}[implication]
    peer = peers.ferrifuzz(system, defuzz_method=method, implication=named)
    net, table = rules.compile(), system.rows(ROWS, np.random.default_rng(0))
    sample = {name: column[:PEER_ROWS] for name, column in table.items()}
    cases = workloads.as_cases(table, CASES)
    # On its grid of 200 points, the peer can take the lower of two nearly equal maxima.
    assert np.mean(abs(net.run(sample)["y"] - peer.many(sample)["y"]) < 1) > 0.97
    many = fastest(lambda: net.run(table, threads=1), lambda: peer.many(sample), rounds=3)
    warm_up(lambda: [rules.run(case) for case in cases[:10]], 1)
    one = fastest(
        *(lambda run=run: [run(case)["y"] for case in cases] for run in (rules.run, peer.one))
    )
    return (
        f"{duration(many[0] / ROWS)}, {ratio(many[1] / PEER_ROWS / (many[0] / ROWS))}",
        f"{duration(one[0] / CASES)}, {ratio(one[1] / one[0])}",
    )


def main():
    columns = (f"{name}: {job}" for name in SETS for job in ("a row", "a case"))
    heading("Defuzzifiers, against ferrifuzz", "method", *columns)
    for method, implication in METHODS:
        cells = (cell for each in SETS.values() for cell in contest(each, method, implication))
        row(f"`{method}`" + ", `implication=product`" * (implication == "product"), *cells)
