"""However a graph is cut into stages and skipped arms, machine code agrees with the interpreter."""

import gc
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import rulelang
from rulelang.backends.evaluator import Evaluator
from rulelang.backends.llvm import library, schedule, stages
from rulelang.backends.python.columns import run_columns
from rulelang.ir.operations import Op
from rulelang.ir.units import Body, Graph, Subgraph


def tangle(draw):
    """Choices with costly arms, which share loops, webs of logic and each other's results."""
    graph = Graph()
    leaves = [graph.leaf(name) for name in "abc"]
    numbers, bits = list(leaves), [leaves[0] < 19.99, leaves[1] < 0.5, leaves[2] > 95.0]
    state = graph.leaf("state")
    halved = Body([state], [graph.where(state > 1.0, state * 0.5, state)], 9)

    def formula(depth):
        if not depth:
            return draw.choice(numbers[-6:] + leaves)
        match draw.randrange(6):
            case 0:
                return graph.loop(halved, [draw.choice(leaves)])[0]
            case 1:
                return choice(depth - 1)[0]
        value = formula(depth - 1) * 1.19 - formula(depth - 1)
        return graph.apply(Op.DECIMAL, value, abs(value))

    def choice(depth):
        arms = [
            [formula(draw.randint(0, depth)) for _ in range(2)] for _ in range(draw.randint(1, 3))
        ]
        condition = draw.choice(bits)
        return [graph.where(condition, *each) for each in arms]

    for _ in range(8):
        numbers += choice(3)
        bits.append(draw.choice(numbers) < draw.uniform(-50, 100))
        for _ in range(draw.choice([0, 0, 30])):
            bits.append(draw.choice([graph.all, graph.any])([~bits[-1], draw.choice(bits)]))
    return Subgraph(draw.sample(numbers, 5), leaves)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RULELANG_SEEDS", "72")) // 3))
def test_a_tangle_of_choices(seed, monkeypatch):
    monkeypatch.setattr(Evaluator, "_price", -1)
    monkeypatch.setattr(schedule, "_LONGEST_STAGE", [1500, 40][seed % 2])
    monkeypatch.setattr(schedule, "_MOST_SLOW", [48, 48, 3, 1][seed % 4])
    monkeypatch.setattr(library, "_LETTERS_A_MODULE", [0, 9000, 10**6][seed % 3])
    monkeypatch.setattr(stages, "_UNITS_A_FUNCTION", [1000, 50][seed // 2 % 2])
    subgraph, rows = tangle(random.Random(seed)), 300
    columns = np.random.default_rng(seed).uniform(0, 100, (3, rows)).round(2)
    columns[seed % 3, 290] = np.nan
    expected = [np.broadcast_to(x, rows) for x in run_columns(subgraph, list(columns), rows)]
    np.testing.assert_array_equal(Evaluator(subgraph).many(list(columns), rows), expected)


def test_a_large_cycle_needs_little_stack(monkeypatch):
    monkeypatch.setattr(Evaluator, "_price", -1)
    draw, count = random.Random(0), 1500
    links = [(i, (i + 1) % count, draw.randrange(12)) for i in range(count)]
    links += [(draw.randrange(count), i, draw.randrange(12)) for i in range(count)]
    text = "if start then v0\n" + "".join(f"if v{a} and s{s} then v{b}\n" for a, b, s in links)
    signs, goals = np.random.default_rng(0).random((12, 70)) < 0.7, range(0, count, 97)
    reached = np.zeros((count, 70), bool)
    reached[0], before = True, 0
    while before < (before := reached.sum()):
        for a, b, s in links:
            reached[b] |= reached[a] & signs[s]
    table = {"start": reached[0]} | {f"s{s}": column for s, column in enumerate(signs)}
    run = partial(rulelang.loads(text).compile().run, table, [f"v{i}" for i in goals], threads=1)
    # The small stack is too small for LLVM on ARM, and for Python 3.13 to free a deep graph.
    run()
    gc.collect()
    usual = threading.stack_size(256 * 1024)
    try:
        with ThreadPoolExecutor(1) as pool:
            found = pool.submit(run).result()
    finally:
        threading.stack_size(usual)
    assert [found[f"v{i}"].tolist() for i in goals] == reached[goals].tolist()
