"""The interpreter takes a table in batches."""

import math
import tracemalloc

import numpy as np

from rulelang.backends import evaluator
from rulelang.ir.units import Graph, Subgraph


def test_a_long_sum_does_not_hold_a_whole_column_for_each_term(monkeypatch):
    monkeypatch.setattr(evaluator.Evaluator, "_price", math.inf)
    monkeypatch.setattr(evaluator, "_MOST_CELLS", 300_000)
    graph, terms, rows = Graph(), 300, 9_001
    x = graph.leaf("x")
    total = evaluator.Evaluator(Subgraph([graph.sum(x + (k + 0.25) for k in range(terms))], [x]))
    column = np.arange(rows) / 4
    tracemalloc.start()
    (found,), peak = total.many([column], rows), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(found, terms * (column + 0.25) + terms * (terms - 1) / 2)
    assert peak < terms * column.nbytes / 5
