"""How well a rule base predicts a table's own columns."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import CaseError, listing, suggestion
from rulelang.report.metrics import Predictions, scores_of
from rulelang.rulebase import RuleBase
from rulelang.runtime.engine import Engine
from rulelang.runtime.rows import Rows
from rulelang.syntax import tree
from rulelang.tables.columns import Encoded, Encoder, require_sound
from rulelang.tables.frames import Answers
from rulelang.tables.headers import locate
from rulelang.tables.memory import Columns, columns_of
from rulelang.values import Domain, Range, show


def score(
    rules: RuleBase,
    table: Any,
    *,
    given: int | None = None,
    weight: str | None = None,
    seed: int = 0,
    missing: Collection[str] = (),
    network: str | None = None,
    temperature: float | None = None,
) -> dict[str, Any]:
    """Compare each result with the table's column of that name.

    Args:
        rules: The rules to run.
        table: A path, a dict of columns or a data frame.
        given: Keep only this many inputs in each row, chosen at random by `seed`.
        weight: The column that holds each row's weight.
        missing: Inputs that have no column on purpose.
        network: The network for probabilistic rules, as in `RuleBase.compile`, with `temperature`.

    Returns:
        The numbers of `rules` and `conditions`, and under `outputs` each result's figures. All have
        `rows`, `coverage` (the share decided) and a `baseline` that ignores the inputs. A number
        has `rmse`. A category has `accuracy`, `confusion`, and the `share`, `recall` and
        `precision` of each of its `classes`; if it is probabilistic, also `log_loss`, `auc` and
        `calibration_error`. An undecided row counts as wrong, and is left out of `rmse`. A row in
        which some result leaves its domain is undecided.
    """
    rules = rules.with_network(network, temperature)
    runs = run_on(rules, table, given=given, weight=weight, seed=seed, missing=missing)
    return scores_of_runs(rules, runs)


def scores_of_runs(rules: RuleBase, runs: Mapping[str, tuple[Rows, Predictions]]) -> dict[str, Any]:
    """What `score` returns, from the result of `run_on`."""
    return size_of(rules) | {"outputs": {name: scores_of(run[1]) for name, run in runs.items()}}


def cross_validate(
    learner: Callable[[Columns], RuleBase],
    table: Any,
    folds: int,
    seed: int = 0,
    *,
    weight: str | None = None,
) -> dict[str, Any]:
    """Score a learner on rows that it has not seen.

    Args:
        learner: A function from part of the table to rules.
        table: A path, a dict of columns or a data frame.
        folds: The number of parts, each of which is held out once. `seed` chooses them.
        weight: The column that holds each row's weight in the scores.

    Returns:
        The figures of `score`, pooled over the held-out rows. The sizes are means.
    """
    columns = columns_of(table)
    if not 2 <= folds <= columns.rows:
        raise CaseError(f"folds must be from 2 to the number of rows, {columns.rows}")
    fold_of = np.random.RandomState(seed).permutation(columns.rows) % folds
    sizes, pooled = [], []
    for fold in range(folds):
        training, held_out = (np.flatnonzero(side) for side in (fold_of != fold, fold_of == fold))
        try:
            rules = learner(columns.take(training))
            pooled.append(run_on(rules, columns.take(held_out), weight=weight))
        except CaseError as error:
            raise CaseError(f"in fold {fold + 1} of {folds}: {error}") from None
        sizes.append(size_of(rules))
    names = dict.fromkeys(name for each in pooled for name in each)
    outputs = {
        name: scores_of(Predictions.pooled([each[name][1] for each in pooled if name in each]))
        for name in names
    }
    return {key: float(np.mean([size[key] for size in sizes])) for key in sizes[0]} | {
        "outputs": outputs
    }


def size_of(rules: RuleBase) -> dict[str, Any]:
    """The numbers of branches and table rows, and of their tests, as written in the file itself."""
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
    tests = sum(1 for each in conditions for _ in _tests(each))
    sizes = [size for each in statements if isinstance(each, tree.Table) for size in _rows(each)]
    return {"rules": len(branches) + len(sizes), "conditions": tests + sum(sizes)}


def _rows(table: tree.Table) -> list[int]:
    """For each row that is written out, how many of its cells test something."""
    header, *rows = [[c.text for c in r.cells] for r in table.rows if not r.is_dashes] or [[]]
    tested = len(list(takewhile(lambda text: not re.match(r"(?i)then\b", text), header)))
    return [sum(cell not in ("", "-") for cell in row[:tested]) for row in rows]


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
    given, marks = columns.inputs(positions)
    rows = engine.encode(given, columns.rows, marks)
    for name, position in positions.items():
        require_sound(rows.columns[name], columns.headers[position])
    return rows


def read_column(columns: Columns, position: int, domain: Domain, codes: dict[str, float]) -> Column:
    """One column, checked and encoded. `codes` grows with the new values of an open category."""
    encoder = Encoder(domain, codes, columns.marks.get(position))
    return require_sound(encoder.encode(columns.columns[position], 1), columns.headers[position])


def read_weights(columns: Columns, name: str | None) -> Column:
    """Each row's weight from the named column, or 1 if no column is named."""
    if name is None:
        return np.ones(columns.rows)
    weights = read_column(columns, find_columns([name], columns.headers)[name], Range(), {})
    for row in np.flatnonzero(~(weights >= 0)).tolist():
        raise CaseError(f"row {row + 1}, column '{name}': a weight must be a number from 0")
    if len(weights) and not weights.any():
        raise CaseError(f"the weights in '{name}' are all zero")
    return weights


