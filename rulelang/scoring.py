"""How well a rule base predicts a table's own columns."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import CaseError, listing
from rulelang.rulebase import RuleBase
from rulelang.runtime.engine import Engine, Rows
from rulelang.syntax import tree
from rulelang.tables.columns import Encoded, Encoder
from rulelang.tables.frames import Answers, Frame
from rulelang.tables.headers import locate
from rulelang.tables.memory import Columns, is_path, read_columns
from rulelang.values import Category, Range, show

_LEAST_PROBABILITY = 1e-6


class _Predictions(NamedTuple):
    """For the rows whose true value is known. Categories are texts, and None is undecided."""

    actual: Column
    predicted: Column
    belief_in_actual: Column | None


def columns_of(table: Any, expected: Collection[str] = ()) -> Columns:
    """A path, a dict of columns or a data frame, in memory."""
    if isinstance(table, Columns):
        return table
    if is_path(table):
        return read_columns(table, expected)
    frame = Frame(table)
    return Columns(
        list(map(str, frame.headers)),
        [frame.column(i) for i in range(len(frame.headers))],
        frame.rows,
    )


def score(
    rules: RuleBase,
    table: Any,
    *,
    given: int | None = None,
    seed: int = 0,
    missing: Collection[str] = (),
    network: str | None = None,
    temperature: float | None = None,
) -> dict[str, Any]:
    """`rules`, `conditions`, and for each of `outputs` that has a column, its scores.

    An undecided row counts as wrong in `accuracy`; `coverage` is the share decided. With `given`,
    each row keeps only that many of its inputs, chosen at random.
    """
    if given is not None and given < 0:
        raise CaseError(f"given must be 0 or more, not {given}")
    columns = columns_of(table, [*rules.inputs, *rules.outputs])
    predictions = _predict(rules.with_network(network, temperature), columns, given, seed, missing)
    return size_of(rules) | {"outputs": {name: _scores(each) for name, each in predictions.items()}}


def cross_validate(
    learner: Callable[[Columns], RuleBase], table: Any, folds: int, seed: int = 0
) -> dict[str, Any]:
    """As `score`, pooled over the held-out rows of all folds; sizes are means."""
    columns = columns_of(table)
    if not 2 <= folds <= columns.rows:
        raise CaseError(f"folds must be from 2 to the number of rows, {columns.rows}")
    fold_of = np.random.RandomState(seed).permutation(columns.rows) % folds
    sizes, pooled = [], []
    for fold in range(folds):
        training, held_out = (np.flatnonzero(side) for side in (fold_of != fold, fold_of == fold))
        try:
            rules = learner(columns.take(training))
            pooled.append(_predict(rules, columns.take(held_out), None, seed, ()))
        except CaseError as error:
            raise CaseError(f"in fold {fold + 1} of {folds}: {error}") from None
        sizes.append(size_of(rules))
    names = dict.fromkeys(name for each in pooled for name in each)
    outputs = {
        name: _scores(_joined([each[name] for each in pooled if name in each])) for name in names
    }
    return {key: float(np.mean([size[key] for size in sizes])) for key in sizes[0]} | {
        "outputs": outputs
    }


def size_of(rules: RuleBase) -> dict[str, Any]:
    """The numbers of branches and of tests, as written in the file itself."""
    statements = rules.file.statements
    branches = [
        branch for each in statements if isinstance(each, tree.Rule) for branch in each.branches
    ]
    conditions = [branch.condition for branch in branches if branch.condition]
    lets = rules.program.lets
    conditions += [
        s.value
        for s in statements
        if isinstance(s, tree.Definition) and s.name.text in lets and lets[s.name.text].is_condition
    ]
    return {
        "rules": len(branches),
        "conditions": sum(1 for each in conditions for _ in _tests(each)),
    }


def _tests(node: tree.Expression) -> Iterator[tree.Expression]:
    joins = isinstance(node, tree.Infix) and node.operators[0] in ("and", "or")
    if joins or isinstance(node, tree.AtLeast | tree.Prefix):
        for child in tree.children(node):
            yield from _tests(child)
    elif not isinstance(node, tree.Literal):
        yield node


def encoded_inputs(
    engine: Engine, columns: Columns, names: Sequence[str], missing: Collection[str] = ()
) -> Rows:
    """The table's inputs, checked. Those that the named variables need must have a column."""
    roots = tuple(engine.circuit.port(name).value for name in names)
    positions = engine.locate(columns.headers, roots, missing)
    given = {name: columns.columns[position] for name, position in positions.items()}
    rows = engine.encode(
        given, columns.rows, {name: columns.marks.get(i) for name, i in positions.items()}
    )
    for name, position in positions.items():
        require_sound(rows.columns[name], columns.headers[position])
    return rows


