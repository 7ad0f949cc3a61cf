"""Each kind of unit as standard ONNX operators, on float64 and bool tensors with a row each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import count
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from rulelang.ir.operations import Op
from rulelang.ir.units import Body, Subgraph, Unit, toposort
from rulelang.passes.expand import decimal_subgraph
from rulelang.passes.simplify import simplify

OPSET, IR_VERSION = 17, 8
_OPERATORS = {
    Op.ADD: "Add",
    Op.SUBTRACT: "Sub",
    Op.MULTIPLY: "Mul",
    Op.WEIGH: "Mul",
    Op.DIVIDE: "Div",
    Op.POWER: "Pow",
    Op.MINIMUM: "Min",
    Op.MAXIMUM: "Max",
    Op.ABSOLUTE: "Abs",
    Op.FLOOR: "Floor",
    Op.SQRT: "Sqrt",
    Op.EXP: "Exp",
    Op.LOG: "Log",
    Op.SIN: "Sin",
    Op.COS: "Cos",
    Op.LESS: "Less",
    Op.LESS_EQUAL: "LessOrEqual",
    Op.EQUAL: "Equal",
    Op.NOT: "Not",
}
# In pairs, so that a runtime need not hold all the terms at once.
_FOLDED = {Op.AND: "And", Op.OR: "Or", Op.SUM: "Add", Op.GREATEST: "Max"}
_IDENTITIES = {"Add": 0.0, "Sub": 0.0, "Mul": 1.0, "Div": 1.0}


def column(name: str, description: str = "") -> Any:
    return helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows"], description)


@dataclass
class Tensors:
    """What a model's graph shares with the bodies of its loops."""

    names: Iterator[str]
    constants: dict[object, Any] = field(default_factory=dict)
    scalars: set[str] = field(default_factory=set)
    """The tensors that hold one value for all rows."""
    shape: str = ""

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        key = (array.dtype.str, array.shape, array.tobytes())
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, next(self.names))
            self.scalars.add(self.constants[key].name)
        return str(self.constants[key].name)


