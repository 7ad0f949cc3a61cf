"""Reads a multilayer perceptron from an ONNX graph, as scikit-learn and PyTorch export them.

The activations cut the graph into stages. One pass checks that they form a chain, that each is
linear, and that the encoders see only single cells; each later stage is then measured on unit rows.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.base.files import failing_as
from rulelang.learn.backprop.onnx_operators import LINEAR, MOVES, OPERATORS, Attributes, prefixed
from rulelang.learn.backprop.perceptron import Activation, Layer, Model, ModelError, Slot, is_blank

_ACTIVATIONS: dict[str, Activation] = {"Relu": "relu", "Tanh": "tanh", "Sigmoid": "sigmoid"}
_RANKINGS = ("Softmax", "LogSoftmax", "ArgMax")
_REPACKINGS = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "ZipMap")
_KNOWN = {*OPERATORS, *_ACTIVATIONS, *_RANKINGS, *_REPACKINGS, "Constant", "Shape"}
_PICKLES = (".pkl", ".pickle", ".joblib", ".pt", ".pth", ".sav", ".ckpt")
_TEXT, _REALS, _WHOLES = 8, (1, 11), (6, 7)  # ONNX's numbers for the types of tensors.
_DERIVED = -1


class _Node(NamedTuple):
    kind: str
    attributes: Attributes
    inputs: list[str]
    output: str


def read_onnx(source: Any) -> Model:
    """Read a model from a path, or from a loaded ModelProto."""
    if isinstance(source, str | os.PathLike):
        source = _load(Path(source))
    try:
        with np.errstate(all="ignore"):
            return _Graph(source).model()
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise ModelError(f"the ONNX graph is not a well-formed perceptron: {error!r}") from None


def _load(path: Path) -> Any:
    with failing_as("read", path), path.open("rb") as file:
        start = file.read(2)
    if path.suffix.lower() in _PICKLES or start.startswith((b"\x80", b"PK")):
        raise ModelError(
            f"{path} looks like a pickle, which could run any code and is never loaded;"
            " export the network as ONNX"
        )
    try:
        import onnx
    except ImportError:
        raise ModelError("reading an ONNX file needs a library: pip install onnx") from None
    try:
        model = onnx.load(path, format="protobuf")
    except Exception as error:  # Those of protobuf, of the checker and of the file system.
        raise ModelError(f"{path} is not a readable ONNX file: {error}") from None
    if not model.graph.node:
        raise ModelError(f"{path} is not an ONNX file with a network in it")
    return model


def _plain(value: Any) -> Any:
    from onnx import TensorProto, numpy_helper

    if isinstance(value, TensorProto):
        array = numpy_helper.to_array(value)
        return array.astype(float) if array.dtype.kind == "f" else array
    if isinstance(value, list):
        return list(map(_plain, value))
    return value.decode() if isinstance(value, bytes) else value


def _nodes(graph: Any) -> list[_Node]:
    from onnx.helper import get_attribute_value

    for node in graph.node:
        if node.op_type not in _KNOWN or node.domain not in ("", "ai.onnx", "ai.onnx.ml"):
            raise ModelError(
                f"the ONNX operator {node.op_type} is not supported; the network must be a"
                " perceptron of MatMul or Gemm layers with Relu, Sigmoid or Tanh"
            )
    return [
        _Node(
            node.op_type,
            {each.name: _plain(get_attribute_value(each)) for each in node.attribute},
            list(node.input),
            node.output[0],
        )
        for node in graph.node
    ]


def _refusal(node: _Node, use: str) -> ModelError:
    return ModelError(f"the ONNX operator {node.kind} is not supported {use}")


class _Graph:
    def __init__(self, proto: Any) -> None:
        graph, self._producer = proto.graph, proto.producer_name
        self._constants: dict[str, Any] = {each.name: _plain(each) for each in graph.initializer}
        self._constants[""] = None
        self._inputs = [each for each in graph.input if each.name not in self._constants]
        # For one row of each tensor that varies: the slot that each cell comes from.
        self._sources: dict[str, Column] = {}
        self._slots: list[Slot] = []
        self._batch = 0  # The number of rows, where the export fixed it.
        for each in self._inputs:
            sizes = [size.dim_value for size in each.type.tensor_type.shape.dim]
            shape = [1, *sizes[1:]] if len(sizes) != 1 or sizes[0] < 2 else sizes
            self._batch = sizes[0] if len(sizes) > 1 else 0
            if not 0 < (width := int(np.prod(shape))) <= 100_000:
                raise ModelError(
                    f"the ONNX input '{each.name}' must have from 1 to 100,000 columns"
                )
            self._sources[each.name] = len(self._slots) + np.arange(width).reshape(shape)
            self._slots += [Slot(each.name if width == 1 < len(self._inputs) else None)] * width
        self._stage = dict.fromkeys(self._sources, 0)
        self._stages: list[list[_Node]] = [[]]
        self._activations: list[_Node] = []
        self._truncated: set[int] = set()
        wholes = (each for each in self._inputs if each.type.tensor_type.elem_type in _WHOLES)
        self._whole = {int(slot) for each in wholes for slot in self._sources[each.name].flat}
        self._ending: dict[str, str] = {}  # What each tensor after the scores holds.
        self._labels: list[Any] | None = None
        self._scores: str | None = None
        nodes = _nodes(graph)
        last_layer = max(
            (i for i, n in enumerate(nodes) if n.kind in ("MatMul", "Gemm")), default=0
        )
        for index, node in enumerate(nodes):
            is_last = node.kind in (*_RANKINGS, "Sigmoid") and index > last_layer
            if is_last or any(name in self._ending for name in node.inputs):
                self._end(node)
            else:
                self._follow(node)
        self._scores = self._scores or graph.output[0].name

    def _follow(self, node: _Node) -> None:
        varies = [name in self._sources for name in node.inputs]
        if node.kind == "Reshape" and varies == [True, False] and self._batch:
            node = self._for_one_row(node)
        arguments = [self._sources.get(n, self._constants.get(n)) for n in node.inputs]
        if node.kind == "Constant":
            self._constants[node.output] = np.asarray(prefixed(node.attributes, "value"))
        elif node.kind == "Shape":
            span = slice(node.attributes.get("start"), node.attributes.get("end"))
            self._constants[node.output] = np.array(np.asarray(arguments[0]).shape[span])
        elif node.kind not in OPERATORS and node.kind not in _ACTIVATIONS:
            raise _refusal(node, "between layers")
        elif not any(varies):
            self._constants[node.output] = OPERATORS[node.kind](node.attributes, *arguments)
        else:
            stages = {self._stage[name] for name in node.inputs if name in self._stage}
            if stages != {len(self._activations)}:
                raise _refusal(node, "where it branches or skips a layer")
            self._sources[node.output] = self._trace(node, arguments, varies)
            if node.kind in _ACTIVATIONS:
                self._activations.append(node)
                self._stages.append([])
            else:
                self._stages[-1].append(node)
            self._stage[node.output] = len(self._activations)

    def _for_one_row(self, reshape: _Node) -> _Node:
        """PyTorch writes the rows of its example into the shape that a `view` asks for."""
        first, *rest = self._constants[reshape.inputs[1]].tolist()
        name = f"{reshape.output}\0shape"
        self._constants[name] = np.array([1 if first == self._batch else first, *rest])
        return reshape._replace(inputs=[reshape.inputs[0], name])

    def _trace(self, node: _Node, arguments: list[Any], varies: list[bool]) -> Any:
        kind, attributes, sources = node.kind, node.attributes, arguments[0]
        if kind in _ACTIVATIONS:
            return np.full(sources.shape, _DERIVED)
        if kind in MOVES:
            if not all(varies) if kind == "Concat" else any(varies[1:]):
                raise _refusal(node, "on these operands")
            return MOVES[kind](attributes, *arguments)
        if kind in LINEAR:
            factors = varies[:2] if kind in ("Mul", "MatMul", "Gemm") else [True, any(varies[1:])]
            if kind not in ("Add", "Sub") and all(factors):
                raise _refusal(node, "where it is not linear")
            return np.full(LINEAR[kind](attributes, *arguments).shape, _DERIVED)
        if kind == "Cast" and attributes["to"] in _REALS:
            return sources
        if kind == "Where" and not (
            varies[0] and not varies[1] and np.all(sources == arguments[2])
        ):
            raise _refusal(node, "except to fill empty cells")
        if kind == "Imputer" and not is_blank(prefixed(attributes, "replaced_value_", 0)):
            raise _refusal(node, "except to fill empty cells")
        if not varies[0] or np.any(sources == _DERIVED):
            raise _refusal(node, "on values that are computed")
        if kind in ("Cast", "Where"):
            harmless = self._whole if attributes.get("to") in _WHOLES else set()
            self._truncated |= set(sources.ravel().tolist()) - harmless
        if kind not in ("OneHotEncoder", "LabelEncoder"):
            return sources
        keys = list(prefixed(attributes, "cats_") or prefixed(attributes, "keys_"))
        for slot in sources.ravel().tolist():
            known = self._slots[slot].categories or []
            if all(map(is_blank, known)):
                self._slots[slot] = self._slots[slot]._replace(categories=[*keys, *known])
        return sources if kind == "LabelEncoder" else np.full((*sources.shape, len(keys)), _DERIVED)

    def _end(self, node: _Node) -> None:
        """Check that the operators after the scores cannot change which class is best."""
        kind, roles = node.kind, [self._ending.get(name) for name in node.inputs]
        constant = self._constants.get(node.inputs[0])
        along_classes = node.attributes.get("axis", 0 if kind == "ArgMax" else 1) in (1, -1)
        role = roles[0]
        if kind in (*_RANKINGS, "Sigmoid") and role in (None, "scores") and along_classes:
            if role is None and self._scores not in (None, node.inputs[0]):
                raise _refusal(node, "on a second set of scores")
            self._scores = self._scores or node.inputs[0]
            role = "index" if kind == "ArgMax" else "scores"
        elif kind == "Sub" and roles == [None, "scores"] and np.all(constant == 1):
            role = "complement"
        elif kind == "Concat" and roles == ["complement", "scores"]:
            role = "scores"
        elif kind in ("ArrayFeatureExtractor", "Gather") and roles == [None, "index"]:
            self._labels, role = np.ravel(np.asarray(constant)).tolist(), "label"
        elif kind not in _REPACKINGS or role is None:
            raise _refusal(node, "after the last layer")
        self._labels = self._labels or prefixed(node.attributes, "classlabels_")
        self._ending[node.output] = role

    def _run(self, stage: int, given: dict[str, Any]) -> Column:
        values = self._constants | given
        for kind, attributes, inputs, output in self._stages[stage]:
            values[output] = OPERATORS[kind](attributes, *(values[name] for name in inputs))
        ends = [*(node.inputs[0] for node in self._activations), self._scores]
        return np.ravel(values[ends[stage] or ""]).astype(float)

    def _first_sums(self, cells: Sequence[Sequence[Any]]) -> Column:
        def row(index: int) -> dict[str, Any]:
            given = {}
            for each in self._inputs:
                slots = self._sources[each.name]
                held = [cells[slot][index] for slot in slots.ravel()]
                if each.type.tensor_type.elem_type == _TEXT:
                    tensor = np.array(["" if is_blank(cell) else cell for cell in held], object)
                else:
                    tensor = np.array(held, float)
                given[each.name] = tensor.reshape(slots.shape)
            return given

        with np.errstate(all="ignore"):
            return np.array([self._run(0, row(index)) for index in range(len(cells[0]))])

    def model(self) -> Model:
        if self._producer == "skl2onnx" and self._labels is None:
            raise ModelError("the ONNX model is not a classifier; MLPRegressor is not supported")
        if self._stage.get(self._scores or "") != len(self._activations):
            raise ModelError("the ONNX graph's first output is not that of its last layer")
        if any(self._slots[slot].categories is None for slot in self._truncated):
            raise ModelError("the ONNX operators Cast and Where are supported only on categories")
        layers = []
        for stage, node in enumerate(self._activations, 1):
            shape = self._sources[node.output].shape
            probes = np.eye(int(np.prod(shape)) + 1)[:, 1:]
            bias, *rest = (self._run(stage, {node.output: each.reshape(shape)}) for each in probes)
            layers.append(Layer(_ACTIVATIONS[node.kind], np.array(rest) - bias, bias))
        taken = {name for stage in self._stages for node in stage for name in node.inputs}
        unread = {each.name for each in self._inputs} - taken
        slots = [slot._replace(read=slot.name not in unread) for slot in self._slots]
        return Model(slots, self._first_sums, layers, self._labels)
