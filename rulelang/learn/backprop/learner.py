"""`learn.bp`: train, harden, and write the network as rules."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulelang.errors import CaseError, RulelangError, counted, listing
from rulelang.learn.backprop.conditions import Decisions, Inputs, decisions_of, inputs_of
from rulelang.learn.backprop.hardening import harden
from rulelang.learn.backprop.training import Stack, train
from rulelang.learn.backprop.wording import Wording
from rulelang.learn.encoding import MOST_CLASSES, names_of
from rulelang.learn.examples import Examples, examples_of, remark_on_unpredicted, resample
from rulelang.learn.progress import Progress, Remark, part, silent
from rulelang.learn.writing import rule_base
from rulelang.rulebase import RuleBase
from rulelang.scoring import find_columns, score
from rulelang.tables.memory import columns_of

MOST_HIDDEN = 256
_MOST_ROWS = 200_000
_FEWEST_ROWS, _FEWEST_FOR_TRUTH_TABLE = 64, 400
_MOST_CELLS = 10_000_000
_TRAINING_SHARE = 0.6


def bp(
    table: Any,
    target: str | Sequence[str],
    hidden: int | None = None,
    *,
    weight: str | None = None,
    balanced: bool = False,
    special: Mapping[str, Collection[Any]] | None = None,
    ignore: Collection[str] = (),
    costs: Mapping[str, float] | None = None,
    defaults: bool = True,
    seed: int = 0,
    remark: Remark = silent,
    progress: Progress = silent,
) -> RuleBase:
    """Train a network by backpropagation, and return it as rules: one for each unit.

    Args:
        table: A path, a dict of columns or a data frame.
        target: The column to learn, or several.
        hidden: The most hidden units to use.
        costs: For each input, the `cost=` to write.
        defaults: Whether a column with empty cells gets a typical value as its `default=`.

    The other arguments are those of `learn.itrule`.

    Returns:
        The rules, loaded from their own text.
    """
    targets = names_of(target)
    if not targets:
        raise CaseError("name at least one target column")
    if hidden is not None and not 0 <= hidden <= MOST_HIDDEN:
        raise RulelangError(f"hidden must be from 0 to {MOST_HIDDEN}, not {hidden}")
    columns = columns_of(table, targets)
    data = examples_of(
        columns, targets, ignore, remark, weight=weight, balanced=balanced, special=special
    )
    # A default cannot stand in for a word such as NA, so where there is one it becomes a value.
    attributes = (each.with_empty_value() if each.gap_word else each for each in data.attributes)
    data = replace(data, attributes=tuple(attributes))
    prices = _prices(costs or {}, columns.headers)
    random = np.random.default_rng(seed)
    inputs, decisions = _training_rows(data, remark)
    if hidden is None:
        hidden = min(10 + 2 * len(decisions.wanted), 48)
    soft, annealed = train(
        inputs.truth, decisions.wanted, hidden, random, part(progress, 0, _TRAINING_SHARE)
    )
    index, steps = harden(annealed, inputs.truth, decisions, part(progress, _TRAINING_SHARE, 1))
    rows = counted(min(data.rows, len(inputs.truth)), "row")
    heading = [f"Learned by backpropagation from {rows}.", *data.notes]
    rules = rule_base(
        heading, *Wording(steps, data, inputs, decisions).paragraphs(prices, defaults)
    )
    if remark is not silent:
        scores = score(rules, columns, weight=weight)["outputs"]
        for each, before in zip(
            data.targets, _accuracies(soft, index, inputs, decisions), strict=True
        ):
            after = scores[each.name]
            # On balanced rows the network's accuracy is not comparable with that on the table.
            stages = f"{before:.1%} before hardening, {after['accuracy']:.1%} after"
            remark(
                f"{each.name}: accuracy on this table"
                f" {format(after['accuracy'], '.1%') if balanced else stages};"
                f" the commonest class alone gets {after['baseline']['accuracy']:.1%}"
            )
            predicted = {answer for row in after["confusion"].values() for answer in row}
            remark_on_unpredicted(each, predicted, remark)
        if defaults and (filled := [name for name in rules.inputs if name in inputs.defaults]):
            remark(f"a default stands in for the empty cells of {listing(filled)}")
    return rules


def _prices(costs: Mapping[str, float], headers: Sequence[str]) -> dict[str, float]:
    positions = find_columns(costs, headers)
    for name, cost in costs.items():
        if not 0 <= cost < math.inf:
            raise CaseError(f"the cost of '{name}' must be 0 or more, not {cost}")
    return {headers[positions[name]].strip(): cost for name, cost in costs.items()}


def _training_rows(data: Examples, remark: Remark) -> tuple[Inputs, Decisions]:
    """The network's inputs and outputs, with each row repeated in proportion to its weight."""
    if (classes := sum(len(target.values or ()) for target in data.targets)) > MOST_CLASSES:
        raise CaseError(f"there are {classes:,} classes to learn; the most is {MOST_CLASSES}")
    most = min(_MOST_ROWS, _MOST_CELLS // max(1, len(data.attributes)))
    if data.rows > most:
        remark(f"training on {most:,} of the {data.rows:,} rows, drawn at random")
    drawn = data.take(resample(data.weights, min(data.rows, most)))
    inputs, decisions = inputs_of(drawn), decisions_of(drawn)
    if not inputs.tests:
        raise CaseError("the table has no column to learn from")
    # A very small table could pay for no rule at all, so each of its rows counts several times.
    fewest = _FEWEST_FOR_TRUTH_TABLE if _is_truth_table(data) else _FEWEST_ROWS
    if (copies := round(fewest / data.rows)) > 1:
        inputs = inputs._replace(truth=np.tile(inputs.truth, (copies, 1)))
        decisions = decisions._replace(wanted=np.tile(decisions.wanted, copies))
    return inputs, decisions


def _is_truth_table(data: Examples) -> bool:
    """Whether every combination of a few values occurs, with one answer: then nothing is noise."""
    if data.rows >= _FEWEST_FOR_TRUTH_TABLE:
        return False
    columns = [each.as_category().data.tolist() for each in (*data.attributes, *data.targets)]
    inputs = columns[: len(data.attributes)]
    sizes = [len(set(column)) for column in inputs]
    distinct = {len(set(zip(*each, strict=True))) for each in (inputs, columns)}
    return max(sizes, default=0) <= 4 and distinct == {math.prod(sizes)}


def _accuracies(stack: Stack, index: int, inputs: Inputs, decisions: Decisions) -> list[float]:
    """Each target's accuracy under a network that still has its sigmoids and real weights."""
    *_, odds = stack.like(stack.flat[index : index + 1]).forward(inputs.truth, 0)
    errors = decisions.wrong(odds[0] > 0).sum(axis=1)
    return [
        1 - wrong / max(1, np.count_nonzero(decisions.wanted[link.start]))
        for wrong, link in zip(errors, decisions.links(), strict=True)
    ]