class Nodes:
    """The nodes of one graph: the model's, or a loop's body."""

    def __init__(self, tensors: Tensors) -> None:
        self.tensors = tensors
        self.nodes: list[Any] = []
        self._shared: dict[object, str] = {}

    @classmethod
    def of_model(cls, inputs: Sequence[str], prefix: str) -> "Nodes":
        """The names of the tensors in between start with `prefix`."""
        nodes = cls(Tensors(f"{prefix}{number}" for number in count()))
        tensors = nodes.tensors
        tensors.shape = nodes.add("Shape", inputs[0]) if inputs else tensors.constant([np.int64(1)])
        tensors.scalars.discard(tensors.shape)
        return nodes

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        key = (operator, inputs, *attributes.items())
        if key not in self._shared:
            self._shared[key] = name = next(self.tensors.names)
            self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
            if self.tensors.scalars.issuperset(inputs):
                self.tensors.scalars.add(name)
        return self._shared[key]

    def output(self, tensor: str, name: str, description: str = "") -> Any:
        self.nodes.append(helper.make_node("Identity", [self._spread(tensor)], [name]))
        return column(name, description)

    def write(self, roots: Sequence[Unit], given: Mapping[Unit, str]) -> list[str]:
        """The roots' tensors, from the leaves'."""
        roots, leaves = simplify(Subgraph(roots, list(given)))
        tensors: dict[Unit, Any] = dict(zip(leaves, given.values(), strict=True))
        for unit in toposort(roots, tensors):
            if unit not in tensors:
                tensors[unit] = self._unit(unit, [tensors[each] for each in unit.operands])
        return [tensors[root] for root in roots]

    def _spread(self, tensor: str) -> str:
        is_scalar = tensor in self.tensors.scalars
        return self.add("Expand", tensor, self.tensors.shape) if is_scalar else tensor

    def _unit(self, unit: Unit, inputs: list[Any]) -> Any:
        add, constant = self.add, self.tensors.constant
        match unit.kind:
            case Op.CONSTANT:
                return constant(unit.payload)
            case kind if kind in _FOLDED:
                return reduce(partial(add, _FOLDED[kind]), inputs)
            case Op.SELECT if unit.sort == "bit":  # onnxruntime has no Where on bools.
                condition, a, b = inputs
                return add("Or", add("And", condition, a), add("And", add("Not", condition), b))
            case Op.SELECT:
                return add("Where", *inputs)
            case Op.MINIMUM | Op.MAXIMUM:
                return self._extreme(unit, inputs)
            case Op.FINITE:
                return add("Add", inputs[0], add("Sub", inputs[0], inputs[0]))
            case Op.DECIMAL:
                roots, leaves = decimal_subgraph()
                return self.write(roots, dict(zip(leaves, inputs, strict=True)))[0]
            case Op.LOOKUP:
                last, zero = constant(len(unit.payload.values) - 1.0), constant(0.0)
                inside = add(
                    "Where", add("Greater", *inputs, zero), add("Min", *inputs, last), zero
                )
                position = add("Cast", inside, to=TensorProto.INT64)
                return add("Gather", constant(unit.payload.values), position)
            case Op.RANK:
                return self._rank(unit.payload.values, inputs[0])
            case Op.LOOP:
                return self._loop(unit.payload, inputs)
            case Op.ITEM:
                return inputs[0][unit.payload]
            case Op.DIVIDE if unit.operands[0].is_constant(1.0):
                # onnxruntime would turn 1 / a * b into b / a, which rounds differently.
                return add("Reciprocal", inputs[1])
        operator = _OPERATORS[unit.kind]
        pairs = zip(unit.operands, inputs, strict=True)
        return add(operator, *(self._spread(t) if _misread(operator, u) else t for u, t in pairs))

    def _rank(self, edges: Any, number: str) -> str:
        """A binary search, in a table that is padded so that no step passes its end."""
        add, constant, steps = self.add, self.tensors.constant, len(edges).bit_length()
        padded = constant(np.concatenate([[np.nan], edges, np.full(2**steps, np.nan)]))
        rank = constant(np.int64(0))
        for step in reversed(range(steps)):
            trial = add("Add", rank, constant(np.int64(2**step)))
            rank = add(
                "Where", add("LessOrEqual", add("Gather", padded, trial), number), trial, rank
            )
        return add("Cast", rank, to=TensorProto.DOUBLE)

    def _extreme(self, unit: Unit, inputs: list[str]) -> str:
        """ONNX does not say what Min and Max make of NaN, and runtimes differ."""
        plain = self.add(_OPERATORS[unit.kind], *inputs)
        unknowns = [
            self.add("IsNaN", tensor)
            for each, tensor in zip(unit.operands, inputs, strict=True)
            if each.sort != "degree" and not each.is_constant(each.payload)
        ]
        if not unknowns:
            return plain
        unknown = reduce(partial(self.add, "Or"), unknowns)
        return self.add("Where", unknown, self.tensors.constant(np.nan), plain)

    def _loop(self, body: Body, inputs: list[str]) -> list[str]:
        """The body reads its captures from the graph around it."""
        names, constant, size = self.tensors.names, self.tensors.constant, len(body.states)
        inner, states = Nodes(self.tensors), [next(names) for _ in body.states]
        leaves = dict(zip(body.leaves, [*states, *inputs[size:]], strict=True))
        following = inner.write(body.following, leaves)
        same = [inner.add("Equal", *pair) for pair in zip(states, following, strict=True)]
        moved = inner.add("Not", reduce(partial(inner.add, "And"), same))
        moves = inner.add("ReduceSum", inner.add("Cast", moved, to=TensorProto.DOUBLE), keepdims=0)
        again = inner.add("Greater", moves, constant(0.0))
        outputs = [inner.output(each, next(names)) for each in following]
        scalar = partial(helper.make_tensor_value_info, shape=[])
        counters = scalar(next(names), TensorProto.INT64), scalar(next(names), TensorProto.BOOL)
        graph = helper.make_graph(
            inner.nodes,
            next(names),
            [*counters, *map(column, states)],
            [scalar(again, TensorProto.BOOL), *outputs],
        )
        starts = [constant(np.int64(body.rounds)), constant(True)]
        starts += map(self._spread, inputs[:size])
        ends = [next(names) for _ in body.states]
        self.nodes.append(helper.make_node("Loop", starts, ends, body=graph))
        return ends


def _misread(operator: str, operand: Unit) -> bool:
    """Whether onnxruntime would take a short cut that changes the result, if it saw this constant.

    It drops `x * 1` and `x + 0`, judging the constant as a float32, and cubes by multiplying.
    """
    if operand.kind is not Op.CONSTANT:
        return False
    if operator == "Pow":
        return operand.is_constant(3.0)
    identity, value = _IDENTITIES.get(operator), operand.payload
    return bool(value != identity and abs(value) < 2 and np.float32(value) == identity)
