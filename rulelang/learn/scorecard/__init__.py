"""Scorecards: a few items with small whole points, and a table from the total to a probability."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from rulelang.errors import counted
from rulelang.learn.directions import positive_class, with_directions
from rulelang.learn.examples import examples_of, remark_on_unpredicted, require_cap
from rulelang.learn.progress import Progress, Remark, silent
from rulelang.learn.scorecard.points import learn_card
from rulelang.learn.scorecard.text import paragraphs
from rulelang.learn.writing import rule_base
from rulelang.rulebase import RuleBase
from rulelang.tables.memory import columns_of
from rulelang.values import Value, show


def scorecard(
    table: Any,
    target: str,
    *,
    k: int = 7,
    rising: Collection[str] = (),
    falling: Collection[str] = (),
    positive: Value | None = None,
    weight: str | None = None,
    balanced: bool = False,
    special: Mapping[str, Collection[Any]] | None = None,
    ignore: Collection[str] = (),
    seed: int = 0,
    remark: Remark = silent,
    progress: Progress = silent,
) -> RuleBase:
    """Learn a scorecard for a target of two classes.

    Args:
        table: A path, a dict of columns or a data frame.
        target: The column to infer.
        k: The most items on the card.
        positive: The class that points count towards; by default the later in sorted order.
        seed: Has no effect, as the search uses no random numbers.

    The other arguments are those of `learn.itrule`.

    Returns:
        Rules with two outputs: the total `points`, and the target with its probability.
    """
    require_cap("k", k)
    columns = columns_of(table, [target])
    data = examples_of(
        columns, [target], ignore, remark, weight=weight, balanced=balanced, special=special
    )
    (classes,) = data.targets
    values, code = classes.values or (), positive_class(classes, positive)
    data = with_directions(data, columns, rising, falling, positive)
    card = learn_card(data, code, k, progress)
    if not card.items:
        remark("no item says more than chance would, so the result is only the prior")
    likeliest = np.where([p > 0.5 for p in card.risks.values()], code, 1 - code)
    remark_on_unpredicted(classes, [show(values[each]) for each in likeliest], remark)
    heading = [f"A scorecard for {classes.name}, from {counted(data.rows, 'row')}.", *data.notes]
    return rule_base(heading, *paragraphs(card, data, values[code]))