def find_columns(names: Iterable[str], headers: Sequence[str]) -> dict[str, int]:
    """The position of each name, all of which must be there."""
    positions = locate(wanted := dict.fromkeys(names), headers)
    for name in wanted:
        if name not in positions:
            hint = suggestion(str(name), headers, f"its columns are {listing(headers)}")
            raise CaseError(f"the table has no column '{name}'; {hint}")
    return positions


def run_on(
    rules: RuleBase,
    table: Any,
    *,
    given: int | None = None,
    weight: str | None = None,
    seed: int = 0,
    missing: Collection[str] = (),
) -> dict[str, tuple[Rows, Predictions]]:
    """For each result that has a column: the inputs that it saw, and its predictions.

    The arguments are those of `score`. Only the rows with a true value and some weight are kept.
    """
    if given is not None and given < 0:
        raise CaseError(f"given must be 0 or more, not {given}")
    if given is not None and (lists := rules.program.list_names):
        raise CaseError(f"given cannot hide inputs from rules with a list, such as '{lists[0]}'")
    columns = columns_of(table, [*rules.inputs, *rules.outputs])
    weights = read_weights(columns, weight)
    # A list or a joined text is neither a class nor a number.
    unscored = rules.program.lists.keys() | rules.circuit.parts.keys()
    results = [name for name in rules.reported if name not in unscored]
    if not results:
        raise CaseError("the rules have no result that is one number or class, to be scored")
    engine, positions = rules.engine, locate(results, columns.headers)
    if not positions:
        raise CaseError(
            f"the table has no column to score against; it needs one of {listing(results)}"
        )
    names = [name for name in results if name in positions]
    rows, random = encoded_inputs(engine, columns, names, missing), np.random.default_rng(seed)
    runs = {}
    for name in names:
        # In the rules' order, so that a seed always hides the same cells.
        others = (key for key in rules.circuit.inputs if key in rows.columns and key != name)
        visible = {key: rows.columns[key] for key in others}
        if given is not None and visible:
            hidden = random.random((len(visible), rows.count)).argsort(axis=0) >= given
            blanked = (
                np.where(hide, np.nan, each.numbers)
                for each, hide in zip(visible.values(), hidden, strict=True)
            )
            visible = {key: Encoded(numbers) for key, numbers in zip(visible, blanked, strict=True)}
        seen = rows._replace(columns=visible)
        runs[name] = _compare(engine, name, seen, columns, positions[name], weights)
    return runs


def _compare(
    engine: Engine, name: str, rows: Rows, columns: Columns, position: int, weights: Column
) -> tuple[Rows, Predictions]:
    circuit, codes = engine.circuit, dict(rows.codes)
    port, domain = circuit.port(name), circuit.program.variables[name].domain
    actual = read_column(columns, position, domain.widened, codes)
    kept = ~np.isnan(actual) & (weights > 0)
    is_faulty, value, *beliefs = engine.evaluate((circuit.faulty, port.value, *port.beliefs), rows)
    # A run would stop at such a row, so it has no result, whatever the units hold.
    value = np.where(is_faulty, np.nan, value)[kept]
    beliefs = [np.where(is_faulty, 0.0, each)[kept] for each in beliefs]
    rows, actual, weights = rows.take(np.flatnonzero(kept)), actual[kept], weights[kept]
    if isinstance(domain, Range):
        return rows, Predictions(actual, value, weights, {})

    def texts(numbers: Column) -> Column:
        decoding = circuit.decoding(name, codes)
        if decoding is None:
            distinct, numbers = np.unique(numbers, return_inverse=True)
            decoding = distinct[~np.isnan(distinct)].tolist()
        return Answers(numbers, list(map(show, decoding))).to_numpy()

    by_class = dict(zip(map(show, domain.values), beliefs, strict=False))
    return rows, Predictions(texts(actual), texts(value), weights, by_class)
