"""Each back end is held to every kind of unit, on awkward numbers, against the interpreter."""

import math
import random

import numpy as np
import pytest

from rulelang.backends.evaluator import Evaluator
from rulelang.backends.python.columns import run_columns
from rulelang.backends.python.interpreter import Interpreter
from rulelang.base import decimals
from rulelang.ir.operations import Op
from rulelang.ir.units import Body, Graph, LookupTable, Subgraph

AWKWARD = [0.0, 1.0, -1.0, 3.0, 0.1, 2.675, 1 + 2**-50, 1e-60, 1e-310, -720.0, 720.0, 1e300]
AWKWARD += [0.1 + 0.2, 19.99 * 100, -1e300, 2.0**63, math.inf, -math.inf, math.nan]
UNARY = {Op.ABSOLUTE, Op.FLOOR, Op.SQRT, Op.EXP, Op.LOG, Op.SIN, Op.COS, Op.FINITE}
CUT_AT = {Op.EACH, Op.GATHER}
"""No back end meets these; tests/test_lists.py holds the code that cuts a graph at them."""
INEXACT = {Op.EXP, Op.LOG, Op.SIN, Op.COS, Op.POWER}


def examples(kind, graph, x):
    """Units of one kind, as functions of x."""
    constants = list(map(graph.unit, AWKWARD))
    bits = [x < 1.0, x.known, x > -5.0]
    if kind in UNARY:
        return [graph.make(kind, (x,))]
    match kind:
        case Op.CONSTANT | Op.LEAF:
            return [x] if kind is Op.LEAF else constants
        case Op.DECIMAL:
            return [graph.make(kind, (x * each, abs(x * each))) for each in (1.0, 1.1, 1e15, 3e20)]
        case Op.SUM | Op.SELECT:
            return [graph.sum([x, graph.unit(0.1), x * x]), graph.where(bits[0], x, 7.0)]
        case Op.GREATEST:
            return [graph.greatest(graph.where(b, 0.3 * i, 0.1) for i, b in enumerate(bits))]
        case Op.NOT | Op.AND | Op.OR:
            return [graph.make(kind, tuple(bits[: 1 if kind is Op.NOT else 3]))]
        case Op.LOOKUP:
            # Views of one array, whose neighbouring entries machine code reads together.
            wholes = (np.arange(1.0, size + 1) for size in (2, 3, 4, 6, 2000))
            cuts = slice(None), slice(1, None), slice(-1), slice(1, None, 2), slice(0, -2, 2)
            tables = (each[cut] for each in wholes for cut in cuts)
            return [graph.lookup(LookupTable(each), x) for each in tables if len(each)]
        case Op.RANK:
            tables = [0.1], np.linspace(-720, 3, 100), 10.0 ** np.arange(-30, 30)
            return [graph.rank(LookupTable(each), x) for each in tables]
        case Op.LOOP | Op.ITEM:
            state = graph.leaf("state")
            body = Body([state], [graph.where(state < x, state + 1.5, state)], 40)
            return graph.loop(body, [0.0])
    forms = [(x, x), *((x, c) for c in constants), *((c, x) for c in constants)]
    return [graph.make(kind, form) for form in forms]


def interpreted(subgraph, column):
    one = Interpreter(subgraph).one
    return np.transpose([one([each]) for each in column])


def as_machine_code(subgraph, column):
    evaluator = Evaluator(subgraph, is_reused=False)
    singly = [evaluator.kernel.one([each]) for each in column[: len(AWKWARD)]]
    together = np.array(evaluator.many([np.array(column)], len(column)), float)
    np.testing.assert_array_equal(np.transpose(singly), together[:, : len(AWKWARD)])
    return together


def as_onnx(subgraph, column):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    from rulelang.backends.onnx import nodes as module

    nodes = module.Nodes.of_model(["x"], "_")
    # onnxruntime leaves alone the node that gives an output.
    tensors = [nodes.add("Neg", t) for t in nodes.write(subgraph.roots, {subgraph.leaves[0]: "x"})]
    outputs = [nodes.output(each, f"y{i}") for i, each in enumerate(tensors)]
    constants = list(nodes.tensors.constants.values())
    model = onnx.helper.make_model(
        onnx.helper.make_graph(nodes.nodes, "units", [module.column("x")], outputs, constants),
        opset_imports=[onnx.helper.make_opsetid("", module.OPSET)],
        ir_version=module.IR_VERSION,
    )
    session = runtime.InferenceSession(model.SerializeToString())
    return -np.array(session.run(None, {"x": np.array(column)}))


def in_columns(subgraph, column):
    results = run_columns(subgraph, [np.array(column)], len(column))
    return [np.broadcast_to(each, len(column)) for each in results]


@pytest.mark.parametrize("back_end", [as_machine_code, as_onnx, in_columns])
@pytest.mark.parametrize("kind", [each for each in Op if each not in CUT_AT])
def test_a_back_end_agrees_with_the_interpreter(kind, back_end):
    graph = Graph()
    x = graph.leaf("x")
    units = examples(kind, graph, x)
    ends = graph.one, graph.zero
    roots = [graph.make(Op.SELECT, (u, *ends)) if u.sort == "bit" else u for u in units]
    subgraph = Subgraph(roots, [x])
    assert kind in {unit.kind for unit in subgraph.units()}
    expected = interpreted(subgraph, AWKWARD)
    slack = 1e-15 if kind in INEXACT else 0
    np.testing.assert_allclose(back_end(subgraph, AWKWARD), expected, slack, slack * 1e-305)


@pytest.mark.parametrize("kind", [Op.EXP, Op.LOG])
def test_exp_and_log_are_within_a_bit(kind):
    draw, graph = random.Random(0), Graph()
    x = graph.leaf("x")
    column = [draw.uniform(-1, 1) * 10 ** draw.uniform(-9, 2.87) for _ in range(30_000)]
    column = [math.exp(min(each, 709)) for each in column] if kind is Op.LOG else column
    subgraph = Subgraph([graph.apply(kind, x)], [x])
    expected = interpreted(subgraph, column)
    np.testing.assert_array_max_ulp(as_machine_code(subgraph, column), expected, 1)


def test_a_decimal_has_the_same_places_at_the_edge_of_every_decade():
    sizes = [x for edge in decimals.DECADES for x in (np.nextafter(edge, 0), edge)]
    graph = Graph()
    x = graph.leaf("x")
    # With one place too few, such a number is no decimal and is left as it is.
    shares = (0.12345678901234, 0.1234567890123, 0.98765432109876)
    roots = [graph.make(Op.DECIMAL, (x * each * (1 + 2**-51), x)) for each in shares]
    subgraph = Subgraph(roots, [x])
    np.testing.assert_array_equal(as_machine_code(subgraph, sizes), interpreted(subgraph, sizes))
