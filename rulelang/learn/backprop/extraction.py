"""`learn.extract`: rules that are proved to agree with a network that someone else trained."""

import os
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import CaseError, RulelangError, counted
from rulelang.learn.backprop.binding import bind, insight
from rulelang.learn.backprop.covering import Box, Search
from rulelang.learn.backprop.from_onnx import read_onnx
from rulelang.learn.backprop.from_sklearn import read_sklearn
from rulelang.learn.backprop.layouts import layouts
from rulelang.learn.backprop.perceptron import Feature, Model, ModelError, Perceptron
from rulelang.learn.backprop.proving import Prover
from rulelang.learn.bins import Test
from rulelang.learn.encoding import Attribute, names_of, read_attributes
from rulelang.learn.progress import Progress, Remark, silent
from rulelang.learn.writing import Writer, joined, rule_base
from rulelang.rulebase import RuleBase
from rulelang.scoring import find_columns
from rulelang.syntax import tree
from rulelang.tables.memory import columns_of

SECONDS = 15.0
_MOST_CELLS = 20_000_000


def extract(
    network: Any,
    table: Any,
    target: str | None = None,
    *,
    ignore: Collection[str] = (),
    ranges: Mapping[str, tuple[float, float]] | None = None,
    seconds: float = SECONDS,
    seed: int = 0,
    remark: Remark = silent,
    progress: Progress = silent,
) -> RuleBase:
    """Rules that are each proved to give the network's class, within the declared domains.

    Args:
        network: A fitted MLPClassifier, a Pipeline that ends in one, or an ONNX model or its path.
        table: Gives the inputs' names and domains, and the rows to cover.
        target: The column that the network predicts.
        ranges: For inputs that are numbers, the ranges to prove over instead of the table's.
        seconds: After this long, the search ends with what is proved so far.

    The other arguments are those of `learn.itrule`.

    Returns:
        The rules, loaded from their own text.
    """
    if not seconds > 0:
        raise RulelangError(f"the time budget must be above 0 seconds, not {seconds}")
    model = _read(network)
    perceptron, assumption = _fit(model, _columns(table, ignore), target, ranges or {})
    started = time.monotonic()
    search = Search(Prover(perceptron, started + seconds), perceptron.features)
    boxes = search.boxes(
        np.random.default_rng(seed),
        lambda share: progress(min(1, max(share, (time.monotonic() - started) / seconds))),
    )
    covered = np.zeros(len(perceptron.features[0].places), bool)
    for box in boxes:
        covered[box.rows] = True
    notes = [
        f"{counted(len(boxes), 'rule')}, each proved to agree with the network"
        " within the declared domains.",
        f"They cover {covered.sum():,} of the table's {counted(len(covered), 'row')}"
        f" ({np.floor(1000 * covered.mean()) / 1000:.1%}); elsewhere the result is `no rule`.",
    ]
    if assumption:
        notes.append(f"The network's inputs are taken to be {assumption}.")
    if not search.finished:
        notes.append(f"The search was ended after {seconds:g} s; more time may cover more.")
    for note in notes:
        remark(note)
    return rule_base(notes, *_paragraphs(perceptron, boxes))


def _read(network: Any) -> Model:
    if isinstance(network, str | os.PathLike) or type(network).__name__ == "ModelProto":
        return read_onnx(network)
    return read_sklearn(network)


def _columns(table: Any, ignore: Collection[str]) -> list[Attribute]:
    ignore = names_of(ignore)
    if isinstance(table, np.ndarray) and table.ndim == 2:
        table = {f"x{i + 1}": column for i, column in enumerate(table.T)}
    columns = columns_of(table, ignore)
    if not columns.rows:
        raise CaseError("the table has no rows")
    ignored = find_columns(ignore, columns.headers)
    kept = [i for i in range(len(columns.headers)) if i not in ignored.values()]
    # The network was trained by another library, which reads 00501 as 501 and NA as a gap.
    return read_attributes(columns, kept, verbatim=False)


def _fit(
    model: Model,
    columns: Sequence[Attribute],
    target: str | None,
    ranges: Mapping[str, tuple[float, float]],
) -> tuple[Perceptron, str | None]:
    """The layout under which the network best predicts the target; failing that, the usual one."""
    layout, *others = layouts(model, columns, target)
    perceptron = bind(layout, target, ranges)
    bar = max(0, insight(perceptron, layout.target)) if others else 0
    for other in others:
        rival = bind(other, target, ranges)
        if (saved := insight(rival, other.target)) > bar:
            layout, perceptron, bar = other, rival, saved
    features = perceptron.features
    widest = max(features, key=lambda each: len(each.options))
    if len(widest.options) * len(features) * max(len(perceptron.bias), 64) > _MOST_CELLS:
        raise ModelError(
            f"the network is too large to prove rules about: {len(features):,} columns, with"
            f" {len(widest.options):,} values in '{widest.name}',"
            f" feed {len(perceptron.bias):,} units"
        )
    return perceptron, layout.assumption


def _paragraphs(perceptron: Perceptron, boxes: Sequence[Box]) -> Iterator[list[tree.Statement]]:
    features, target, classes = perceptron.features, perceptron.target, perceptron.classes
    writer = Writer([target, *(each.name for each in features)])
    output = writer.declaration("output", Attribute(target, np.zeros(0), classes), closed=True)
    yield [*(_declaration(writer, each) for each in features), output]
    for label, value in enumerate(classes):
        conditions = [
            joined("and", list(_tests(writer, features, box.allowed)))
            for box in boxes
            if box.label == label
        ]
        # An output needs a rule; and with none for false, a `bool` would be false by default.
        if not conditions and not label and (not boxes or value is False):
            conditions = [tree.Literal(False)]
        yield [writer.rule(condition, target, value) for condition in conditions]


def _declaration(writer: Writer, feature: Feature) -> tree.Declaration:
    """An input with a closed domain, because the proofs hold only within it."""
    named = Attribute(feature.name, feature.places, feature.options, feature.default)
    declaration = writer.declaration("input", named, closed=True)
    if not feature.numeric:
        return declaration
    low, high = tree.Literal(feature.options[0]), tree.Literal(feature.options[-1])
    return replace(declaration, domain=(low, high))


def _tests(writer: Writer, features: Sequence[Feature], box: Column) -> Iterator[tree.Expression]:
    for feature, allowed in zip(features, box.T, strict=True):
        options = feature.options
        chosen = [option for option, kept in zip(options, allowed, strict=False) if kept]
        if len(chosen) == len(options):
            continue
        if not feature.numeric:
            yield writer.test(Test.among(feature.name, options, chosen))
        elif len(chosen) == 1:
            yield writer.test(Test(feature.name, "=", chosen[0]))
        elif chosen[0] == options[0]:
            yield writer.test(Test(feature.name, "<=", chosen[-1]))
        elif chosen[-1] == options[-1]:
            yield writer.test(Test(feature.name, ">=", chosen[0]))
        else:
            ends = (tree.Literal(chosen[0]), tree.Name(feature.name), tree.Literal(chosen[-1]))
            yield tree.Infix(("<=", "<="), ends)