def require_sound(encoded: Encoded, header: str) -> Column:
    for row, fault in encoded.faults.items():
        raise CaseError(f"row {row + 1}, column '{header}': {fault}")
    return encoded.numbers


def _predict(
    rules: RuleBase, columns: Columns, given: int | None, seed: int, missing: Collection[str]
) -> dict[str, _Predictions]:
    engine, positions = rules.engine, locate(rules.reported, columns.headers)
    if not positions:
        raise CaseError(
            f"the table has no column to score against; it needs one of {listing(rules.reported)}"
        )
    names = [name for name in rules.reported if name in positions]
    rows, random = encoded_inputs(engine, columns, names, missing), np.random.default_rng(seed)
    predictions = {}
    for name in names:
        # In the rules' order, so that a seed always hides the same cells.
        others = (key for key in rules.inputs if key in rows.columns and key != name)
        visible = {key: rows.columns[key] for key in others}
        if given is not None and visible:
            hidden = random.random((len(visible), rows.count)).argsort(axis=0) >= given
            blanked = (
                np.where(hide, np.nan, each.numbers)
                for each, hide in zip(visible.values(), hidden, strict=True)
            )
            visible = {key: Encoded(numbers) for key, numbers in zip(visible, blanked, strict=True)}
        predictions[name] = _compare(
            engine, name, rows._replace(columns=visible), columns, positions[name]
        )
    return predictions


def _compare(
    engine: Engine, name: str, rows: Rows, columns: Columns, position: int
) -> _Predictions:
    circuit, codes = engine.circuit, dict(rows.codes)
    port, domain = circuit.port(name), circuit.program.variables[name].domain
    # A true value that the rules do not know is a miss, not a bad cell.
    lenient = (
        replace(domain, open=True)
        if isinstance(domain, Category)
        else Range()
        if isinstance(domain, Range)
        else domain
    )
    encoded = Encoder(lenient, codes, columns.marks.get(position)).encode(
        columns.columns[position], 1
    )
    actual = require_sound(encoded, columns.headers[position])
    known = ~np.isnan(actual)
    value, *beliefs = engine.evaluate((port.value, *port.beliefs), rows)
    if isinstance(domain, Range):
        return _Predictions(actual[known], value[known], None)
    belief = None
    if beliefs:
        belief = np.select(
            [actual == circuit.code(name, each) for each in domain.values], beliefs, 0.0
        )[known]

    def texts(numbers: Column) -> Column:
        decoding = circuit.decoding(name, codes)
        if decoding is None:
            distinct, numbers = np.unique(numbers, return_inverse=True)
            decoding = distinct[~np.isnan(distinct)].tolist()
        return Answers(numbers, list(map(show, decoding))).to_numpy()

    return _Predictions(texts(actual[known]), texts(value[known]), belief)


def _joined(parts: Sequence[_Predictions]) -> _Predictions:
    beliefs = [each.belief_in_actual for each in parts if each.belief_in_actual is not None]
    return _Predictions(
        np.concatenate([each.actual for each in parts]),
        np.concatenate([each.predicted for each in parts]),
        np.concatenate(beliefs) if len(beliefs) == len(parts) else None,
    )


def _scores(predictions: _Predictions) -> dict[str, Any]:
    actual, predicted, belief = predictions
    if not len(actual):
        return {"rows": 0, "coverage": None}
    if actual.dtype != object:
        errors = (predicted - actual)[~np.isnan(predicted)]
        rmse = (
            float(np.hypot.reduce(errors, initial=0) / np.sqrt(len(errors)))
            if len(errors)
            else None
        )
        return {"rows": len(actual), "rmse": rmse, "coverage": len(errors) / len(actual)}
    pairs = Counter(zip(actual.tolist(), predicted.tolist(), strict=True))
    confusion: dict[str, dict[str, int]] = {}
    for (truth, answer), count in sorted(pairs.items(), key=str):
        confusion.setdefault(truth, {})["(undecided)" if answer is None else answer] = count
    return {
        "rows": len(actual),
        "accuracy": sum(count for (truth, answer), count in pairs.items() if truth == answer)
        / len(actual),
        "log_loss": None
        if belief is None
        else float(-np.log(np.maximum(belief, _LEAST_PROBABILITY)).mean()),
        "confusion": confusion,
        "coverage": sum(count for (_, answer), count in pairs.items() if answer is not None)
        / len(actual),
    }
