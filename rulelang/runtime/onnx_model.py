"""A model's inputs and outputs: their names, their categories, and the check of each row.

Outside the model a category is a position in its own variable's list; inside it is the code that
all variables share. A model cannot raise, so a bad row is flagged and its results are unknown.
"""

import json
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from onnx import helper

from rulelang.backends.onnx.nodes import IR_VERSION, OPSET, Nodes, column
from rulelang.errors import RulelangError
from rulelang.ir.circuit import STATUSES, Circuit
from rulelang.ir.operations import Op
from rulelang.ir.units import Graph, LookupTable, Unit
from rulelang.values import show


def build_model(circuit: Circuit, names: Sequence[str], values_only: bool) -> Any:
    if not names:
        raise RulelangError("the rules conclude nothing, so there is nothing to export")
    circuit.refuse_unless_plain("an ONNX model", names)
    roots = [circuit.faulty]
    for port in map(circuit.port, names):
        roots += [port.value] if values_only else [port.value, port.status, *port.beliefs]
    variables, border = circuit.program.variables, _Border(circuit)
    border.infer(roots)
    for name in names:
        border.give_value(name)
    for name in () if values_only else names:
        border.give_details(name)
    border.give("error", border.graph.where(border.bad, 1.0, 0.0), "1 for a bad row, or else 0")
    inputs = [column(name, str(variables[name].domain)) for name in border.inputs]
    outputs, nodes = border.outputs(), border.nodes
    constants = list(nodes.tensors.constants.values())
    model = helper.make_model(
        helper.make_graph(nodes.nodes, "rules", inputs, outputs, constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="rulelang",
        producer_version=version("rulelang"),
        doc_string="A number for each row, NaN if unknown. The metadata names the categories.",
    )
    helper.set_model_props(model, {"categories": json.dumps(border.categories)})
    return model


class _Border:
    """Its checks and translations are units too, in a graph of its own."""

    def __init__(self, circuit: Circuit) -> None:
        variables = circuit.program.variables
        self.inputs = [name for name in variables if name in circuit.inputs]
        prefix = "_"
        while any(name.startswith(prefix) for name in variables):
            prefix += "_"
        self.nodes = Nodes.of_model(self.inputs, prefix)
        self.graph = Graph()
        self.bad = self.graph.false
        self.categories: dict[str, list[str]] = {}
        self._circuit = circuit
        self._leaves: dict[Unit, str] = {}
        self._inferred: dict[Unit, Unit] = {}
        self._outputs: dict[str, tuple[Unit, str]] = {}

    def infer(self, roots: Sequence[Unit]) -> None:
        circuit = self._circuit
        read = self.nodes.write([self._read(name) for name in self.inputs], self._leaves)
        given = {circuit.inputs[name]: each for name, each in zip(self.inputs, read, strict=True)}
        for root, tensor in zip(roots, self.nodes.write(roots, given), strict=True):
            self._inferred[root] = self._leaf(tensor, root.sort)
        self.bad |= self._inferred[circuit.faulty]

    def give_value(self, name: str) -> None:
        circuit, labels = self._circuit, self._labels(name)
        value = self._inferred[circuit.port(name).value]
        if labels is not None:
            positions = {label: position for position, label in enumerate(labels)}
            table = [positions.get(each, np.nan) for each in circuit.codes]
            value = self._translated(name, value, table, len(labels))
        domain = circuit.program.variables[name].domain
        self.give(name, value + self._blank, str(domain), labels)

    def give_details(self, name: str) -> None:
        port, graph = self._circuit.port(name), self.graph
        status = self._inferred[port.status] + self._blank
        self.give(f"{name}.status", status, "", [each.value for each in STATUSES])
        if port.beliefs:
            total = graph.sum(self._inferred[each] for each in port.beliefs)
            blank = graph.where(total > 0.0, self._blank, graph.nan)
            for value, belief in self._circuit.beliefs(name).items():
                self.give(f"{name}.p.{show(value)}", self._inferred[belief] + blank, "0..1")

    def give(self, name: str, unit: Unit, about: str, labels: list[str] | None = None) -> None:
        while name in self._outputs or name in self._circuit.inputs:
            name += ".inferred"
        self._outputs[name] = unit, about
        if labels is not None:
            self.categories[name] = labels

    def outputs(self) -> list[Any]:
        tensors = self.nodes.write([unit for unit, _ in self._outputs.values()], self._leaves)
        return [
            self.nodes.output(tensor, name, about)
            for tensor, (name, (_, about)) in zip(tensors, self._outputs.items(), strict=True)
        ]

    @property
    def _blank(self) -> Unit:
        """What to add to a result, so that a bad row has none."""
        return self.graph.where(self.bad, self.graph.nan, 0.0)

    def _leaf(self, tensor: str, sort: str = "number") -> Unit:
        leaf = self.graph.leaf(tensor, sort)
        self._leaves[leaf] = tensor
        return leaf

    def _labels(self, name: str) -> list[str] | None:
        domain = self._circuit.program.variables[name].domain
        return list(domain.by_text) if self._circuit.is_coded(name) else None

    def _read(self, name: str) -> Unit:
        domain, labels = self._circuit.program.variables[name].domain, self._labels(name)
        given, graph = self._leaf(name), self.graph
        low, high = domain.limits
        if labels is not None:
            self.categories[name] = labels
            low, high = 0.0, high if domain.open else len(labels) - 1.0
            self.bad |= graph.apply(Op.FLOOR, given) < given
        elif domain.places is not None:
            scale = 10.0**domain.places
            nearest = graph.apply(Op.FLOOR, given * scale + 0.5) / scale
            self.bad |= (abs(given) * scale < 2.0**52) & ~nearest.equals(given)
        elif not domain.takes_any_number:
            self.bad |= given.known & ~graph.any(given.equals(float(v)) for v in domain.values)
            return given
        self.bad |= (given < low) | (given > high)
        if labels is None:
            return given
        codes = self._circuit.codes
        return self._translated(name, given, [codes[each] for each in labels], len(codes))

    def _translated(
        self, name: str, code: Unit, table: Sequence[float], first_unnamed: int
    ) -> Unit:
        """Past the table's end are the values that no rule names, which keep their order."""
        graph, domain = self.graph, self._circuit.program.variables[name].domain
        shift = float(first_unnamed - len(table)) if domain.open else 0.0
        if not shift and all(new == old or np.isnan(new) for old, new in enumerate(table)):
            return code
        found = graph.lookup(LookupTable(table), code)
        return graph.where(code < float(len(table)), found, code + shift)
